/** What the stage commands share. @module */

import { resolve } from "node:path";
import type { Option } from "commander";
import type { Dispatched } from "../../../actions/runner/dispatch.ts";
import type { Runner, RunnerOptions } from "../../../actions/runner/open.ts";
import { type Cli, option } from "../../command.ts";
import type { Line } from "../../terminal.ts";

/** Every stage takes this. */
export function actionsOption(): Option {
  return option("--actions", "workers run on GitHub Actions, as in the generated workflows");
}

/** Opens the project for a stage, which tells of its steps on standard error. */
export async function runnerFor(
  cli: Cli,
  { actions }: { actions?: boolean },
  trust: RunnerOptions["trust"] = "trusted",
): Promise<Runner> {
  const { openRunner } = await import("../../../actions/runner/open.ts");
  const { eventLines, noticeLines } = await import("../../progress.ts");
  const onEvent: RunnerOptions["onEvent"] = (project, event) =>
    cli.stderr.lines(eventLines(project, event));
  const onNotice: RunnerOptions["onNotice"] = (notice) => cli.stderr.lines(noticeLines(notice));
  return await openRunner({ dir: cli.dir, actions, trust, onEvent, onNotice });
}

/** A path on the command line, or `-` for standard input. */
export function inputPath({ dir }: Cli, path: string): string {
  return path === "-" ? path : resolve(dir, path);
}

/** What was granted, and why no more was. */
export function grantLines({ assignments, launches, stops }: Dispatched): Line[] {
  const granted = assignments.map(({ dispatch_id, worker, claims, resumes }, index) => {
    const launch = launches?.[index];
    const fate = launch === undefined
      ? ""
      : launch.kind === "accepted"
      ? `; started ${launch.run_id === undefined ? "a run" : `run ${launch.run_id}`}`
      : `; the launch was ${launch.kind}: ${launch.detail}`;
    const work = claims.map(({ work_id }) => work_id).join(", ");
    if (resumes) return `Resumed ${worker} on ${work} as ${dispatch_id}${fate}`;
    return `Granted ${work} to ${worker} as ${dispatch_id}${fate}`;
  });
  const reasons = stops.map(({ pool, message }) => `In pool ${pool}, ${message}.`);
  return [...granted, ...reasons];
}
