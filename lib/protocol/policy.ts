import { DEFAULT_POOL_SLOTS } from "./limits.ts";
import type { Policy, PolicyInput, PoolPolicy } from "./types/mod.ts";

/** Fills in the defaults. The ledger holds the whole policy, so a later default cannot change it. */
export function definePolicy(input: PolicyInput = {}): Policy {
  return {
    mode: input.mode ?? "weighted",
    class_weights: input.class_weights ?? [8, 4, 2, 1, 1],
    key_weights: input.key_weights ?? {},
    retry: { max_attempts: 3, backoff_ms: 30_000, ...input.retry },
    pools: Object.fromEntries(
      Object.entries(input.pools ?? {}).map(([name, pool]) => [name, definePool(pool)]),
    ),
    limits: { unfinished_work: 100_000, live_bytes: 2 ** 30, ...input.limits },
    issues: { create: false, close_on_return: false, ...input.issues },
  };
}

function definePool(
  { concurrency = DEFAULT_POOL_SLOTS, dispatches }: Partial<PoolPolicy>,
): PoolPolicy {
  return { concurrency, dispatches: dispatches ?? concurrency };
}

/** The slots of a pool, listed or not. */
export function poolPolicy(policy: Policy, pool: string): PoolPolicy {
  return Object.hasOwn(policy.pools, pool) ? policy.pools[pool]! : definePool({});
}

/** The weight of a fairness key, listed or not. */
export function keyWeight(policy: Policy, key: string): number {
  return Object.hasOwn(policy.key_weights, key) ? policy.key_weights[key]! : 1;
}
