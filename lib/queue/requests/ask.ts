import { claimById, dispatchById, totalsOf } from "../state/tables.ts";
import type { Planner } from "./request.ts";

/** Opens a gate. A run that holds several Claims cannot wait for one, so that one is let go. */
export const ask: Planner<"ask"> = ({ state, emit }, parameters) => {
  const { claim_id, gate, delivered, handover, usage } = parameters;
  if (usage !== undefined) emit(usage);
  emit({ type: "Gate", gate_id: `g${totalsOf(state).gates + 1}`, claim_id, gate });
  const { id, claims, epoch } = dispatchById(state, claimById(state, claim_id).dispatch_id);
  const kept = { delivered, ...handover && { handover } };
  if (claims.length === 1) emit({ type: "Suspend", dispatch_id: id, epoch: epoch + 1, ...kept });
  else emit({ type: "ClaimCancellation", claim_id, cause: "replaced" });
};
