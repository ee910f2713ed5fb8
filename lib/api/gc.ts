/** Removes what Work that has ended no longer needs. It writes nothing to the ledger. @module */

import { basename, dirname, join } from "node:path";
import { exists, ifPresent, listNames } from "../git/files.ts";
import { remove, removeLarge } from "../git/remove.ts";
import { logPath } from "../host/logs.ts";
import { openWorkspaces } from "../host/workspace.ts";
import type { Project } from "../project/project.ts";
import { isRepriseError, messageOf } from "../protocol/errors.ts";
import { OWN_BRANCHES } from "../protocol/names.ts";
import type { WorkRecord } from "../protocol/stored/records.ts";
import { pinOf, stageOf } from "../queue/lifecycle/phases.ts";
import type { State } from "../queue/state/layer.ts";
import * as tables from "../queue/state/tables.ts";
import { isOnlyCopy, removeKept } from "../repo/kept/keep.ts";
import { claimDir, keptDirectoryFile } from "../repo/kept/places.ts";
import { openShelf } from "../repo/kept/shelf.ts";
import { type LandedBranch, removeBranches, spareBranches } from "../repo/branches.ts";
import { historyDir } from "../repo/history.ts";
import { tidyShelf } from "../run/finished_work.ts";
import { type Method, view } from "./context.ts";
import type { GcItem, GcReport, KeepReason } from "./replies.ts";

/** Something on disk, not yet measured. */
interface Found extends Pick<GcItem, "kind" | "path" | "claim_id"> {
  /** The dispatch whose record names this checkout. */
  dispatch_id?: string;
}

/** What the ledger says of it. Without a reason, the ledger has no more use for it. */
interface Standing {
  work_id?: string;
  reason?: "unfinished" | "in_use" | "failed";
  /** Its Claim's delivery was verified. */
  isVerified?: boolean;
}

export const gc: Method<"gc"> = async (context, { dryRun = false, force = false } = {}) => {
  const { project } = context;
  // The ledger is read after the disk, so that it knows the Claim of everything that was found.
  const files = findFiles(project);
  const found = await view(
    context,
    (state) => files.map((one) => ({ ...one, ...standingOf(state, one) })),
  );
  const report: GcReport = { dry_run: dryRun, removed: [], kept: [] };

  async function whyKept(one: Found & Standing): Promise<KeepReason | undefined> {
    const { kind, path, claim_id, reason, isVerified = false } = one;
    if (reason === "unfinished" || reason === "in_use") return reason;
    if (path === historyDir(project)) {
      // Kept commits build on the remote's history, which the remote may since have dropped.
      return report.kept.find(({ kind }) => kind === "commits")?.reason;
    }
    if (force || kind === "cache") return undefined;
    if (kind === "log") return reason;
    const isUndelivered = kind === "commits"
      ? await isOnlyCopy(project, claim_id!, isVerified)
      : claim_id !== undefined || hasRepository(path);
    return isUndelivered ? "undelivered" : undefined;
  }

  for (const one of found) {
    const { kind, path, work_id, claim_id } = one;
    const about = { ...work_id && { work_id }, ...claim_id && { claim_id } };
    const item: GcItem = { kind, path, bytes: sizeOf(path), ...about };
    const reason = await whyKept(one);
    if (reason !== undefined) {
      report.kept.push({ ...item, reason });
      continue;
    }
    try {
      if (!dryRun) await (kind === "commits" ? removeKept(project, claim_id!) : removeLarge(path));
      if (!dryRun && kind === "checkout" && claim_id) remove(keptDirectoryFile(project, claim_id));
      report.removed.push(item);
    } catch (error) {
      report.kept.push({ ...item, reason: "not_removable", detail: messageOf(error) });
    }
  }
  await collectBranches(project, await view(context, landedBranches), report);
  if (!dryRun && project.url !== undefined) {
    await tidyShelf({ shelf: openShelf(project), ledger: context.ledger, emit(): void {} });
  }
  return report;
};

function standingOf(state: State, { kind, path, claim_id, dispatch_id }: Found): Standing {
  const live = tables.liveDispatches.values(state);
  if (kind === "cache") {
    const { work, states: { done, failed, cancelled } } = tables.totalsOf(state);
    if (live.some(() => true)) return { reason: "in_use" };
    return work > done + failed + cancelled ? { reason: "unfinished" } : {};
  }
  if (claim_id === undefined) {
    // On a full disk a run may have failed to write its record.
    const isOwn = (id: string): boolean =>
      basename(path).startsWith(tables.dispatchById(state, id).worker_agent_id ?? "/");
    return dispatch_id !== undefined || live.some(isOwn) ? { reason: "in_use" } : {};
  }
  // A ledger that was put back to an earlier commit does not know the later Claims.
  const claim = tables.claims.get(state, tables.numberOf(claim_id));
  if (claim === undefined) return {};
  const work_id = tables.workAt(state, claim.position).id;
  const isReleased = tables.dispatchById(state, claim.dispatch_id).state === "released";
  const reason = reasonOf(tables.currentWork(state, work_id));
  const isVerified = claim.settlement?.kind === "verified";
  return { work_id, isVerified, reason: isReleased || reason === "unfinished" ? reason : "in_use" };
}

/** Work that failed has ended, but a person has yet to look at it. */
function reasonOf({ phase }: WorkRecord): Standing["reason"] {
  if (phase.kind === "done") return undefined;
  if (phase.kind === "failed") return "failed";
  if (phase.kind !== "cancelled") return "unfinished";
  return phase.cause === "attempts_exhausted" ? "failed" : undefined;
}

/** The branches of landed Work that no unfinished Work delivers to, starts from or lands on. */
function landedBranches(state: State): LandedBranch[] {
  const needed = new Set<string | undefined>();
  const landed = new Map<string, LandedBranch>();
  for (const work of tables.work.values(state)) {
    const { id: work_id, target: branch, land } = work;
    if (stageOf(work) !== "ended") {
      needed.add(branch).add(land).add(tables.definitionOf(state, work).work.base);
    } else if (work.landed !== undefined && branch?.startsWith(OWN_BRANCHES)) {
      const { branch: target, commit: merge } = work.landed;
      const number = work.proposal?.merged_at && work.proposal.pull?.number;
      const pull = number ? { number, merge } : undefined;
      landed.set(branch, { work_id, branch, pin: pinOf(work)!.commit, target, pull });
    }
  }
  return [...landed.values()].filter(({ branch }) => !needed.has(branch));
}

/** Removes those that hold no commit which would be lost, and adds them to the report. */
async function collectBranches(
  project: Project,
  candidates: LandedBranch[],
  report: GcReport,
): Promise<void> {
  if (candidates.length === 0) return;
  const spare = await spareBranches(project, candidates).catch((error) => {
    // The files of this machine can be removed offline, and the branches next time.
    if (isRepriseError(error, "remote_unreachable", "remote_refused")) return [];
    throw error;
  });
  // A remote's branches go in a step of their own, which may be refused by itself.
  for (const some of Map.groupBy(spare, ({ branch }) => branch.split("/")[0]).values()) {
    const detail = report.dry_run ? undefined : await removeBranches(project, some);
    for (const { branch, work_id } of some) {
      const item: GcItem = { kind: "branch", path: branch, bytes: 0, work_id };
      if (detail === undefined) report.removed.push(item);
      else report.kept.push({ ...item, reason: "not_removable", detail });
    }
  }
}

/** The caches that serve Work. The others hold the ledger, which every command needs. */
const CACHES_OF_WORK = /^(setup|lfs|changes|old-history|diff\.git|verify-.+\.git(\.shallow)?)$/;

/** Lists the logs, kept commits, checkouts and caches of a project. */
function findFiles(project: Project): Found[] {
  const cacheDir = join(project.stateDir, "cache");
  const caches = listNames(cacheDir).filter((name) => CACHES_OF_WORK.test(name)).sort()
    .map((name) => join(cacheDir, name));
  return [
    ...ofClaims("log", (claim) => logPath(project, claim)),
    ...ofClaims("commits", (claim) => claimDir(project, claim)),
    ...findCheckouts(project),
    ...[...caches, historyDir(project)].filter(exists).map((path): Found => ({
      kind: "cache",
      path,
    })),
  ];
}

/** The directories in which agents and checks work, and the checkouts that were set aside whole. */
export function findCheckouts(project: Project): Found[] {
  // A record is written before its directory, so in this order none is missed.
  const names = listNames(project.workspaceDir).sort();
  const workspaces = openWorkspaces(project);
  const records = workspaces.list().flatMap((dispatch) => workspaces.find(dispatch) ?? []);
  return names.map((name) => {
    const path = join(project.workspaceDir, name);
    const record = records.find(({ dir }) => path.startsWith(dir));
    const claim_id = /^kept-(c\d+)-/.exec(name)?.[1];
    return { kind: "checkout", path, claim_id, dispatch_id: record?.dispatch_id };
  });
}

/** The bytes of the files under a path. No link is followed, and what cannot be read counts as none. */
function sizeOf(path: string): number {
  try {
    const { isDirectory, size } = Deno.lstatSync(path);
    if (!isDirectory) return size;
    return listNames(path).reduce((sum, name) => sum + sizeOf(join(path, name)), 0);
  } catch {
    return 0;
  }
}

/** Whether a workspace still has a repository, in which an agent may have committed. */
function hasRepository(workspace: string): boolean {
  try {
    return ifPresent(() => Deno.lstatSync(join(workspace, "work", ".git", "HEAD"))) !== undefined;
  } catch {
    // What cannot be looked into may hold anything.
    return true;
  }
}

function ofClaims(kind: Found["kind"], pathOf: (claim: string) => string): Found[] {
  const dir = dirname(pathOf("c0"));
  const claims = new Set(listNames(dir).flatMap((name) => /^c\d+/.exec(name)?.[0] ?? []));
  return [...claims].sort((a, b) => tables.numberOf(a) - tables.numberOf(b))
    .map((claim_id) => ({ kind, path: pathOf(claim_id), claim_id }));
}
