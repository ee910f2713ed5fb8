/** Reads a push back from its destination. Nothing here is shared with the code that pushed. @module */

import { basename, dirname, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { branchRef } from "../lib/git/branch_name.ts";
import { listNames } from "../lib/git/files.ts";
import type { Authority, CommitInfo, GitReader, Oid, RemoteAuthority } from "../lib/git/port.ts";
import { runGit } from "../lib/git/program.ts";
import { checkRemoteUrl, isPath } from "../lib/git/remote/url.ts";
import { askRemote, remoteHead, systemClient } from "../lib/git/system/client.ts";
import { sha256 } from "../lib/protocol/canonical.ts";
import { isRepriseError, messageOf } from "../lib/protocol/errors.ts";
import { toDetail } from "../lib/protocol/text.ts";
import type { PushOutput, PushReceipt } from "../lib/protocol/types/mod.ts";
import { type Downloader, openIndependentReader, readRepository } from "./git/reader.ts";
import { initFor } from "./git/store.ts";
import { fetchingFrom, firstUnusableFile } from "./lfs.ts";
import type { Finding } from "./verdict.ts";

/**
 * Proves that the branch holds the prepared commit, with its tree, its parents and the contents of
 * its new Git LFS files. `source` gives the queue's own repository for undefined, and must name a
 * cache that publication does not use. `download` serves a remote on a machine that has no `git`.
 */
export function branchReadback(
  source: (repository: string | undefined) => Authority,
  download?: Downloader,
): (item: PushOutput) => Promise<Finding> {
  return async (item) => {
    try {
      const [authority, branch] = await placeOf(source(item.repository), item);
      const finding = await readBranch(item, authority, branch, download);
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

/** A landing on a branch like `origin/main` is read from that remote, even if the queue is local. */
async function placeOf(
  home: Authority,
  { remote, branch }: Pick<PushOutput, "remote" | "branch">,
): Promise<[Authority, branch: string]> {
  if (remote === undefined) return [home, branch];
  const name = branch.slice(`${remote}/`.length);
  if (home.kind === "remote") return [home, name];
  const { gitDir } = home;
  const named = (await runGit(["config", "--get", `remote.${remote}.url`], { gitDir })).trim();
  const top = basename(gitDir) === ".git" ? dirname(gitDir) : gitDir;
  const url = isPath(named) ? resolve(top, named) : named;
  const cacheDir = join(gitDir, "reprise", "cache", `verify-${sha256(url)}.git`);
  return [{ kind: "remote", url, cacheDir, gitDir }, name];
}

/** Undefined means that the destination does not give the commit. */
type ReadCommit = GitReader["commit"];

async function judge(item: PushOutput, head: Oid | undefined, read: ReadCommit): Promise<Finding> {
  const { type, repository, branch, tree } = item;
  const isPrepared = (found: CommitInfo): boolean =>
    found.tree === tree && found.parents.join() === item.parents.join();
  const isSought = (found: CommitInfo): boolean =>
    item.commit === undefined ? isPrepared(found) : found.oid === item.commit;
  // A commit cannot lie behind its own parents, so the search ends at them.
  const found = head === undefined ? undefined : await search(read, head, item.parents, isSought);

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
  return { kind: "refuted", detail, [head === item.expected ? "absent" : "moved"]: true };
}

/** Walks from `head`, nearest first. A gap in the history proves nothing, so it is thrown. */
async function search(
  read: ReadCommit,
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

/** The commit sought is nearly always the head. The last depth is how Git says "all". */
const DEPTHS_COMMITS = [1, 64, 4096, 2 ** 31 - 1];
const MAX_CACHED_PACKS = 32;
const GUARD_POLL_MS = 20;

/** Asks the authority for the branch now. Without `git`, a remote's history is downloaded once. */
async function readBranch(
  item: PushOutput,
  authority: Authority,
  branch: string,
  download?: Downloader,
): Promise<Finding> {
  const readWhole = async ({ head, commit, close }: GitReader): Promise<Finding> =>
    await head(branch).then((oid) => judge(item, oid, commit)).finally(close);
  if (authority.kind === "local") return await readWhole(readRepository(authority.gitDir));
  return await readShallowly(item, authority, branch).catch(async (error) => {
    if (!isRepriseError(error, "git_missing") || download === undefined) throw error;
    return await readWhole(await openIndependentReader(authority, download));
  });
}

async function readShallowly(
  item: PushOutput,
  remote: RemoteAuthority,
  branch: string,
): Promise<Finding> {
  checkRemoteUrl(remote.url);
  const client = await systemClient(remote, {});
  const head = await remoteHead(client, branchRef(branch));
  if (head === undefined) return await judge(item, head, () => Promise.resolve(undefined));

  const gitDir = `${remote.cacheDir}.shallow`;
  Deno.mkdirSync(gitDir, { recursive: true });
  using guard = await Deno.open(`${gitDir}.guard`, { create: true, write: true });
  while (!guard.tryLockSync(true)) await sleep(GUARD_POLL_MS);

  /**
   * Asks for commits without their trees, ever deeper as the search goes on. A server that sends the
   * trees anyway sends each only once, because the cache remembers them.
   */
  async function attempt(): Promise<Finding> {
    const call = { gitDir, config: [...fetchingFrom(client), ["fetch.unpackLimit", "1"] as const] };
    const reader = readRepository(gitDir);
    const depths = DEPTHS_COMMITS.values();
    let isFetched = false;

    async function commit(oid: Oid): Promise<CommitInfo | undefined> {
      const found = isFetched ? await reader.commit(oid) : undefined;
      const depth = found === undefined ? depths.next().value : undefined;
      if (depth === undefined) return found;
      const args = ["fetch", "--progress", "--no-tags", "--filter=tree:0", `--depth=${depth}`];
      await askRemote(client, [...args, "destination", `+${head}:refs/heads/seen`], call);
      isFetched = true;
      return await commit(oid);
    }

    return await judge(item, head, commit).finally(reader.close);
  }

  const packs = listNames(`${gitDir}/objects/pack`).filter((name) => name.endsWith(".pack")).length;
  if (packs > 0 && packs <= MAX_CACHED_PACKS) {
    try {
      return await attempt();
    } catch {
      // The cache is disposable, and a killed fetch may have left a lock or half a pack in it.
    }
  }
  Deno.removeSync(gitDir, { recursive: true });
  await initFor(head, gitDir);
  return await attempt();
}
