/** The compiler's options. They are kept in the dispatcher's workflow, so `--check` needs none. @module */

import { RepriseError } from "../../protocol/errors.ts";
import { parseJson } from "../../protocol/parse.ts";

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
  for (
    const [key, [form, wanted]] of Object.entries(FORMS) as [keyof Settings, [RegExp, string]][]
  ) {
    const value = given[key] ?? recorded[key];
    if (!value) continue;
    if (typeof value === "string" && form.test(value)) settings[key] = value;
    else if (key in given) throw new RepriseError("usage", `--${key} must be ${wanted}`);
    else throw new RepriseError("input_invalid", `${path}:${index + 1}: ${key} must be ${wanted}`);
  }
  if (workflow === "" || recorded.schedule) settings.schedule ??= HOURLY;
  if (settings.binary !== undefined && settings.sha256 === undefined) {
    throw new RepriseError("usage", "--binary needs --sha256", "sha256sum prints the checksum");
  }
  return settings;
}
