/** Ends a delivery with a Result or a DeliveryFailure, and a dispatch with a Release. @module */

import { type Verdict, verifyDelivery } from "../../verify/delivery.ts";
import type { Delivery } from "../../verify/verdict.ts";
import { QUEUE_CODES } from "../protocol/codes.ts";
import { isRepriseError } from "../protocol/errors.ts";
import { DELIVERY_WINDOW_MS, READBACK_PATIENCE_MS } from "../protocol/limits.ts";
import { toDetail } from "../protocol/text.ts";
import type {
  CancellationCause,
  ClaimId,
  DeliveryFailureOp,
  Operation,
  ResultOp,
} from "../protocol/types/mod.ts";
import type { RequestParameters } from "../queue/request.ts";
import { reportClaim } from "./events.ts";
import { deliveryOf, type Patience, readOutput, readUntilSure, type Trouble } from "./readback.ts";
import { actorOf, type Runtime } from "./runtime.ts";

/** What a readback that has come to an end calls for. */
export type Settlement = ResultOp | DeliveryFailureOp;

/** What the one who reads back knows of the publisher. */
export interface ReadbackOptions extends Patience {
  /** It never turns a refutation into a success. */
  trouble?: Trouble;
}

/**
 * Reads a delivery back until it is verified or refuted, or its time is up. Undefined means that
 * there is nothing to settle now.
 */
export async function decideSettlement(
  runtime: Runtime,
  claim_id: ClaimId,
  options: ReadbackOptions = {},
): Promise<Settlement | undefined> {
  const delivery = await runtime.ledger.read((state) => deliveryOf(state, claim_id));
  const { trouble } = options;
  const leavePending = (why: string): undefined => {
    const message = `The delivery of Claim ${claim_id} stays pending: ${why}`;
    runtime.emit({ type: "warning", code: "delivery_unverified", message });
  };
  if (trouble?.canWait && mayStayPending(runtime, delivery)) {
    return leavePending(`${trouble.detail}. Reprise sends the rest later`);
  }
  const read = (): Promise<Verdict> => verifyDelivery(delivery, runtime.destinations);
  const verdict = await readUntilSure(runtime, delivery, read, options);
  if (verdict === undefined) return undefined;
  const { completion_id } = delivery;
  if (verdict.kind === "verified") {
    return { type: "Result", claim_id, completion_id, descriptor: verdict.descriptor };
  }
  if (verdict.kind === "unknown" && mayStayPending(runtime, delivery)) {
    return leavePending(verdict.detail);
  }
  const cause = verdict.kind === "refuted" ? "refuted" : "unverified";
  // After a refusal, that the output is not there is no news.
  const found = trouble?.cause === "output_refused" && cause === "refuted" ? "" : verdict.detail;
  const detail = toDetail([trouble?.detail, found].filter(Boolean).join("; "));
  const failure = { type: "DeliveryFailure", claim_id, completion_id, cause, detail } as const;
  const counts_as = await causeIfNothingHappened(runtime, delivery, verdict, trouble);
  if (counts_as === undefined) return failure;
  if (counts_as !== "undecided") return { ...failure, counts_as };
  if (!options.patient) {
    return await decideSettlement(runtime, claim_id, { ...options, patient: true });
  }
  return mayStayPending(runtime, delivery) ? undefined : failure;
}

/** A destination that cannot be reached is bad luck, and is tried again later. */
function mayStayPending({ clock }: Runtime, delivery: Delivery): boolean {
  return clock.now() < Date.parse(delivery.completed_at) + READBACK_PATIENCE_MS;
}

/**
 * What a refuted delivery counts as, if none of its effects has happened or still can. It is
 * `undecided` if none shows, and it is too soon to say that none will.
 */
async function causeIfNothingHappened(
  runtime: Runtime,
  delivery: Delivery,
  verdict: Verdict,
  trouble: Trouble | undefined,
): Promise<CancellationCause | "undecided" | undefined> {
  if (verdict.kind !== "refuted") return undefined;
  const { item: refuted, absent, moved } = verdict;
  if (refuted === undefined || refuted.type === "result" || refuted.type === "work") {
    return undefined;
  }
  const findings = await Promise.all(
    delivery.inventory.flatMap((item, index) =>
      item.type === "result" || item.type === "work"
        ? []
        : [readOutput(runtime, delivery, item, index)]
    ),
  );
  if (findings.some(({ kind }) => kind === "verified")) return undefined;

  // No other effect is tried before a push has landed.
  if (refuted.type === "push_to_pull_request_branch") {
    if (moved) return "branch_moved";
    return absent ? trouble?.cause ?? "late_bad_luck" : undefined;
  }
  if (trouble?.cause !== undefined) return trouble.cause;
  if (findings.some((finding) => finding.kind === "refuted" && !finding.absent)) return undefined;
  // A write with no answer may still land, for as long as the delivery has time.
  const isOver = runtime.clock.now() >= Date.parse(delivery.completed_at) + DELIVERY_WINDOW_MS;
  return isOver && findings.every(({ kind }) => kind === "refuted") ? "late_bad_luck" : "undecided";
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

/** Frees a dispatch's slot, and cancels any Claim that it left open. */
export async function release(
  runtime: Runtime,
  parameters: RequestParameters["release"],
): Promise<boolean> {
  const { status } = await runtime.ledger.request({
    id: `${parameters.dispatch_id}/${runtime.clock.nonce()}`,
    actor: actorOf(runtime, "reconciler"),
    kind: "release",
    parameters,
  });
  return status !== "unchanged";
}

const gathering = new WeakMap<Runtime, { operations: Operation[]; written: Promise<boolean> }>();

/**
 * Writes a reconciler's operation in one line with all the others that are ready, since a line costs
 * more than most operations do. False means that the queue refused one of them and so took none:
 * each caller then makes a request of its own, and learns its own fate.
 */
export function inSharedLine(runtime: Runtime, operation: Operation): Promise<boolean> {
  let line = gathering.get(runtime);
  if (line === undefined) {
    const operations: Operation[] = [];
    const written = runtime.ledger.requestLast(() => {
      gathering.delete(runtime);
      const actor = actorOf(runtime, "reconciler");
      return { id: runtime.clock.nonce(), actor, kind: "apply", parameters: { operations } };
    }).then(() => true, (error) => {
      if (
        isRepriseError(error) && Object.hasOwn(QUEUE_CODES, error.code) &&
        error.code !== "publication_timeout"
      ) return false;
      throw error;
    });
    gathering.set(runtime, line = { operations, written });
  }
  line.operations.push(operation);
  return line.written;
}

/** Writes a settlement in a shared line, or by itself if the queue refuses that line. */
export async function settleInSharedLine(runtime: Runtime, settlement: Settlement): Promise<void> {
  if (await inSharedLine(runtime, settlement)) await reportClaim(runtime, settlement.claim_id);
  else await settle(runtime, settlement);
}
