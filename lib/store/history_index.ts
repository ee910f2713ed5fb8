/**
 * An index of what each stretch of the ledger mentions. A stretch is a live file as it was when a
 * checkpoint ended it, with its parts. The index lies in the clone's cache, so it adds nothing to the
 * branch and serves every format. An entry is named by its Git commit, and so cannot go stale.
 *
 * @module
 */
import type { GitReader, Oid } from "../git/port.ts";
import type { Digest, Operation, QueueCommit } from "../protocol/types/mod.ts";
import { mentionsOf } from "../queue/views/mentions.ts";
import { type Files, readSealed, writeSealed } from "./files.ts";
import { linesOf, readLive, readPart } from "./live_file.ts";

/** What one stretch mentions. */
export interface Stretch {
  /** The Git commit that has the stretch before it. The first has none. */
  previous?: Oid;
  /** How many queue commits came before it. */
  commitsBefore: number;
  /** A name a line, between line ends. A search reads every entry, and lists would be slow to parse. */
  inLines: string;
  inParts: Record<Digest, string>;
}

const DIRECTORY = "mentions-1";

/** The entry of a stretch that a checkpoint has ended. One that is missing or damaged is made. */
export async function indexStretch(
  git: GitReader,
  cache: Files,
  end: Oid,
  live?: Uint8Array,
): Promise<Stretch> {
  const name = `${DIRECTORY}/${end}`;
  const known = readSealed<Stretch>(cache, name);
  if (known !== undefined) return known;
  const stretch = await readStretch(git, end, live);
  writeSealed(cache, name, stretch);
  return stretch;
}

/** Reads the stretch of a Git commit that has been verified, so its lines are not checked again. */
export async function readStretch(git: GitReader, end: Oid, live?: Uint8Array): Promise<Stretch> {
  const lines = linesOf(live ?? await readLive(git, end));
  const commits = lines.map((line): QueueCommit => JSON.parse(line));
  const inParts: Stretch["inParts"] = {};
  for (const digest of commits.flatMap(({ parts = [] }) => parts)) {
    const part = await readPart(git, end, digest);
    inParts[digest] = namesIn(part.map((line) => JSON.parse(line)));
  }
  const operations = commits.flatMap(({ operations }) => operations);
  const checkpoint = operations[0]?.type === "Checkpoint" ? operations[0] : undefined;
  return {
    previous: checkpoint?.parent,
    commitsBefore: checkpoint?.commits ?? 0,
    inLines: namesIn(operations),
    inParts,
  };
}

function namesIn(operations: Operation[]): string {
  const names = new Set<string>();
  for (const op of operations) for (const name of mentionsOf(op)) names.add(name);
  return `\n${[...names].join("\n")}\n`;
}
