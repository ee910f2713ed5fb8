/**
 * The tables of the state. Records are keyed by their number, so that what is written together lies
 * in the same shards and settled history is never loaded again unless someone asks for it.
 *
 * @module
 */
import { RepriseError } from "../../protocol/errors.ts";
import { NEWEST_FORMAT } from "../../protocol/formats.ts";
import type { Due } from "../../protocol/stored/tables.ts";
import type {
  CheckVerdict,
  Contract,
  FlakyCheck,
  Format,
  Json,
  JsonObject,
  Timestamp,
} from "../../protocol/types/mod.ts";
import type { Layer, State } from "./layer.ts";
import type * as records from "./records.ts";
import { table } from "./table.ts";

export const queue = table<[], records.QueueRecord>("$queue");
export const totals = table<[], records.Totals>("$totals");
export const pools = table<[name: string], records.PoolRecord>("$pool");
export const workers = table<[name: string], records.WorkerRecord>("$worker");
export const schedules = table<[name: string], records.ScheduleRecord>("$schedule");
export const spending = table<
  [kind: "worker" | "key" | "day", name: string],
  records.SpendingRecord
>("$spent");
export const flakyChecks = table<[worker: string, name: string], FlakyCheck>("$flaky");
export const redTargets = table<[branch: string], records.RedTarget>("$red");
export const contracts = table<[digest: string], Contract>("contract");
export const receipts = table<[requestId: string], records.Receipt>("receipt");

export const positions = table<[workId: string], number>("id");
export const definitions = table<[position: number], records.DefinitionRecord>("definition");
export const work = table<[position: number], records.WorkRecord>("work");
export const claims = table<[number: number], records.ClaimRecord>("claim");
export const results = table<[claimNumber: number], JsonObject>("result");
export const verdicts = table<[claimNumber: number, index: number], CheckVerdict>("verdict");
export const dispatches = table<[number: number], records.DispatchRecord>("dispatch");
export const gates = table<[number: number], records.GateRecord>("gate");
export const messages = table<[number: number], records.MessageRecord>("message");
export const signals = table<[number: number], { name: string; data: Json }>("signal");

/** The gates of each Work, newest first. */
export const asked = table<[position: number, countdown: number], string>("asked");
/** The Work that waits for a predecessor, which is a position or a forge subject. */
export const dependents = table<[predecessor: number | string, position: number], number>("edge");
/** Every edge to Work, met or not, under the position of the Work that the edge names. */
export const successors = table<[predecessor: number, position: number], number>("successor");
export const watches = table<[subject: string], records.WatchRecord>("watch");
/** The Work that waits to land through a pull request. */
export const proposed = table<[position: number], number>("$proposed");

export const timers = table<[at: Timestamp, position: number], Due<number>>("$timer");
export const expiries = table<[at: Timestamp, position: number], Due<number>>("expiry");
export const gateDeadlines = table<[at: Timestamp, gate: number], Due<string>>("$gate_deadline");
export const openGates = table<[gate: number], string>("$open_gate");
/** The dispatches that hold a native slot. */
export const liveDispatches = table<[dispatch: number], string>("$live");
/** The suspended dispatches whose gate has closed, or that stopped for their model. */
export const answeredDispatches = table<[dispatch: number], string>("$answered");
export const pendingClaims = table<[claim: number], string>("$pending");
/** The Work that has locked each branch. */
export const branchLocks = table<[target: string], number>("$holder");
export const landingLines = table<[target: string], records.LandingLine>("$landings");

/** The number in an id such as c12. */
export function numberOf(id: string): number {
  return Number(id.slice(1));
}

/** The queue's own record. */
export function queueOf(state: State): records.QueueRecord {
  return queue.get(state) ??
    missing("queue_missing", "There is no queue yet", "reprise submit WORKER");
}

const NO_TOTALS: records.Totals = {
  work: 0,
  claims: 0,
  dispatches: 0,
  gates: 0,
  signals: 0,
  yields: 0,
  failures: 0,
  live_bytes: 0,
  states: {
    queued: 0,
    blocked: 0,
    waiting: 0,
    running: 0,
    verifying: 0,
    failed: 0,
    done: 0,
    cancelled: 0,
  },
};

/** The running counts, which are all zero before the first commit. */
export function totalsOf(state: State): records.Totals {
  return totals.get(state) ?? NO_TOTALS;
}

/** Adds one to a count and returns it. */
export function increment(state: Layer, count: Exclude<keyof records.Totals, "states">): number {
  const before = totalsOf(state);
  const after = (before[count] ?? 0) + 1;
  totals.set(state, [], { ...before, [count]: after });
  return after;
}

/** The Work at a position that the state itself gave. */
export function workAt(state: State, position: number): records.WorkRecord {
  return work.get(state, position)!;
}

/** The definition of a Work. */
export function definitionOf(state: State, of: records.WorkRecord): records.DefinitionRecord {
  return definitions.get(state, of.position)!;
}

/** The Work with an id. */
export function workById(state: State, id: string): records.WorkRecord {
  const position = positions.get(state, id) ??
    missing("work_unknown", `There is no Work ${JSON.stringify(id)}`, "reprise status");
  return workAt(state, position);
}

/** The Work that stands in for an id now, after any number of Supersedes. */
export function currentWork(state: State, id: string): records.WorkRecord {
  let found = workById(state, id);
  while (found.superseded_by !== undefined) found = workById(state, found.superseded_by);
  return found;
}

/** The deployed worker with a name. */
export function workerByName(state: State, name: string): records.WorkerRecord {
  return workers.get(state, name) ??
    missing("worker_unknown", `No worker ${JSON.stringify(name)} is deployed`, "reprise deploy");
}

/** The Claim with an id. */
export function claimById(state: State, id: string): records.ClaimRecord {
  const found = claims.get(state, numberOf(id));
  return found?.id === id ? found : missing(
    "claim_unknown",
    `There is no Claim ${id}`,
    "`reprise show WORK` lists a Work's Claims",
  );
}

/** The dispatch with an id. */
export function dispatchById(state: State, id: string): records.DispatchRecord {
  const found = dispatches.get(state, numberOf(id));
  return found?.id === id ? found : missing("dispatch_unknown", `There is no dispatch ${id}`);
}

/** The gate with an id. */
export function gateById(state: State, id: string): records.GateRecord {
  const found = gates.get(state, numberOf(id));
  if (found?.id === id) return found;
  return missing("gate_unknown", `There is no gate ${JSON.stringify(id)}`, "reprise gates");
}

function missing(code: RepriseError["code"], message: string, hint?: string): never {
  throw new RepriseError(code, message, hint);
}

/** The queue's format, which only ever rises. A queue that does not exist yet has the newest. */
export function formatOf(state: State): Format {
  const record = queue.get(state);
  return record === undefined ? NEWEST_FORMAT : record.format ?? 4;
}
