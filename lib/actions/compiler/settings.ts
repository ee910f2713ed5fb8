/** The compiler's options. They are kept in the dispatcher's workflow, so `--check` needs none. @module */

import { messageOf, RepriseError } from "../../protocol/errors.ts";
import { parseJson } from "../../protocol/parse.ts";
import { cronTimes } from "../../schedules/schedule.ts";

/** Where runners get Reprise, and when the dispatcher runs. */
export interface Settings {
  binary?: string;
  sha256?: string;
  source?: string;
  /** The digest of the repository's own copy. */
  bundle?: string;
  schedule?: string;
  /** Actions with their commits, separated by commas, in place of the built-in pins. */
  uses?: string;
}

/** Away from the full hour, when GitHub's schedules are at their latest. */
const HOURLY = "7 * * * *";
/** A workflow that records no schedule was compiled when this was the default, and keeps it. */
const UNRECORDED_SCHEDULE = "7,22,37,52 * * * *";

/** When the dispatcher sweeps. */
export function scheduleOf({ schedule = UNRECORDED_SCHEDULE }: Settings): string {
  return schedule;
}

const PREFIX = "# Settings: ";
/** It has no `$`, so it holds no expression, and no `@` before the path, so it holds no password. */
const WEB_ADDRESS = String.raw`https?://[\w.:\[\]-]+(/[\w.~%+=:@&?/-]*)?`;
const CRON_FIELD = String.raw`[\w*,/-]+`;
const PIN = "actions/(checkout|upload-artifact|download-artifact)@[0-9a-f]{40}";

const FORMS: Record<keyof Settings, [RegExp, string]> = {
  binary: [new RegExp(`^${WEB_ADDRESS}$`), "an HTTP(S) URL with no credential"],
  sha256: [/^[0-9a-f]{64}$/i, "64 hexadecimal digits"],
  source: [
    new RegExp(`^${WEB_ADDRESS}#[0-9a-f]{40}$`),
    "an HTTP(S) Git URL, then # and a whole commit id",
  ],
  bundle: [/^[0-9a-f]{64}$/, "64 hexadecimal digits"],
  uses: [
    new RegExp(`^${PIN}(,${PIN})*$`),
    "actions/checkout, actions/upload-artifact or actions/download-artifact, then @ and a whole commit id",
  ],
  schedule: [new RegExp(`^${CRON_FIELD}( ${CRON_FIELD}){4}$`), "five fields of cron syntax"],
};

/** The comment line that records the settings, if there are any. */
export function settingsLine(settings: Settings): string {
  return Object.keys(settings).length === 0 ? "" : `${PREFIX}${JSON.stringify(settings)}\n`;
}

/** What is given, over what the workflow at `path` records. */
export function mergeSettings(given: Settings, workflow: string, path: string): Settings {
  const lines = workflow.split("\n");
  const index = lines.findIndex((line) => line.startsWith(PREFIX));
  const recorded: Settings = index === -1
    ? {}
    : Object(parseJson(lines[index]!.slice(PREFIX.length), path, { firstLine: index + 1 }));
  // One way of getting Reprise replaces the other, and a new download needs a new checksum.
  if (given.source || given.binary || given.bundle) {
    Object.assign(recorded, { binary: "", sha256: "", source: "", bundle: "" });
  }
  if (given.sha256) Object.assign(recorded, { source: "", bundle: "" });

  const settings: Settings = {};
  for (const key of Object.keys(FORMS) as (keyof Settings)[]) {
    const [form, wanted] = FORMS[key];
    const value = given[key] ?? recorded[key];
    if (!value) continue;
    if (typeof value === "string" && form.test(value)) settings[key] = value;
    else if (given[key]) throw new RepriseError("usage", `--${key} must be ${wanted}`);
    else throw new RepriseError("input_invalid", `${path}:${index + 1}: ${key} must be ${wanted}`);
  }
  if (workflow === "" || recorded.schedule) settings.schedule ??= HOURLY;
  if (settings.binary !== undefined && settings.sha256 === undefined) {
    throw new RepriseError("usage", "--binary needs --sha256", "sha256sum prints the checksum");
  }
  return settings;
}

const MINUTE_MS = 60_000;
const HOUR_MS = 60 * MINUTE_MS;
const DAY_MS = 24 * HOUR_MS;
const SHORTEST_SCHEDULE_MINUTES = 5;
/** Any year would do. A fixed one gives the same figure at every compilation. */
const YEAR_START_MS = Date.UTC(2025, 0, 1);

/** How many sweeps a schedule starts in 30 days, and what GitHub will not do as it is written. */
export function sweepsOf(settings: Settings): { sweeps: number; warnings: string[] } {
  const cron = scheduleOf(settings);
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
