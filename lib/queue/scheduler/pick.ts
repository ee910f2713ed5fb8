import type { Timestamp } from "../../protocol/types/mod.ts";
import { readyOrParked, saveWork } from "../lifecycle/work.ts";
import type { Layer } from "../state/layer.ts";
import type { WorkRecord } from "../state/records.ts";
import { timers, workAt } from "../state/tables.ts";
import { chargeWinner } from "./clocks.ts";
import { ranksOf } from "./lanes.ts";

/**
 * Takes the pool's next fair winner and moves the clocks. Timers fire here, as part of a grant, so
 * that waiting needs no line of its own.
 */
export function pick(state: Layer, pool: string, at: Timestamp): WorkRecord | undefined {
  for (const timer of timers.values(state)) {
    if (timer.at > at) break;
    saveWork(state, readyOrParked(workAt(state, timer.id)));
  }
  for (const rank of ranksOf(pool)) {
    const position = chargeWinner(state, rank);
    if (position !== undefined) return workAt(state, position);
  }
}

/** The Work that {@link pick} would take, with nothing changed. */
export function peek(state: Layer, pool: string, at: Timestamp): WorkRecord | undefined {
  return state.attempt(() => pick(state, pool, at), () => false);
}
