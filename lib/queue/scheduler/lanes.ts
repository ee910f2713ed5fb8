/**
 * A lane is the ready Work that shares a flow, a worker, a contract and a branch, so that all of it
 * is eligible or none is. The scheduler sees only the first Work of each eligible lane. When a
 * worker is paused, for example, the core withdraws that one Work from each of the worker's lanes,
 * and does not touch the Work behind it.
 *
 * Work that waits to land has lanes of its own, for its target, in a rank of their own.
 *
 * @module
 */
import { MAX_LANDING_RETURNS } from "../../protocol/limits.ts";
import type { Lane } from "../../protocol/stored/scheduler.ts";
import type { Layer, State } from "../state/layer.ts";
import type { WorkerRecord, WorkRecord } from "../state/records.ts";
import { table } from "../state/table.ts";
import { holders, workerByName } from "../state/tables.ts";
import { flowKey, setOffered } from "./clocks.ts";

type LaneKey = [target: string, rest: string];

const lanes = table<LaneKey, Lane>("lane");
const members = table<[...LaneKey, position: number], number>("lane_member");

/** No branch name begins with a dash. */
const NO_TARGET = "-";
const TWO_TARGETS = "-two";
const CONTRACT_PREFIX_CHARS = 16;

/**
 * The names under which a pool's Work is offered, in the order in which they are served. Landings go
 * first: they are brief, and every agent that starts later then has less to merge.
 */
export function ranksOf(pool: string): [lastLandings: string, landings: string, agents: string] {
  return [`${pool}:last-landings`, `${pool}:landings`, pool];
}

/**
 * The target that the Work's next agent holds beside its own branch. On its last return no other
 * landing may overtake it, or Work could be parked for nothing but losing a race each time.
 */
export function reservedBy({ landing, land, returns = 0 }: WorkRecord): string | undefined {
  return !landing && returns >= MAX_LANDING_RETURNS ? land : undefined;
}

/** The branches that the Work's Claim holds. */
export function branchesHeldBy({ landing, reserving, land, target }: WorkRecord): string[] {
  const branches = landing ? [land] : reserving ? [target, land] : [target];
  return branches.filter((branch) => branch !== undefined);
}

/** The lane that the Work is in when it is ready. */
export function laneOf(work: WorkRecord): Lane {
  const { pool, priority, key, worker, contract, target, landing, returns = 0 } = work;
  const lane = { pool, priority, key, worker, contract, target };
  const reserves = reservedBy(work);
  if (!landing) return reserves === undefined ? lane : { ...lane, reserves };
  const [lastLandings, landings] = ranksOf(pool);
  const rank = returns >= MAX_LANDING_RETURNS ? lastLandings : landings;
  return { ...lane, pool: rank, target: work.land, landing };
}

/** A branch that the lane needs and another Work holds. */
export function busyBranch(state: State, { target, reserves }: Lane): string | undefined {
  return [target, reserves].find((branch) => branch && holders.get(state, branch) !== undefined);
}

function laneKey(lane: Lane): LaneKey {
  const contract = lane.contract.slice(0, CONTRACT_PREFIX_CHARS);
  const rest = [lane.worker, contract, ...flowKey(lane)].join("/");
  if (lane.reserves === undefined) return [lane.target ?? NO_TARGET, rest];
  return [TWO_TARGETS, [lane.target, lane.reserves, rest].join(":")];
}

/** Whether a hold keeps the worker from starting an agent now. */
export function isHeld({ hold }: WorkerRecord): boolean {
  return hold !== undefined && (hold.stage === "waiting" || hold.probe !== undefined);
}

/** Whether any ready Work is in line for the worker, be it held or not. */
export function hasQueuedWork(state: State, { worker, contract }: WorkerRecord): boolean {
  return lanes.values(state).some((lane) =>
    lane.worker === worker && lane.contract === contract && !lane.landing
  );
}

/** Why ready Work cannot be granted, if it cannot. */
export function obstacleOf(
  state: State,
  work: Lane,
): "worker_incompatible" | "worker_paused" | "worker_held" | "branch_busy" | undefined {
  const worker = workerByName(state, work.worker);
  if (worker.contract !== work.contract) return "worker_incompatible";
  // A landing needs no model, so only an operator's pause holds it.
  if (work.landing ? worker.paused === "operator" : worker.paused !== undefined) {
    return "worker_paused";
  }
  if (isHeld(worker) && !work.landing) return "worker_held";
  if (busyBranch(state, work) !== undefined) return "branch_busy";
}

/** Puts Work in its lane, or takes it out. */
export function setQueued(state: Layer, work: WorkRecord, queued: boolean): void {
  const { position } = work;
  const lane = laneOf(work);
  const id = laneKey(lane);
  members.set(state, [...id, position], queued ? position : undefined);
  refresh(state, id, lanes.get(state, ...id) ?? lane);
}

/** Opens or closes the lanes of a branch after its holder changed. */
export function refreshTarget(state: Layer, target: string): void {
  for (const lane of lanes.values(state, target)) refresh(state, laneKey(lane), lane);
  for (const lane of lanes.values(state, TWO_TARGETS)) refresh(state, laneKey(lane), lane);
}

/** Opens or closes the lanes of a worker after its contract, pause or hold changed. */
export function refreshWorker(state: Layer, worker: string): void {
  for (const lane of lanes.values(state)) {
    if (lane.worker === worker) refresh(state, laneKey(lane), lane);
  }
}

function refresh(state: Layer, id: LaneKey, lane: Lane): void {
  const head = members.first(state, ...id);
  const offered = obstacleOf(state, lane) === undefined ? head : undefined;
  if (offered !== lane.offered) {
    if (offered !== undefined) setOffered(state, lane, offered, true);
    if (lane.offered !== undefined) setOffered(state, lane, lane.offered, false);
  }
  lanes.set(state, id, head === undefined ? undefined : { ...lane, offered });
}
