/**
 * What stands between a return and its landing: a review, a person's approval, and a place in line.
 *
 * The review and the approval are recorded on the Claim that returned, so they count for that
 * change alone. A review is Work of a reviewer, with an edge to the Work that it reviews. Unlike
 * any other edge, this one is satisfied while the predecessor waits to land, and only for as long
 * as it waits.
 *
 * The landings that are under way on one target form a line, in the order of their grants. Each is
 * checked on top of those ahead of it, all at the same time. Only the first may move the target or
 * be blamed for a failure, since only its merge is with the target as it really is.
 *
 * A failure wastes the checks of every landing behind it. So it takes a quarter off the line's
 * window, which is how many landings may be in it, and each success widens the window by one.
 *
 * @module
 */
import { standingFlags } from "../../protocol/flags.ts";
import type * as protocol from "../../protocol/types/mod.ts";
import { plainTerms } from "../../protocol/work.ts";
import type { Layer, State } from "../state/layer.ts";
import type { WorkRecord } from "../state/records.ts";
import * as tables from "../state/tables.ts";
import { pinOf, stageOf } from "./phases.ts";

/**
 * The terms that hold for a Work now. They follow its worker's current revision. Work that an agent
 * submitted has terms at least as strict as its parent's, whichever worker the agent chose for it.
 */
export function termsOf(state: State, work: WorkRecord): protocol.WorkerTerms {
  const own = tables.definitionOf(state, work).work;
  const worker = tables.workerByName(state, work.worker);
  const parent = work.parent_terms;
  return plainTerms({
    allow: [...own.allow ?? [], ...worker.allow ?? []]
      .filter((kind) => parent === undefined || parent.allow?.includes(kind)),
    approval: own.approval || worker.approval || parent?.approval,
    review: parent?.review ?? worker.review,
  });
}

/** The worker that has yet to accept the return that the Work has set out to land, if one has. */
export function dueReviewer(state: State, work: WorkRecord): string | undefined {
  const { accepted_by, approved } = tables.claimById(state, work.returned!);
  return accepted_by || approved || !pinOf(work) ? undefined : termsOf(state, work).review;
}

/** What that return still lacks. A person stands in for a review that has ended with no verdict. */
export function lackOf(state: State, work: WorkRecord): WorkRecord["lacks"] {
  const { approved, completion } = tables.claimById(state, work.returned!);
  if (approved) return undefined;
  if (dueReviewer(state, work)) return openReviewOf(state, work) ? "review" : "approval";
  const { allow, approval } = termsOf(state, work);
  const isFlagged = standingFlags(completion!.flags, allow).length > 0;
  return isFlagged || approval && pinOf(work) ? "approval" : undefined;
}

/** The Work's review, unless it has none or that has ended. */
export function openReviewOf(state: State, { review }: WorkRecord): WorkRecord | undefined {
  const newest = review === undefined ? undefined : tables.currentWork(state, review);
  return newest && stageOf(newest) !== "ended" ? newest : undefined;
}

/** A window that has grown this wide is forgotten, and only the pool's slots bound the line again. */
const MAX_WINDOW_LANDINGS = 32;

/** The landings that are under way on a target, the first in line first. */
export function landingsOn(state: State, target: protocol.RefName | undefined): protocol.ClaimId[] {
  return target === undefined ? [] : tables.landingLines.get(state, target)?.claims ?? [];
}

/** Whether no further landing may join a target's line. */
export function isLineFull(state: State, target: protocol.RefName | undefined): boolean {
  const line = target === undefined ? undefined : tables.landingLines.get(state, target);
  return line?.window !== undefined && line.claims.length >= line.window;
}

/** The landings that must end before this Claim may. One that is in no line has none. */
export function landingsAhead(state: State, claim_id: protocol.ClaimId): protocol.ClaimId[] {
  const line = landingsOn(state, tables.workOfClaim(state, claim_id).land);
  return line.slice(0, Math.max(0, line.indexOf(claim_id)));
}

/** Puts a Work's new landing at the end of its target's line. */
export function joinLine(state: Layer, { land, last_claim }: WorkRecord): void {
  const { claims = [], window } = tables.landingLines.get(state, land!) ?? {};
  tables.landingLines.set(state, [land!], { claims: [...claims, last_claim!], window });
}

/** Takes a Work's landing out of the line once it has ended, however it has. */
export function leaveLine(state: Layer, { land, last_claim }: WorkRecord): void {
  const line = tables.landingLines.get(state, land!)!;
  const claims = line.claims.filter((claim) => claim !== last_claim);
  const { settlement, cancellation } = tables.claimById(state, last_claim!);
  let { window } = line;
  if (cancellation?.cause === "check_failed" && claims.length > 0) {
    window = Math.floor(Math.min(window ?? Infinity, line.claims.length) * 3 / 4) || 1;
  } else if (settlement?.kind === "verified" && window !== undefined) {
    window = window < MAX_WINDOW_LANDINGS ? window + 1 : undefined;
  }
  const isWorthKeeping = claims.length > 0 || window !== undefined;
  tables.landingLines.set(state, [land!], isWorthKeeping ? { claims, window } : undefined);
}

/** Whether a push leaves its branch as it is. */
export function movesNothing({ commit, expected }: protocol.PushOutput): boolean {
  return commit !== undefined && commit === expected;
}

/** The newest Work that is to undo the Work's landing, if any was admitted. */
export function revertOf(state: State, { revert }: WorkRecord): WorkRecord | undefined {
  return revert === undefined ? undefined : tables.currentWork(state, revert);
}

/** Whether a revert of the Work has landed, and has not been reverted in its turn. */
export function isReverted(state: State, work: WorkRecord): boolean {
  const revert = revertOf(state, work);
  return revert?.landed !== undefined && !isReverted(state, revert);
}
