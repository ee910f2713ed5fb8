import type { Milliseconds, Positive, Weight } from "./scalars.ts";
import type { CostLimit } from "./usage.ts";

/** What all the runs of one UTC day may use. After that, no agent starts until the next day. */
export interface DailyLimits {
  /** Input and output tokens, less cached input. */
  tokens_per_day?: Positive;
  /** In US dollars. */
  cost_per_day?: CostLimit;
}

/** The bounds on a queue. */
export interface Limits extends DailyLimits {
  unfinished_work: Positive;
  live_bytes: Positive;
}

/** The slots of a pool. */
export interface PoolPolicy {
  /** Logical slots: how many Claims may be open at once. */
  concurrency: Positive;
  /** Native slots: how many dispatches may be unreleased at once. */
  dispatches: Positive;
}

/** How a queue schedules, retries and bounds its Work. */
export interface Policy {
  mode: "weighted" | "strict";
  /** The weights of priorities 1 to 5. */
  class_weights: [Weight, Weight, Weight, Weight, Weight];
  /** A key that is not listed weighs 1. */
  key_weights: Record<string, Weight>;
  retry: { max_attempts: Positive; backoff_ms: Milliseconds };
  /** A pool that is not listed has 16 slots of each kind. */
  pools: Record<string, PoolPolicy>;
  limits: Limits;
  issues: { create: boolean; close_on_return: boolean };
}

/** A policy as people write it. Whatever is left out takes its default. */
export interface PolicyInput {
  /** In strict mode the most urgent priority always wins. */
  mode?: "weighted" | "strict";
  /** The weights of priorities 1 to 5. The default is 8, 4, 2, 1, 1. */
  class_weights?: [Weight, Weight, Weight, Weight, Weight];
  /** The share of each fairness key. A key that is not listed weighs 1. */
  key_weights?: Record<string, Weight>;
  /** Attempts between verified yields (3), and the pause before each new one (30 s). */
  retry?: { max_attempts?: Positive; backoff_ms?: Milliseconds };
  /** Open Claims (16) and unreleased dispatches (as many as Claims) of each pool. */
  pools?: Record<string, { concurrency?: Positive; dispatches?: Positive }>;
  /** Unfinished Work (100,000) and bytes of live state (1 GiB), and daily limits (none). */
  limits?: Partial<Limits>;
  /** Whether every Work gets a backing Issue, and whether a verified return closes it. */
  issues?: { create?: boolean; close_on_return?: boolean };
}
