/** Stores Work, and keeps all that derives from its record in step. @module */
import type * as protocol from "../../protocol/types/mod.ts";
import { blockedPhase, isInLine } from "../blockers.ts";
import { refreshTarget, setQueued } from "../scheduler/lanes.ts";
import type { Layer } from "../state/layer.ts";
import type { WorkRecord } from "../state/records.ts";
import * as tables from "../state/tables.ts";
import { joinLine, lackOf, leaveLine, openReviewOf } from "./landing.ts";
import {
  awaitedBy,
  branchesLockedBy,
  hasAbandonedPull,
  isProposed,
  stageOf,
  stateOf,
  timerOf,
} from "./phases.ts";
import { hasRedTarget, targetEdge, waitingFor } from "./waits.ts";

/** The Work once its wait is over: ready, unless an edge or its own record blocks it. */
export function readyOrParked(work: WorkRecord): WorkRecord {
  // A message is for the agent, whose return is then not the last word.
  if (work.landing && work.messages) return readyOrParked({ ...work, landing: undefined });
  // A predecessor was sent back while the Work ran, or waited for something else.
  if (work.unmet > 0) return { ...work, phase: { kind: "blocked" } };
  return { ...work, phase: blockedPhase(work) ?? { kind: "ready" } };
}

/** What the Work counts for against the policy's bound on live state. */
export function liveBytes(work: WorkRecord): number {
  if (stageOf(work) === "ended") return 0;
  return work.bytes.definition + work.bytes.resume + work.bytes.reserved + unreadBytes(work);
}

/** The size of the signals and messages that wait for a Work. */
export function unreadBytes({ signals = [], messages = [] }: Partial<WorkRecord>): number {
  return [...signals, ...messages].reduce((sum, { bytes }) => sum + bytes, 0);
}

/** Stores a Work. Every index and count derives from the record, and is kept in step only here. */
export function saveWork(state: Layer, work: WorkRecord): void {
  const { position, phase } = work;
  if (phase.kind === "ready" && !work.landing && hasRedTarget(state, work)) {
    return saveWork(state, waitingFor(state, work, targetEdge(work.land!)));
  }
  // An agent that waits for a person or for its model must not keep other Work from landing.
  const isAtWork = phase.kind === "claimed" || phase.kind === "delivering";
  if (work.reserving && !isAtWork) return saveWork(state, { ...work, reserving: undefined });
  if (work.in_line && !isAtWork) return saveWork(state, { ...work, in_line: undefined });
  if (work.bytes.reserved > 0 && stageOf(work) !== "active") {
    return saveWork(state, { ...work, bytes: { ...work.bytes, reserved: 0 } });
  }
  const before = tables.work.get(state, position);
  tables.work.set(state, [position], work);
  recount(state, before, work);

  moveDue(state, tables.timers, position, before && timerOf(before), timerOf(work));
  moveDue(state, tables.expiries, position, before && expiryOf(before), expiryOf(work));
  if (needsForge(work) !== needsForge(before)) {
    tables.proposed.set(state, [position], needsForge(work) ? position : undefined);
  }
  if (before !== undefined && isInLine(before)) setQueued(state, before, false);
  if (isInLine(work)) setQueued(state, work, true);

  const [had, has] = [locksOf(before), locksOf(work)];
  for (const target of had.symmetricDifference(has)) {
    tables.branchLocks.set(state, [target], has.has(target) ? position : undefined);
    refreshTarget(state, target);
  }
  followReview(state, work);
  if (work.in_line === before?.in_line) return;
  if (work.in_line) joinLine(state, work);
  else leaveLine(state, before!);
  refreshTarget(state, work.land!);
}

/** Keeps a Work and its review in step, after either of them has been stored. */
function followReview(state: Layer, work: WorkRecord): void {
  const review = openReviewOf(state, work);
  if (review !== undefined && work.superseded_by === undefined) setEdge(state, work, review);
  if (work.reviews === undefined || stageOf(work) !== "ended") return;
  const reviewed = tables.workById(state, work.reviews);
  if (awaitedBy(reviewed) === undefined) return;
  saveWork(state, readyOrParked({ ...reviewed, lacks: lackOf(state, reviewed) }));
}

function setEdge(state: Layer, reviewed: WorkRecord, review: WorkRecord): void {
  const edge = [reviewed.position, review.position] as const;
  const waits = awaitedBy(reviewed) !== "review" && reviewed.phase.kind !== "done";
  if (waits === (tables.dependents.get(state, ...edge) !== undefined)) return;
  tables.dependents.set(state, [...edge], waits ? review.position : undefined);
  const next = { ...review, unmet: review.unmet + (waits ? 1 : -1) };
  saveWork(state, ["ready", "blocked"].includes(next.phase.kind) ? readyOrParked(next) : next);
}

function moveDue(
  state: Layer,
  index: typeof tables.timers,
  position: number,
  was: string | undefined,
  is: string | undefined,
): void {
  if (was === is) return;
  if (was !== undefined) index.set(state, [was, position], undefined);
  if (is !== undefined) index.set(state, [is, position], { at: is, id: position });
}

function needsForge(work: WorkRecord | undefined): boolean {
  return work !== undefined && (isProposed(work) || hasAbandonedPull(work));
}

function locksOf(work: WorkRecord | undefined): Set<string> {
  return new Set(work !== undefined && stageOf(work) === "active" ? branchesLockedBy(work) : []);
}

/** An activation that has begun is allowed to finish, but a wait at a gate is not. */
function expiryOf(work: WorkRecord): string | undefined {
  return stageOf(work) === "idle" || work.phase.kind === "suspended" ? work.expires_at : undefined;
}

function recount(state: Layer, before: WorkRecord | undefined, work: WorkRecord): void {
  const totals = tables.totalsOf(state);
  const states = { ...totals.states };
  if (before !== undefined) states[stateOf(before)]--;
  states[stateOf(work)]++;
  const live_bytes = totals.live_bytes + liveBytes(work) - (before ? liveBytes(before) : 0);
  tables.totals.set(state, [], { ...totals, states, live_bytes });
}

/** Work whose return is stored like a yield, once it is in line for its target. */
export function awaitingLanding(work: WorkRecord, returned: protocol.ClaimId): WorkRecord {
  // The last reading of its pull request was of an earlier return.
  const proposal = work.proposal && { ...work.proposal, detail: undefined, stuck: undefined };
  return readyOrParked({ ...work, landing: true, returned, not_landed: undefined, proposal });
}

/** Stores Work as done, and lets its successors go on. */
export function finishWork(state: Layer, at: protocol.Timestamp, work: WorkRecord): void {
  saveWork(state, { ...work, phase: { kind: "done", at } });
  satisfyEdges(state, work.position);
}

export function satisfyEdges(state: Layer, predecessor: number | string): void {
  for (const position of tables.dependents.values(state, predecessor)) {
    satisfyEdge(state, predecessor, position);
  }
}

export function satisfyEdge(state: Layer, predecessor: number | string, position: number): void {
  tables.dependents.set(state, [predecessor, position], undefined);
  const before = tables.workAt(state, position);
  const work = { ...before, unmet: before.unmet - 1 };
  saveWork(state, work.unmet === 0 && work.phase.kind === "blocked" ? readyOrParked(work) : work);
}
