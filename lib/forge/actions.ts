/** Starts, finds and stops the workflow runs of the queue's own repository. @module */

import { isRepriseError, messageOf, RepriseError } from "../protocol/errors.ts";
import { toDetail } from "../protocol/text.ts";
import type { ActionsRun } from "../protocol/types/mod.ts";
import type { Client } from "./client.ts";
import { isPassing, isRejection, unlessMissing } from "./failure.ts";
import { sameRepository } from "./locate.ts";
import type { Actions, WorkflowRun } from "./port.ts";
import { type WireRun, wireTime } from "./wire.ts";

const EVENT = "workflow_dispatch";
/** GitHub lists no more runs than this for one filter, and Gitea is held to the same. */
const MAX_LISTED_RUNS = 1000;

/** The Actions of GitHub or Gitea. */
export function forgeActions(
  { settings, root, get, all, write }: Client,
  defaultBranch: Actions["defaultBranch"],
): Actions {
  const runsPath = `${root}/actions/runs`;
  const workflowPath = (workflow: string): string =>
    `${root}/actions/workflows/${encodeURIComponent(workflow)}`;

  return {
    defaultBranch,
    async dispatch(workflow, ref, inputs) {
      const post = (more = {}): Promise<{ workflow_run_id?: number } | undefined> =>
        write("POST", `${workflowPath(workflow)}/dispatches`, { ref, inputs, ...more });
      try {
        const reply = await post({ return_run_details: true }).catch((error) => {
          // A server that does not know the parameter may refuse it by name, and so starts nothing.
          if (isRejection(error) && messageOf(error).includes("return_run_details")) return post();
          throw error;
        });
        const run_id = reply?.workflow_run_id;
        return { kind: "accepted", ...run_id !== undefined && { run_id } };
      } catch (error) {
        const detail = toDetail(messageOf(error));
        if (!isRejection(error)) return { kind: "uncertain", detail };
        return { kind: "rejected", detail, passing: isPassing(error) };
      }
    },
    cancel: (id) =>
      write("POST", `${runsPath}/${id}/cancel`).catch(async (error) => {
        if ((await get<WireRun>(`${runsPath}/${id}`)).status !== "completed") throw error;
      }),
    run: (id) => unlessMissing(get<WireRun>(`${runsPath}/${id}`).then(toRun)),
    async dispatchRuns(workflow, since) {
      if (settings.kind === "github") {
        const query = { event: EVENT, created: `>=${wireTime(Date.parse(since))}` };
        return (await all<WireRun>(`${workflowPath(workflow)}/runs`, query)).map(toRun);
      }
      // Gitea filters by neither workflow nor time, and gives no link to the next page.
      const runs: WireRun[] = [];
      for (let page = 1; runs.length < MAX_LISTED_RUNS; page++) {
        type Reply = { workflow_runs: WireRun[]; total_count: number };
        const reply = await get<Reply>(`${runsPath}?event=${EVENT}&limit=50&page=${page}`);
        runs.push(...reply.workflow_runs);
        if (reply.workflow_runs.length === 0 || runs.length >= reply.total_count) break;
      }
      return runs.map(toRun).filter(({ path }) => path === workflow);
    },
  };
}

function toRun(run: WireRun): WorkflowRun {
  return {
    id: run.id,
    status: run.status ?? "queued",
    conclusion: run.conclusion || undefined,
    attempt: run.run_attempt || 1,
    path: run.path.replace(/(\.ya?ml)@.*$/, "$1"),
    event: run.event,
    display_title: run.display_title,
    head_branch: run.head_branch ?? undefined,
  };
}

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
