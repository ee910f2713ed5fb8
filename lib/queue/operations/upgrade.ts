import { NEWEST_FORMAT } from "../../protocol/formats.ts";
import type { Format } from "../../protocol/types/mod.ts";
import { Layer, type State } from "../state/layer.ts";
import * as tables from "../state/tables.ts";
import { ensure, type Rule } from "./rule.ts";
import { recordSuccessor } from "./work.ts";

/**
 * Raises the queue's format, and whatever is under way goes on. Its own line already has the new
 * format, so an older release stops there and names the cause. Any role may write it, because a local
 * queue is upgraded by whichever request comes first.
 */
export const applyUpgrade: Rule<"Upgrade"> = ({ state, format }, op) => {
  if (op.format <= tables.formatOf(state)) return "unchanged";
  ensure(op.format === format, "An Upgrade is written in the format that it raises the queue to");
  raise(state, format);
};

/**
 * A queue as it will be once it has the newest format, so that no view needs to know of older formats.
 * Nothing is written, and it still names the format that is stored.
 */
export function previewUpgrade(stored: State): State {
  if (tables.formatOf(stored) === NEWEST_FORMAT) return stored;
  const state = new Layer(stored);
  raise(state, NEWEST_FORMAT);
  tables.queue.set(state, [], { ...tables.queueOf(state), format: tables.formatOf(stored) });
  return state;
}

/** Builds what each format adds to the state. Once a format is released, its step is frozen too. */
function raise(state: Layer, format: Format): void {
  if (tables.formatOf(state) < 5) {
    for (const { position } of tables.work.values(state)) {
      recordSuccessor(state, tables.definitions.get(state, position)!.work, position);
    }
  }
  tables.queue.set(state, [], { ...tables.queueOf(state), format });
}
