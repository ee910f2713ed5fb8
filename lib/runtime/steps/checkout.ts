import { listQueueIn } from "../stages/activate.ts";
import { pathsOf, spareDirOf } from "../workspace.ts";
import type { PreparingStep } from "./step.ts";

/** Makes the agent's private checkout, if its worker has one. */
export const checkOut: PreparingStep = async ({ runtime, launcher, snapshot, workspace }) => {
  const { worker } = launcher;
  if (worker.checkout === false && snapshot.claims[0]!.landing === undefined) return;
  const { work } = pathsOf(workspace());
  const spareDir = spareDirOf(workspace());
  snapshot.checkout = await runtime.branches.checkout(work, snapshot.claims[0]!, worker, {
    spareDir,
  });
  runtime.workspaces.save(Object.assign(workspace(), { checkout: snapshot.checkout }));
};

/** Finds the workspace in which the agent stopped to wait. */
export const returnToWorkspace: PreparingStep = async ({ runtime, snapshot }) => {
  // It was there at the grant, but a supervisor that stalled since may have been replaced.
  const kept = runtime.workspaces.find(snapshot.assignment.dispatch_id);
  if (kept === undefined) return { cause: "replaced", detail: "its workspace is gone" };
  snapshot.checkout = kept.checkout;
  // Work that was staged before the gate is checked against the listing again.
  await listQueueIn(runtime, snapshot);
};
