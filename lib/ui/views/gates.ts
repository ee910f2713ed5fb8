import type { State } from "../../queue/state/layer.ts";
import { openGates } from "../../queue/state/tables.ts";
import { type GateView, gateView } from "../../queue/views/gates.ts";

/** The oldest open gates, and whether others wait behind them. */
export interface GatesPage {
  gates: GateView[];
  more: boolean;
}

const PAGE_GATES = 50;

/** The gates to answer first. */
export function gatesPage(state: State): GatesPage {
  const ids = openGates.values(state).take(PAGE_GATES + 1).toArray();
  const gates = ids.slice(0, PAGE_GATES).map((id) => gateView(state, id));
  return { gates, more: ids.length > PAGE_GATES };
}
