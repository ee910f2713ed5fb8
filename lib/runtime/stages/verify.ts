import { type Verdict, verifyDelivery } from "../../../verify/delivery.ts";
import type { Delivery } from "../../../verify/verdict.ts";
import { RepriseError } from "../../protocol/errors.ts";
import type { ClaimId } from "../../protocol/types/mod.ts";
import type { State } from "../../queue/state/layer.ts";
import { claimById, queueOf } from "../../queue/state/tables.ts";
import type { Runtime } from "../runtime.ts";

/** What a finished Claim has to deliver. */
export function deliveryOf(state: State, claim_id: ClaimId): Delivery {
  const { completion, cancellation, result } = claimById(state, claim_id);
  if (completion === undefined) {
    const [code, how] = cancellation
      ? ["claim_closed", "was cancelled"] as const
      : ["claim_open", "has not finished"] as const;
    throw new RepriseError(code, `Claim ${claim_id} ${how}, so it has no delivery to verify`);
  }
  return {
    queue_id: queueOf(state).id,
    claim_id,
    completion_id: completion.commit_id,
    completed_at: completion.at,
    inventory: completion.inventory,
    refused: completion.refused,
    claim_result_id: result?.commit_id,
  };
}

/** Reads a delivery back from its destinations, once. It writes nothing. */
export async function verify(
  { ledger, destinations }: Runtime,
  claim_id: ClaimId,
): Promise<{ delivery: Delivery; verdict: Verdict }> {
  const delivery = await ledger.read((state) => deliveryOf(state, claim_id));
  return { delivery, verdict: await verifyDelivery(delivery, destinations) };
}
