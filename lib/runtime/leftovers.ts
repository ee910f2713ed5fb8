/** What a run leaves on its machine: a workspace, and commits that it did not deliver. @module */

import type { CheckoutView, ClaimView } from "../protocol/types/mod.ts";
import { dispatchById } from "../queue/state/tables.ts";
import { warn } from "./report.ts";
import type { Runtime } from "./runtime.ts";
import type { Workspace } from "./workspace.ts";

/** A release changes nothing once the worker has reached a gate or gone on, and then it is in use. */
export async function removeIfReleased(runtime: Runtime, workspace: Workspace): Promise<void> {
  const { ledger, workspaces } = runtime;
  const { state } = await ledger.read((state) => dispatchById(state, workspace.dispatch_id));
  if (state !== "released") return;
  workspaces.stopAgent(workspace);
  await workspaces.remove(workspace);
}

/** Saves what a checkout has beyond the commit that it names. A failure here must not cost a Claim. */
export async function keepCommits(
  runtime: Runtime,
  claim: ClaimView,
  checkout: CheckoutView | undefined,
): Promise<void> {
  if (checkout === undefined) return;
  await runtime.branches.keep(claim, checkout).catch((error) => warn(runtime, error));
}
