/** What a person should know before GitHub runs the workflows. @module */

import { PULL_REQUEST_SETTING } from "../../forge/failure.ts";
import { messageOf, RepriseError } from "../../protocol/errors.ts";
import { cronTimes } from "../../schedules/cron.ts";
import { type FileWorker, WORKERS_DIR } from "../../workers/file.ts";

const MINUTE_MS = 60_000;
const HOUR_MS = 60 * MINUTE_MS;
const DAY_MS = 24 * HOUR_MS;
const HOSTED_JOB_MINUTES = 360;
const SHORTEST_SCHEDULE_MINUTES = 5;
const HOSTED_LABEL = /^(ubuntu|windows|macos)-/;
/** Any year would do. A fixed one gives the same figure at every compilation. */
const YEAR_START_MS = Date.UTC(2025, 0, 1);

/** How many sweeps a schedule starts in 30 days, and what GitHub will not do as it is written. */
export function judgeSchedule(cron: string): { sweeps: number; warnings: string[] } {
  const [minute, hour, ...date] = cron.split(" ");
  const minutes = firings(`${minute} * * * *`, HOUR_MS);
  const hours = firings(`0 ${hour} * * *`, DAY_MS);
  const days = firings(`0 0 ${date.join(" ")}`, 365 * DAY_MS);
  const perHour = Math.min(minutes.length, 60 / SHORTEST_SCHEDULE_MINUTES);
  const sweeps = Math.ceil(perHour * hours.length * days.length * 30 / 365);
  const day = hours.flatMap((hourMs) => minutes.map((minuteMs) => hourMs + minuteMs));
  const isTooOften = day.slice(1)
    .some((ms, index) => ms - day[index]! < SHORTEST_SCHEDULE_MINUTES * MINUTE_MS);
  const warning =
    `GitHub starts a schedule at most every ${SHORTEST_SCHEDULE_MINUTES} minutes, and "${cron}" asks for more`;
  return { sweeps, warnings: isTooOften ? [warning] : [] };
}

/** The times that an expression names in the first `spanMs` of a year, from its start. */
function firings(cron: string, spanMs: number): number[] {
  const found: number[] = [];
  try {
    const { next } = cronTimes(cron, "UTC");
    let ms = next(YEAR_START_MS - 1) ?? Infinity;
    for (; ms < YEAR_START_MS + spanMs; ms = next(ms) ?? Infinity) found.push(ms - YEAR_START_MS);
  } catch (error) {
    throw new RepriseError("usage", `--schedule is not valid cron syntax: ${messageOf(error)}`);
  }
  return found;
}

/** What would go wrong with a worker on GitHub as it is set up by default. */
export function warningsOf({ name, runsOn, deployment }: FileWorker): string[] {
  const minutes = Math.ceil(deployment.timeout_ms / MINUTE_MS);
  const isHosted = runsOn === undefined || HOSTED_LABEL.test(runsOn);
  return [
    isHosted && minutes >= HOSTED_JOB_MINUTES &&
    `it may take ${minutes} minutes, but GitHub ends a hosted job after ${HOSTED_JOB_MINUTES}, ` +
      "and all that it staged is lost; lower timeout-minutes and have it yield",
    deployment.contract.outputs.create_pull_request !== undefined &&
    `it creates pull requests, which a new repository forbids; ${PULL_REQUEST_SETTING}`,
  ].flatMap((warning) => warning ? [`${WORKERS_DIR}/${name}.md: ${warning}`] : []);
}
