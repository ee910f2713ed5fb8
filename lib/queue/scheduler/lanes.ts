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
import { isLaneOpen } from "../blockers.ts";
import { reservedBy } from "../lifecycle/phases.ts";
import type { Layer, State } from "../state/layer.ts";
import type { WorkerRecord, WorkRecord } from "../state/records.ts";
import { table } from "../state/table.ts";
import * as tables from "../state/tables.ts";
import { flowKey, setOffered } from "./clocks.ts";

type LaneKey = [target: string, rest: string];

const lanes = table("lane").by<LaneKey>();
const members = table("lane_member").by<[...LaneKey, position: number]>();

/** No branch name begins with a dash. */
const NO_TARGET = "-";
const TWO_TARGETS = "-two";
const CONTRACT_PREFIX_CHARS = 16;

/** The names under which a pool's Work is offered. Each has clocks of its own. */
export function ranksOf(pool: string): [lastLandings: string, landings: string, agents: string] {
  return [`${pool}:last-landings`, `${pool}:landings`, pool];
}

/** The lane that the Work is in when it is ready. */
function laneOf(work: WorkRecord): Lane {
  const { pool, priority, key, worker, contract, target, landing, returns = 0 } = work;
  const lane = { pool, priority, key, worker, contract, target };
  const reserves = reservedBy(work);
  if (!landing) return reserves === undefined ? lane : { ...lane, reserves };
  const [lastLandings, landings] = ranksOf(pool);
  const rank = returns >= MAX_LANDING_RETURNS ? lastLandings : landings;
  return { ...lane, pool: rank, target: work.land, landing };
}

function laneKey(lane: Lane): LaneKey {
  const contract = lane.contract.slice(0, CONTRACT_PREFIX_CHARS);
  const rest = [lane.worker, contract, ...flowKey(lane)].join("/");
  if (lane.reserves === undefined) return [lane.target ?? NO_TARGET, rest];
  return [TWO_TARGETS, [lane.target, lane.reserves, rest].join(":")];
}

/** Whether any ready Work is in line for the worker, be it held or not. */
export function hasQueuedWork(state: State, { worker, contract }: WorkerRecord): boolean {
  return lanes.values(state).some((lane) =>
    lane.worker === worker && lane.contract === contract && !lane.landing
  );
}

export function queuedPositions(state: State): number[] {
  return members.values(state).toArray();
}

/** Puts Work in its lane, or takes it out. */
export function setQueued(state: Layer, work: WorkRecord, queued: boolean): void {
  const { position } = work;
  const lane = laneOf(work);
  const id = laneKey(lane);
  members.set(state, [...id, position], queued ? position : undefined);
  refresh(state, id, lanes.get(state, ...id) ?? lane);
}

/** Opens or closes the lanes of a branch after it was locked or unlocked. */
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
  const { contract, target, reserves, landing } = lane;
  const worker = tables.workerByName(state, lane.worker);
  const facts = { state, worker, contract, branches: [target, reserves] };
  const offered = isLaneOpen(facts, landing ? "landing" : "agent") ? head : undefined;
  if (offered !== lane.offered) {
    if (offered !== undefined) setOffered(state, lane, offered, true);
    if (lane.offered !== undefined) setOffered(state, lane, lane.offered, false);
  }
  lanes.set(state, id, head === undefined ? undefined : { ...lane, offered });
}
