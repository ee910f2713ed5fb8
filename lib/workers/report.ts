/** What an engine or a function says of its own run, as in the file `$REPRISE_REPORT_FILE`. @module */
import { isObject } from "../protocol/canonical.ts";
import { messageOf } from "../protocol/errors.ts";
import { parseTime } from "../protocol/time.ts";
import type { Timestamp, Usage } from "../protocol/types/mod.ts";
import { USAGE_FIELDS } from "../protocol/usage.ts";

/** The parts of a report that can be used, and what is wrong with the rest. */
export interface EngineReport {
  usage: Usage;
  retry_at?: Timestamp;
  problems: string[];
}

/** Reads a report. One slip does not throw away the other figures, which were paid for. */
export function readEngineReport(value: unknown): EngineReport {
  const report: EngineReport = { usage: {}, problems: [] };
  const { problems } = report;
  const { usage = {}, retry_at } = membersOf(value, "the report", ["usage", "retry_at"], problems);
  const figures = membersOf(usage, "usage", USAGE_FIELDS, problems);
  for (const field of USAGE_FIELDS) {
    const figure = figures[field];
    if (figure === undefined) continue;
    const kind = field === "cost_usd" ? "number" : "whole number";
    const fits = typeof figure === "number" && figure >= 0 && figure <= Number.MAX_SAFE_INTEGER &&
      (kind === "number" || Number.isInteger(figure));
    if (fits) report.usage[field] = figure;
    else problems.push(`usage.${field} must be a ${kind}, 0 or more`);
  }
  try {
    if (retry_at !== undefined) report.retry_at = parseTime(retry_at as string, "retry_at");
  } catch (error) {
    problems.push(messageOf(error));
  }
  return report;
}

/** The members of an object that are not null. What is wrong with it is added to `problems`. */
function membersOf(
  value: unknown,
  name: string,
  keys: readonly string[],
  problems: string[],
): Record<string, unknown> {
  if (!isObject(value)) problems.push(`${name} must be an object`);
  const all = isObject(value) ? Object.entries(value) : [];
  const [stray] = all.find(([key]) => !keys.includes(key)) ?? [];
  if (stray !== undefined) {
    problems.push(`${name} has no key ${JSON.stringify(stray)}; its keys are ${keys.join(", ")}`);
  }
  return Object.fromEntries(all.filter(([, member]) => member !== null));
}
