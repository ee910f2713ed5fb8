import type { Timestamp } from "../../protocol/types/mod.ts";
import { readyOrParked, saveWork } from "../lifecycle/work.ts";
import type { Layer } from "../state/layer.ts";
import type { WorkRecord } from "../state/records.ts";
import * as tables from "../state/tables.ts";
import { chargeWinner } from "./clocks.ts";
import { ranksOf } from "./lanes.ts";

/** Landings and agents have slots of their own, so each has its own line. */
export type Line = "landing" | "agent";

/**
 * Takes the next fair winner of one of the pool's lines, and moves the clocks. Timers fire here, as
 * part of a grant, so that waiting needs no queue commit of its own.
 *
 * A Work's last landing heads both lines, so no agent can take its target while it waits for a slot.
 * Formats before 6 have one line for `both`.
 */
export function pick(
  state: Layer,
  pool: string,
  line: Line | "both",
  at: Timestamp,
): WorkRecord | undefined {
  for (const position of tables.dueBy(tables.timers.values(state), at)) {
    saveWork(state, readyOrParked(tables.workAt(state, position)));
  }
  const [lastLandings, landings, agents] = ranksOf(pool);
  const rest = { landing: [landings], agent: [agents], both: [landings, agents] }[line];
  for (const rank of [lastLandings, ...rest]) {
    const position = chargeWinner(state, rank);
    if (position !== undefined) return tables.workAt(state, position);
  }
}

/** The Work that {@link pick} would take, with nothing changed. */
export function peek(
  state: Layer,
  pool: string,
  line: Line,
  at: Timestamp,
): WorkRecord | undefined {
  return state.attempt(() => pick(state, pool, line, at), () => false);
}
