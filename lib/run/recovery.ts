/** Finishes what a dead run has left. `supervisor/reconciler.ts` decides which runs are dead. @module */

import type { Workspace } from "../host/workspace.ts";
import { ignoring } from "../protocol/errors.ts";
import type { Assignment, ClaimId } from "../protocol/types/mod.ts";
import { shareUsage } from "../protocol/usage.ts";
import { assignmentOf } from "../queue/lifecycle/assignment.ts";
import { isOpen } from "../queue/lifecycle/claim.ts";
import { claimById, dispatchById } from "../queue/state/tables.ts";
import { type Loss, release } from "./dispatches.ts";
import { sendUnsent } from "./effects.ts";
import { reportClaim } from "./events.ts";
import type { HeldJob, Job, Outcome } from "./job.ts";
import { usageLeftIn } from "./launchers/engine_watch.ts";
import { keepUndelivered, removeIfSpent } from "./leftovers.ts";
import { drive } from "./pipeline.ts";
import { remakePlan } from "./plan.ts";
import { decideSettlement, settle } from "./settle.ts";

/**
 * Ends a dispatch whose run is gone. If its agent had already finished or asked, that is published
 * on the dead run's behalf, so that a crash or an outage does not throw away paid work.
 */
export async function recoverDispatch(job: Job, loss: Loss): Promise<void> {
  const { runtime, runtime: { ledger, workspaces } } = job;
  const { dispatch_id, epoch, evidence, cause, detail } = loss;
  const { dispatch, assignment, claims } = await ledger.read((state) => {
    const dispatch = dispatchById(state, dispatch_id);
    const claims = dispatch.claims.map((claim) => claimById(state, claim));
    return { dispatch, assignment: assignmentOf(state, dispatch), claims };
  });
  if (dispatch.epoch !== epoch || dispatch.state === "released") return;
  const workspace = workspaces.find(dispatch_id);
  // With the workspace at hand, the run is known to be dead, and not merely late or elsewhere.
  if (workspace !== undefined && dispatch.state === "bound" && evidence === "run_ended") {
    workspaces.stopAgent(workspace);
    for (const { id, completion, settlement } of claims) {
      if (completion === undefined || settlement !== undefined) continue;
      const hasUnsent = workspace.unsent?.some(({ claim_id }) => claim_id === id);
      await recoverDelivery(job, id, { hasUnsent });
    }
    const isDriven = claims.some(isOpen) &&
      await driveFor({ ...job, run: dispatch.run }, assignment, workspace, { cause, detail })
        .catch(unlessUnusable);
    if (isDriven) return;
  }
  if (workspace !== undefined) await keepUndelivered(runtime, workspace);
  const released = await release(runtime, loss);
  for (const claim of released ? claims.filter(isOpen) : []) await reportClaim(runtime, claim.id);
  await removeIfSpent(runtime, dispatch_id);
}

/** Takes what a dead run's agent left through the rest of the pipeline. False means that it cannot be used. */
async function driveFor(
  job: HeldJob,
  assignment: Assignment,
  workspace: Workspace,
  failure: Outcome["failure"],
): Promise<boolean> {
  // A landing has no paid work to save, so the queue grants it anew.
  if (assignment.claims[0]!.landing !== undefined) return false;
  const { checkout } = workspace;
  const plan = await remakePlan(job.runtime, assignment, job.run, checkout);
  const { checks, epoch, claims } = plan.snapshot;
  // The checks are in the worker's file, which this machine may lack.
  if (job.launcher === undefined && checks !== undefined) return false;
  const outcome: Outcome = {
    intents: job.runtime.workspaces.readIntents(workspace),
    failure,
    source: checkout && { kind: "checkout", checkout },
    used: { claims: shareUsage(usageLeftIn(workspace, epoch), claims.length) },
  };
  await drive(job, plan, { outcome });
  return true;
}

/** Verifies and settles a delivery whose own run will not, after sending what that run left unsent. */
export async function recoverDelivery(
  { runtime, signal }: Job,
  claim_id: ClaimId,
  { patient, hasUnsent }: { patient?: boolean; hasUnsent?: boolean },
): Promise<void> {
  const sent = hasUnsent && await sendUnsent(runtime, claim_id, signal).catch(unlessUnusable);
  const trouble = sent && sent.canWait ? sent : undefined;
  const settlement = await decideSettlement(runtime, claim_id, { patient, signal, trouble });
  if (settlement !== undefined) await settle(runtime, settlement);
}

/** Recovery does without what it cannot read, or may no longer publish. */
const unlessUnusable = ignoring(
  "file_unreadable",
  "input_too_large",
  "input_resolution",
  "claim_authority",
  "dispatch_state",
);
