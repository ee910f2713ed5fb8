import type { ScheduleOp } from "../../protocol/types/mod.ts";
import { mayFire } from "../lifecycle/schedule.ts";
import { definitionOf, schedules, workById } from "../state/tables.ts";
import { ensure, type Rule } from "./rule.ts";

/** Starts a schedule, or records one of its firings. */
export const schedule: Rule<ScheduleOp> = {
  roles: ["producer", "administrator"],
  apply({ state, stamp }, { name, firing }) {
    const before = schedules.get(state, name);
    if (firing === undefined) {
      if (before !== undefined) return "unchanged";
      return schedules.set(state, [name], { name, time: stamp.at });
    }
    ensure(
      before !== undefined && mayFire(state, before, firing.time, stamp.at),
      `Schedule ${name} cannot fire for ${firing.time}`,
    );
    const { admitted } = definitionOf(state, workById(state, firing.work_id));
    ensure(admitted.commit_id === stamp.commit_id, "A firing's Work is admitted along with it");
    schedules.set(state, [name], { name, ...firing });
  },
};
