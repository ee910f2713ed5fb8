/** Failures of the workflow compiler and of runners, each with its meaning. */
export const ACTIONS_CODES = {
  workflow_drift: "The generated workflows are not what `reprise compile` would write",
  workflow_conflict: "A workflow file that Reprise did not generate is in the way",
  launch_failed: "The forge refused to start a workflow run",
} as const;
