/**
 * A branch's anchor is a ref on the remote that marks one of the branch's commits. A reader that
 * trusts the mark needs no history behind it.
 *
 * @module
 */

import { join } from "node:path";
import { onDisk } from "./files.ts";
import { openHttpTransport } from "./http/fetch.ts";
import { pushOverHttp } from "./http/push.ts";
import { httpClient } from "./http/client.ts";
import type { Oid, RemoteAuthority } from "./port.ts";
import { BOUNDARY_FILE } from "./remote/mirror.ts";
import { refused, unreachable } from "./remote/url.ts";

/** It is no branch, so no Work can be delivered to it. */
export function anchorRef(branch: string): string {
  return `refs/reprise/anchors/${branch}`;
}

/** Asks an HTTP(S) remote for the anchor. Undefined means that a listing succeeded without it. */
export function readAnchor(remote: RemoteAuthority, branch: string): Promise<Oid | undefined> {
  return openHttpTransport(remote, {}).list(anchorRef(branch));
}

/** From now on the cache downloads what follows the commit, and the rest only as it is read. */
export function setBoundary({ cacheDir }: RemoteAuthority, commit: Oid): Promise<void> {
  return onDisk(cacheDir, () => {
    Deno.mkdirSync(cacheDir, { recursive: true });
    Deno.writeTextFileSync(join(cacheDir, BOUNDARY_FILE), commit);
  });
}

/** Moves the anchor to a commit that the remote has, unless someone else has moved it first. */
export async function moveAnchor(
  remote: RemoteAuthority,
  branch: string,
  expected: Oid | undefined,
  oid: Oid,
): Promise<void> {
  const push = { expected, oid, objects: [] };
  const client = httpClient(remote, {});
  const outcome = await pushOverHttp(client, anchorRef(branch), push, () => undefined);
  if (outcome.kind === "published" || await readAnchor(remote, branch) !== expected) return;
  if (outcome.kind === "rejected") throw refused(remote.url, outcome.reason);
  if (outcome.kind === "unknown") throw unreachable(remote.url, outcome.cause);
}
