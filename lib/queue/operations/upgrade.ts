import type { UpgradeOp } from "../../protocol/types/mod.ts";
import { recordSuccessor } from "../lifecycle/edges.ts";
import { formatOf } from "../state/format.ts";
import { definitions, queue, queueOf, work } from "../state/tables.ts";
import { ensure, type Rule } from "./rule.ts";

/**
 * Raises the queue's format. Its own line already has the new one, so an older release stops there
 * and names the cause. It builds the index of successors, which format 4 lacks. No record of a Work
 * or Claim changes, so whatever is under way simply goes on.
 */
export const upgrade: Rule<UpgradeOp> = {
  roles: ["administrator"],
  apply({ state, format }, op) {
    if (op.format <= formatOf(state)) return "unchanged";
    ensure(op.format === format, "An Upgrade is written in the format that it raises the queue to");
    queue.set(state, [], { ...queueOf(state), format });
    for (const { position } of work.values(state)) {
      recordSuccessor(state, definitions.get(state, position)!.work, position);
    }
  },
};
