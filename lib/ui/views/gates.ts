import type { Timestamp } from "../../protocol/types/mod.ts";
import type { State } from "../../queue/state/layer.ts";
import { gateById, openGates } from "../../queue/state/tables.ts";
import { type GateView, gateView } from "../../queue/views/gates.ts";

/** The oldest open gates, and whether others wait behind them. Those that timed out come last. */
export interface GatesPage {
  gates: GateView[];
  more: boolean;
}

const PAGE_GATES = 50;
const MAX_COUNTED_GATES = 1_000;

/** The gates to answer first. */
export function gatesPage(state: State, now: Timestamp): GatesPage {
  const { open, timedOut } = unclosedGates(state, now);
  const ids = [...open, ...timedOut];
  const gates = ids.slice(0, PAGE_GATES).map((id) => gateView(state, id));
  return { gates, more: ids.length > PAGE_GATES };
}

/** Only a run closes a gate whose timeout has passed, but nobody can answer it in the meantime. */
export function unclosedGates(
  state: State,
  now: Timestamp,
): { open: string[]; timedOut: string[] } {
  const { open = [], timedOut = [] } = Object.groupBy(
    openGates.values(state).take(MAX_COUNTED_GATES),
    (id) => {
      const { deadline } = gateById(state, id);
      return deadline !== undefined && deadline <= now ? "timedOut" : "open";
    },
  );
  return { open, timedOut };
}
