import { type Verdict, verifyDelivery } from "../../../verify/delivery.ts";
import type { Delivery } from "../../../verify/verdict.ts";
import { isRepriseError } from "../../protocol/errors.ts";
import { READBACK_PATIENCE_MS } from "../../protocol/limits.ts";
import { toDetail } from "../../protocol/text.ts";
import type { ClaimId, DeliveryFailureOp, ResultOp } from "../../protocol/types/mod.ts";
import { formatOf } from "../../queue/state/format.ts";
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

/**
 * Reads a delivery back until it is verified or refuted, or its time is up. Undefined means that
 * there is nothing to settle now.
 */
export async function judge(
  runtime: Runtime,
  claim_id: ClaimId,
  options: JudgeOptions = {},
): Promise<Settlement | undefined> {
  const delivery = await runtime.ledger.read((state) => deliveryOf(state, claim_id));
  const { trouble } = options;
  const leavePending = (why: string): undefined => {
    const message = `The delivery of Claim ${claim_id} stays pending: ${why}`;
    runtime.emit({ type: "warning", code: "delivery_unverified", message });
  };
  if (trouble?.canWait && await mayStayPending(runtime, delivery)) {
    return leavePending(`${trouble.detail}. Reprise sends the rest later`);
  }
  const read = (): Promise<Verdict> => verifyDelivery(delivery, runtime.destinations);
  const verdict = await readUntilSure(runtime, delivery, read, options);
  if (verdict === undefined) return undefined;
  const { completion_id } = delivery;
  if (verdict.kind === "verified") {
    return { type: "Result", claim_id, completion_id, descriptor: verdict.descriptor };
  }
  if (verdict.kind === "unknown" && await mayStayPending(runtime, delivery)) {
    return leavePending(verdict.detail);
  }
  const cause = verdict.kind === "refuted" ? "refuted" : "unverified";
  const detail = toDetail(trouble ? `${trouble.detail}; ${verdict.detail}` : verdict.detail);
  const failure = { type: "DeliveryFailure", claim_id, completion_id, cause, detail } as const;
  const counts_as = await causeIfNothingHappened(runtime, delivery, verdict, trouble);
  if (counts_as === undefined) return failure;
  if (counts_as !== "undecided") return { ...failure, counts_as };
  if (!options.patient) return await judge(runtime, claim_id, { ...options, patient: true });
  return await mayStayPending(runtime, delivery) ? undefined : failure;
}

/** A destination that cannot be reached is bad luck, and is tried again later. */
async function mayStayPending({ ledger, clock }: Runtime, delivery: Delivery): Promise<boolean> {
  return clock.now() < Date.parse(delivery.completed_at) + READBACK_PATIENCE_MS &&
    await ledger.read(formatOf) >= 5;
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
