/** The workflow that sweeps the queue and starts what can run. @module */

import { expression, JOB_TOKEN, type Node, PUBLISH_TOKEN, stage, trustedJob } from "./steps.ts";
import type { Settings } from "./settings.ts";

/** Away from the full hour, when GitHub's schedules are at their latest. */
const DEFAULT_SCHEDULE = "7,22,37,52 * * * *";
/** Reconciliation may wait out a delivery's five minutes. */
const SWEEP_MINUTES = 20;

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
    on: { schedule: [{ cron: settings.schedule ?? DEFAULT_SCHEDULE }], workflow_dispatch: {} },
    permissions: {},
    defaults: { run: { shell: "bash" } },
    jobs: {
      sweep: trustedJob(settings, { minutes: SWEEP_MINUTES, permissions }, [
        stage("Reconcile", env, "reprise reconcile --actions"),
        stage(
          "Dispatch",
          { ...env, POOL: expression("vars.REPRISE_POOL") },
          'reprise dispatch --actions --pool "$POOL"',
        ),
      ]),
    },
  };
}
