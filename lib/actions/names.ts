/** What the generated workflows and the code that starts them must agree on. @module */

import type { Assignment } from "../protocol/types/mod.ts";

export const WORKFLOWS_DIR = ".github/workflows";
export const LOCK_SUFFIX = ".lock.yml";
/** The workflow that reconciles and grants. No worker can have this name. */
export const DISPATCHER = "reprise-dispatcher";
/** Where `compile --bundle` puts Reprise. Every job checks this directory out. */
export const BUNDLE_PATH = ".reprise/bundle/reprise.js";
export const ASSIGNMENT_INPUT = "work_queue_assignment";

/** The fields of an assignment that make up its run's title, which no other dispatch shares. */
export const TITLE_FIELDS = ["worker", "dispatch_id", "grant_id"] as const;

/**
 * A job's variable with this prefix reaches the engine without it. So a secret that is not set
 * blanks nothing, and one such as `BASH_ENV` has no effect on the step itself.
 */
export const ENGINE_VARIABLE_PREFIX = "REPRISE_ENGINE_";

export function workflowFile(worker: string): string {
  return worker + LOCK_SUFFIX;
}

/** The title by which a run is found when the forge did not say which run it started. */
export function runTitle(assignment: Assignment): string {
  const { resumes } = assignment;
  const suffix = resumes ? `+${resumes.epoch}` : "";
  return TITLE_FIELDS.map((field) => assignment[field]).join(" ") + suffix;
}

/** The directory of an outcome, and the artifact, with what a worker needs to go on elsewhere. */
export const HANDOVER = "handover";

/** The artifact with the commits of a run that were not delivered. */
export const UNDELIVERED_ARTIFACT = "undelivered";
