/**
 * Finds queue commits by number. The ledger is a chain of segments: each is a live file at its
 * longest, and starts with a checkpoint that names the Git commit which ends the one before.
 *
 * @module
 */
import type { GitReader, Oid } from "../../git/port.ts";
import type { CheckpointOp, CommitId } from "../../protocol/types/mod.ts";
import { asCheckpoint, decodeLine } from "../../queue/line.ts";
import { linesOf, readLive } from "../../store/live_file.ts";

/** The lines between two checkpoints. */
export interface Segment {
  /** The Git commit that holds them, with their parts and the checkpoint's shards. */
  end: Oid;
  /** Absent for the first segment. */
  checkpoint?: CheckpointOp & { id: CommitId };
  /** How many queue commits came before it. */
  before: number;
  /** Its queue commits, without the checkpoint. */
  lines: string[];
}

/** A verified ledger up to one head. */
export interface History {
  git: GitReader;
  /** How many queue commits it has, checkpoints aside. */
  commits: number;
  /** The newest segment that starts at or before the moment when there were `commits` of them. */
  segmentFrom(commits: number): Promise<Segment>;
}

/** A request has read its share of segments. The next one goes on from where it stopped. */
export class Seeking extends Error {
  constructor(readonly reached: number) {
    super(`The search has reached queue commit ${reached}`);
  }
}

const MAX_SEEK_SEGMENTS = 64;

/** Returns a function that opens the history at a head. It remembers every checkpoint that it passes. */
export function segmentIndex(): (git: GitReader, head: Oid) => Promise<History> {
  const checkpoints = new Map<Oid, CheckpointOp | undefined>();
  let cached: Segment | undefined;
  return async (git, head) => {
    const newest = cached = cached?.end === head ? cached : await readSegment(git, head);

    async function segmentFrom(commits: number): Promise<Segment> {
      let [end, reads] = [head, 0];
      let checkpoint: CheckpointOp | undefined = newest.checkpoint;
      while (checkpoint !== undefined && checkpoint.commits > commits) {
        end = checkpoint.parent;
        if (!checkpoints.has(end)) {
          if (reads++ === MAX_SEEK_SEGMENTS) throw new Seeking(checkpoint.commits);
          checkpoints.set(end, (await readSegment(git, end)).checkpoint);
        }
        checkpoint = checkpoints.get(end);
      }
      return end === head ? newest : readSegment(git, end);
    }

    return { git, commits: newest.before + newest.lines.length, segmentFrom };
  };
}

async function readSegment(git: GitReader, end: Oid): Promise<Segment> {
  const lines = linesOf(await readLive(git, end));
  const first = decodeLine(lines[0]!);
  const op = asCheckpoint(first);
  if (op === undefined) return { end, before: 0, lines };
  return { end, checkpoint: { ...op, id: first.id }, before: op.commits, lines: lines.slice(1) };
}
