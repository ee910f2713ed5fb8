/** How a schedule starts and fires. @module */
import { MAX_SCHEDULE_LEAD_MS } from "../../protocol/limits.ts";
import { later, timestamp } from "../../protocol/time.ts";
import type { Timestamp } from "../../protocol/types/mod.ts";
import { withBranch } from "../../protocol/work.ts";
import { stageOf } from "../lifecycle/phases.ts";
import type { State } from "../state/layer.ts";
import type { ScheduleRecord, WorkRecord } from "../state/records.ts";
import * as tables from "../state/tables.ts";
import { ensure, type Planner, type Rule } from "./rule.ts";
import { planSubmit } from "./work.ts";

/** Starts a schedule, or submits a firing. A firing that a rival got to first changes nothing. */
export const planFire: Planner<"fire"> = (plan, { name, policy, firing }) => {
  const { state, stamp, emit } = plan;
  if (tables.queue.get(state) === undefined) emit({ type: "Policy", policy });
  emit({ type: "Schedule", name });
  if (firing === undefined) return;
  const { time, work } = firing;
  if (tables.positions.get(state, work.id) !== undefined) return;
  if (!mayFire(state, tables.schedules.get(state, name)!, time, stamp.at)) return;
  const contract = tables.contractOf(state, tables.workerByName(state, work.worker));
  planSubmit(plan, { work: [withBranch(work, contract)] });
  emit({ type: "Schedule", name, firing: { time, work_id: work.id } });
};

/** Starts a schedule, or records one of its firings. */
export const applySchedule: Rule<"Schedule"> = ({ state, stamp }, { name, firing }) => {
  const before = tables.schedules.get(state, name);
  if (firing === undefined) {
    if (before !== undefined) return "unchanged";
    return tables.schedules.set(state, [name], { name, time: stamp.at });
  }
  ensure(
    before !== undefined && mayFire(state, before, firing.time, stamp.at),
    `Schedule ${name} cannot fire for ${firing.time}`,
  );
  const { admitted } = tables.definitionOf(state, tables.workById(state, firing.work_id));
  ensure(admitted.commit_id === stamp.commit_id, "A firing's Work is admitted along with it");
  tables.schedules.set(state, [name], { name, ...firing });
};

/**
 * The time that a schedule's next firing must be later than. A time far ahead was written under a
 * wrong clock and bounds nothing, or it would silence the schedule until then.
 */
export function firesAfter({ time }: ScheduleRecord, now: Timestamp): Timestamp {
  return time > later(now, MAX_SCHEDULE_LEAD_MS) ? timestamp(0) : time;
}

/** The Work of a schedule's last firing, or whatever has replaced it. */
export function lastWorkOf(state: State, { work_id }: ScheduleRecord): WorkRecord | undefined {
  return work_id === undefined ? undefined : tables.currentWork(state, work_id);
}

/** The Work that delays a schedule's next firing. */
export function unfinishedWorkOf(state: State, schedule: ScheduleRecord): WorkRecord | undefined {
  const work = lastWorkOf(state, schedule);
  return work && stageOf(work) !== "ended" ? work : undefined;
}

/** Whether a schedule may fire for a time. The core knows no cron, so any time can be one of its. */
function mayFire(state: State, schedule: ScheduleRecord, time: Timestamp, now: Timestamp): boolean {
  return firesAfter(schedule, now) < time && time <= now &&
    unfinishedWorkOf(state, schedule) === undefined;
}
