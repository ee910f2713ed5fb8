import type { Verdict } from "../../../verify/delivery.ts";
import type { Delivery, Doubt, Finding } from "../../../verify/verdict.ts";
import { isRepriseError, messageOf } from "../../protocol/errors.ts";
import { DELIVERY_WINDOW_MS } from "../../protocol/limits.ts";
import type { ClaimId, ForgeOutput, InventoryItem, PushOutput } from "../../protocol/types/mod.ts";
import { pendingClaim } from "../../queue/lifecycle/claim.ts";
import { claimById, contracts, workAt } from "../../queue/state/tables.ts";
import type { EffectOutcome } from "../../ports/delivery.ts";
import type { Runtime } from "../runtime.ts";

/** How long to go on reading. */
export interface Patience {
  /** The publisher may be at work elsewhere, so a missing effect proves nothing before the deadline. */
  patient?: boolean;
  /** Gives up, and leaves the delivery pending. */
  signal?: AbortSignal;
}

/** What one read shows of a delivery, or of one of its outputs. */
type Reading = Extract<Verdict | Finding, { kind: "verified" }> | Doubt & { item?: InventoryItem };

const FIRST_RETRY_MS = 500;
const MAX_RETRY_MS = 15_000;

/**
 * Reads until the answer is verified or refuted, or the delivery's time is up. Undefined means that
 * the Claim was settled meanwhile, or the signal aborted.
 */
export async function readUntilSure<Answer extends Reading>(
  runtime: Runtime,
  { claim_id, completed_at, refused }: Delivery,
  read: () => Promise<Answer>,
  { patient = false, signal }: Patience = {},
): Promise<Answer | undefined> {
  const { clock } = runtime;
  let [mayPush, wasTaken, late] = [true, false, false];
  for (let waitMs = FIRST_RETRY_MS;; waitMs = Math.min(2 * waitMs, MAX_RETRY_MS)) {
    const answer = await read();
    if (answer.kind === "verified") return answer;
    const push = mayPush ? absentPush(answer) : undefined;
    if (push !== undefined) {
      if (!await isPending(runtime, claim_id)) return undefined;
      // A push with no reply may still land, so its absence refutes nothing while there is time.
      const { kind } = await pushAgain(runtime, claim_id, push);
      mayPush = kind === "unknown" && !late;
      wasTaken = kind === "done";
      if (!mayPush) continue;
    } else if (late || answer.kind === "refuted" && (!patient || refused !== undefined)) {
      // A push that the destination took and then undid did happen, though no trace of it is left.
      return wasTaken ? { ...answer, absent: undefined } : answer;
    }
    const leftMs = Date.parse(completed_at) + DELIVERY_WINDOW_MS - clock.now();
    await clock.sleep(Math.min(waitMs, leftMs), signal);
    // This waits out an outage of the queue's remote, so that the last readback has its chance.
    if (signal?.aborted || !await isPending(runtime, claim_id)) return undefined;
    late = leftMs <= 0;
  }
}

/** Reads one output back from outside the ledger, once. */
export function readOutput(
  { destinations }: Runtime,
  delivery: Delivery,
  item: PushOutput | ForgeOutput,
  index: number,
): Promise<Finding> {
  const finding = item.type === "push_to_pull_request_branch"
    ? destinations.branch(item, { delivery, index })
    : destinations.forge(item, { delivery, index });
  return finding.catch(unknown);
}

/** Authority is asked for afresh before each effect. */
export async function isPending({ ledger }: Runtime, claim_id: ClaimId): Promise<boolean> {
  await ledger.refresh();
  try {
    await ledger.read((state) => pendingClaim(state, claim_id));
    return true;
  } catch (error) {
    if (isRepriseError(error, "delivery_settled")) return false;
    throw error;
  }
}

/** An effect or a read that throws may have got anywhere. */
export function unknown(error: unknown): { kind: "unknown"; detail: string } {
  return { kind: "unknown", detail: messageOf(error) };
}

/** A guarded push is the one effect that is safe to try again, once it is known not to have landed. */
function absentPush(reading: Reading): PushOutput | undefined {
  if (reading.kind !== "refuted" || !reading.absent) return undefined;
  return reading.item?.type === "push_to_pull_request_branch" ? reading.item : undefined;
}

async function pushAgain(
  { ledger, branches }: Runtime,
  claim_id: ClaimId,
  item: PushOutput,
): Promise<EffectOutcome> {
  const contract = await ledger.read((state) =>
    contracts.get(state, workAt(state, claimById(state, claim_id).position).contract)!
  );
  return branches.pushAgain(claim_id, item, contract).catch(unknown);
}
