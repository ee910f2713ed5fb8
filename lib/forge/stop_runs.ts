/** Stops the workflow runs whose Work has been cancelled. @module */

import { isRepriseError, RepriseError } from "../protocol/errors.ts";
import type { ActionsRun } from "../protocol/types/mod.ts";
import { sameRepository } from "./locate.ts";
import type { Actions } from "./port.ts";

/** Asks the forge to stop each run, and returns a warning for each that it would not. */
export async function stopRuns(
  { actions, repository }: { actions: Actions; repository: string },
  runs: ActionsRun[],
): Promise<RepriseError[]> {
  const problems: RepriseError[] = [];
  for (const { run_id } of runs.filter((run) => sameRepository(run.repository, repository))) {
    try {
      await actions.cancel(run_id);
    } catch (error) {
      if (!isRepriseError(error)) throw error;
      const message = `Run ${run_id} goes on, though its Work is cancelled: ${error.message}`;
      const hint = `gh run cancel ${run_id}, or leave it to the next sweep`;
      problems.push(new RepriseError(error.code, message, hint));
    }
  }
  return problems;
}
