/** Hands a local branch, with its history, to a remote. @module */

import type { Buffer } from "node:buffer";
import { isRepriseError, RepriseError } from "../protocol/errors.ts";
import { branchRef } from "./branch_name.ts";
import { openLocalSource, readLayout } from "./local/repository.ts";
import { formatOf, parseCommit, parseTree, SUBMODULE_MODE } from "./objects/format.ts";
import { readerOf, type Source } from "./objects/history.ts";
import { wholeEntry } from "./packs/entries.ts";
import type { GitReader, Oid, OpenOptions, RemoteAuthority } from "./port.ts";
import { httpClient } from "./remote/http.ts";
import { pushOverHttp } from "./remote/push.ts";
import { openTransport } from "./remote/transport.ts";
import { isHttpUrl, refused, unreachable } from "./remote/url.ts";
import { systemClient } from "./system/client.ts";
import { gitPush } from "./system/push.ts";

/**
 * Pushes the branch if the remote lacks it or holds an ancestor of it, and returns the head that the
 * remote was then seen to have. Copying the same head again changes nothing.
 */
export async function copyBranch(
  { gitDir }: { kind: "local"; gitDir: string },
  to: RemoteAuthority,
  branch: string,
  options: OpenOptions = {},
): Promise<Oid> {
  const ref = branchRef(branch);
  const { list } = await openTransport({ gitDir, ...to }, options);
  const local = await openLocalSource(readLayout(gitDir), options);
  try {
    const oid = await local.head(branch);
    if (oid === undefined) {
      throw new RepriseError("git_failed", `The repository has no branch "${branch}"`);
    }
    const expected = await list(ref);
    if (expected === oid) return oid;
    if (expected !== undefined && !await reaches(readerOf(local), oid, expected)) {
      const message = `The branch "${branch}" at ${to.url} has commits that are not here`;
      const hint = "merge them into the local branch, or delete that if the remote's has all of it";
      throw new RepriseError("remote_refused", message, hint);
    }
    // `git` sends a long history as deltas and in bounded memory. It runs in the repository itself,
    // so its settings need no copying.
    const client = await systemClient({ ...to, gitDir: undefined }, options);
    const lease = `--force-with-lease=${ref}:${expected ?? ""}`;
    const outcome = await gitPush(client, gitDir, oid, ref, [lease]).catch(async (error) => {
      if (!isRepriseError(error, "git_missing") || !isHttpUrl(to.url)) throw error;
      const entries = await entriesSince(local, oid, expected);
      return await pushOverHttp(httpClient(to, options), { ref, expected, oid }, entries);
    });
    if (outcome.kind === "published" || await list(ref) === oid) return oid;
    if (outcome.kind === "unknown") throw unreachable(to.url, outcome.cause);
    throw refused(to.url, outcome.kind === "lost" ? "the branch moved" : outcome.reason);
  } finally {
    await local.close();
  }
}

async function reaches(reader: GitReader, head: Oid, ancestor: Oid): Promise<boolean> {
  const reached = new Set([head]);
  for (const oid of reached) {
    if (oid === ancestor) return true;
    for (const parent of (await reader.commit(oid))?.parents ?? []) reached.add(parent);
  }
  return false;
}

/** All that `head` reaches other than through `known`. The remote says if a shallow history will not do. */
async function entriesSince({ read }: Source, head: Oid, known?: Oid): Promise<Buffer[]> {
  const entries: Buffer[] = [];
  const reached = new Set([head]);
  for (const oid of reached) {
    const object = oid === known ? undefined : await read(oid, "commit");
    if (object === undefined) continue;
    entries.push(wholeEntry(object, "lasting"));
    if (object.type === "commit") {
      const { tree, parents } = parseCommit(oid, object.body);
      for (const next of [tree, ...parents]) reached.add(next);
    } else if (object.type === "tree") {
      for (const entry of parseTree(object.body, formatOf(oid)).values()) {
        if (entry.mode !== SUBMODULE_MODE) reached.add(entry.oid);
      }
    }
  }
  return entries;
}
