/**
 * What other runs left behind, and what to do about it. Nothing here acts on a suspicion: a run is
 * given up only when its machine says that it has ended, or its deadline and grace have passed.
 *
 * @module
 */
import { isRepriseError } from "../protocol/errors.ts";
import { DISPATCH_GRACE_MS } from "../protocol/limits.ts";
import { DEFAULT_RESULT_TOOL } from "../protocol/names.ts";
import type { ClaimId, DispatchId, ReleaseOp } from "../protocol/types/mod.ts";
import { assignmentOf } from "../queue/lifecycle/assignment.ts";
import { isOpen } from "../queue/lifecycle/claim.ts";
import type { DispatchRecord } from "../queue/state/records.ts";
import { claimById, dispatchById } from "../queue/state/tables.ts";
import { claimView } from "../queue/views/inputs.ts";
import { conclude, keepCommits } from "./conclusion.ts";
import type { Cancellation } from "./ports.ts";
import { reportClaim } from "./report.ts";
import type { Runtime } from "./runtime.ts";
import { activate, listQueueIn } from "./stages/activate.ts";
import { release } from "./stages/release.ts";
import { judge, settle } from "./stages/settle.ts";
import type { Workspace } from "./workspace.ts";

/** Why a dispatch can be released. */
export type Evidence = ReleaseOp["evidence"];

/** Whether the dispatch's deadline and grace have passed. */
export function isOverdue(dispatch: DispatchRecord, nowMs: number): boolean {
  return nowMs > Date.parse(dispatch.deadline) + DISPATCH_GRACE_MS;
}

/**
 * Ends a dispatch whose run is gone. If its agent had already finished or asked, that is published
 * on the dead run's behalf, so that a crash or an outage does not throw away paid work.
 */
export async function recoverDispatch(
  runtime: Runtime,
  id: DispatchId,
  epoch: number,
  evidence: Evidence,
  why: Cancellation,
  signal?: AbortSignal,
): Promise<void> {
  const { ledger, workspaces } = runtime;
  const { dispatch, assignment, claims } = await ledger.read((state) => {
    const dispatch = dispatchById(state, id);
    const claims = dispatch.claims.map((claim) => claimById(state, claim));
    return { dispatch, assignment: assignmentOf(state, dispatch), claims };
  });
  if (dispatch.epoch !== epoch || dispatch.state === "released") return;
  const workspace = workspaces.find(id);
  if (workspace !== undefined) workspaces.stopAgent(workspace);

  if (workspace && dispatch.state === "bound" && evidence === "run_ended" && claims.every(isOpen)) {
    try {
      const activation = await activate(runtime, assignment, dispatch.run, DEFAULT_RESULT_TOOL);
      activation.snapshot.checkout = workspace.checkout;
      await listQueueIn(runtime, activation.snapshot);
      const end = { intents: workspaces.readIntents(workspace), failure: why };
      return await conclude(runtime, activation, end, { workspace, signal });
    } catch (error) {
      const unusable = [
        "claim_authority",
        "dispatch_state",
        "file_unreadable",
        "input_too_large",
        "input_resolution",
      ] as const;
      if (!isRepriseError(error, ...unusable)) throw error;
    }
  }
  // With the workspace at hand, the publisher is known to be dead and not merely elsewhere.
  for (const claim of workspace ? claims : []) {
    if (claim.completion && !claim.settlement) {
      await recoverDelivery(runtime, claim.id, false, signal);
    }
  }
  if (workspace !== undefined) await discardWorkspace(runtime, workspace);
  if (!await release(runtime, { dispatch_id: id, epoch, evidence, ...why })) return;
  for (const claim of claims.filter(isOpen)) await reportClaim(runtime, claim.id);
}

/** Verifies and settles a delivery whose own run will not. */
export async function recoverDelivery(
  runtime: Runtime,
  claim: ClaimId,
  patient: boolean,
  signal?: AbortSignal,
): Promise<void> {
  const settlement = await judge(runtime, claim, { patient, signal });
  if (settlement !== undefined) await settle(runtime, settlement);
}

/** Removes a workspace that no run uses any more, and keeps the commits that it did not deliver. */
export async function discardWorkspace(runtime: Runtime, workspace: Workspace): Promise<void> {
  runtime.workspaces.stopAgent(workspace);
  if (workspace.checkout !== undefined) {
    const { claim, pushed } = await runtime.ledger.read((state) => {
      const assigned = assignmentOf(state, dispatchById(state, workspace.dispatch_id)).claims[0]!;
      const { settlement } = claimById(state, assigned.claim_id);
      const pushed = settlement?.kind === "verified" &&
        settlement.descriptor.outputs.some(({ type }) => type === "push_to_pull_request_branch");
      return { claim: claimView(state, assigned), pushed };
    });
    if (pushed) await runtime.branches.forget(claim.claim_id, claim.work_id);
    else await keepCommits(runtime, claim, workspace.checkout);
  }
  await runtime.workspaces.remove(workspace);
}
