import type { CancellationCause, ClaimCancellationOp } from "../../protocol/types/mod.ts";
import { abandonClaim, assertHolder, openClaim } from "../lifecycle/claim.ts";
import { openGateOf } from "../lifecycle/gate.ts";
import { chargeSetback } from "../lifecycle/setback.ts";
import { recordEngineSuccess } from "../lifecycle/worker.ts";
import type { State } from "../state/layer.ts";
import type { WorkRecord } from "../state/records.ts";
import { definitionOf, dispatchById } from "../state/tables.ts";
import { ensure, type Rule } from "./rule.ts";

/** Ends a Claim with nothing delivered. The Work's last verified state stays as it was. */
export const claimCancellation: Rule<ClaimCancellationOp> = {
  roles: ["worker", "reconciler"],
  apply({ state, actor, stamp }, { claim_id, cause, detail }) {
    const claim = openClaim(state, claim_id);
    if (actor.role === "worker") assertHolder(dispatchById(state, claim.dispatch_id), actor);
    const work = abandonClaim(state, { ...claim, cancellation: { ...stamp, cause, detail } });
    if (cause === "cancelled") recordEngineSuccess(state, work.worker);
    assertCauseFits(state, work, cause);
    chargeSetback(state, work, cause, stamp.at);
  },
};

/** Work can wait for its branch to be free only if it has one. An open gate is waited for first. */
export function assertCauseFits(state: State, work: WorkRecord, cause: CancellationCause): void {
  if (cause !== "branch_checked_out" || openGateOf(state, work.position) !== undefined) return;
  ensure(definitionOf(state, work).work.branch !== undefined, "The Work has no branch of its own");
}
