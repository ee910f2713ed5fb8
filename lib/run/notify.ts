/** Runs the config's `notify` command. @module */

import { Buffer } from "node:buffer";
import { isAbsolute, resolve } from "node:path";
import { exists } from "../git/files.ts";
import { runChild } from "../host/child.ts";
import { findProgram } from "../host/environment.ts";
import type { Project } from "../project/project.ts";
import { systemClock } from "../protocol/clock.ts";
import { shortened } from "../protocol/cut.ts";
import { messageOf, RepriseError } from "../protocol/errors.ts";
import type { Notice } from "../protocol/notice.ts";
import type { NoticeType, NotifyConfig } from "../protocol/types/mod.ts";
import type { NoticeListener } from "../store/announcer.ts";

/** Those after which nothing happens until a person acts. */
const DEFAULT_TYPES: NoticeType[] = ["gate", "failed", "parked", "paused"];
const DEFAULT_TIMEOUT_SECONDS = 10;
/** Commands run in the order of their notices, but a slow one holds up the next only this long. */
const TURN_MS = 1_000;
/** After this many in a row, the command would only keep the process from ending. */
const MAX_TIMEOUTS = 3;
const KEPT_OUTPUT_BYTES = 4_096;
const SHOWN_OUTPUT_CHARS = 200;
const TOKEN_VARIABLE = /^REPRISE_\w+_TOKEN(_FILE)?$/;
const HINT = "nothing else is affected; `reprise status` shows what needs attention";

/** A listener that runs the command for each chosen notice. What goes wrong is only a warning. */
export function notifier(
  project: Project,
  notify: NotifyConfig,
  warn: (problem: RepriseError) => void,
): NoticeListener {
  const { on = DEFAULT_TYPES, timeout_seconds = DEFAULT_TIMEOUT_SECONDS } = notify;
  const waiting = new Set<Notice>();
  let lastTurn: Promise<void> = Promise.resolve();
  let timeouts = 0;

  const fail = (message: string): void => warn(new RepriseError("notify_failed", message, HINT));

  async function send(notice: Notice): Promise<void> {
    const signal = AbortSignal.timeout(timeout_seconds * 1_000);
    const failure = await runCommand(project, notify, notice, signal).catch(messageOf);
    timeouts = signal.aborted ? timeouts + 1 : 0;
    if (failure === undefined) return;
    const cause = signal.aborted ? `it was stopped after ${timeout_seconds} s` : failure;
    fail(`The notify command failed for "${notice.type}" of ${subjectOf(notice)}: ${cause}`);
    if (timeouts < MAX_TIMEOUTS || waiting.size === 0) return;
    fail(`The notify command keeps hanging, so it is not run for ${waiting.size} more`);
    waiting.clear();
  }

  return async (notice) => {
    if (!on.includes(notice.type)) return;
    waiting.add(notice);
    const turn = lastTurn;
    const sent = new AbortController();
    lastTurn = turn.then(() => systemClock.sleep(TURN_MS, sent.signal));
    await turn;
    if (waiting.delete(notice)) await send(notice);
    sent.abort();
  };
}

/** Why the command cannot start on this machine, if that can be told without running it. */
export function notifyProblem(project: Project): RepriseError | undefined {
  const [name, script = ""] = project.config.notify?.command ?? [];
  if (name === undefined) return undefined;
  if (script.startsWith(".reprise/") && !exists(located(project, script))) {
    const message = `The notify command's script ${JSON.stringify(script)} is missing`;
    return new RepriseError("notify_failed", message, "the path starts at the repository's root");
  }
  if (findProgram(located(project, name), project.env)) return undefined;
  const message = `The notify command ${JSON.stringify(name)} is missing or not executable`;
  const hint = 'no shell reads it, so list each word by itself, as in ["sh", ".reprise/notify.sh"]';
  return new RepriseError("notify_failed", message, hint);
}

/** Says what went wrong, if anything did, with the last line that the command printed. */
async function runCommand(
  project: Project,
  { command: [name = "", ...args] }: NotifyConfig,
  notice: Notice,
  signal: AbortSignal,
): Promise<string | undefined> {
  let output = Buffer.alloc(0);
  const keep = (chunk: Uint8Array): void => {
    output = Buffer.concat([output, chunk]).subarray(-KEPT_OUTPUT_BYTES);
  };
  const failure = await runChild({
    command: [name, ...args],
    dir: project.root,
    env: environmentOf(project),
    input: `${JSON.stringify(notice)}\n`,
    log: keep,
    signal,
  });
  const said = output.toString().trim().split("\n").at(-1)!;
  return failure && said
    ? `${failure.detail}: ${shortened(said, SHOWN_OUTPUT_CHARS)}`
    : failure?.detail;
}

/** It is the user's own command, and needs their desktop session or webhook, but no token of ours. */
function environmentOf({ env }: Project): Record<string, string> {
  return Object.fromEntries(
    Object.entries(env).flatMap(([name, value]) =>
      value === undefined || TOKEN_VARIABLE.test(name) ? [] : [[name, value]]
    ),
  );
}

function located({ root }: Project, program: string): string {
  return /[\\/]/.test(program) && !isAbsolute(program) ? resolve(root, program) : program;
}

function subjectOf(notice: Notice): string {
  if ("work_id" in notice) return `Work ${JSON.stringify(notice.work_id)}`;
  return notice.worker === undefined ? "the queue" : `worker ${notice.worker}`;
}
