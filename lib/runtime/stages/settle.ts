import { type Verdict, verifyDelivery } from "../../../verify/delivery.ts";
import { isRepriseError } from "../../protocol/errors.ts";
import { toDetail } from "../../protocol/text.ts";
import type { ClaimId, DeliveryFailureOp, ResultOp } from "../../protocol/types/mod.ts";
import { reportClaim } from "../report.ts";
import { actorOf, type Runtime } from "../runtime.ts";
import type { Trouble } from "./effects.ts";
import { type Patience, readUntilSure } from "./readback.ts";
import { causeIfNothingHappened } from "./undelivered.ts";
import { deliveryOf } from "./verify.ts";

/** What a readback that has come to an end calls for. */
export type Settlement = ResultOp | DeliveryFailureOp;

/** What the one who reads back knows of the publisher. */
export interface JudgeOptions extends Patience {
  /** It never turns a refutation into a success. */
  trouble?: Trouble;
}

/** Reads a delivery back until it is verified or refuted, or its time is up. */
export async function judge(
  runtime: Runtime,
  claim_id: ClaimId,
  options: JudgeOptions = {},
): Promise<Settlement | undefined> {
  const delivery = await runtime.ledger.read((state) => deliveryOf(state, claim_id));
  const read = (): Promise<Verdict> => verifyDelivery(delivery, runtime.destinations);
  const verdict = await readUntilSure(runtime, delivery, read, options);
  if (verdict === undefined) return undefined;
  const { completion_id } = delivery;
  if (verdict.kind === "verified") {
    return { type: "Result", claim_id, completion_id, descriptor: verdict.descriptor };
  }
  const { trouble } = options;
  const cause = verdict.kind === "refuted" ? "refuted" : "unverified";
  const detail = toDetail(trouble ? `${trouble.detail}; ${verdict.detail}` : verdict.detail);
  const failure = { type: "DeliveryFailure", claim_id, completion_id, cause, detail } as const;
  const counts_as = await causeIfNothingHappened(runtime, delivery, verdict, trouble);
  return counts_as === undefined ? failure : { ...failure, counts_as };
}

/** Writes a settlement. If another got there first, that one stands. */
export async function settle(
  runtime: Runtime,
  settlement: Settlement,
): Promise<void> {
  const { claim_id, completion_id } = settlement;
  try {
    await runtime.ledger.request({
      id: `${claim_id}/${runtime.clock.nonce()}`,
      actor: actorOf(runtime, "reconciler"),
      kind: "apply",
      parameters: { operations: [settlement] },
    });
    await reportClaim(runtime, claim_id);
  } catch (error) {
    // After a mismatch the Claim is still pending, and the next reconciliation reads it back anew.
    if (isRepriseError(error, "delivery_settled", "inventory_mismatch")) return;
    // So it is if the clock was set back after the delivery's time seemed to be up.
    const early = settlement.type === "DeliveryFailure" && settlement.cause === "unverified";
    if (early && isRepriseError(error, "operation_invalid")) return;
    if (!isRepriseError(error, "descriptor_too_large", "output_contract")) throw error;
    const detail = toDetail(error.message);
    await settle(runtime, {
      type: "DeliveryFailure",
      claim_id,
      completion_id,
      cause: "refuted",
      detail,
    });
  }
}
