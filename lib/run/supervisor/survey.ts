import { livenessOf } from "../../host/processes.ts";
import { DISPATCH_GRACE_MS } from "../../protocol/limits.ts";
import type { ClaimId, LocalRun } from "../../protocol/types/mod.ts";
import { leftToday, nextDay, usedUp } from "../../queue/lifecycle/budgets.ts";
import { blockersOfResume, isFunded, workAfterResume } from "../../queue/operations/gate.ts";
import { peek } from "../../queue/scheduler/pick.ts";
import { Layer, type State } from "../../queue/state/layer.ts";
import type { DispatchRecord, QueueRecord } from "../../queue/state/records.ts";
import * as tables from "../../queue/state/tables.ts";

/** What is in motion in a queue. Its size is bounded by the slots, not by the Work. */
export interface Survey {
  queue?: QueueRecord;
  /** `wanted` is false once every Claim of the dispatch has been cancelled. */
  live: { dispatch: DispatchRecord; wanted: boolean }[];
  /** The pending deliveries whose dispatch has been released. */
  orphaned: Orphan[];
  answered: Answered[];
}

/** A pending delivery that holds no slot. Its run may still be verifying it. */
export interface Orphan {
  claim: ClaimId;
  dispatch: DispatchRecord;
  completedAtMs: number;
}

/** A suspended worker whose gate has closed, or that stopped for its model. */
export interface Answered {
  dispatch: DispatchRecord;
  /** Since when nothing has kept it from resuming. It is infinite while something does. */
  closedAtMs: number;
  /** Whether the Work's budget allows it to go on. */
  funded: boolean;
}

export function survey(state: State): Survey {
  const live = Array.from(tables.liveDispatches.values(state), (id) => {
    const dispatch = tables.dispatchById(state, id);
    const wanted = dispatch.claims.some((claim) => !tables.claimById(state, claim).cancellation);
    return { dispatch, wanted };
  });
  const covered = new Set(live.flatMap(({ dispatch }) => dispatch.claims));
  return {
    queue: tables.queue.get(state),
    live,
    orphaned: tables.pendingClaims.values(state).filter((id) => !covered.has(id)).map((claim) => {
      const { dispatch_id, completion } = tables.claimById(state, claim);
      const dispatch = tables.dispatchById(state, dispatch_id);
      return { claim, dispatch, completedAtMs: Date.parse(completion!.at) };
    }).toArray(),
    answered: Array.from(tables.answeredDispatches.values(state), (id) => {
      const dispatch = tables.dispatchById(state, id);
      const funded = isFunded(workAfterResume(state, dispatch));
      return { dispatch, closedAtMs: freeToResumeAtMs(state, dispatch), funded };
    }),
  };
}

/** The dispatches whose run has died or is overdue. They stay as they are until a run recovers them. */
export function abandonedDispatches(state: State, nowMs: number): DispatchRecord[] {
  const { live, orphaned } = survey(state);
  return [...live, ...orphaned].map(({ dispatch }) => dispatch).filter((dispatch) => {
    const run = localRunOf(dispatch);
    return run && livenessOf(run) === "dead" || isOverdue(dispatch, nowMs);
  });
}

/** The process that runs a dispatch. Once a launch has begun elsewhere, its launcher is not that. */
export function localRunOf({ state, run }: DispatchRecord): LocalRun | undefined {
  return run.kind === "local" && state !== "started" && state !== "uncertain" ? run : undefined;
}

/** Whether the dispatch's deadline and grace have passed. */
export function isOverdue(dispatch: DispatchRecord, nowMs: number): boolean {
  return nowMs > Date.parse(dispatch.deadline) + DISPATCH_GRACE_MS;
}

function freeToResumeAtMs(state: State, dispatch: DispatchRecord): number {
  const worker = tables.workerByName(state, dispatch.worker);
  const { gate_id } = tables.claimById(state, dispatch.claims[0]!);
  let at = dispatch.refused?.at ?? tables.gateById(state, gate_id!).closed!.at;
  if (worker.freed_at !== undefined && worker.freed_at > at) at = worker.freed_at;
  while (usedUp(leftToday(state, at)) !== undefined) at = nextDay(at);
  return blockersOfResume(state, dispatch, at).length > 0 ? Infinity : Date.parse(at);
}

/** Whether the next Work of any pool is to land. */
export function hasReadyLanding(state: State, at: string): boolean {
  return tables.pools.values(state).some(({ name }) => peek(new Layer(state), name, "landing", at));
}

/** When the next timer, gate or stated reset comes due after `since`, and when the next Work expires. */
export function nextDeadlines(state: State, since: string): { dueMs: number; expiryMs: number } {
  const first = (due: Generator<{ at: string }>): number => {
    const at = due.find(({ at }) => at > since)?.at;
    return at === undefined ? Infinity : Date.parse(at);
  };
  const resets = tables.workers.values(state).flatMap(({ hold }) =>
    hold?.stage === "waiting" && hold.stated && hold.until > since ? [Date.parse(hold.until)] : []
  );
  return {
    dueMs: Math.min(
      ...resets,
      first(tables.timers.values(state)),
      first(tables.gateDeadlines.values(state)),
    ),
    expiryMs: first(tables.expiries.values(state)),
  };
}
