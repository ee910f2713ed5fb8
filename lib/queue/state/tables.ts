/**
 * The tables of the state. Records are keyed by their number, so that what is written together lies
 * in the same shards and settled history is never loaded again unless someone asks for it.
 *
 * @module
 */
import { RepriseError } from "../../protocol/errors.ts";
import { NEWEST_FORMAT } from "../../protocol/formats.ts";
import { WORK_STATES } from "../../protocol/names.ts";
import type { Due } from "../../protocol/stored/tables.ts";
import type { Contract, Digest, Format, Timestamp } from "../../protocol/types/mod.ts";
import type { Layer, State } from "./layer.ts";
import type {
  ClaimRecord,
  DefinitionRecord,
  DispatchRecord,
  GateRecord,
  QueueRecord,
  Totals,
  WorkerRecord,
  WorkRecord,
} from "./records.ts";
import { table } from "./table.ts";

export const queue = table("$queue").by<[]>();
export const totals = table("$totals").by<[]>();
export const pools = table("$pool").by<[name: string]>();
export const workers = table("$worker").by<[name: string]>();
export const schedules = table("$schedule").by<[name: string]>();
export const spending = table("$spent").by<[kind: "worker" | "key" | "day", name: string]>();
export const flakyChecks = table("$flaky").by<[worker: string, name: string]>();
export const redTargets = table("$red").by<[branch: string]>();
export const contracts = table("contract").by<[digest: string]>();
export const receipts = table("receipt").by<[requestId: string]>();

export const positions = table("id").by<[workId: string]>();
export const definitions = table("definition").by<[position: number]>();
export const work = table("work").by<[position: number]>();
export const claims = table("claim").by<[number: number]>();
export const results = table("result").by<[claimNumber: number]>();
export const verdicts = table("verdict").by<[claimNumber: number, index: number]>();
export const dispatches = table("dispatch").by<[number: number]>();
export const gates = table("gate").by<[number: number]>();
export const messages = table("message").by<[number: number]>();
export const signals = table("signal").by<[number: number]>();

/** The gates of each Work, newest first. */
export const asked = table("asked").by<[position: number, countdown: number]>();
/** The Work that waits for a predecessor, which is a position or a forge subject. */
export const dependents = table("edge").by<[predecessor: number | string, position: number]>();
/** Every edge to Work, met or not, under the position of the Work that the edge names. */
export const successors = table("successor").by<[predecessor: number, position: number]>();
export const watches = table("watch").by<[subject: string]>();
/** The Work that waits to land through a pull request. */
export const proposed = table("$proposed").by<[position: number]>();

export const timers = table("$timer").by<[at: Timestamp, position: number]>();
export const expiries = table("expiry").by<[at: Timestamp, position: number]>();
export const gateDeadlines = table("$gate_deadline").by<[at: Timestamp, gate: number]>();
export const openGates = table("$open_gate").by<[gate: number]>();
/** The dispatches that hold a native slot. */
export const liveDispatches = table("$live").by<[dispatch: number]>();
/** The suspended dispatches whose gate has closed, or that stopped for their model. */
export const answeredDispatches = table("$answered").by<[dispatch: number]>();
export const pendingClaims = table("$pending").by<[claim: number]>();
/** The Work that has locked each branch. */
export const branchLocks = table("$holder").by<[target: string]>();
export const landingLines = table("$landings").by<[target: string]>();

/** The number in an id such as c12. */
export function numberOf(id: string): number {
  return Number(id.slice(1));
}

export function queueOf(state: State): QueueRecord {
  return queue.get(state) ??
    missing("queue_missing", "There is no queue yet", "reprise submit WORKER");
}

const NO_TOTALS: Totals = {
  work: 0,
  claims: 0,
  dispatches: 0,
  gates: 0,
  signals: 0,
  yields: 0,
  failures: 0,
  live_bytes: 0,
  states: Object.fromEntries(WORK_STATES.map((name) => [name, 0])) as Totals["states"],
};

/** The running counts, which are all zero before the first commit. */
export function totalsOf(state: State): Totals {
  return totals.get(state) ?? NO_TOTALS;
}

/** Adds one to a count and returns it. */
export function increment(state: Layer, count: Exclude<keyof Totals, "states">): number {
  const before = totalsOf(state);
  const after = (before[count] ?? 0) + 1;
  totals.set(state, [], { ...before, [count]: after });
  return after;
}

/** The Work at a position that the state itself gave. */
export function workAt(state: State, position: number): WorkRecord {
  return work.get(state, position)!;
}

export function definitionOf(state: State, of: WorkRecord): DefinitionRecord {
  return definitions.get(state, of.position)!;
}

/** The contract of a Work, a worker or a dispatch. */
export function contractOf(state: State, { contract }: { contract: Digest }): Contract {
  return contracts.get(state, contract)!;
}

export function* newestWork(state: State): Generator<WorkRecord> {
  for (let position = totalsOf(state).work; position > 0; position--) yield workAt(state, position);
}

export function* newestClaims(state: State): Generator<ClaimRecord> {
  for (let number = totalsOf(state).claims; number > 0; number--) yield claims.get(state, number)!;
}

export function workOfClaim(state: State, id: string): WorkRecord {
  return workAt(state, claimById(state, id).position);
}

export function dispatchOfClaim(state: State, id: string): DispatchRecord {
  return dispatchById(state, claimById(state, id).dispatch_id);
}

export function workById(state: State, id: string): WorkRecord {
  const position = positions.get(state, id) ??
    missing("work_unknown", `There is no Work ${JSON.stringify(id)}`, "reprise status");
  return workAt(state, position);
}

/** The Work that stands in for an id now, after any number of Supersedes. */
export function currentWork(state: State, id: string): WorkRecord {
  let found = workById(state, id);
  while (found.superseded_by !== undefined) found = workById(state, found.superseded_by);
  return found;
}

export function workerByName(state: State, name: string): WorkerRecord {
  return workers.get(state, name) ??
    missing("worker_unknown", `No worker ${JSON.stringify(name)} is deployed`, "reprise deploy");
}

export function claimById(state: State, id: string): ClaimRecord {
  const found = claims.get(state, numberOf(id));
  if (found?.id === id) return found;
  const hint = "`reprise show WORK` lists a Work's Claims";
  return missing("claim_unknown", `There is no Claim ${id}`, hint);
}

export function dispatchById(state: State, id: string): DispatchRecord {
  const found = dispatches.get(state, numberOf(id));
  return found?.id === id ? found : missing("dispatch_unknown", `There is no dispatch ${id}`);
}

export function gateById(state: State, id: string): GateRecord {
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

/** What an index has that is due by a time, the earliest first. */
export function* dueBy<T>(entries: Iterable<Due<T>>, now: Timestamp): Generator<T> {
  for (const { at, id } of entries) {
    if (at > now) return;
    yield id;
  }
}
