import type { Reason, Timestamp, WorkState } from "../../protocol/types/mod.ts";
import type { Blocker } from "../blockers.ts";
import { activationBytes, freeBytes } from "../lifecycle/budgets.ts";
import { hasSlot } from "../lifecycle/claim.ts";
import { isReverted } from "../lifecycle/landing.ts";
import { nextStepOf, quote, stageOf } from "../lifecycle/phases.ts";
import { saveWork } from "../lifecycle/work.ts";
import { type Line, pick } from "../scheduler/pick.ts";
import { stopFor } from "../scheduler/stops.ts";
import { Layer, type State } from "../state/layer.ts";
import type { WorkRecord } from "../state/records.ts";
import { workById } from "../state/tables.ts";
import { blockersField, summaryOf } from "./summary.ts";

/** Why a Work is or is not next. */
export interface Explanation {
  id: string;
  state: WorkState;
  /** Whether the next grant of its pool goes to it. */
  next: boolean;
  /** How many grants come first if nothing else changes. Absent from 250 on, or if not eligible. */
  ahead?: number;
  reason: Reason;
  /** All that keeps it from running, if anything does. The first is its `reason`. */
  blockers?: Blocker[];
}

/** The grants that have been foreseen so far, and the state after them. */
export interface Forecast {
  scratch: Layer;
  before: WorkRecord[];
}

const MAX_FORECAST_GRANTS = 250;

export function newForecast(state: State): Forecast {
  return { scratch: new Layer(state), before: [] };
}

/**
 * Explains a Work by running the real scheduler on a scratch copy of the state. If a missing shard
 * interrupts that, a call with the same `forecast` goes on where it stopped.
 */
export function explain(
  state: State,
  id: string,
  now: Timestamp,
  forecast: Forecast = newForecast(state),
): Explanation {
  const work = workById(state, id);
  const summary = summaryOf(state, work, now);
  const base = { id, state: summary.state, next: false };
  if (summary.reason !== undefined) {
    return { ...base, reason: summary.reason, ...blockersField(state, work, now) };
  }
  if (stageOf(work) !== "idle") {
    return { ...base, reason: { code: summary.state, message: progressOf(state, work) } };
  }
  const before = grantsBefore(forecast, work, now);
  const ahead = before.length < MAX_FORECAST_GRANTS ? before.length : undefined;
  if (ahead === 0) return { ...base, next: true, ahead, reason: whenNext(state, work) };
  const first = before[0]!;
  const message = `${ahead ?? `at least ${MAX_FORECAST_GRANTS}`} Work in pool ${work.pool} ` +
    `${ahead === 1 ? "goes" : "go"} first, starting with ${quote(first.id)} ` +
    `(${whyFirst(first, work)})`;
  return { ...base, ahead, reason: { code: "behind", message } };
}

/** How far Work has come that is under way or done. */
function progressOf(state: State, work: WorkRecord): string {
  const { phase: { kind }, landed, last_claim } = work;
  if (isReverted(state, work)) {
    return `it landed on ${landed!.branch}, and ${work.revert} has undone that`;
  }
  if (kind === "claimed") return `Claim ${last_claim} is open`;
  if (kind !== "done") return `Claim ${last_claim} is being verified`;
  if (landed === undefined) return `Claim ${last_claim} returned, and its delivery is verified`;
  const how = work.via ? "its pull request was merged into" : `Claim ${last_claim} landed it on`;
  return `${how} ${landed.branch}, and that is verified`;
}

function grantsBefore(
  { scratch, before }: Forecast,
  work: WorkRecord,
  now: Timestamp,
): WorkRecord[] {
  const grant = (): WorkRecord | undefined => {
    const winner = pick(scratch, work.pool, lineOf(work), now);
    if (winner === undefined || winner.id === work.id) return undefined;
    saveWork(scratch, { ...winner, phase: { kind: "done" } });
    return winner;
  };
  while (before.length < MAX_FORECAST_GRANTS) {
    const winner = scratch.attempt(grant, (winner) => winner !== undefined);
    if (winner === undefined) break;
    before.push(winner);
  }
  return before;
}

function whyFirst(winner: WorkRecord, work: WorkRecord): string {
  if (winner.landing && !work.landing) return "it waits to land";
  if (winner.priority !== work.priority) return `it is the turn of priority ${winner.priority}`;
  if (winner.key !== work.key) return `it is the turn of key ${quote(winner.key)}`;
  return "it was submitted earlier";
}

function whenNext(state: State, work: WorkRecord): Reason {
  if (lineOf(work) === "landing") {
    if (!hasSlot(state, work.pool, "landing")) return stopFor("landings_full");
  } else if (!hasSlot(state, work.pool, "logical")) return stopFor("claims_full");
  else if (!hasSlot(state, work.pool, "native")) return stopFor("dispatches_full");
  if (activationBytes(state, work.contract) > freeBytes(state)) return stopFor("queue_full");
  const purpose = work.landing ? `, to land on ${work.land}` : "";
  return { code: "next", message: `the next grant of pool ${work.pool} goes to it${purpose}` };
}

function lineOf(work: WorkRecord): Line {
  return nextStepOf(work) === "landing" ? "landing" : "agent";
}
