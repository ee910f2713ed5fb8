/** The life of a dispatch in the ledger: it is granted, renewed while its run lives, and released. @module */

import { isRepriseError } from "../protocol/errors.ts";
import { RENEWAL_MS } from "../protocol/limits.ts";
import type { Assignment, ClaimId, DispatchId, DispatchStep, Run } from "../protocol/types/mod.ts";
import { assignmentOf } from "../queue/lifecycle/assignment.ts";
import { agentIdOf } from "../queue/lifecycle/claim.ts";
import type { RequestParameters } from "../queue/request.ts";
import type { Stop } from "../queue/scheduler/stops.ts";
import type { State } from "../queue/state/layer.ts";
import { claimById, dispatchById } from "../queue/state/tables.ts";
import { warn } from "./events.ts";
import { requestOf, type Runtime, write } from "./runtime.ts";

export interface Grants {
  /** Only the process whose request this was may launch them, and only once. */
  assignments: Assignment[];
  /** Why each pool granted no more. */
  stops: Stop[];
}

/** Which epoch of a dispatch is over, how that is known, and why its open Claims end. */
export type Loss = RequestParameters["release"];

/**
 * Asks for fair grants. The request is made at the last moment, so that it can use the slots that
 * are freed in the same Git commit.
 */
export async function requestGrants(
  runtime: Runtime,
  parameters: () => RequestParameters["dispatch"],
  about?: string,
): Promise<Grants> {
  const { receipt, stops } = await runtime.ledger.requestLast(() =>
    requestOf(runtime, "dispatcher", { kind: "dispatch", parameters: parameters() }, about)
  );
  const assignments = await runtime.ledger.read((state) =>
    (receipt?.dispatches ?? []).map((id) => assignmentOf(state, dispatchById(state, id)))
  );
  return { assignments, stops };
}

export async function recordStep(
  runtime: Runtime,
  id: DispatchId,
  step: DispatchStep,
): Promise<void> {
  await write(runtime, "dispatcher", { type: "Dispatch", dispatch_id: id, step }, id);
}

/** Gives a dispatch to a run, and to the agent that the ledger expects. */
export async function bindRun(runtime: Runtime, id: DispatchId, run: Run): Promise<void> {
  const agent = await runtime.ledger.read((state) => agentIdOf(state, dispatchById(state, id)));
  await recordStep(runtime, id, { state: "bound", run, worker_agent_id: agent });
}

/** Moves the deadline on, unless it is far off or the run no longer holds the dispatch. */
export function renew(runtime: Runtime, id: DispatchId, run: Run): Promise<void> {
  return recordStep(runtime, id, { state: "renewed", run }).catch((error) => {
    // The grace leaves time for the next try.
    if (!isRepriseError(error, "dispatch_state")) warn(runtime, error);
  });
}

/**
 * Renews a dispatch now and then, until it is disposed of. A deadline is there to find a run that has
 * died, and checks can take longer than any that is set ahead: they wait for a slot, run again when
 * they fail, and then run on the target. Each of those steps has a time limit of its own.
 */
export function keepRenewed(runtime: Runtime, id: DispatchId, run: Run): Disposable {
  const ended = new AbortController();
  const next = async (): Promise<void> => {
    await runtime.clock.sleep(RENEWAL_MS, ended.signal);
    if (!ended.signal.aborted) renew(runtime, id, run).then(next);
  };
  next();
  return { [Symbol.dispose]: () => ended.abort(null) };
}

/** Frees a dispatch's slot, and cancels any Claim that it left open. False means that it came too late. */
export async function release(runtime: Runtime, parameters: Loss): Promise<boolean> {
  const command = { kind: "release", parameters } as const;
  const { status } = await write(runtime, "reconciler", command, parameters.dispatch_id);
  return status !== "unchanged";
}

export function assignmentOfClaim(state: State, id: ClaimId): Assignment {
  return assignmentOf(state, dispatchById(state, claimById(state, id).dispatch_id));
}
