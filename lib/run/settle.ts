/**
 * Reads a delivery back from its destinations, through the verifier, and ends it with a Result or a
 * DeliveryFailure.
 *
 * @module
 */
import { type Verdict, verifyDelivery } from "../../verify/delivery.ts";
import type { Delivery, Doubt, Finding } from "../../verify/verdict.ts";
import { QUEUE_CODES } from "../protocol/codes.ts";
import { isRepriseError, messageOf, RepriseError } from "../protocol/errors.ts";
import { DELIVERY_WINDOW_MS, READBACK_PATIENCE_MS } from "../protocol/limits.ts";
import { toDetail } from "../protocol/text.ts";
import type {
  CancellationCause,
  ClaimId,
  DeliveryFailureOp,
  ForgeOutput,
  InventoryItem,
  Operation,
  PushOutput,
  ResultOp,
} from "../protocol/types/mod.ts";
import { pendingClaim } from "../queue/lifecycle/claim.ts";
import type { State } from "../queue/state/layer.ts";
import { claimById, queueOf } from "../queue/state/tables.ts";
import { reportClaim } from "./events.ts";
import { retryPauseMs } from "./luck.ts";
import { applying, requestOf, type Runtime, write } from "./runtime.ts";

/** What a readback that has come to an end calls for. */
export type Settlement = ResultOp | DeliveryFailureOp;

/** The publisher's own account of an effect that failed. */
export interface Trouble {
  detail: string;
  /** Present if that effect was the first, and surely did not happen, so that none did. */
  cause?: CancellationCause;
  /** It came after others and could not be sent, so only sending it later completes the delivery. */
  canWait?: boolean;
}

/** What the one who reads back knows of the publisher. */
export interface ReadbackOptions {
  /** The publisher may be at work elsewhere, so a missing effect proves nothing before the deadline. */
  patient?: boolean;
  /** It never turns a refutation into a success. */
  trouble?: Trouble;
  /** Gives up, and leaves the delivery pending. */
  signal?: AbortSignal;
}

/** What one read shows of a delivery, or of one of its outputs. */
type Readback = Extract<Verdict | Finding, { kind: "verified" }> | Doubt & { item?: InventoryItem };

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

/**
 * Reads a delivery back until it is verified or refuted, or its time is up. Undefined means that
 * there is nothing to settle now.
 */
export async function decideSettlement(
  runtime: Runtime,
  claim_id: ClaimId,
  options: ReadbackOptions = {},
): Promise<Settlement | undefined> {
  const { trouble, patient } = options;
  const delivery = await runtime.ledger.read((state) => deliveryOf(state, claim_id));
  const { completion_id, completed_at } = delivery;
  // A destination that cannot be reached is bad luck, and is tried again later.
  const mayStayPending = (): boolean =>
    runtime.clock.now() < Date.parse(completed_at) + READBACK_PATIENCE_MS;
  const leavePending = (why: string): undefined => {
    const message = `The delivery of Claim ${claim_id} stays pending: ${why}`;
    runtime.emit({ type: "warning", code: "delivery_unverified", message });
  };
  if (trouble?.canWait && mayStayPending()) {
    return leavePending(`${trouble.detail}. Reprise sends the rest later`);
  }
  const read = (): Promise<Verdict> => verifyDelivery(delivery, runtime.destinations);
  const verdict = await readUntilSure(runtime, delivery, read, options);
  if (verdict === undefined) return undefined;
  if (verdict.kind === "verified") {
    return { type: "Result", claim_id, completion_id, descriptor: verdict.descriptor };
  }
  if (verdict.kind === "unknown" && mayStayPending()) return leavePending(verdict.detail);
  const cause = verdict.kind === "refuted" ? "refuted" : "unverified";
  // After a refusal, that the output is not there is no news.
  const found = trouble?.cause === "output_refused" && cause === "refuted" ? "" : verdict.detail;
  const detail = toDetail([trouble?.detail, found].filter(Boolean).join("; "));
  const failure = { type: "DeliveryFailure", claim_id, completion_id, cause, detail } as const;
  const counts_as = await causeIfNothingHappened(runtime, delivery, verdict, trouble);
  if (counts_as !== "undecided") return { ...failure, ...counts_as && { counts_as } };
  if (!patient) return await decideSettlement(runtime, claim_id, { ...options, patient: true });
  return mayStayPending() ? undefined : failure;
}

/**
 * Reads until the answer is verified or refuted, or the delivery's time is up. Undefined means that
 * the Claim was settled meanwhile, or the signal aborted.
 */
export async function readUntilSure<Answer extends Readback>(
  runtime: Runtime,
  { claim_id, completed_at, refused }: Delivery,
  read: () => Promise<Answer>,
  { patient = false, signal }: ReadbackOptions = {},
): Promise<Answer | undefined> {
  const { clock } = runtime;
  let [mayPush, wasTaken, late] = [true, false, false];
  for (let tries = 1;; tries++) {
    const answer = await read();
    if (answer.kind === "verified") return answer;
    const push = mayPush ? absentPush(answer) : undefined;
    if (push !== undefined) {
      if (!await isPending(runtime, claim_id)) return undefined;
      // A push with no reply may still land, so its absence refutes nothing while there is time.
      const { kind } = await runtime.branches.pushAgain(claim_id, push).catch(unknown);
      mayPush = kind === "unknown" && !late;
      wasTaken = kind === "done";
      if (!mayPush) continue;
    } else if (late || answer.kind === "refuted" && (!patient || refused !== undefined)) {
      // A push that the destination took and then undid did happen, though no trace of it is left.
      return wasTaken ? { ...answer, absent: undefined } : answer;
    }
    const leftMs = Date.parse(completed_at) + DELIVERY_WINDOW_MS - clock.now();
    await clock.sleep(Math.min(retryPauseMs(tries) / 2, leftMs), signal);
    // This waits out an outage of the queue's remote, so that the last readback has its chance.
    if (signal?.aborted || !await isPending(runtime, claim_id)) return undefined;
    late = leftMs <= 0;
  }
}

/** A guarded push is the one effect that is safe to try again, once it is known not to have landed. */
function absentPush(readback: Readback): PushOutput | undefined {
  if (readback.kind !== "refuted" || !readback.absent) return undefined;
  return readback.item?.type === "push_to_pull_request_branch" ? readback.item : undefined;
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
  if (verdict.kind !== "refuted" || !verdict.item || !isOutside(verdict.item)) return undefined;
  const findings = await Promise.all(
    delivery.inventory.flatMap((item, index) =>
      isOutside(item) ? [readOutput(runtime, delivery, index)] : []
    ),
  );
  if (findings.some(({ kind }) => kind === "verified")) return undefined;

  // No other effect is tried before a push has landed.
  if (verdict.item.type === "push_to_pull_request_branch") {
    if (verdict.moved) return "branch_moved";
    return verdict.absent ? trouble?.cause ?? "late_bad_luck" : undefined;
  }
  if (trouble?.cause !== undefined) return trouble.cause;
  if (findings.some((finding) => finding.kind === "refuted" && !finding.absent)) return undefined;
  // A write with no answer may still land, for as long as the delivery has time.
  const isOver = runtime.clock.now() >= Date.parse(delivery.completed_at) + DELIVERY_WINDOW_MS;
  return isOver && findings.every(({ kind }) => kind === "refuted") ? "late_bad_luck" : "undecided";
}

/** Whether an output goes elsewhere than into the Git commit of its Completion. */
export function isOutside({ type }: InventoryItem): boolean {
  return type !== "result" && type !== "work";
}

/** Reads one output back from outside the ledger, once. */
export async function readOutput(
  { destinations }: Runtime,
  delivery: Delivery,
  index: number,
): Promise<Finding & { item: InventoryItem }> {
  const item = delivery.inventory[index] as PushOutput | ForgeOutput;
  const finding = item.type === "push_to_pull_request_branch"
    ? destinations.branch(item, { delivery, index })
    : destinations.forge(item, { delivery, index });
  return { ...await finding.catch(unknown), item };
}

/** Authority is asked for afresh before each effect. */
export async function isPending({ ledger }: Runtime, claim_id: ClaimId): Promise<boolean> {
  await ledger.refresh();
  return await ledger.read((state) => pendingClaim(state, claim_id)).then(() => true, (error) => {
    if (isRepriseError(error, "delivery_settled")) return false;
    throw error;
  });
}

/** An effect or a read that throws may have got anywhere. */
export function unknown(error: unknown): { kind: "unknown"; detail: string } {
  return { kind: "unknown", detail: messageOf(error) };
}

/** Writes a settlement, in a shared line if it may and can. If another got there first, that one stands. */
export async function settle(
  runtime: Runtime,
  settlement: Settlement,
  line: "own" | "shared" = "own",
): Promise<void> {
  const { claim_id, completion_id } = settlement;
  try {
    const isWritten = line === "shared" && await inSharedLine(runtime, settlement);
    if (!isWritten) await write(runtime, "reconciler", settlement, claim_id);
    await reportClaim(runtime, claim_id);
  } catch (error) {
    // After a mismatch the Claim is still pending, and the next reconciliation reads it back anew.
    if (isRepriseError(error, "delivery_settled", "inventory_mismatch")) return;
    // So it is if the clock was set back after the delivery's time seemed to be up.
    const early = settlement.type === "DeliveryFailure" && settlement.cause === "unverified";
    if (early && isRepriseError(error, "operation_invalid")) return;
    if (!isRepriseError(error, "descriptor_too_large", "output_contract")) throw error;
    const why = { cause: "refuted", detail: toDetail(error.message) } as const;
    await settle(runtime, { type: "DeliveryFailure", claim_id, completion_id, ...why });
  }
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
      return requestOf(runtime, "reconciler", applying(operations));
    }).then(() => true, (error) => {
      const isRefusal = isRepriseError(error) && Object.hasOwn(QUEUE_CODES, error.code);
      if (isRefusal && error.code !== "publication_timeout") return false;
      throw error;
    });
    gathering.set(runtime, line = { operations, written });
  }
  line.operations.push(operation);
  return line.written;
}
