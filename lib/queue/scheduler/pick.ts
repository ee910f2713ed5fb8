import type { Timestamp } from "../../protocol/types/mod.ts";
import { readyOrParked, saveWork } from "../lifecycle/work.ts";
import type { Layer } from "../state/layer.ts";
import type { WorkRecord } from "../state/records.ts";
import { timers, workAt } from "../state/tables.ts";
import { chargeWinner } from "./clocks.ts";
import { landingsOf } from "./lanes.ts";

/**
 * Takes the pool's next fair winner and moves the clocks. Timers fire here, as part of a grant, so
 * that waiting needs no line of its own.
 */
export function pick(state: Layer, pool: string, at: Timestamp): WorkRecord | undefined {
  for (const timer of timers.values(state)) {
    if (timer.at > at) break;
    saveWork(state, readyOrParked(workAt(state, timer.id)));
  }
  // Landings go first. They are brief, and every agent that starts later then has less to merge.
  const position = chargeWinner(state, landingsOf(pool)) ?? chargeWinner(state, pool);
  return position === undefined ? undefined : workAt(state, position);
}

/** The Work that {@link pick} would take, with nothing changed. */
export function peek(state: Layer, pool: string, at: Timestamp): WorkRecord | undefined {
  return state.attempt(() => pick(state, pool, at), () => false);
}
