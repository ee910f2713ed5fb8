import { MAX_IDLE_YIELDS } from "../../protocol/limits.ts";
import type { ClaimId, WorkState } from "../../protocol/types/mod.ts";
import { branchesHeldBy, refreshTarget, setQueued } from "../scheduler/lanes.ts";
import type { Layer } from "../state/layer.ts";
import type { Phase, WorkRecord } from "../state/records.ts";
import * as tables from "../state/tables.ts";
import { leftToWork, usedUp } from "./spending.ts";

/** For each phase: the state that people see, and whether a Claim is in progress or all is over. */
const PHASES: Record<Phase["kind"], { state: WorkState; stage: "idle" | "held" | "ended" }> = {
  blocked: { state: "blocked", stage: "idle" },
  ready: { state: "queued", stage: "idle" },
  backoff: { state: "queued", stage: "idle" },
  waiting: { state: "waiting", stage: "idle" },
  parked: { state: "blocked", stage: "idle" },
  claimed: { state: "running", stage: "held" },
  suspended: { state: "waiting", stage: "held" },
  delivering: { state: "verifying", stage: "held" },
  done: { state: "done", stage: "ended" },
  failed: { state: "failed", stage: "ended" },
  cancelled: { state: "cancelled", stage: "ended" },
};

/** The state that people see. */
export function stateOf(work: WorkRecord): WorkState {
  return PHASES[work.phase.kind].state;
}

/** Whether the Work is between Claims, held by one, or over. */
export function stageOf(work: WorkRecord): "idle" | "held" | "ended" {
  return PHASES[work.phase.kind].stage;
}

/** The Claim that returned, for Work that is done. Its landings came after that one. */
export function returnOf({ returned, last_claim }: WorkRecord): ClaimId | undefined {
  return returned ?? last_claim;
}

/** The Work once nothing else holds it back: ready, unless a guard against runaway jobs stops it. */
export function readyOrParked(work: WorkRecord): WorkRecord {
  // A message is for the agent, whose return is then not the last word.
  if (work.landing && work.messages) return readyOrParked({ ...work, landing: undefined });
  // A predecessor was sent back while the Work ran, or waited for something else.
  if (work.unmet > 0) return { ...work, phase: { kind: "blocked" } };
  const cause = parkingCause(work);
  return { ...work, phase: cause === undefined ? { kind: "ready" } : { kind: "parked", cause } };
}

/** The budget that the Work has used up, if there is one. */
export function parkingCause(work: WorkRecord): (Phase & { kind: "parked" })["cause"] | undefined {
  if (work.landing) return undefined;
  if (work.activations >= work.budget) return "budget";
  if (work.idle_yields >= (work.max_idle_yields ?? MAX_IDLE_YIELDS)) return "no_progress";
  return usedUp(leftToWork(work));
}

/** What the Work counts for against the policy's bound on live state. */
export function liveBytes(work: WorkRecord): number {
  if (stageOf(work) === "ended") return 0;
  const unread = [...work.signals ?? [], ...work.messages ?? []];
  const inputs = unread.reduce((sum, { bytes }) => sum + bytes, 0);
  return work.bytes.definition + work.bytes.resume + work.bytes.reserved + inputs;
}

/** Stores a Work. Every index and count derives from the record, and is kept in step only here. */
export function saveWork(state: Layer, work: WorkRecord): void {
  const { position, phase } = work;
  // An agent that waits for a person or for its model must not keep other Work from landing.
  const isAtWork = phase.kind === "claimed" || phase.kind === "delivering";
  if (work.reserving && !isAtWork) return saveWork(state, { ...work, reserving: undefined });
  const before = tables.work.get(state, position);
  tables.work.set(state, [position], work);
  recount(state, before, work);

  moveDue(state, tables.timers, position, before && timerOf(before), timerOf(work));
  moveDue(state, tables.expiries, position, before && expiryOf(before), expiryOf(work));
  if (before !== undefined && isInLine(before)) setQueued(state, before, false);
  if (isInLine(work)) setQueued(state, work, true);

  const [had, has] = [holdings(before), holdings(work)];
  for (const target of had.symmetricDifference(has)) {
    tables.holders.set(state, [target], has.has(target) ? position : undefined);
    refreshTarget(state, target);
  }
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

function holdings(work: WorkRecord | undefined): Set<string> {
  return new Set(work !== undefined && stageOf(work) === "held" ? branchesHeldBy(work) : []);
}

function isInLine({ phase, paused }: WorkRecord): boolean {
  return phase.kind === "ready" && !paused;
}

function timerOf({ phase }: WorkRecord): string | undefined {
  return "until" in phase ? phase.until : undefined;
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
