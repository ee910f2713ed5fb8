/** Reads a push back from its destination. Nothing here is shared with the code that pushed. @module */

import type { Authority, CommitInfo, Oid } from "../lib/git/port.ts";
import { messageOf } from "../lib/protocol/errors.ts";
import { toDetail } from "../lib/protocol/text.ts";
import type { PushOutput, PushReceipt } from "../lib/protocol/types/mod.ts";
import { type BranchReading, readBranch } from "./branch_reading.ts";
import type { Downloader } from "./git/reader.ts";
import { firstUnusableFile } from "./lfs.ts";
import type { Finding, Readback } from "./verdict.ts";

/**
 * Proves that the branch holds the prepared commit, with its tree, its parents and the contents
 * of its new Git LFS files. `source` gives the
 * queue's own repository for undefined, and must name a cache that publication does not use.
 * `download` serves a remote on a machine that has no `git`.
 */
export function branchReadback(
  source: (repository: string | undefined) => Authority,
  download?: Downloader,
): Readback<PushOutput> {
  return async (item) => {
    try {
      const use = (reading: BranchReading): Promise<Finding> => judge(item, reading);
      const authority = source(item.repository);
      const finding = await readBranch(authority, item.branch, use, download);
      if (finding.kind !== "verified" || item.lfs_since === undefined) return finding;
      const { commit } = finding.receipt as PushReceipt;
      const path = await firstUnusableFile(authority, commit, item.lfs_since);
      if (path === undefined) return finding;
      const detail = `Git LFS does not have the contents of ${JSON.stringify(path)} in ${commit}`;
      return { kind: "refuted", detail: toDetail(detail) };
    } catch (error) {
      const detail = toDetail(`Cannot read the branch "${item.branch}": ${messageOf(error)}`);
      return { kind: "unknown", detail };
    }
  };
}

async function judge(item: PushOutput, { head, commit }: BranchReading): Promise<Finding> {
  const { type, repository, branch, tree } = item;
  const isPrepared = (found: CommitInfo): boolean =>
    found.tree === tree && found.parents.join() === item.parents.join();
  const isSought = (found: CommitInfo): boolean =>
    item.commit === undefined ? isPrepared(found) : found.oid === item.commit;
  // A commit cannot lie behind its own parents, so the search ends at them.
  const found = head === undefined ? undefined : await search(commit, head, item.parents, isSought);

  if (found !== undefined && isPrepared(found)) {
    const receipt = { type, ...repository && { repository }, branch, commit: found.oid, tree };
    return { kind: "verified", receipt };
  }
  if (found !== undefined) {
    const detail = `The commit ${found.oid} does not have the tree and parents that were prepared`;
    return { kind: "refuted", detail };
  }
  const sought = item.commit === undefined ? `a commit with the tree ${tree}` : item.commit;
  const state = head === undefined ? "does not exist" : `is at ${head}`;
  const detail = `The branch "${branch}" ${state}, and does not hold ${sought}`;
  return {
    kind: "refuted",
    detail,
    ...head === item.expected ? { absent: true } : { moved: true },
  };
}

/** Walks from `head`, nearest first. A gap in the history proves nothing, so it is thrown. */
async function search(
  read: BranchReading["commit"],
  head: Oid,
  ends: Oid[],
  isSought: (commit: CommitInfo) => boolean,
): Promise<CommitInfo | undefined> {
  const reached = new Set([head]);
  let gap: Oid | undefined;
  for (const oid of reached) {
    if (ends.includes(oid)) continue;
    const commit = await read(oid);
    if (commit === undefined) gap = oid;
    else if (isSought(commit)) return commit;
    for (const parent of commit?.parents ?? []) reached.add(parent);
  }
  if (gap !== undefined) throw new Error(`its history cannot be read at ${gap}`);
}
