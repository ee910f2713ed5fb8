import type { ScheduleView } from "../schedules/standing.ts";
import { type Line, styled, table } from "./terminal.ts";

/** The schedules as a table below a blank line, or nothing if there are none. */
export function scheduleLines(schedules: ScheduleView[]): Line[] {
  if (schedules.length === 0) return [];
  return [
    "",
    ...table([
      ["SCHEDULE", "NEXT", "LAST", ""].map((title) => styled("dim", title)),
      ...schedules.map(({ name, timezone, next, last, reason }) => [
        name,
        next === undefined ? "never" : `${wallTime(next, timezone)} ${timezone}`,
        last === undefined ? "none" : `${last.work_id} (${last.state})`,
        reason?.message ?? "",
      ]),
    ]),
  ];
}

/** The time as the schedule's author reads it, with seconds only where there are any. */
function wallTime(time: string, timezone: string): string {
  const local = Temporal.Instant.from(time).toZonedDateTimeISO(timezone).toPlainDateTime();
  return local.toString().replace("T", " ").replace(/:00$/, "");
}
