import type { GitReader, Oid } from "../git/port.ts";
import type { Digest, Operation, QueueCommit } from "../protocol/types/mod.ts";
import { asCheckpoint } from "../queue/checkpoint.ts";
import { decodeLine, operationsOf } from "../queue/line.ts";
import { mentionsOf, type Search } from "../queue/views/mentions.ts";
import type { Files } from "./files.ts";
import { indexStretch, readStretch, type Stretch } from "./history_index.ts";
import { linesOf, readLive, readPart, readParts } from "./live_file.ts";

/**
 * Every queue commit up to a verified head, oldest first, with the operations of its parts. Each
 * checkpoint names the commit that holds the whole file before it, so most commits are never read.
 */
export async function* queueCommits(git: GitReader, head: Oid): AsyncGenerator<QueueCommit> {
  const ends: Oid[] = [];
  for (let end: Oid | undefined = head; end !== undefined;) {
    ends.push(end);
    const live = await readLive(git, end);
    const [first] = linesOf(live.subarray(0, live.indexOf(0x0a) + 1));
    end = asCheckpoint(decodeLine(first!))?.parent;
  }
  for (const end of ends.reverse()) {
    for (const line of linesOf(await readLive(git, end))) {
      const commit = decodeLine(line);
      yield { ...commit, operations: [...operationsOf(commit, await readParts(git, end, commit))] };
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
  const isWanted = (names: string[]): boolean => names.some((name) => wanted.has(name));
  const concerns = (op: Operation): boolean => isWanted(mentionsOf(op));

  const found: { end: Oid; parts: Digest[] }[] = [];
  for (let end: Oid | undefined = head; end !== undefined;) {
    // The newest stretch still grows, so it has no entry.
    const stretch: Stretch =
      await (end === head ? readStretch(git, end) : indexStretch(git, cache, end));
    const parts = Object.keys(stretch.inParts).filter((part) => isWanted(stretch.inParts[part]!));
    if (parts.length > 0 || isWanted(stretch.inLines)) found.push({ end, parts });
    end = stretch.commitsBefore < since ? undefined : stretch.previous;
  }

  for (const { end, parts } of found.reverse()) {
    for (const line of linesOf(await readLive(git, end))) {
      const commit: QueueCommit = JSON.parse(line);
      const operations = commit.operations.filter(concerns);
      for (const digest of commit.parts?.filter((part) => parts.includes(part)) ?? []) {
        for (const text of await readPart(git, end, digest)) {
          const op: Operation = JSON.parse(text);
          if (concerns(op)) operations.push(op);
        }
      }
      if (operations.length > 0) yield { ...commit, operations };
    }
  }
}
