import { sameJson } from "../../protocol/canonical.ts";
import type { Policy, PolicyOp } from "../../protocol/types/mod.ts";
import { resetClocks } from "../scheduler/clocks.ts";
import { queue } from "../state/tables.ts";
import { assertRole, type Rule } from "./rule.ts";

/** The first submission brings the policy and so creates the queue. Later changes are explicit. */
export const policy: Rule<PolicyOp> = {
  roles: ["producer", "administrator"],
  apply({ state, actor, stamp, format }, { policy }) {
    const before = queue.get(state);
    if (before === undefined) {
      const paused = { admission: false, grants: false };
      return queue.set(state, [], { id: stamp.commit_id, format, policy, paused });
    }
    assertRole(actor, ["administrator"], "Changing the policy");
    if (sameJson(before.policy, policy)) return "unchanged";
    queue.set(state, [], { ...before, policy });
    if (!sameJson(weightsOf(before.policy), weightsOf(policy))) resetClocks(state);
  },
};

function weightsOf({ class_weights, key_weights }: Policy): unknown {
  return [class_weights, key_weights];
}
