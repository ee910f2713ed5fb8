/** What an engine or a function says of its own run, as in the file `$REPRISE_REPORT_FILE`. @module */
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
  const { usage, retry_at } = membersOf(value, "the report", ["usage", "retry_at"], report);
  const given = membersOf(usage ?? {}, "usage", USAGE_FIELDS, report);
  for (const field of USAGE_FIELDS) {
    const figure = given[field] ?? undefined;
    if (figure === undefined) continue;
    const isCost = field === "cost_usd";
    const fits = typeof figure === "number" && figure >= 0 && figure <= Number.MAX_SAFE_INTEGER &&
      (isCost || Number.isInteger(figure));
    if (fits) report.usage[field] = figure;
    else {report.problems.push(
        `usage.${field} must be a ${isCost ? "" : "whole "}number, 0 or more`,
      );}
  }
  try {
    if (retry_at !== undefined && retry_at !== null) {
      report.retry_at = parseTime(retry_at as string, "retry_at");
    }
  } catch (error) {
    report.problems.push(messageOf(error));
  }
  return report;
}

function membersOf(
  value: unknown,
  name: string,
  known: readonly string[],
  { problems }: EngineReport,
): Record<string, unknown> {
  if (typeof value !== "object" || value === null || Array.isArray(value)) {
    problems.push(`${name} must be an object`);
    return {};
  }
  const stray = Object.keys(value).find((key) => !known.includes(key));
  if (stray !== undefined) {
    problems.push(`${name} has no key ${JSON.stringify(stray)}; its keys are ${known.join(", ")}`);
  }
  return value as Record<string, unknown>;
}
