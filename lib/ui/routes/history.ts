/**
 * Finds queue commits by number, and the state just after each. The ledger is a chain of segments:
 * each is a live file at its longest, and starts with a checkpoint that names the Git commit which
 * ends the one before.
 *
 * @module
 */
import { join } from "node:path";
import { openGit, type QueueContext } from "../../api/context.ts";
import type { GitReader, Oid } from "../../git/port.ts";
import { sha256 } from "../../protocol/canonical.ts";
import { RepriseError } from "../../protocol/errors.ts";
import type { CheckpointOp, Operation, QueueCommit } from "../../protocol/types/mod.ts";
import { type Chain, EMPTY_CHAIN } from "../../queue/chain.ts";
import { asCheckpoint, decodeLine, operationsOf } from "../../queue/line.ts";
import { previewUpgrade } from "../../queue/operations/upgrade.ts";
import { replayCommit } from "../../queue/rules.ts";
import type { State } from "../../queue/state/layer.ts";
import { parseShard, type Shard, shardPath, type ShardRef } from "../../queue/state/shards.ts";
import { queueOf } from "../../queue/state/tables.ts";
import { directoryFiles, type Files } from "../../store/files.ts";
import { linesOf, readLive, readParts } from "../../store/live_file.ts";
import { layerOn } from "../../store/replica.ts";

/** A queue commit without its operations. */
export interface CommitHeader extends Pick<QueueCommit, "id" | "at" | "actor" | "request"> {
  /** Its place in the ledger, from 1. */
  number: number;
}

/** A queue commit that has been found. */
export interface Entry {
  header: CommitHeader;
  /** A bulk submission has several, which are read one at a time. */
  parts: number;
  operations(part: number): Promise<Generator<Operation>>;
}

/** Computes something from a state. The view may be run more than once. */
type Read = <T>(view: (state: State) => T) => Promise<T>;

/** The queue commits between two checkpoints. */
interface Segment {
  /** The Git commit that holds them, with their parts and the checkpoint's shards. */
  end: Oid;
  /** Absent for the first segment. */
  checkpoint?: CheckpointOp & Chain;
  /** How many queue commits came before it. */
  before: number;
  lines: string[];
}

/** A request has read its share of segments. The next one goes on from where it stopped. */
export class Seeking extends Error {
  constructor(readonly reached: number) {
    super(`The search has reached queue commit ${reached}`);
  }
}

class NotLoaded extends Error {
  constructor(readonly ref: ShardRef) {
    super(`Shard ${ref.shard} is not loaded`);
  }
}

const MAX_SEEK_SEGMENTS = 64;
const MAX_KEPT_SEGMENTS = 3;
const MAX_KEPT_STATES = 4;
const MAX_KEPT_SHARDS = 512;

/** Returns a function that computes the value of a key, unless it is among the last `max` that it did. */
export function recent<T>(max: number): (key: unknown, compute: () => Promise<T>) => Promise<T> {
  const kept = new Map<unknown, Promise<T>>();
  return (key, compute) => {
    const value = kept.get(key) ?? compute();
    kept.set(key, value);
    value.catch(() => kept.delete(key));
    if (kept.size > max) kept.delete(kept.keys().next().value);
    return value;
  };
}

/** The ledger up to its verified head. It reads the clone's cache, and never writes to it. */
export class History {
  /** The checkpoint at the start of every segment that was passed, by the segment's end. */
  readonly #checkpoints = new Map<Oid, CheckpointOp | undefined>();
  readonly #segments = recent<Segment>(MAX_KEPT_SEGMENTS);
  readonly #states = recent<Read>(MAX_KEPT_STATES);
  /** Neighbouring states share nearly all their shards. */
  readonly #shards = new Map<string, Shard>();
  readonly #cache: Files;
  #reader?: Promise<GitReader>;

  constructor(readonly context: QueueContext) {
    this.#cache = directoryFiles(join(context.project.stateDir, "cache"));
  }

  /** How many queue commits there are, checkpoints aside. */
  async length(): Promise<number> {
    const { before, lines } = await this.#segmentFrom(Infinity);
    return before + lines.length;
  }

  /** The queue commit with a number. */
  async entry(number: number): Promise<Entry> {
    const { end, before, lines } = await this.#segmentFrom(number - 1);
    const commit = decodeLine(lines[number - 1 - before]!);
    const { id, at, actor, request, parts } = commit;
    return {
      header: { id, number, at, actor, request },
      parts: parts?.length || 1,
      operations: async (part) => {
        const operations = part === 1 ? commit.operations : [];
        const piece = { ...commit, operations, parts: parts?.slice(part - 1, part) };
        return operationsOf(piece, await readParts(await this.#git(), end, piece));
      },
    };
  }

  /** The queue commit that is named by its id, or by the start of that, such as `q12`. */
  async find(name: string): Promise<Entry> {
    const number = Number(/^q([1-9]\d*)(-|$)/.exec(name)?.[1]);
    const length = await this.length();
    const entry = number <= length ? await this.entry(number) : undefined;
    if (entry?.header.id.startsWith(name)) return entry;
    const message = `${JSON.stringify(name)} names no queue commit`;
    throw new RepriseError("input_invalid", message, `they run from q1 to q${length}`);
  }

  /** The state just after a queue commit: a checkpoint, with at most one segment replayed on top. */
  stateAfter(number: number): Promise<Read> {
    return this.#states(number, async () => {
      const { end, checkpoint, before, lines } = await this.#segmentFrom(number);
      const state = layerOn(checkpoint?.state, (ref) => this.#load(ref));
      let chain = checkpoint ?? EMPTY_CHAIN;
      for (const line of lines.slice(0, number - before)) {
        const commit = decodeLine(line);
        const stored = { commit, line, parts: await readParts(await this.#git(), end, commit) };
        const replay = (): Chain => replayCommit(state, chain, stored);
        chain = await this.#withShards(end, () => state.attempt(replay));
      }
      const shown = await this.#withShards(end, () => previewUpgrade(state));
      return (view) => this.#withShards(end, () => view(shown));
    });
  }

  async close(): Promise<void> {
    await this.#reader?.then((git) => git.close(), () => {});
  }

  /** It shares the ledger's objects, so it never has to ask a remote itself. */
  #git(): Promise<GitReader> {
    return this.#reader ??= openGit(this.context.project);
  }

  /** The newest segment that starts at or before the moment when there were so many queue commits. */
  async #segmentFrom(commits: number): Promise<Segment> {
    const { ledger } = this.context;
    if (ledger.head === undefined) await ledger.read(queueOf);
    let [end, reads] = [ledger.head!, 0];
    let checkpoint: CheckpointOp | undefined = (await this.#segment(end)).checkpoint;
    while (checkpoint !== undefined && checkpoint.commits > commits) {
      end = checkpoint.parent;
      if (!this.#checkpoints.has(end)) {
        if (reads++ === MAX_SEEK_SEGMENTS) throw new Seeking(checkpoint.commits);
        this.#checkpoints.set(end, (await this.#segment(end)).checkpoint);
      }
      checkpoint = this.#checkpoints.get(end);
    }
    return this.#segment(end);
  }

  #segment(end: Oid): Promise<Segment> {
    return this.#segments(end, async () => {
      const lines = linesOf(await readLive(await this.#git(), end));
      const first = decodeLine(lines[0]!);
      const op = asCheckpoint(first);
      if (op === undefined) return { end, before: 0, lines };
      const checkpoint = { ...op, last: first.id };
      return { end, checkpoint, before: op.commits, lines: lines.slice(1) };
    });
  }

  /**
   * Runs a step, and again whenever it missed a shard. The store's own cache does not serve here:
   * after a few misses it fetches the whole state, which suits a writer and not a glance.
   */
  async #withShards<T>(end: Oid, step: () => T): Promise<T> {
    if (this.#shards.size > MAX_KEPT_SHARDS) this.#shards.clear();
    for (;;) {
      try {
        return step();
      } catch (error) {
        if (!(error instanceof NotLoaded)) throw error;
        const path = shardPath(error.ref);
        const bytes = await (await this.#git()).file(end, path);
        if (this.#adopt(error.ref, new TextDecoder().decode(bytes))) continue;
        const message = `Commit ${end} has lost ${path}`;
        throw new RepriseError("checkpoint_invalid", message, "reprise replay");
      }
    }
  }

  #load(ref: ShardRef): Shard {
    const shard = this.#shards.get(ref.digest) ??
      this.#adopt(ref, this.#cache.read(`shards/${ref.digest}`));
    if (shard === undefined) throw new NotLoaded(ref);
    return shard;
  }

  #adopt({ digest }: ShardRef, text: string | undefined): Shard | undefined {
    if (text === undefined || sha256(text) !== digest) return undefined;
    return this.#shards.set(digest, parseShard(text)).get(digest);
  }
}
