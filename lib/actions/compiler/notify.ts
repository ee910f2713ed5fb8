/** What the `notify` command needs in the jobs that write to the ledger, and in no other. @module */

import { posix } from "node:path";
import type { NotifyConfig } from "../../protocol/types/mod.ts";
import { type Node, passedVariables } from "./steps.ts";

/** A word of the command that may be a file in a directory of the repository. */
const RELATIVE_PATH = /^(\.\/)?(\.?\w[\w.-]*\/)+[\w.-]+$/;

/** Gives each such job the command's variables, and checks out the directories of its files. */
export function withNotify(workflow: Node, notify: NotifyConfig | undefined): Node {
  if (notify === undefined) return workflow;
  const directories = notify.command.filter((word) => RELATIVE_PATH.test(word))
    .map((path) => posix.dirname(posix.normalize(path)));
  const equipped = (step: Node): Node => {
    if (writes(step)) {
      return { ...step, env: { ...step.env as Node, ...passedVariables(notify.env ?? []) } };
    }
    const options = step.with as Node | undefined;
    const sparse = options?.["sparse-checkout"];
    if (sparse === undefined) return step;
    const paths = [...new Set([sparse, ...directories])].join("\n");
    return { ...step, with: { ...options, "sparse-checkout": paths } };
  };
  const jobs = Object.entries(workflow.jobs as Record<string, { steps: Node[] }>).map((
    [name, job],
  ) => [name, job.steps.some(writes) ? { ...job, steps: job.steps.map(equipped) } : job]);
  return { ...workflow, jobs: Object.fromEntries(jobs) };
}

function writes({ env }: Node): boolean {
  return (env as Node | undefined)?.REPRISE_QUEUE_TOKEN !== undefined;
}
