import type { State } from "../state/layer.ts";
import { pools, workers } from "../state/tables.ts";

/** The pools that hold Work or that a deployed worker names. Any other name is probably mistyped. */
export function poolNames(state: State): string[] {
  const used = pools.values(state).map(({ name }) => name);
  return [...new Set([...used, ...workers.values(state).map(({ pool }) => pool)])];
}
