/**
 * What a run costs its Work. A setback is the end of a Claim that delivered nothing, after which
 * its Work may go on.
 *
 * @module
 */
import { MAX_LANDING_RETURNS, MAX_OVERTAKEN_LANDINGS } from "../../protocol/limits.ts";
import { backoffMs, later } from "../../protocol/time.ts";
import type { CancellationCause, Spending, Timestamp } from "../../protocol/types/mod.ts";
import { addSpending } from "../../protocol/usage.ts";
import { COSTS, dayOf, isModelRefusal, spendingOfRun } from "../lifecycle/budgets.ts";
import {
  assertHolder,
  cancelClaim,
  isEpochOfRun,
  openClaim,
  saveClaim,
} from "../lifecycle/claim.ts";
import { landingsAhead } from "../lifecycle/landing.ts";
import {
  closeGate,
  hasRedTarget,
  openGateOf,
  targetEdge,
  waitingFor,
  watch,
} from "../lifecycle/waits.ts";
import { readyOrParked, saveWork } from "../lifecycle/work.ts";
import {
  type EngineFailure,
  recordEngineFailure,
  recordEngineSuccess,
  recordRefusal,
} from "../lifecycle/worker.ts";
import type { Layer } from "../state/layer.ts";
import type { ClaimRecord, DispatchRecord, WorkRecord } from "../state/records.ts";
import * as tables from "../state/tables.ts";
import { noteNotLanded } from "./observation.ts";
import { type Context, ensure, type Rule } from "./rule.ts";

/** Ends a Claim with nothing delivered. The Work's last verified state stays as it was. */
export const applyClaimCancellation: Rule<"ClaimCancellation"> = (context, op) => {
  const { state, actor, stamp, format } = context;
  const { claim_id, cause, detail, retry_at } = op;
  const claim = openClaim(state, claim_id);
  const dispatch = tables.dispatchById(state, claim.dispatch_id);
  if (actor.role === "worker") assertHolder(dispatch, actor);
  if (cause === "run_lost") countLostRun(context, claim, dispatch);
  const isBlame = cause === "check_failed" || cause === "merge_conflict";
  ensure(
    !isBlame || landingsAhead(state, claim_id).length === 0,
    "A landing is blamed only once it is first in line",
  );
  cancelClaim(state, claim_id, { ...stamp, cause, detail });
  const work = tables.workAt(state, claim.position);
  if (work.landing) return chargeSetback(state, work, cause, stamp.at);
  if (cause === "cancelled") recordEngineSuccess(state, dispatch, stamp.at);
  if (isModelRefusal(cause)) {
    recordRefusal(state, dispatch, work, stamp.at, { cause, detail, retry_at });
  }
  // An agent that waited for its model and cannot go on costs no more than one that cannot wait.
  const refused = cause === "replaced" ? dispatch.refused?.cause : undefined;
  // Setup runs before the agent, so its failure is the network's, the machine's or the worker file's.
  const charged = refused ?? (cause === "setup_failed" && format >= 6 ? "bad_luck" : cause);
  chargeSetback(state, work, charged, stamp.at, op);
};

/** Charges a Work what the cause costs, and stores it in the phase that follows. */
export function chargeSetback(
  state: Layer,
  before: WorkRecord,
  cause: CancellationCause,
  at: Timestamp,
  failure: EngineFailure = {},
): void {
  if (before.landing) {
    const work = afterFailedLanding(state, before, cause, at);
    saveWork(state, work);
    return noteNotLanded(state, work);
  }
  const { attempt, budget, patience } = COSTS[cause];
  const spent = attempt === "spent" ||
    attempt === "spent_unless_outage" &&
      recordEngineFailure(state, before, at, failure) === "isolated";
  const work = readyOrParked({
    ...patience ? counting(before, cause) : before,
    attempts: before.attempts + (spent ? 1 : 0),
    activations: before.activations - (budget === "refunded" ? 1 : 0),
  });

  const { max_attempts, backoff_ms } = tables.queueOf(state).policy.retry;
  const gate = openGateOf(state, work.position);
  if (spent && work.attempts >= max_attempts) {
    if (gate !== undefined) closeGate(state, gate, { at, source: "cancellation" });
    tables.increment(state, "failures");
    saveWork(state, { ...work, phase: { kind: "cancelled", cause: "attempts_exhausted" } });
  } else if (gate !== undefined) {
    saveWork(state, { ...work, phase: { kind: "waiting", gate_id: gate.id } });
  } else if (cause === "branch_checked_out") {
    // A review can take days, and each new try would pay for an agent that cannot deliver.
    const name = tables.definitionOf(state, work).work.branch;
    ensure(name !== undefined, "The Work has no branch of its own");
    saveWork(state, waitingFor(state, work, watch(state, { kind: "branch", name })));
  } else if (patience) saveWork(state, afterBadLuck(work, cause, at));
  else saveWork(state, backingOff(work, cause, at, spent ? backoff_ms : 0));
}

/**
 * Work whose landing has delivered nothing. No agent ran, so it costs no attempt. Only a conflict or
 * a failed check is something that an agent can mend.
 */
function afterFailedLanding(
  state: Layer,
  before: WorkRecord,
  cause: CancellationCause,
  at: Timestamp,
): WorkRecord {
  const parked = { kind: "parked", cause: "landing" } as const;
  switch (cause) {
    case "merge_conflict":
    case "check_failed": {
      const { returns = 0, last_claim: not_landed } = before;
      const work = { ...before, not_landed, setbacks: undefined };
      if (returns >= MAX_LANDING_RETURNS) return { ...work, phase: parked };
      return readyOrParked({ ...work, landing: undefined, returns: returns + 1 });
    }
    case "target_red":
      if (!hasRedTarget(state, before)) return readyOrParked(before);
      return waitingFor(state, before, targetEdge(before.land!));
    case "output_refused":
      return { ...before, phase: parked };
    case "branch_checked_out":
      return waitingFor(state, before, watch(state, { kind: "branch", name: before.land! }));
    case "branch_moved": {
      const wasFirst = before.in_line && landingsAhead(state, before.last_claim!).length === 0;
      if (!wasFirst) return readyOrParked(before);
      // A target that moves during every check would have its landings tried for ever.
      const work = counting(before, cause);
      const mayGoOn = work.setbacks!.branch_moved! < MAX_OVERTAKEN_LANDINGS;
      return mayGoOn ? readyOrParked(work) : { ...work, phase: parked };
    }
    case "interrupted":
    case "run_lost":
      return readyOrParked(before);
    default:
      return afterBadLuck(counting(before, cause), cause, at);
  }
}

function counting(work: WorkRecord, cause: CancellationCause): WorkRecord {
  return { ...work, setbacks: { ...work.setbacks, [cause]: (work.setbacks?.[cause] ?? 0) + 1 } };
}

function afterBadLuck(work: WorkRecord, cause: CancellationCause, at: Timestamp): WorkRecord {
  const { patience = COSTS.late_bad_luck.patience! } = COSTS[cause];
  const times = work.setbacks![cause]!;
  if (times >= patience.maxTimes) return { ...work, phase: { kind: "parked", cause: "bad_luck" } };
  return backingOff(work, cause, at, backoffMs(patience, times));
}

function backingOff(
  work: WorkRecord,
  cause: CancellationCause,
  at: Timestamp,
  ms: number,
): WorkRecord {
  if (ms === 0 || work.phase.kind === "parked") return work;
  return { ...work, phase: { kind: "backoff", until: later(at, ms), cause } };
}

/** A run that vanished with its machine used something, and the totals must show that they lack it. */
function countLostRun(
  { state, stamp }: Context,
  claim: ClaimRecord,
  dispatch: DispatchRecord,
): void {
  if (claim.inputs.landing !== undefined) return;
  if (dispatch.state !== "bound" || claim.counted_epoch === dispatch.epoch) return;
  countRun(state, { ...claim, lost_epoch: dispatch.epoch }, spendingOfRun({}, 0), stamp.at);
}

/** Counts a run, once. A reconciler can report one whose Claim has ended, as it was paid for. */
export const applyUsage: Rule<"Usage"> = (
  { state, actor, stamp },
  { claim_id, epoch, usage, run_ms },
) => {
  const claim = actor.role === "worker"
    ? openClaim(state, claim_id)
    : tables.claimById(state, claim_id);
  const dispatch = tables.dispatchById(state, claim.dispatch_id);
  if (actor.role === "worker") assertHolder(dispatch, actor);
  const hasRun = dispatch.worker_agent_id !== undefined && epoch <= dispatch.epoch &&
    isEpochOfRun(epoch);
  ensure(hasRun, `Claim ${claim_id} had no run in epoch ${epoch}`);
  if (epoch <= (claim.counted_epoch ?? -1)) return "unchanged";

  const run = spendingOfRun(usage, run_ms);
  if (claim.lost_epoch === epoch) {
    // The run was given up for lost, and was counted then as one that reported nothing.
    run.runs--;
    run.runs_without_tokens--;
    run.runs_without_cost--;
  }
  countRun(state, { ...claim, counted_epoch: epoch }, run, stamp.at);
};

/** Adds a run to its Claim, its Work, its worker, its key and the day, and parks Work that is spent. */
function countRun(state: Layer, claim: ClaimRecord, run: Spending, at: Timestamp): void {
  saveClaim(state, { ...claim, spent: addSpending(claim.spent, run) });
  const before = tables.workAt(state, claim.position);
  const work = { ...before, spent: addSpending(before.spent, run) };
  saveWork(state, work.phase.kind === "ready" ? readyOrParked(work) : work);
  const accounts = [["worker", work.worker], ["key", work.key], ["day", dayOf(at)]] as const;
  for (const [kind, name] of accounts) {
    const sum = addSpending(tables.spending.get(state, kind, name), run);
    tables.spending.set(state, [kind, name], { name, ...sum });
  }
}
