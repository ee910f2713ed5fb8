/**
 * What the commands for runners need, which they load on first use. The stages that can run an agent's
 * code are loaded apart, so that a job that publishes does not download their libraries.
 *
 * @module
 */

import type { Dispatched } from "../actions/runner/dispatch.ts";
import { openRunner, type Runner, type RunnerOptions } from "../actions/runner/open.ts";
import { stepsOf } from "../agents/steps.ts";
import { ifPresent } from "../git/files.ts";
import { linesOf, logPath, readPage } from "../host/logs.ts";
import type { Snapshot } from "../protocol/types/mod.ts";
import type { Cli } from "./command.ts";
import { stepLines } from "./format.ts";
import { AgentsBoard, eventLines, noticeLines } from "./progress.ts";
import type { Lines, Stream } from "./terminal.ts";

export * from "../actions/runner/dispatch.ts";
export * from "../actions/runner/files.ts";
export * from "../actions/runner/publish.ts";
export * from "../actions/runner/reconcile.ts";

const POLL_MS = 500;
const FIGURES_INTERVAL_MS = 60_000;

/** Opens the project for a stage, which tells of its steps on standard error. */
export function open(
  { dir, stderr }: Cli,
  actions: boolean | undefined,
  trust: RunnerOptions["trust"] = "trusted",
): Promise<Runner> {
  return openRunner({
    dir,
    actions,
    trust,
    onEvent: (project, event) => stderr.lines(eventLines(project, event)),
    onNotice: (notice) => stderr.lines(noticeLines(notice)),
  });
}

/** What was granted, and why no more was. */
export function grantLines({ assignments, launches, stops }: Dispatched): Lines {
  const granted = assignments.map(({ dispatch_id, worker, claims, resumes }, index) => {
    const launch = launches?.[index];
    const work = claims.map(({ work_id }) => work_id).join(", ");
    const grant = resumes
      ? `Resumed ${worker} on ${work} as ${dispatch_id}`
      : `Granted ${work} to ${worker} as ${dispatch_id}`;
    if (launch === undefined) return grant;
    return launch.kind === "accepted"
      ? `${grant}; started ${launch.run_id === undefined ? "a run" : `run ${launch.run_id}`}`
      : `${grant}; the launch was ${launch.kind}: ${launch.detail}`;
  });
  return [granted, stops.map(({ pool, message }) => `In pool ${pool}, ${message}.`)];
}

/**
 * Copies a Claim's transcript to a job's log as it grows, with the agent's time and tokens now and
 * then, until the signal aborts. A runner masks secrets in its log but not in the files that it hands
 * on, so this is the only way that the output leaves the job.
 */
export async function copyToJobLog(
  stream: Stream,
  { project, runtime }: Runner,
  { claims }: Snapshot,
  ended: AbortSignal,
): Promise<void> {
  const { clock } = runtime;
  const board = new AgentsBoard();
  for (const claim of claims) board.add(claim);
  runtime.onActivity = board.onActivity;
  const path = logPath(project, claims[0]!.claim_id);
  // A worker that is resumed on the same machine has printed its earlier runs already.
  let offset = ifPresent(() => Deno.statSync(path).size) ?? 0;
  let figuresMs = clock.elapsed();
  for (let growing = true; growing;) {
    await clock.sleep(POLL_MS, ended);
    growing = !ended.aborted;
    for (let page; (page = readPage(path, offset, growing))?.bytes.length;) {
      stream.lines(linesOf(page!).flatMap(stepsOf).map(stepLines));
      offset = page!.next_offset;
    }
    if (!growing || clock.elapsed() - figuresMs < FIGURES_INTERVAL_MS) continue;
    figuresMs = clock.elapsed();
    stream.lines(board.lines());
  }
}
