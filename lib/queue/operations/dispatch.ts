/** The life of a dispatch, from its reservation to its release. @module */
import { sameJson } from "../../protocol/canonical.ts";
import { RepriseError } from "../../protocol/errors.ts";
import { DISPATCH_GRACE_MS, RENEWAL_MS } from "../../protocol/limits.ts";
import { later } from "../../protocol/time.ts";
import type { DispatchStep } from "../../protocol/types/mod.ts";
import {
  agentIdOf,
  assertDispatchState,
  type Granted,
  isLive,
  isOpen,
  saveDispatch,
} from "../lifecycle/claim.ts";
import { endProbe, nextEngine } from "../lifecycle/worker.ts";
import type { DispatchRecord } from "../state/records.ts";
import * as tables from "../state/tables.ts";
import { type Context, ensure, type Planner, type Rule } from "./rule.ts";

/** The steps of a launch. Each happens once, so at most one run ever holds a dispatch. */
export const applyDispatch: Rule<"Dispatch"> = (context, { dispatch_id, step }) => {
  if (step.state === "reserved") return reserve(context, dispatch_id, step);
  const { state } = context;
  const before = tables.dispatchById(state, dispatch_id);
  if (step.state === "renewed") {
    assertDispatchState(before, "bound");
    ensure(sameJson(step.run, before.run), `Dispatch ${dispatch_id} is bound to another run`);
    const deadline = later(context.stamp.at, RENEWAL_MS);
    if (deadline <= before.deadline) return "unchanged";
    return saveDispatch(state, { ...before, deadline });
  }
  if (step.state !== "bound") {
    assertDispatchState(before, step.state === "started" ? "reserved" : "started");
    return saveDispatch(state, { ...before, state: step.state });
  }
  const { run, worker_agent_id } = step;
  assertIdentity(context, before, worker_agent_id);
  if (before.state === "bound" && sameJson(before.run, run)) return "unchanged";
  assertDispatchState(before, "started", "uncertain");
  if (run.kind === "local" ? !sameJson(run, before.run) : run.attempt !== 1) {
    throw new RepriseError(
      "claim_authority",
      `Dispatch ${dispatch_id} binds only the process that reserved it, or the first attempt of a run`,
    );
  }
  saveDispatch(state, { ...before, state: "bound", run, worker_agent_id });
};

function reserve(
  context: Context,
  id: string,
  { pool, worker, owner, landing, worker_agent_id }: DispatchStep & { state: "reserved" },
): void {
  const { state, stamp, dispatches } = context;
  ensure(id === `d${tables.increment(state, "dispatches")}`, `Dispatch ${id} is out of sequence`);
  if (worker_agent_id !== undefined) {
    ensure(owner.kind === "local", "Only a local process is bound by its reservation");
    assertIdentity(context, { id, granted: stamp }, worker_agent_id);
  }
  const deployed = tables.workerByName(state, worker);
  const { revision, contract, timeout_ms, checks } = deployed;
  const engine = landing ? undefined : nextEngine(deployed);
  // A landing closes its target to the others, so one whose process can renew it gets no time ahead.
  const isRenewed = landing && worker_agent_id !== undefined;
  saveDispatch(state, {
    id,
    ...worker_agent_id === undefined ? { state: "reserved" } : { state: "bound", worker_agent_id },
    pool,
    worker,
    revision,
    contract,
    timeout_ms,
    ...landing && { landing },
    ...engine && { engine },
    ...checks && { checks },
    claims: [],
    granted: stamp,
    deadline: later(stamp.at, isRenewed ? RENEWAL_MS : timeout_ms),
    run: owner,
    epoch: 0,
  });
  dispatches.push(id);
}

function assertIdentity({ state }: Context, dispatch: Granted, worker_agent_id: string): void {
  ensure(worker_agent_id === agentIdOf(state, dispatch), "That is not the dispatch's identity");
}

/** Frees a native slot. It touches no Work, so a late one cannot harm a newer Claim. */
export const applyRelease: Rule<"Release"> = ({ state, stamp }, { dispatch_id, evidence }) => {
  const dispatch = tables.dispatchById(state, dispatch_id);
  if (!isLive(dispatch)) return "unchanged";
  const proven = {
    never_launched: dispatch.state === "reserved" || dispatch.state === "started",
    run_ended: true,
    deadline_passed: stamp.at > later(dispatch.deadline, DISPATCH_GRACE_MS),
  }[evidence];
  if (!proven) throw unproven(dispatch, evidence);
  ensure(
    !dispatch.claims.some((id) => isOpen(tables.claimById(state, id))),
    `Dispatch ${dispatch_id} still has an open Claim`,
  );
  saveDispatch(state, { ...dispatch, state: "released" });
  endProbe(state, dispatch_id, stamp.at);
};

function unproven({ id, state }: DispatchRecord, evidence: string): RepriseError {
  const message = `Dispatch ${id} is ${state}, and "${evidence}" does not hold`;
  return new RepriseError("release_unproven", message);
}

/** Evidence is about one epoch: the end of an earlier run says nothing of a resumed one. */
export const planRelease: Planner<"release"> = ({ state, emit }, parameters) => {
  const { dispatch_id, evidence, epoch, cause, detail } = parameters;
  const dispatch = tables.dispatchById(state, dispatch_id);
  if (dispatch.epoch !== epoch) return;
  // Time at a gate does not count, so only the loss of its worker ends a suspended dispatch.
  if (dispatch.state === "suspended" && evidence !== "run_ended") {
    throw unproven(dispatch, evidence);
  }
  for (const claim_id of dispatch.claims) {
    if (!isOpen(tables.claimById(state, claim_id))) continue;
    emit({ type: "ClaimCancellation", claim_id, cause, detail });
  }
  emit({ type: "Release", dispatch_id, evidence });
};
