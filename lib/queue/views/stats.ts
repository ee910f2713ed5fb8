import { WORK_STATES } from "../../protocol/names.ts";
import { poolPolicy } from "../../protocol/policy.ts";
import type * as protocol from "../../protocol/types/mod.ts";
import type { Reason, Spending, Timestamp } from "../../protocol/types/mod.ts";
import { addSpending, NOTHING_SPENT } from "../../protocol/usage.ts";
import {
  isHeld,
  isLasting,
  whyDayIsSpent,
  whyEngineIsStopped,
  whyWorkerIsStopped,
} from "../blockers.ts";
import { dayOf } from "../lifecycle/budgets.ts";
import type { State } from "../state/layer.ts";
import type { WorkerRecord } from "../state/records.ts";
import * as tables from "../state/tables.ts";

const MAX_LISTED_KEYS = 1_000;

/** Whether a worker starts agents, or one of its several engines does. */
export interface Readiness {
  name: string;
  /** `operator`, `engine_failures`, `bad_key` or `empty_account`. `resume --worker` lifts it. */
  paused?: string;
  /** When the wait of a hold ends. */
  held_until?: Timestamp;
  /** Why it starts no agents, if it is paused or held. */
  reason?: Reason;
}

/** A worker, and what its runs have used. */
export interface WorkerStats extends Readiness, Spending {
  revision: string;
  contract: string;
  /** It is paused until someone resumes it, or is held for a day or more. */
  needs_person?: true;
  /** Its engines, if it has several. Agents start on the first that is neither held nor paused. */
  engines?: Readiness[];
}

/** The counts of a queue. Reading them costs the same however much Work there is. */
export interface Stats extends Spending {
  /** The format of the ledger, which `upgrade` raises. */
  format: protocol.Format;
  work: number;
  states: Record<protocol.WorkState, number>;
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
  workers: WorkerStats[];
  /** The checks that have ever passed only when they were run again. */
  flaky_checks: protocol.FlakyCheck[];
  /** The fairness keys that have had a run: the first 1,000 by name. */
  keys: (Spending & { name: string })[];
  /** The UTC day so far. `reason` is there once a daily limit is reached. */
  today?: Spending & { date: string; reason?: Reason };
  /** Where the queue is now, if it was handed over. */
  moved_to?: string;
}

/** Counts a queue. Only a caller that gives the time gets `today`. */
export function statsOf(state: State, now?: Timestamp): Stats {
  const { work, states, claims, yields, failures, live_bytes } = tables.totalsOf(state);
  const { policy, paused, moved_to } = tables.queue.get(state) ?? {};
  const workers = Array.from(tables.workers.values(state), (record) => workerStats(state, record));
  return {
    format: tables.formatOf(state),
    work,
    states: Object.fromEntries(WORK_STATES.map((name) => [name, states[name]])) as Stats["states"],
    claims,
    yields,
    failures,
    live_bytes,
    paused: { admission: false, grants: false, ...paused },
    pools: Array.from(tables.pools.values(state), ({ name, logical, native }) => {
      const { concurrency: max_claims, dispatches: max_dispatches } = poolPolicy(policy!, name);
      return { name, claims: logical, max_claims, dispatches: native, max_dispatches };
    }),
    ...workers.reduce(addSpending, NOTHING_SPENT),
    workers,
    flaky_checks: tables.flakyChecks.values(state).toArray(),
    keys: tables.spending.values(state, "key").take(MAX_LISTED_KEYS).toArray(),
    today: now === undefined ? undefined : {
      date: dayOf(now),
      ...addSpending(tables.spending.get(state, "day", dayOf(now)), NOTHING_SPENT),
      reason: whyDayIsSpent(state, now),
    },
    moved_to,
  };
}

function workerStats(state: State, record: WorkerRecord): WorkerStats {
  const { worker: name, revision, contract, paused } = record;
  const hold = isHeld(record) ? record.hold : undefined;
  return {
    ...tables.spending.get(state, "worker", name) ?? NOTHING_SPENT,
    name,
    revision,
    contract,
    paused: paused ?? (hold?.cause === "outage" ? "engine_failures" : undefined),
    held_until: hold?.stage === "waiting" ? hold.until : undefined,
    reason: whyWorkerIsStopped(record),
    needs_person: paused !== undefined || hold !== undefined && isLasting(hold) || undefined,
    engines: record.engines?.map((engine) => ({
      name: engine.name,
      paused: engine.paused,
      held_until: isHeld(engine) ? engine.hold!.until : undefined,
      reason: whyEngineIsStopped(record, engine),
    })),
  };
}
