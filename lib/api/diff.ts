/** Reads what verified pushes changed, from wherever their branch is. @module */

import { join } from "node:path";
import { branchForgeOf } from "../forge/branch_forge.ts";
import type { Project } from "../project/project.ts";
import { digestOf } from "../protocol/canonical.ts";
import { isRepriseError } from "../protocol/errors.ts";
import type { WorkRecord } from "../protocol/stored/records.ts";
import type { GitOid, Reason } from "../protocol/types/mod.ts";
import { ownerOfClaim } from "../queue/lifecycle/lineage.ts";
import type { State } from "../queue/state/layer.ts";
import { claimById, currentWork } from "../queue/state/tables.ts";
import {
  basesOf,
  earlierLandings,
  pushesOf,
  pushOf,
  type VerifiedPush,
} from "../queue/views/pushes.ts";
import { baseNow } from "../repo/checkout/start.ts";
import { type Destination, openDestination } from "../repo/destination.ts";
import { type Landing, withLandingChanges } from "../repo/diff/landing.ts";
import { type Objects, withObjects } from "../repo/diff/objects.ts";
import { narrowed, type OwnChanges, ownChanges, pathsOf } from "../repo/diff/own_changes.ts";
import { readResolutions, withPatches } from "../repo/diff/read.ts";
import { claimRepoOf, keptCommits, readMark, START_FILE } from "../repo/kept/places.ts";
import { distinct, type Repository } from "../repo/repository.ts";
import { directoryFiles, readSealed, writeSealed } from "../store/files.ts";
import { type Method, view } from "./context.ts";
import type { Changes, Diff } from "./replies.ts";
import type { DiffOptions } from "./types.ts";

const DEFAULT_PATCH_BYTES = 2 ** 20;
/** How much of each list a diff holds, and how much a Claim in a Work's story. */
const LISTED = { commits: 2_000, files: 10_000 };
const SHOWN = { commits: 50, files: 100 };

/** Reads a diff. Throws `input_resolution` if the repository no longer has its commits. */
export const diff: Method<"diff"> = async (context, id, options = {}) => {
  const { project } = context;
  const { claim: claim_id } = options;
  const { work_id, pushes, landing } = await view(context, (state) => locate(state, id, claim_id));
  const about = { work_id, ...claim_id && { claim_id } };
  if (pushes.length > 0) {
    const show = (own: OwnChanges, from: Repository): ReturnType<typeof readDiff> =>
      readDiff(from, own, options);
    const read = landing && await withLandingChanges(project, landing, show) ||
      await withChanges(project, pushes, show);
    return { ...about, branch: pushes.at(-1)!.branch, delivered: true, ...read };
  }
  const kept = claim_id === undefined ? undefined : keptCommits(project, claim_id);
  const nothing = summarize({ commits: [], files: [] });
  if (kept === undefined) return { ...about, delivered: false, ...nothing, truncated: false };
  const repository = claimRepoOf(project, claim_id!);
  const start = readMark(project, claim_id!, START_FILE);
  const own = await ownChanges(repository, { commit: kept.commit, start });
  return { ...about, delivered: false, ...await readDiff(repository, own, options) };
};

function locate(
  state: State,
  id: string,
  claim_id: string | undefined,
): { work_id: string; pushes: VerifiedPush[]; landing?: Landing } {
  const newest = currentWork(state, id);
  if (claim_id === undefined) {
    const pushes = pushesOf(state, newest.id);
    return { work_id: newest.id, pushes, landing: landingOf(state, newest, pushes.at(-1)) };
  }
  const claim = claimById(state, claim_id);
  ownerOfClaim(state, id, claim);
  const push = pushOf(state, claim);
  return { work_id: newest.id, pushes: push ? [push] : [] };
}

/** A Work that has landed already is shown as it landed. */
function landingOf(
  state: State,
  work: WorkRecord,
  last: VerifiedPush | undefined,
): Landing | undefined {
  const { id, land: branch, landed, last_claim } = work;
  if (branch === undefined || last === undefined) return undefined;
  const landings = earlierLandings(state, work, last_claim) ?? [];
  const change = { pin: last.commit, bases: basesOf(state, id, branch), landings, squash: true };
  if (landed?.branch !== branch) return { branch, change };
  const made = landings.at(-1)?.commit === landed.commit ? landings.pop() : undefined;
  return made && { branch, change, commit: made.commit };
}

async function readDiff(
  repository: Repository,
  all: OwnChanges,
  { claim, path, stat, maxBytes = DEFAULT_PATCH_BYTES }: DiffOptions,
): Promise<Changes & Pick<Diff, "from" | "to" | "truncated" | "resolutions">> {
  const own = path === undefined ? all : await narrowed(repository, all, under(all, path), [path]);
  const { comparison } = own;
  const changes = summarize(own);
  if (!stat) changes.files = await withPatches(repository, comparison, changes.files, maxBytes);
  const truncated = own.isCut || changes.files.length < changes.total_files ||
    changes.files.some(({ cut }) => cut);
  const resolutions = claim !== undefined && path === undefined &&
    await readResolutions(repository, changes.commits.map(({ commit }) => commit), maxBytes);
  const { from, to } = comparison;
  return { from, to, ...changes, truncated, ...resolutions && { resolutions } };
}

function under({ files }: OwnChanges, path: string): Set<string> {
  const directory = path.endsWith("/") ? path : `${path}/`;
  return new Set(pathsOf(files).values().filter((one) => `${one}/`.startsWith(directory)));
}

/** Sums changes up. Of too many commits, the newest are listed. */
function summarize(
  { commits, files }: Pick<OwnChanges, "commits" | "files">,
  most = LISTED,
): Changes {
  const sum = (key: "added" | "deleted"): number =>
    files.reduce((total, file) => total + (file[key] ?? 0), 0);
  return {
    commits: commits.slice(-most.commits),
    total_commits: commits.length,
    files: files.slice(0, most.files),
    total_files: files.length,
    added: sum("added"),
    deleted: sum("deleted"),
  };
}

/** Runs `use` on what a run of pushes changed together. They are oldest first. */
async function withChanges<T>(
  project: Project,
  pushes: VerifiedPush[],
  use: (changes: OwnChanges, repository: Repository) => T | Promise<T>,
): Promise<T> {
  const last = pushes.at(-1)!;
  const forge = last.repository === undefined ? undefined : branchForgeOf(project);
  const destination = await openDestination({ project, forge }, last.repository);
  return await withObjects(destination, last.commit, async (objects) => {
    const { repository } = objects;
    const changesOf = async (first: VerifiedPush, last: VerifiedPush): Promise<OwnChanges> =>
      await ownChanges(repository, {
        commit: last.commit,
        start: first.start && await objects.obtain(first.start) ? first.start : undefined,
        base: await baseOf(destination, objects, last),
        earlierBases: [...await repository.presentCommits(distinct(pushes.map((p) => p.base)))],
        since: first.submitted_at,
      });
    const whole = await changesOf(pushes[0]!, last);
    if (pushes.slice(1).every(({ start }, index) => start === pushes[index]!.commit)) {
      return await use(whole, repository);
    }
    // Someone else has pushed to the branch between two of the Claims.
    const each: OwnChanges[] = [];
    for (const push of pushes) {
      if (await objects.obtain(push.commit)) each.push(await changesOf(push, push));
    }
    const own = new Set(each.flatMap(({ commits }) => commits.map(({ commit }) => commit)));
    const commits = whole.commits.filter(({ commit }) => own.has(commit));
    const paths = pathsOf(each.flatMap(({ files }) => files));
    return await use(await narrowed(repository, { ...whole, commits }, paths), repository);
  });
}

/** What a push changed, or why that cannot be read. */
type Changed = { changes: Changes } | { changes_absent: Reason };

/** What each push changed, by Claim. Each is worked out once a clone. */
export async function changesByClaim(
  project: Project,
  pushes: VerifiedPush[],
): Promise<Map<string, Changed>> {
  const memo = directoryFiles(join(project.stateDir, "cache", "changes"));
  const found = new Map<string, Changed>();
  let outage: Reason | undefined;
  // The newest commit brings the others with it.
  for (const push of pushes.toReversed()) {
    const name = digestOf(push);
    let changes = readSealed<Changes>(memo, name);
    let absent = outage;
    try {
      if (changes === undefined && outage === undefined) {
        changes = await withChanges(project, [push], (own) => summarize(own, SHOWN));
        writeSealed(memo, name, changes);
      }
    } catch (error) {
      if (!isRepriseError(error)) throw error;
      absent = { code: error.code, message: error.message };
      // Any fault but a lost commit would only be waited for again.
      if (error.code !== "input_resolution") outage = absent;
    }
    found.set(push.claim_id, changes ? { changes } : { changes_absent: absent! });
  }
  return found;
}

/** Where the ledger has no base, today's will do, unless the push has been merged into it since. */
async function baseOf(
  destination: Destination,
  objects: Objects,
  { base, base_name, branch, commit }: VerifiedPush,
): Promise<GitOid | undefined> {
  if (base !== undefined && await objects.obtain(base)) return base;
  const now = await baseNow(await destination.list(), base_name, branch);
  if (now === undefined || !await objects.obtain(now.commit)) return undefined;
  return await objects.repository.contains(now.commit, commit) ? undefined : now.commit;
}
