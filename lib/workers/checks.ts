/** The commands that a worker runs beside its agent: its `setup` and its `checks`. @module */

import { NAME } from "../outputs/schema.ts";
import { digestOf } from "../protocol/canonical.ts";
import type { CheckSettings, Digest, RequiredCheck, WorkerFile } from "../protocol/types/mod.ts";
import { assertSchema } from "../protocol/validate.ts";

/** What prepares a checkout. The command still holds its placeholders. */
export interface Setup {
  command: string[];
  timeoutMs: number;
}

/** A command that judges what a Claim would deliver. It still holds its placeholders. */
export interface Check extends RequiredCheck {
  command: string[];
  timeoutMs: number;
  /** Globs of more files that define it, beside those that are found by convention. */
  protect?: string[];
  /** A verdict holds only for the same one. The files that it runs are added when it is judged. */
  definition: Digest;
}

const DEFAULT_CHECK_MS = 600_000;

/** The time that a key `timeout-minutes` gives, or else the usual one. */
export function timeoutOf(settings: { "timeout-minutes"?: number }, usualMs: number): number {
  const minutes = settings["timeout-minutes"];
  return minutes === undefined ? usualMs : Math.ceil(minutes * 60_000);
}

/** A worker's `setup`. Unless it says otherwise, it may take as long as the agent may. */
export function defineSetup(given: WorkerFile["setup"], agentTimeoutMs: number): Setup | undefined {
  if (Array.isArray(given)) return { command: given, timeoutMs: agentTimeoutMs };
  return given && { command: given.command, timeoutMs: timeoutOf(given, agentTimeoutMs) };
}

/** A worker's `checks`, in the order in which they run. */
export function defineChecks(checks: WorkerFile["checks"], setup: Setup | undefined): Check[] {
  return Object.entries(checks ?? {}).map(([name, given]) => {
    assertSchema(NAME, name, `checks.${name}: the name`, "worker_invalid");
    const settings: CheckSettings = Array.isArray(given) ? { command: given } : given;
    const { command, when = "always" } = settings;
    const definition = digestOf([command, setup?.command ?? null]);
    const timeoutMs = timeoutOf(settings, DEFAULT_CHECK_MS);
    // A directory stands for all that it holds.
    const protect = settings.protect?.map((glob) => glob.replace(/^\.?\/|\/$/g, ""))
      .flatMap((glob) => [glob, `${glob}/`]);
    return { name, when, command, timeoutMs, definition, ...protect && { protect } };
  });
}

/** The time that a dispatch sets aside for running each check once. Setup counts only once. */
export function roundOfChecksMs({ checks, setup }: { checks: Check[]; setup?: Setup }): number {
  if (checks.length === 0) return 0;
  return checks.reduce((sum, { timeoutMs }) => sum + timeoutMs, setup?.timeoutMs ?? 0);
}
