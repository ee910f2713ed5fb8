import { RepriseError } from "../../protocol/errors.ts";
import { later } from "../../protocol/time.ts";
import type { ResumeOp } from "../../protocol/types/mod.ts";
import { assertDispatchState, saveDispatch, useSlot } from "../lifecycle/dispatch.ts";
import { saveWork } from "../lifecycle/work.ts";
import type { State } from "../state/layer.ts";
import type { DispatchRecord, WorkRecord } from "../state/records.ts";
import * as tables from "../state/tables.ts";
import { ensure, type Rule } from "./rule.ts";
import { hasExpired } from "./work_cancellation.ts";

/** Continues a worker after its gate, with a whole new timeout. */
export const resume: Rule<ResumeOp> = {
  roles: ["dispatcher"],
  apply({ state, stamp, dispatches }, { dispatch_id, epoch, run }) {
    const dispatch = tables.dispatchById(state, dispatch_id);
    assertDispatchState(dispatch, "suspended");
    ensure(epoch === dispatch.epoch + 1, `The next epoch is ${dispatch.epoch + 1}`);
    ensure(
      tables.answeredDispatches.get(state, tables.numberOf(dispatch_id)) !== undefined,
      "A worker resumes only after its gate has closed",
    );
    if (isPaused(state, dispatch)) throw new RepriseError("grant_unfair", "Grants are paused");
    const work = workAfterResume(state, dispatch);
    ensure(work.activations <= work.budget, "The Work's budget is spent");
    ensure(!hasExpired(work, stamp.at), "The Work has expired");

    const deadline = later(stamp.at, dispatch.timeout_ms);
    saveDispatch(state, { ...dispatch, state: "bound", epoch, run, deadline });
    useSlot(state, dispatch.pool, "logical", 1);
    saveWork(state, work);
    dispatches.push(dispatch_id);
  },
};

/** Whether a pause keeps the dispatch from resuming. */
export function isPaused(state: State, dispatch: DispatchRecord): boolean {
  return tables.queueOf(state).paused.grants ||
    tables.workerByName(state, dispatch.worker).paused !== undefined;
}

/** No person paces a gate that times out, so resuming from one spends budget like a new Claim. */
export function workAfterResume(state: State, dispatch: DispatchRecord): WorkRecord {
  const claim = tables.claimById(state, dispatch.claims[0]!);
  const work = tables.workAt(state, claim.position);
  const unattended = tables.gateById(state, claim.gate_id!).closed?.source === "timeout";
  const activations = work.activations + (unattended ? 1 : 0);
  return { ...work, activations, phase: { kind: "claimed" } };
}
