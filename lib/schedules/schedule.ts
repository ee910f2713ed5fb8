/** Schedules as the config declares them. @module */

import { Cron, CronPattern } from "croner";
import { messageOf, orNothing, RepriseError } from "../protocol/errors.ts";
import { SCHEMAS } from "../protocol/shapes.ts";
import type { Config, ScheduleConfig, Timestamp, WorkDefinition } from "../protocol/types/mod.ts";
import { findViolation, formatViolation, type Violation } from "../protocol/validate.ts";
import { defineWork } from "../protocol/work.ts";

/** A schedule, ready to be fired. */
export interface Schedule {
  name: string;
  cron: string;
  timezone: string;
  times: Times;
  /** The Work of the firing at a time. It is the same on every machine. */
  workAt(time: Timestamp): WorkDefinition;
}

const PLACEHOLDER = "{time}";
/** Not the machine's own zone, since machines must agree on when a schedule fires. */
const DEFAULT_TIMEZONE = "UTC";
const SAMPLE_TIME = "2000-01-01T00:00:00.000Z";

/** The schedules of a config that fits its schema. */
export function schedulesOf(config: Config): Schedule[] {
  const fault = findScheduleFault(config);
  if (fault !== undefined) throw new RepriseError("config_invalid", formatViolation(fault, ""));
  return Object.entries(config.schedules ?? {}).map(([name, settings]) => {
    const { cron, timezone = DEFAULT_TIMEZONE } = settings;
    const times = cronTimes(cron, timezone);
    return { name, cron, timezone, times, workAt: (time) => workAt(name, settings, time) };
  });
}

/** The first fault of a config's schedules that its schema cannot see. */
export function findScheduleFault({ schedules = {} }: Config): Violation | undefined {
  const namesById = new Map<string, string>();
  for (const [name, settings] of Object.entries(schedules)) {
    const id = idOf(name, settings);
    const fault = timingFault(settings) ?? workFault(name, settings, namesById.get(id));
    if (fault !== undefined) return { ...fault, keys: ["schedules", name, ...fault.keys] };
    namesById.set(id, name);
  }
}

function idOf(name: string, { work }: ScheduleConfig): string {
  return work.id ?? `${name}-${PLACEHOLDER}`;
}

function workAt(name: string, settings: ScheduleConfig, time: Timestamp): WorkDefinition {
  // Git refuses a colon in a branch's name, so this is the basic form of ISO 8601.
  const fill = (text: string): string =>
    text.replaceAll(PLACEHOLDER, time.replace(/[-:]|\.\d+/g, ""));
  const { branch } = settings.work;
  return defineWork({
    ...settings.work,
    id: fill(idOf(name, settings)),
    ...branch !== undefined && { branch: fill(branch) },
  });
}

function timingFault({ cron, timezone = DEFAULT_TIMEZONE }: ScheduleConfig): Violation | undefined {
  if (!orNothing(() => new Intl.DateTimeFormat("en", { timeZone: timezone }))) {
    return { keys: ["timezone"], constraint: "must name a time zone, such as Europe/Berlin" };
  }
  try {
    if (cronTimes(cron, timezone).next(Date.parse(SAMPLE_TIME)) !== undefined) return undefined;
    return { keys: ["cron"], constraint: "names a day that never comes" };
  } catch (error) {
    const cause = messageOf(error).replace(/^CronPattern: /, "");
    const constraint = `must be a cron expression such as "0 3 * * *": ${cause}`;
    return { keys: ["cron"], constraint };
  }
}

function workFault(name: string, settings: ScheduleConfig, twin?: string): Violation | undefined {
  const fault = (field: string, constraint: string): Violation => (
    { keys: ["work", field], constraint }
  );
  if (!idOf(name, settings).includes(PLACEHOLDER)) {
    return fault("id", `must contain ${PLACEHOLDER}, since each firing is new Work`);
  }
  if (twin !== undefined) return fault("id", `must differ from that of schedule ${twin}`);
  if (settings.work.expires_at !== undefined) {
    return fault("expires_at", "is not allowed, since it would cancel every later firing");
  }
  try {
    const work = workAt(name, settings, SAMPLE_TIME);
    // Left as it is, a mistyped placeholder would put every firing on one branch.
    const mistyped = (["id", "branch"] as const).find((field) => /[{}]/.test(work[field] ?? ""));
    if (mistyped) return fault(mistyped, `can have no braces but those of ${PLACEHOLDER}`);
    const violation = findViolation(SCHEMAS.work, work);
    return violation && { ...violation, keys: ["work", ...violation.keys] };
  } catch (error) {
    return { keys: ["work"], constraint: `is not valid: ${messageOf(error)}` };
  }
}

/** The instants that a cron expression names in a time zone, in milliseconds since the epoch. */
export interface Times {
  /** The first one after `afterMs`. An expression that names a year can run out. */
  next(afterMs: number): number | undefined;
  /** The last one that is after `afterMs` and no later than `untilMs`. */
  latest(afterMs: number, untilMs: number): number | undefined;
}

/** Reads a cron expression. What it throws says what is wrong with it. */
export function cronTimes(expression: string, timezone: string): Times {
  // `Cron` by itself would take a date for a single time.
  new CronPattern(expression.trim());
  const cron = new Cron(expression.trim(), { timezone });
  const next: Times["next"] = (afterMs) => cron.nextRun(new Date(afterMs))?.getTime();
  return {
    next,
    // Bisection costs the same after a year's absence as after a minute's. It only ever looks
    // forward, so it agrees with `next` where daylight saving time begins and ends.
    latest(afterMs, untilMs) {
      let found: number | undefined;
      let [fromMs, toMs] = [afterMs, untilMs];
      for (let probeMs = fromMs; fromMs < toMs; probeMs = Math.floor((fromMs + toMs) / 2)) {
        const timeMs = next(probeMs) ?? Infinity;
        if (timeMs <= untilMs) found = fromMs = timeMs;
        else toMs = probeMs;
      }
      return found;
    },
  };
}
