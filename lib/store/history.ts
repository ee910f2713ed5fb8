/**
 * Reads the history of a ledger, whole or by a search. A search uses an index of what each stretch
 * mentions, where a stretch is a live file as it was when a checkpoint ended it, with its parts. The
 * index lies in the clone's cache. An entry is named by its Git commit, and so cannot go stale.
 *
 * @module
 */
import type { GitReader, Oid } from "../git/port.ts";
import type { Digest, Operation, QueueCommit } from "../protocol/types/mod.ts";
import { asCheckpoint, operationsOf } from "../queue/line.ts";
import { mentionsOf, type Search } from "../queue/views/mentions.ts";
import { type Files, readSealed, writeSealed } from "./files.ts";
import { firstCommit, linesOf, readCommits, readLive, readPart } from "./live_file.ts";

/** With more names than this, it is cheaper to split a list than to look for each name in it. */
const MAX_SINGLE_SEARCHES = 16;

/**
 * Every queue commit up to a verified head, oldest first, with the operations of its parts. Each
 * checkpoint names the commit that holds the whole file before it, so most commits are never read.
 */
export async function* queueCommits(git: GitReader, head: Oid): AsyncGenerator<QueueCommit> {
  const ends: Oid[] = [];
  for (let end: Oid | undefined = head; end !== undefined;) {
    ends.push(end);
    end = asCheckpoint(firstCommit(await readLive(git, end)))?.parent;
  }
  for (const end of ends.reverse()) {
    for await (const { commit, parts } of readCommits(git, end, await readLive(git, end))) {
      yield { ...commit, operations: [...operationsOf(commit, parts)] };
    }
  }
}

/**
 * Like {@link queueCommits}, with only the operations that a search wants. It reads only the
 * stretches and parts that mention one of its names.
 */
export async function* searchCommits(
  git: GitReader,
  cache: Files,
  head: Oid,
  { names, since }: Search,
): AsyncGenerator<QueueCommit> {
  const wanted = new Set(names);
  const concerns = (op: Operation): boolean => mentionsOf(op).some((name) => wanted.has(name));
  const wantedIn = (listed: string): string[] =>
    wanted.size > MAX_SINGLE_SEARCHES
      ? listed.split("\n").filter((name) => wanted.has(name))
      : [...wanted].filter((name) => listed.includes(`\n${name}\n`));

  const found: { end: Oid; stretch: Stretch }[] = [];
  for (let end: Oid | undefined = head; end !== undefined;) {
    // The newest stretch still grows, so it has no entry.
    const stretch: Stretch = end === head
      ? await readStretch(git, end)
      : await indexStretch(git, cache, end);
    const lists = [stretch.inLines, ...Object.values(stretch.inParts)];
    if (lists.some((listed) => wantedIn(listed).length > 0)) found.push({ end, stretch });
    end = stretch.commitsBefore < since ? undefined : stretch.previous;
  }

  for (const { end, stretch } of found.reverse()) {
    for (const line of linesOf(await readLive(git, end))) {
      const commit: QueueCommit = JSON.parse(line);
      const operations = commit.operations.filter(concerns);
      for (const digest of commit.parts ?? []) {
        const present = wantedIn(stretch.inParts[digest]!);
        if (present.length === 0) continue;
        const likely = (await readPart(git, end, digest))
          .filter((text) => present.some((name) => text.includes(name)));
        operations.push(...likely.map((text): Operation => JSON.parse(text)).filter(concerns));
      }
      if (operations.length > 0) yield { ...commit, operations };
    }
  }
}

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
async function readStretch(git: GitReader, end: Oid, live?: Uint8Array): Promise<Stretch> {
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
  return `\n${[...new Set(operations.flatMap(mentionsOf))].join("\n")}\n`;
}
