import { Buffer } from "node:buffer";
import type { GitReader, Oid } from "../git/port.ts";
import { isRepriseError, RepriseError } from "../protocol/errors.ts";
import { LEDGER_FILE } from "../protocol/names.ts";
import type { CommitId, Digest } from "../protocol/types/mod.ts";
import { logicalDigest } from "../queue/chain.ts";
import { previewUpgrade } from "../queue/operations/upgrade.ts";
import { type Stats, statsOf } from "../queue/views/stats.ts";
import { Follower, type FollowerOptions, HistoryGap, pathTo, wayBack } from "./follower.ts";
import { linesOf, readLive } from "./live_file.ts";
import { SEEN_FILE } from "./replica.ts";

/** What a replay from genesis found. */
export interface Replay {
  /** The digest of the queue's logical state. Compaction does not change it. */
  digest: Digest;
  /** The Git commit and the queue commit at which the replay ended. */
  head: Oid;
  commit_id: CommitId;
  /** How many queue commits it checked. */
  commits: number;
  stats: Stats;
}

/**
 * Verifies a ledger from genesis up to its head, or up to `at`: a Git commit of the branch, which may
 * be abbreviated, or a queue commit. The options must name an empty cache.
 */
export async function audit(options: FollowerOptions, at?: string): Promise<Replay> {
  const point = at === undefined ? undefined : await locate(options, at);
  const follower = new Follower({ ...options, git: point?.git ?? options.git });
  if (point !== undefined) await follower.moveTo(point.commit);
  else await follower.refresh().catch((error) => withRecovery(error, options, follower));
  const { head, chain } = follower.replica;
  if (head === undefined) {
    throw new RepriseError("queue_missing", "There is no queue yet", "reprise submit WORKER");
  }
  const [digest, stats] = await follower.read((state) =>
    [logicalDigest(state), statsOf(previewUpgrade(state))] as const
  );
  return { digest, head, commit_id: chain.last!, commits: chain.commits, stats };
}

/** Throws the error. If an object is missing or damaged, it says how to recover. */
async function withRecovery(
  error: unknown,
  { git, branch, memoryPath = "." }: FollowerOptions,
  { replica: { head } }: Follower,
): Promise<never> {
  if (!(error instanceof HistoryGap) && !isRepriseError(error, "git_failed")) throw error;
  const { code, message } = error as RepriseError;
  const retreat = head === undefined
    ? `point ${branch} at the newest of Reprise's commits that \`git fsck\` lists as dangling`
    : await wayBack(git, branch, head);
  const copy = `echo ${branch} | git -C COPY pack-objects --revs --stdout | git index-pack --stdin`;
  const hint = "do not run `git gc`. In a shallow clone, run `git fetch --unshallow`. If a clone " +
    `or backup COPY has the object, take it with \`${copy}\`. Otherwise, to drop all after the ` +
    `last whole commit, ${retreat}, and delete ${memoryPath}/${SEEN_FILE}`;
  throw new RepriseError(code, message, hint, { cause: error });
}

/** The Git commit that `at` names, and a reader for which that commit ends there. */
async function locate(
  { git, branch }: FollowerOptions,
  at: string,
): Promise<{ commit?: Oid; git: GitReader }> {
  const head = await git.head(branch);
  if (head === undefined) return { git };
  const { commits } = await pathTo(git, head, undefined);
  const [commit, ...others] = at.length < 4 ? [] : commits.filter((oid) => oid.startsWith(at));
  if (commit !== undefined && others.length === 0) return { commit, git };
  for (const commit of /^q\d+-[0-9a-f]+$/.test(at) ? commits : []) {
    const live = await readLive(git, commit);
    if (!Buffer.from(live).includes(`"id":"${at}"`)) continue;
    const lines = linesOf(live);
    const count = lines.findIndex((line) => JSON.parse(line).id === at) + 1;
    if (count === 0) continue;
    const cut = Buffer.from(`${lines.slice(0, count).join("\n")}\n`);
    const file: GitReader["file"] = (oid, path) =>
      oid === commit && path === LEDGER_FILE ? Promise.resolve(cut) : git.file(oid, path);
    return { commit, git: { ...git, file } };
  }
  const cause = others.length > 0 ? "several commits" : "no commit";
  const message = `${JSON.stringify(at)} names ${cause} of the queue`;
  throw new RepriseError("input_invalid", message, "reprise log");
}
