/**
 * A branch's anchor is a ref on the remote that marks one of the branch's commits. A reader that
 * trusts the mark needs no history behind it.
 *
 * @module
 */

import { join } from "node:path";
import { onDisk } from "./files.ts";
import { buildCommit } from "./objects/build.ts";
import type { GitObject } from "./objects/format.ts";
import { wholeEntry } from "./packs/entries.ts";
import type { Oid, RemoteAuthority } from "./port.ts";
import { openReader } from "./reader.ts";
import { BOUNDARY_FILE } from "./remote/cache.ts";
import { pushOverHttp, type RefMove } from "./remote/push.ts";
import { httpTransport } from "./remote/transport.ts";
import { refused, unreachable } from "./remote/url.ts";

/** A line of text on the remote, for readers that have no disk. It is a lone commit's message. */
export interface Memo {
  text: string | undefined;
  /** Does nothing if someone else has replaced it since it was read. */
  replace(text: string): Promise<void>;
}

/** It is no branch, so no Work can be delivered to it. */
export function anchorRef(branch: string): string {
  return `refs/reprise/anchors/${branch}`;
}

/** Asks an HTTP(S) remote for the anchor. Undefined means that a listing succeeded without it. */
export function readAnchor(remote: RemoteAuthority, branch: string): Promise<Oid | undefined> {
  return httpTransport(remote).list(anchorRef(branch));
}

/** From now on the cache downloads what follows the commit, and the rest only as it is read. */
export function setBoundary({ cacheDir }: RemoteAuthority, commit: Oid): Promise<void> {
  return onDisk(cacheDir, () => {
    Deno.mkdirSync(cacheDir, { recursive: true });
    Deno.writeTextFileSync(join(cacheDir, BOUNDARY_FILE), commit);
  });
}

/** Moves the anchor to a commit that the remote has, unless someone else has moved it first. */
export function moveAnchor(
  remote: RemoteAuthority,
  branch: string,
  expected: Oid | undefined,
  oid: Oid,
): Promise<void> {
  return moveRef(remote, { ref: anchorRef(branch), expected, oid }, []);
}

/** Reads the text that is kept beside a branch's anchor. */
export async function readMemo(remote: RemoteAuthority, branch: string): Promise<Memo> {
  const ref = `refs/reprise/memos/${branch}`;
  const expected = await httpTransport(remote).list(ref);
  if (expected !== undefined) await setBoundary(remote, expected);
  const reader = await openReader(remote);
  const text = expected && (await reader.commit(expected).finally(reader.close))?.message.trim();
  return {
    text,
    async replace(message): Promise<void> {
      if (message === text) return;
      const lone = { expected: undefined, changes: new Map(), message, timeMs: Date.now() };
      const { oid, objects } = await buildCommit(reader, lone, "sha1");
      await moveRef(remote, { ref, expected, oid }, objects);
    },
  };
}

async function moveRef(
  remote: RemoteAuthority,
  move: RefMove,
  objects: GitObject[],
): Promise<void> {
  const { client, list } = httpTransport(remote);
  const outcome = await pushOverHttp(client, move, objects.map((object) => wholeEntry(object)));
  if (outcome.kind === "published" || await list(move.ref) !== move.expected) return;
  if (outcome.kind === "rejected") throw refused(remote.url, outcome.reason);
  if (outcome.kind === "unknown") throw unreachable(remote.url, outcome.cause);
}
