/** What the workflow of a worker with `resume-on-runners` has more. @module */

import { ASSIGNMENT_INPUT, HANDOVER } from "../names.ts";
import { download, expression, JOB_TOKEN, keep, type Node } from "./steps.ts";

const RESUMES = `fromJSON(inputs.${ASSIGNMENT_INPUT}).resumes`;

/** The end of a resumed run's title, which tells it from the earlier runs of its dispatch. */
export const TITLE_SUFFIX = expression(`${RESUMES} && format('+{0}', ${RESUMES}.epoch) || ''`);

/** Fetches the earlier run's handover. If it has expired, the agent's stage says so. */
export function fetchHandover(): Node {
  const step = download(HANDOVER);
  const from = { "run-id": expression(`${RESUMES}.run_id`), "github-token": JOB_TOKEN };
  return {
    if: `${RESUMES}.run_id`,
    "continue-on-error": true,
    ...step,
    with: { ...step.with as Node, ...from },
  };
}

/** Makes this run's handover an artifact of its own, so that no trusted job downloads it. */
export function keepHandover(): Node[] {
  const [from, to] = [`"$RUNNER_TEMP/outcome/${HANDOVER}"`, '"$RUNNER_TEMP/leaving"'];
  return [
    {
      name: "Set the handover aside",
      if: "always()",
      run: `[ ! -d ${from} ] || mv ${from} ${to}\n`,
    },
    keep("Keep the workspace for the next run", HANDOVER, "leaving"),
  ];
}
