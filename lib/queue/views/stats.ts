import { WORK_STATES } from "../../protocol/names.ts";
import { poolPolicy } from "../../protocol/policy.ts";
import type { Format, WorkState } from "../../protocol/types/mod.ts";
import { formatOf } from "../state/format.ts";
import type { State } from "../state/layer.ts";
import * as tables from "../state/tables.ts";

/** The counts of a queue. Reading them costs the same however much Work there is. */
export interface Stats {
  /** The format of the ledger, which `upgrade` raises. */
  format: Format;
  work: number;
  states: Record<WorkState, number>;
  claims: number;
  yields: number;
  /** Failed deliveries, and Work that ran out of attempts. */
  failures: number;
  live_bytes: number;
  paused: { admission: boolean; grants: boolean };
  /** The slots in use, and how many there are. */
  pools: {
    name: string;
    claims: number;
    max_claims: number;
    dispatches: number;
    max_dispatches: number;
  }[];
  workers: { name: string; revision: string; contract: string; paused?: string }[];
  /** Where the queue is now, if it was handed over. */
  moved_to?: string;
}

/** Counts a queue. */
export function statsOf(state: State): Stats {
  const { work, states, claims, yields, failures, live_bytes } = tables.totalsOf(state);
  const queue = tables.queue.get(state);
  return {
    format: formatOf(state),
    work,
    states: Object.fromEntries(WORK_STATES.map((name) => [name, states[name]])) as Stats["states"],
    claims,
    yields,
    failures,
    live_bytes,
    paused: { admission: false, grants: false, ...queue?.paused },
    pools: Array.from(tables.pools.values(state), ({ name, logical, native }) => {
      const { concurrency, dispatches } = poolPolicy(queue!.policy, name);
      return {
        name,
        claims: logical,
        max_claims: concurrency,
        dispatches: native,
        max_dispatches: dispatches,
      };
    }),
    workers: Array.from(
      tables.workers.values(state),
      ({ worker, revision, contract, paused }) => ({ name: worker, revision, contract, paused }),
    ),
    moved_to: queue?.moved_to,
  };
}
