import { RepriseError } from "../../protocol/errors.ts";
import { later } from "../../protocol/time.ts";
import type { ResumeOp } from "../../protocol/types/mod.ts";
import { assertDispatchState, saveDispatch, useSlot } from "../lifecycle/dispatch.ts";
import { startProbe } from "../lifecycle/hold.ts";
import { assertDayNotSpent, leftToWork, usedUp } from "../lifecycle/spending.ts";
import { saveWork } from "../lifecycle/work.ts";
import { isHeld } from "../scheduler/lanes.ts";
import type { State } from "../state/layer.ts";
import type { DispatchRecord, WorkRecord } from "../state/records.ts";
import * as tables from "../state/tables.ts";
import { ensure, type Rule } from "./rule.ts";
import { hasExpired } from "./work_cancellation.ts";

/** Continues a worker after its wait, with a whole new timeout. */
export const resume: Rule<ResumeOp> = {
  roles: ["dispatcher"],
  apply({ state, stamp, dispatches }, { dispatch_id, epoch, run, launch }) {
    const dispatch = tables.dispatchById(state, dispatch_id);
    assertDispatchState(dispatch, "suspended");
    ensure(epoch === dispatch.epoch + 1, `The next epoch is ${dispatch.epoch + 1}`);
    ensure(
      tables.answeredDispatches.get(state, tables.numberOf(dispatch_id)) !== undefined,
      "A worker resumes only after its gate has closed",
    );
    if (isPaused(state, dispatch)) throw new RepriseError("grant_unfair", "Grants are paused");
    assertDayNotSpent(state, stamp.at);
    const work = workAfterResume(state, dispatch);
    ensure(isFunded(work), "The Work's budget is spent");
    ensure(!hasExpired(work, stamp.at), "The Work has expired");
    ensure(!launch || dispatch.handover !== undefined, "Its workspace was not handed over");

    const deadline = later(stamp.at, dispatch.timeout_ms);
    const earlier = dispatch.run.kind === "actions" && { run_id: dispatch.run.run_id };
    const relaunch = launch ? { resumes: { epoch, ...earlier }, deadline } : dispatch.relaunch;
    saveDispatch(state, { ...dispatch, state: launch ?? "bound", relaunch, epoch, run, deadline });
    useSlot(state, dispatch.pool, "logical", 1);
    saveWork(state, work);
    startProbe(state, dispatch.worker, dispatch_id);
    dispatches.push(dispatch_id);
  },
};

/** Whether a pause or a hold keeps the dispatch from resuming. */
export function isPaused(state: State, dispatch: DispatchRecord): boolean {
  const worker = tables.workerByName(state, dispatch.worker);
  const { position } = tables.claimById(state, dispatch.claims[0]!);
  return tables.queueOf(state).paused.grants || tables.workAt(state, position).paused === true ||
    worker.paused !== undefined || isHeld(worker);
}

/** Whether the budgets of a Work, as it would be after a Resume, allow that. */
export function isFunded(work: WorkRecord): boolean {
  return work.activations <= work.budget && usedUp(leftToWork(work)) === undefined;
}

/** No person paces a gate that times out, so resuming from one spends budget like a new Claim. */
export function workAfterResume(state: State, dispatch: DispatchRecord): WorkRecord {
  const claim = tables.claimById(state, dispatch.claims[0]!);
  const work = tables.workAt(state, claim.position);
  const unattended = dispatch.refused === undefined &&
    tables.gateById(state, claim.gate_id!).closed?.source === "timeout";
  const activations = work.activations + (unattended ? 1 : 0);
  return { ...work, activations, phase: { kind: "claimed" } };
}
