/** The workflow that sweeps the queue and starts what can run. @module */

import { expression, JOB_TOKEN, type Node, PUBLISH_TOKEN, stage, trustedJob } from "./steps.ts";
import { scheduleOf, type Settings } from "./settings.ts";

/** Reconciliation may wait out a delivery's five minutes. */
const SWEEP_MINUTES = 20;
/** A job that is skipped is not billed. Only the default branch's workers may be deployed. */
const IS_WANTED =
  "(github.event_name != 'push' || github.ref_name == github.event.repository.default_branch)";

/** It has no concurrency group, which would cancel runs: the ledger's compare-and-swap is enough. */
export function dispatcherWorkflow(settings: Settings): Node {
  const env = {
    REPRISE_QUEUE_TOKEN: JOB_TOKEN,
    REPRISE_CHECKOUT_TOKEN: JOB_TOKEN,
    REPRISE_PUBLISH_TOKEN: PUBLISH_TOKEN,
  };
  const permissions = {
    actions: "write",
    contents: "write",
    issues: "write",
    "pull-requests": "read",
  };
  return {
    name: "Reprise dispatcher",
    on: {
      schedule: [{ cron: scheduleOf(settings) }],
      workflow_dispatch: {},
      // These bring new workers, and end waits for a merged pull request or a closed Issue.
      push: { branches: ["**"] },
      issues: { types: ["closed"] },
    },
    permissions: {},
    defaults: { run: { shell: "bash" } },
    jobs: {
      sweep: {
        if: IS_WANTED,
        ...trustedJob(settings, { minutes: SWEEP_MINUTES, permissions }, [
          stage("Reconcile", env, "reprise reconcile --actions"),
          stage(
            "Dispatch",
            { ...env, POOL: expression("vars.REPRISE_POOL") },
            'reprise dispatch --actions --pool "$POOL"',
          ),
        ]),
      },
    },
  };
}
