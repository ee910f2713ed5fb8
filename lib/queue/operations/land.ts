import { RepriseError } from "../../protocol/errors.ts";
import { commandLine } from "../../protocol/text.ts";
import type { LandOp } from "../../protocol/types/mod.ts";
import { assertLandable } from "../../protocol/work.ts";
import * as capacity from "../lifecycle/capacity.ts";
import { awaitingLanding, pinOf } from "../lifecycle/landing.ts";
import { recordAfter, verifiedClaimOf } from "../lifecycle/lineage.ts";
import { waitAgain } from "../lifecycle/successors.ts";
import { liveBytes, returnOf, saveWork, stageOf } from "../lifecycle/work.ts";
import type { Layer } from "../state/layer.ts";
import type { WorkRecord } from "../state/records.ts";
import { definitionOf, workById } from "../state/tables.ts";
import type { Rule } from "./rule.ts";
import { wrongState } from "./work_state.ts";

/** Puts Work that is done, or whose landing is stuck, in line for a target. */
export const land: Rule<LandOp> = {
  roles: ["producer", "administrator"],
  apply({ state }, { work_id, branch }) {
    const before = workById(state, work_id);
    if (before.superseded_by !== undefined) {
      throw wrongState(
        "land",
        before,
        `it was replaced by ${JSON.stringify(before.superseded_by)}`,
      );
    }
    const isDone = before.phase.kind === "done";
    if (isDone && before.landed?.branch === branch) return "unchanged";
    // Even a landing whose outcome is unknown can be repeated, as it adds nothing that is there.
    const isStuck = before.landing && ["parked", "failed"].includes(before.phase.kind);
    if (!isDone && !isStuck) {
      if (before.land === branch && stageOf(before) !== "ended") return "unchanged";
      throw wrongState(
        "land",
        before,
        "only Work that is done, or whose landing is parked or has failed, is landed",
      );
    }
    assertLandable({ ...definitionOf(state, before).work, land: branch });
    const returned = isDone ? withItsReturn(state, before) : before;
    const fresh = { land: branch, returns: undefined, setbacks: undefined, expires_at: undefined };
    const work = awaitingLanding({ ...returned, ...fresh }, returnOf(before)!);
    if (stageOf(before) === "ended") {
      capacity.assertRoomForWork(state);
      const bytes = liveBytes(work) + capacity.activationBytes(state, work.contract);
      capacity.assertFunded(state, bytes, "A landing");
    }
    saveWork(state, work);
    if (isDone) waitAgain(state, work);
  },
};

/** Done Work with the result and pin of its return, from which an agent could go on. */
function withItsReturn(state: Layer, done: WorkRecord): WorkRecord {
  const claim = verifiedClaimOf(state, done, returnOf(done)!);
  const work = done.returned === undefined ? recordAfter(state, claim) : done;
  if (pinOf(work) !== undefined) return work;
  const message = `Work ${JSON.stringify(done.id)} delivered no commit, so it has nothing to land`;
  throw new RepriseError("input_invalid", message, commandLine("show", done.id));
}
