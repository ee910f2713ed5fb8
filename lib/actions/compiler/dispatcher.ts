/** The workflow that sweeps the queue and starts what can run. @module */

import { RepriseError } from "../../protocol/errors.ts";
import { CONFIG_FILE } from "../../protocol/names.ts";
import type { FileWorker } from "../../workers/file.ts";
import { scheduleOf } from "./settings.ts";
import {
  DEFAULTS,
  type Node,
  POOL,
  PUBLISHING_TOKENS,
  type Sources,
  stage,
  trustedJob,
} from "./steps.ts";

/** Reconciliation may wait out a delivery's five minutes. */
const SWEEP_MINUTES = 20;

const PERMISSIONS = {
  actions: "write",
  contents: "write",
  issues: "write",
  // Any Work may land through a pull request.
  "pull-requests": "write",
  checks: "read",
  statuses: "read",
};

/** It has no concurrency group, which would cancel runs: the ledger's compare-and-swap is enough. */
export function dispatcherWorkflow(sources: Sources): Node {
  const { labels, comments } = sources.triggers ?? {};
  const names = Object.keys(labels ?? {});
  // The config allows no quote in a label.
  const isListed = `contains(fromJSON('${JSON.stringify(names)}'), github.event.label.name)`;
  // Each condition lets other events pass. A job that is skipped is not billed.
  const conditions = [
    "github.event_name != 'push' || github.ref_name == github.event.repository.default_branch",
    names.length > 0 && `github.event.action != 'labeled' || ${isListed}`,
    comments &&
    "github.event_name != 'issue_comment' || startsWith(github.event.comment.body, '/reprise')",
  ];
  const env = PUBLISHING_TOKENS;
  const sweep = trustedJob(sources, { minutes: SWEEP_MINUTES, permissions: PERMISSIONS }, [
    // The event reaches Reprise as the runner's file, so none of its text is ever in a script.
    (comments || labels) && {
      if: "github.event.issue",
      ...stage("Act on the event", env, 'reprise receive "$GITHUB_EVENT_PATH" --actions'),
    },
    stage("Reconcile", env, "reprise reconcile --actions"),
    stage("Dispatch", { ...env, POOL }, 'reprise dispatch --actions --pool "$POOL"'),
  ]);
  const condition = conditions.filter(Boolean).map((one) => `(${one})`).join(" && ");
  return {
    name: "Reprise dispatcher",
    on: {
      schedule: [{ cron: scheduleOf(sources) }],
      workflow_dispatch: {},
      // These bring new workers, and end waits for a merged pull request or a closed Issue.
      push: { branches: ["**"] },
      issues: { types: ["closed", ...names.length > 0 ? ["labeled"] : []] },
      ...comments && { issue_comment: { types: ["created"] } },
    },
    ...DEFAULTS,
    jobs: { sweep: { if: condition, ...sweep } },
  };
}

/** Refuses now what would otherwise fail only when someone sets the label. */
export function assertTriggers({ triggers }: Sources, workers: FileWorker[]): void {
  for (const [label, { worker, id }] of Object.entries(triggers?.labels ?? {})) {
    const refuse = (cause: string): never => {
      throw new RepriseError("config_invalid", `${CONFIG_FILE}: the label "${label}" ${cause}`);
    };
    if (!workers.some(({ name }) => name === worker)) {
      refuse(`names the worker ${worker}, which has no file`);
    }
    if (id?.includes("{number}") === false) {
      refuse("gives every Issue the same id; put {number} in it");
    }
  }
}
