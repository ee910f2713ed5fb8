/** The workflow that sweeps the queue and starts what can run. @module */

import type { TriggersConfig } from "../../protocol/types/mod.ts";
import { expression, JOB_TOKEN, type Node, PUBLISH_TOKEN, stage, trustedJob } from "./steps.ts";
import { scheduleOf, type Settings } from "./settings.ts";
import { sweepEvents } from "./triggers.ts";

/** Reconciliation may wait out a delivery's five minutes. */
const SWEEP_MINUTES = 20;

/** It has no concurrency group, which would cancel runs: the ledger's compare-and-swap is enough. */
export function dispatcherWorkflow(settings: Settings, triggers: TriggersConfig = {}): Node {
  const { on, condition } = sweepEvents(triggers);
  const isListening = triggers.comments || triggers.labels !== undefined;
  const env = {
    REPRISE_QUEUE_TOKEN: JOB_TOKEN,
    REPRISE_CHECKOUT_TOKEN: JOB_TOKEN,
    REPRISE_PUBLISH_TOKEN: PUBLISH_TOKEN,
  };
  const permissions = {
    actions: "write",
    contents: "write",
    issues: "write",
    // A comment on a pull request gets its reply there.
    "pull-requests": triggers.comments ? "write" : "read",
  };
  return {
    name: "Reprise dispatcher",
    on: {
      schedule: [{ cron: scheduleOf(settings) }],
      workflow_dispatch: {},
      ...on,
    },
    permissions: {},
    defaults: { run: { shell: "bash" } },
    jobs: {
      sweep: {
        if: condition,
        ...trustedJob(settings, { minutes: SWEEP_MINUTES, permissions }, [
          ...isListening ? [receiveStep(env)] : [],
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

/** The event reaches Reprise as the runner's file, so none of its text is ever in a script. */
function receiveStep(env: Node): Node {
  return {
    if: "github.event.issue",
    ...stage("Act on the event", env, 'reprise receive "$GITHUB_EVENT_PATH" --actions'),
  };
}
