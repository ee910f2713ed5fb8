/** A fresh look at a branch, which downloads no more of its history than the search reads. @module */

import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { branchRef } from "../lib/git/branch_name.ts";
import { listNames } from "../lib/git/files.ts";
import { formatOf, parseCommit } from "../lib/git/objects/format.ts";
import type { Authority, CommitInfo, Oid, RemoteAuthority } from "../lib/git/port.ts";
import { type GitCall, runGit, tryGit } from "../lib/git/program.ts";
import { openReader } from "../lib/git/reader.ts";
import { checkRemoteUrl } from "../lib/git/remote/url.ts";
import { remove } from "../lib/git/remove.ts";
import { NO_REPOSITORY, type SystemClient, systemClient } from "../lib/git/system/client.ts";
import { isRepriseError } from "../lib/protocol/errors.ts";

/** A branch's head at one moment, and the commits behind it. */
export interface BranchReading {
  head: Oid | undefined;
  /** Undefined means that the destination does not give the commit. */
  commit(oid: Oid): Promise<CommitInfo | undefined>;
}

type Use<T> = (reading: BranchReading) => Promise<T>;

/** The commit sought is nearly always the head. The last depth is how Git says "all". */
const DEPTHS_COMMITS = [1, 64, 4096, 2 ** 31 - 1];
const MAX_CACHED_PACKS = 32;
const GUARD_POLL_MS = 20;

/** Asks the authority for the branch now. Without `git`, a remote's history is downloaded once. */
export async function readBranch<T>(authority: Authority, branch: string, use: Use<T>): Promise<T> {
  try {
    if (authority.kind === "remote") return await readShallowly(authority, branch, use);
  } catch (error) {
    if (!isRepriseError(error, "git_missing")) throw error;
  }
  const reader = await openReader(authority);
  try {
    return await use({ head: await reader.head(branch), commit: reader.commit });
  } finally {
    await reader.close();
  }
}

async function readShallowly<T>(remote: RemoteAuthority, branch: string, use: Use<T>): Promise<T> {
  checkRemoteUrl(remote.url);
  const client = await systemClient(remote, {});
  const ref = branchRef(branch);
  const listing = await ask(client, ["ls-remote", "--heads", "--", client.url, ref], {});
  const head = listing.split("\n").find((line) => line.endsWith(`\t${ref}`))?.split("\t")[0];
  const commits = new Map<Oid, CommitInfo>();
  const depths = DEPTHS_COMMITS.values();
  return await use({
    head,
    async commit(oid): Promise<CommitInfo | undefined> {
      while (!commits.has(oid)) {
        const depth = depths.next().value;
        if (depth === undefined) break;
        const gitDir = `${remote.cacheDir}.shallow`;
        for (const one of await download(client, gitDir, head!, depth)) commits.set(one.oid, one);
      }
      return commits.get(oid);
    },
  });
}

/**
 * Asks for commits without their trees. A server that sends them anyway sends each only once,
 * because the cache remembers them.
 */
async function download(
  client: SystemClient,
  gitDir: string,
  head: Oid,
  depth: number,
): Promise<CommitInfo[]> {
  Deno.mkdirSync(gitDir, { recursive: true });
  using guard = await Deno.open(`${gitDir}.guard`, { create: true, write: true });
  while (!guard.tryLockSync(true)) await sleep(GUARD_POLL_MS);
  const call: GitCall = {
    gitDir,
    config: [
      ["remote.destination.url", client.url],
      ["remote.destination.promisor", "true"],
      ["fetch.unpackLimit", "1"],
    ],
  };
  const attempt = async (): Promise<CommitInfo[]> => {
    client.initScratch(gitDir, formatOf(head), false);
    const options = ["--progress", "--no-tags", "--filter=tree:0", `--depth=${depth}`];
    await ask(client, ["fetch", ...options, "destination", `+${head}:refs/heads/seen`], call);
    // The objects' own text keeps the parents that a shallow repository would hide.
    const oids = await runGit(["rev-list", head], { gitDir });
    const { stdout } = await tryGit(["cat-file", "--batch"], { gitDir, stdin: `${oids}\n` });
    let at = 0;
    return oids.split("\n").map((oid) => {
      const start = stdout.indexOf("\n", at) + 1;
      at = start + Number(stdout.toString("latin1", at, start).split(" ")[2]) + 1;
      return parseCommit(oid, stdout.subarray(start, at - 1));
    });
  };
  const packs = listNames(join(gitDir, "objects", "pack")).filter((n) => n.endsWith(".pack"));
  if (packs.length > MAX_CACHED_PACKS) remove(gitDir);
  try {
    return await attempt();
  } catch {
    // The cache is disposable, and a killed fetch may have left a lock or half a pack in it.
    remove(gitDir);
    return await attempt();
  }
}

async function ask(client: SystemClient, args: string[], call: GitCall): Promise<string> {
  const config = [...client.call.config ?? [], ...call.config ?? []];
  const gitDir = call.gitDir ?? NO_REPOSITORY;
  const { code, stdout, stderr } = await tryGit(args, { ...client.call, config, gitDir });
  if (code !== 0) throw client.failure(stderr);
  return stdout.toString();
}
