/** Where a schedule stands in the ledger. @module */

import { commandLine } from "../protocol/text.ts";
import { timestamp } from "../protocol/time.ts";
import type { Config, Reason, Timestamp, WorkState } from "../protocol/types/mod.ts";
import { stateOf } from "../queue/lifecycle/phases.ts";
import { firesAfter, lastWorkOf, unfinishedWorkOf } from "../queue/operations/schedule.ts";
import type { State } from "../queue/state/layer.ts";
import * as tables from "../queue/state/tables.ts";
import { type Schedule, schedulesOf } from "./schedule.ts";

/** A schedule of the config, with what the ledger knows of it. */
export interface ScheduleView {
  name: string;
  cron: string;
  timezone: string;
  /** The next firing. It lies in the past if it is due and has not been submitted yet. */
  next?: Timestamp;
  /** The last firing. If its Work was replaced, this names the replacement. */
  last?: { time: Timestamp; work_id: string; state: WorkState };
  /** What the next firing waits for, apart from its time. */
  reason?: Reason;
}

/** The firing that has come and is not in the ledger. Those missed before it are passed over. */
export function dueFiring(state: State, schedule: Schedule, now: Timestamp): Timestamp | undefined {
  const record = tables.schedules.get(state, schedule.name);
  const dueMs = record &&
    schedule.times.latest(Date.parse(firesAfter(record, now)), Date.parse(now));
  if (dueMs === undefined) return undefined;
  const time = timestamp(dueMs);
  return tables.positions.get(state, schedule.workAt(time).id) === undefined ? time : undefined;
}

export function scheduleViews(state: State, config: Config, now: Timestamp): ScheduleView[] {
  return schedulesOf(config).map((schedule) => scheduleView(state, schedule, now));
}

function scheduleView(state: State, schedule: Schedule, now: Timestamp): ScheduleView {
  const { name, cron, timezone, times } = schedule;
  const record = tables.schedules.get(state, name);
  const due = dueFiring(state, schedule, now);
  const nextMs = times.next(Date.parse(now));
  const work = record && lastWorkOf(state, record);
  return {
    name,
    cron,
    timezone,
    next: due ?? (nextMs === undefined ? undefined : timestamp(nextMs)),
    last: work && { time: record.time, work_id: work.id, state: stateOf(work) },
    reason: reasonOf(state, schedule, due),
  };
}

function reasonOf(state: State, schedule: Schedule, due?: Timestamp): Reason | undefined {
  const record = tables.schedules.get(state, schedule.name);
  if (record === undefined) {
    return { code: "not_started", message: "starts with the next `reprise run` or sweep" };
  }
  if (due === undefined) return undefined;
  const unfinished = unfinishedWorkOf(state, record);
  if (unfinished !== undefined) {
    const { id } = unfinished;
    const message = `waits for ${JSON.stringify(id)} to end; see \`${commandLine("explain", id)}\``;
    return { code: "last_unfinished", message };
  }
  const { worker } = schedule.workAt(due);
  if (tables.workers.get(state, worker) === undefined) {
    return { code: "worker_unknown", message: `cannot fire until worker ${worker} is deployed` };
  }
  return tables.queueOf(state).paused.admission
    ? { code: "admission_paused", message: "waits for `reprise resume --admission`" }
    : { code: "due", message: "is due; the next `reprise run` or sweep submits it" };
}
