/**
 * The budget of live state. Only admission, grants and signals are ever refused: what it takes to
 * finish, settle, cancel and release was set aside before the obligation was accepted.
 *
 * @module
 */
import { RepriseError } from "../../protocol/errors.ts";
import { MAX_DESCRIPTOR_BYTES } from "../../protocol/limits.ts";
import type { State } from "../state/layer.ts";
import { contracts, queueOf, totalsOf } from "../state/tables.ts";

/** A Work's record, its index entries and the operation that will close it. */
export const WORK_OVERHEAD_BYTES = 1_024;
/** The records and receipts of one Claim and its dispatch, descriptor and result aside. */
const CLAIM_OVERHEAD_BYTES = 4_096;

/** The worst case of one activation under a contract. */
export function activationBytes(state: State, contract: string): number {
  const resultBytes = contracts.get(state, contract)!.result?.max_bytes ?? 0;
  return CLAIM_OVERHEAD_BYTES + MAX_DESCRIPTOR_BYTES + resultBytes;
}

/** The bytes that are neither used nor reserved. */
export function freeBytes(state: State): number {
  return queueOf(state).policy.limits.live_bytes - totalsOf(state).live_bytes;
}

/** Refuses `what` unless the bytes are free. */
export function assertFunded(state: State, bytes: number, what: string): void {
  const free = freeBytes(state);
  if (bytes <= free) return;
  throw full(`${what} needs ${bytes} bytes of live state, and ${Math.max(0, free)} are free`);
}

/** Refuses one more Work when the queue has as many unfinished as it may. */
export function assertRoomForWork(state: State): void {
  const { queued, blocked, waiting, running, verifying } = totalsOf(state).states;
  const limit = queueOf(state).policy.limits.unfinished_work;
  if (queued + blocked + waiting + running + verifying < limit) return;
  throw full(`The queue may hold at most ${limit} unfinished Work`);
}

function full(message: string): RepriseError {
  const hint = "finish or cancel Work, or raise policy.limits and run `reprise policy --apply`";
  return new RepriseError("queue_full", message, hint);
}
