/**
 * What bounds a Work: attempts and activations, tokens and dollars, and the bytes of live state.
 *
 * @module
 */
import { RepriseError } from "../../protocol/errors.ts";
import { MAX_DESCRIPTOR_BYTES } from "../../protocol/limits.ts";
import { type Backoff, timestamp } from "../../protocol/time.ts";
import type {
  Allowance,
  CancellationCause,
  ModelRefusal,
  Spending,
  Timestamp,
  Usage,
} from "../../protocol/types/mod.ts";
import { countedTokens, leftOf } from "../../protocol/usage.ts";
import type { State } from "../state/layer.ts";
import type { WorkRecord } from "../state/records.ts";
import * as tables from "../state/tables.ts";

export interface Cost {
  /** An attempt that is spent brings the policy's backoff. An engine's outage spends none. */
  attempt: "spent" | "spent_unless_outage" | "kept";
  /** Whether the Claim counts against the Work's budget of activations. */
  budget: "spent" | "refunded";
  /** A pause that doubles each time, and the number of times after which the Work is parked. */
  patience?: Backoff & { maxTimes: number };
}

const WORKS_FAULT: Cost = { attempt: "spent", budget: "spent" };
const ENGINES_FAULT: Cost = { attempt: "spent_unless_outage", budget: "spent" };
const CIRCUMSTANCE: Cost = { attempt: "kept", budget: "spent" };
const NO_MODEL: Cost = { attempt: "kept", budget: "refunded" };

/** The longest that a doubling pause gets. */
const MAX_PAUSE_MS = 1_800_000;

export const COSTS: Record<CancellationCause, Cost> = {
  cancelled: WORKS_FAULT,
  missing_finish: WORKS_FAULT,
  setup_failed: WORKS_FAULT,
  input_resolution: WORKS_FAULT,
  check_failed: WORKS_FAULT,
  // Only a landing has these two, and `setback.ts` says what becomes of Work after a landing.
  merge_conflict: WORKS_FAULT,
  target_red: WORKS_FAULT,
  output_refused: WORKS_FAULT,
  timeout: ENGINES_FAULT,
  engine_failed: ENGINES_FAULT,
  launch_failed: ENGINES_FAULT,
  run_lost: CIRCUMSTANCE,
  interrupted: CIRCUMSTANCE,
  branch_moved: CIRCUMSTANCE,
  branch_checked_out: CIRCUMSTANCE,
  replaced: CIRCUMSTANCE,
  // These hold or pause the worker, so its Work needs no pause of its own.
  usage_limit: NO_MODEL,
  bad_key: NO_MODEL,
  empty_account: NO_MODEL,
  budget_spent: CIRCUMSTANCE,
  // A try that starts no agent is nearly free, so these go on through most of a night.
  bad_luck: {
    attempt: "kept",
    budget: "refunded",
    patience: { firstMs: 2_000, maxMs: MAX_PAUSE_MS, maxTimes: 24 },
  },
  // Each of these tries pays for an agent again.
  late_bad_luck: {
    attempt: "kept",
    budget: "refunded",
    patience: { firstMs: 15_000, maxMs: MAX_PAUSE_MS, maxTimes: 3 },
  },
};

/** Whether the cause is a fault of the machine, the network or the forge. */
export function isBadLuck(cause: string): boolean {
  return cause === "bad_luck" || cause === "late_bad_luck";
}

export function isModelRefusal(cause: CancellationCause): cause is ModelRefusal {
  return COSTS[cause] === NO_MODEL;
}

export const DAY_MS = 86_400_000;
const DATE_CHARS = "2027-01-01".length;

export function spendingOfRun(usage: Usage, run_ms: number | undefined): Spending {
  return {
    usage,
    run_ms: run_ms ?? 0,
    runs: 1,
    runs_without_tokens: countedTokens(usage) === undefined ? 1 : 0,
    runs_without_cost: usage.cost_usd === undefined ? 1 : 0,
  };
}

/** The UTC date of an instant. */
export function dayOf(at: Timestamp): string {
  return at.slice(0, DATE_CHARS);
}

/** The start of the UTC day after an instant's. */
export function nextDay(at: Timestamp): Timestamp {
  return timestamp(Date.parse(dayOf(at)) + DAY_MS);
}

export function leftToWork({ max_tokens, max_cost, spent }: WorkRecord): Allowance {
  return leftOf({ tokens: max_tokens, cost_usd: max_cost }, spent?.usage);
}

/** What is left of the daily limits on the day of an instant. */
export function leftToday(state: State, at: Timestamp): Allowance {
  const { tokens_per_day: tokens, cost_per_day: cost_usd } =
    tables.queue.get(state)?.policy.limits ?? {};
  if (tokens === undefined && cost_usd === undefined) return {};
  return leftOf({ tokens, cost_usd }, tables.spending.get(state, "day", dayOf(at))?.usage);
}

/** The part of an allowance of which nothing is left, if there is one. */
export function usedUp({ tokens, cost_usd }: Allowance): "tokens" | "cost" | undefined {
  if (tokens === 0) return "tokens";
  if (cost_usd === 0) return "cost";
}

/** What a Work's next run may use, if anything bounds it. */
export function leftToRun(state: State, work: WorkRecord, at: Timestamp): Allowance | undefined {
  const left = leftToWork(work);
  for (const [part, today] of Object.entries(leftToday(state, at)) as [keyof Allowance, number][]) {
    left[part] = Math.min(left[part] ?? today, today);
  }
  return Object.keys(left).length === 0 ? undefined : left;
}

/** A Work's record, its index entries and the operation that will close it. */
export const WORK_OVERHEAD_BYTES = 1_024;
/** The records and receipts of one Claim and its dispatch, descriptor and result aside. */
const CLAIM_OVERHEAD_BYTES = 4_096;

/** The worst case of one activation under a contract. */
export function activationBytes(state: State, contract: string): number {
  const resultBytes = tables.contractOf(state, { contract }).result?.max_bytes ?? 0;
  return CLAIM_OVERHEAD_BYTES + MAX_DESCRIPTOR_BYTES + resultBytes;
}

/** The bytes that are neither used nor reserved. */
export function freeBytes(state: State): number {
  return tables.queueOf(state).policy.limits.live_bytes - tables.totalsOf(state).live_bytes;
}

/**
 * Refuses `what` unless the bytes are free. Only admission, grants and signals are ever refused: what
 * it takes to finish, settle, cancel and release was set aside before the obligation was accepted.
 */
export function assertFunded(state: State, bytes: number, what: string): void {
  const free = freeBytes(state);
  if (bytes <= free) return;
  throw full(`${what} needs ${bytes} bytes of live state, and ${Math.max(0, free)} are free`);
}

/** Refuses one more unfinished Work, unless there is room for its bytes and for one activation. */
export function assertRoomForWork(
  state: State,
  contract: string,
  bytes: number,
  what: string,
): void {
  const { queued, blocked, waiting, running, verifying } = tables.totalsOf(state).states;
  const limit = tables.queueOf(state).policy.limits.unfinished_work;
  if (queued + blocked + waiting + running + verifying >= limit) {
    throw full(`The queue may hold at most ${limit} unfinished Work`);
  }
  assertFunded(state, bytes + activationBytes(state, contract), what);
}

function full(message: string): RepriseError {
  const hint = "finish or cancel Work, or raise policy.limits and run `reprise policy --apply`";
  return new RepriseError("queue_full", message, hint);
}
