/** Removes what Work that has ended no longer needs. It writes nothing to the ledger. @module */

import { basename } from "node:path";
import { exists } from "../../git/files.ts";
import { remove, removeLarge } from "../../git/remove.ts";
import type { Project } from "../../project/project.ts";
import { isRepriseError, messageOf } from "../../protocol/errors.ts";
import { OWN_BRANCHES } from "../../protocol/names.ts";
import { pinOf, stageOf } from "../../queue/lifecycle/phases.ts";
import type { State } from "../../queue/state/layer.ts";
import type { WorkRecord } from "../../queue/state/records.ts";
import * as tables from "../../queue/state/tables.ts";
import { isOnlyCopy, removeKept } from "../../repo/kept/keep.ts";
import { keptDirectoryFile } from "../../repo/kept/places.ts";
import { openShelf } from "../../repo/kept/shelf.ts";
import { type LandedBranch, removeBranches, spareBranches } from "../../repo/land/own_branches.ts";
import { historyDir } from "../../repo/remote_history.ts";
import { tidyShelf } from "../../run/finished_work.ts";
import { type QueueContext, view } from "../context.ts";
import { findFiles, type Found, hasRepository, sizeOf } from "./files.ts";
import type { GcItem, GcOptions, GcReport, KeepReason } from "./types.ts";

/** What the ledger says of something on disk. Without a reason, it has no more use for it. */
interface Standing {
  work_id?: string;
  reason?: "unfinished" | "in_use" | "failed";
  /** Its Claim's delivery was verified. */
  isVerified?: boolean;
}

/** Removes logs, kept commits, checkouts, caches and landed branches, and says what it keeps. */
export async function gc(context: QueueContext, options: GcOptions = {}): Promise<GcReport> {
  const { dryRun = false, force = false } = options;
  const { project } = context;
  const history = historyDir(project);
  // The ledger is read after the disk, so that it knows the Claim of everything that was found.
  const found = findFiles(project);
  if (exists(history)) found.push({ kind: "cache", path: history });
  const standings = await view(context, (state) => found.map((one) => standingOf(state, one)));
  const report: GcReport = { dry_run: dryRun, removed: [], kept: [] };

  async function whyKept(one: Found, standing: Standing): Promise<KeepReason | undefined> {
    if (standing.reason === "unfinished" || standing.reason === "in_use") return standing.reason;
    if (one.path === history) {
      // Kept commits build on the remote's history, which the remote may since have dropped.
      return report.kept.find(({ kind }) => kind === "commits")?.reason;
    }
    if (force || one.kind === "cache") return undefined;
    if (one.kind === "log") return standing.reason;
    const isUndelivered = one.kind === "commits"
      ? await isOnlyCopy(project, one.claim_id!, standing.isVerified ?? false)
      : one.claim_id !== undefined || hasRepository(one.path);
    return isUndelivered ? "undelivered" : undefined;
  }

  for (const [index, one] of found.entries()) {
    const { kind, path, claim_id } = one;
    const { work_id } = standings[index]!;
    const about = { ...work_id !== undefined && { work_id }, ...claim_id && { claim_id } };
    const item: GcItem = { kind, path, bytes: sizeOf(path), ...about };
    const reason = await whyKept(one, standings[index]!);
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
}

function standingOf(state: State, { kind, path, claim_id, dispatch_id }: Found): Standing {
  const live = tables.liveDispatches.values(state);
  if (kind === "cache") {
    if (live.some(() => true)) return { reason: "in_use" };
    return hasUnfinishedWork(state) ? { reason: "unfinished" } : {};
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

function hasUnfinishedWork(state: State): boolean {
  const { work, states: { done, failed, cancelled } } = tables.totalsOf(state);
  return work > done + failed + cancelled;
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
