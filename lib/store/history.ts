import type { GitReader, Oid } from "../git/port.ts";
import type { QueueCommit } from "../protocol/types/mod.ts";
import { asCheckpoint } from "../queue/checkpoint.ts";
import { decodeLine, operationsOf } from "../queue/line.ts";
import { linesOf, readLive, readParts } from "./live_file.ts";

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
