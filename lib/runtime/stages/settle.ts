import type { Verdict } from "../../../verify/delivery.ts";
import type { Delivery } from "../../../verify/verdict.ts";
import { isRepriseError } from "../../protocol/errors.ts";
import { DELIVERY_WINDOW_MS } from "../../protocol/limits.ts";
import { toDetail } from "../../protocol/text.ts";
import type { ClaimId, DeliveryFailureOp, ResultOp } from "../../protocol/types/mod.ts";
import { claimById, contracts, workAt } from "../../queue/state/tables.ts";
import { reportClaim } from "../report.ts";
import { actorOf, type Runtime } from "../runtime.ts";
import { isPending } from "./effects.ts";
import { verify } from "./verify.ts";

/** What a readback that has come to an end calls for. */
export type Settlement = ResultOp | DeliveryFailureOp;

/** What the one who reads back knows of the publisher. */
export interface JudgeOptions {
  /** The publisher's account of an effect that failed. It only ever explains a refutation. */
  trouble?: string;
  /** The publisher may be at work elsewhere, so a missing effect proves nothing before the deadline. */
  patient?: boolean;
  /** Gives up, and leaves the delivery pending. */
  signal?: AbortSignal;
}

const FIRST_RETRY_MS = 500;
const MAX_RETRY_MS = 15_000;

/** Reads a delivery back until it is verified or refuted, or its time is up. */
export async function judge(
  runtime: Runtime,
  claim_id: ClaimId,
  { trouble, patient = false, signal }: JudgeOptions = {},
): Promise<Settlement | undefined> {
  const { clock } = runtime;
  let [pushedAgain, late] = [false, false];
  for (let waitMs = FIRST_RETRY_MS;; waitMs = Math.min(2 * waitMs, MAX_RETRY_MS)) {
    const { delivery, verdict } = await verify(runtime, claim_id);
    const { completion_id } = delivery;
    if (verdict.kind === "verified") {
      return { type: "Result", claim_id, completion_id, descriptor: verdict.descriptor };
    }
    if (!pushedAgain && await pushAgain(runtime, delivery, verdict)) {
      pushedAgain = true;
      continue;
    }
    const final = verdict.kind === "refuted" && (!patient || delivery.refused !== undefined);
    if (final || late) {
      const cause = verdict.kind === "refuted" ? "refuted" : "unverified";
      const detail = toDetail(trouble ? `${trouble}; ${verdict.detail}` : verdict.detail);
      return { type: "DeliveryFailure", claim_id, completion_id, cause, detail };
    }
    const leftMs = Date.parse(delivery.completed_at) + DELIVERY_WINDOW_MS - clock.now();
    await clock.sleep(Math.min(waitMs, leftMs), signal);
    // This waits out an outage of the queue's remote, so that the last readback has its chance.
    if (signal?.aborted || !await isPending(runtime, claim_id)) return undefined;
    late = leftMs <= 0;
  }
}

/** Writes a settlement. If another got there first, that one stands. */
export async function settle(runtime: Runtime, settlement: Settlement): Promise<void> {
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

/** A guarded push is the one effect that is safe to try again, once it is known not to have landed. */
async function pushAgain(
  runtime: Runtime,
  { claim_id }: Delivery,
  verdict: Verdict,
): Promise<boolean> {
  if (verdict.kind !== "refuted" || !verdict.absent) return false;
  const { item } = verdict;
  if (item?.type !== "push_to_pull_request_branch") return false;
  if (!await isPending(runtime, claim_id)) return false;
  const contract = await runtime.ledger.read((state) =>
    contracts.get(state, workAt(state, claimById(state, claim_id).position).contract)!
  );
  // Whatever it reports, only the next readback counts.
  await runtime.branches.pushAgain(claim_id, item, contract).catch(() => {});
  return true;
}
