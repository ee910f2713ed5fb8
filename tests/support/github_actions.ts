/** The stand-in's workflow dispatches and runs. @module */

import { type Call, now, refuse, type Routes, type StoredRun } from "./github_state.ts";

const ACTIONS = "/repos/{owner}/{repo}/actions";
const MAX_INPUT_CHARS = 65_535;

function workflowOf({ actions, values }: Call) {
  const workflow = values.workflow_id!;
  return actions.workflows?.includes(workflow) === false ? refuse(404) : workflow;
}

function showRun({ repository }: Call, { workflow, ref, attempt, inputs: _, ...run }: StoredRun) {
  const path = `.github/workflows/${workflow}`;
  const home = { full_name: repository.name };
  return {
    ...run,
    path,
    head_branch: ref,
    run_attempt: attempt,
    repository: home,
    head_repository: home,
  };
}

export const ACTIONS_ROUTES: Routes = {
  [`POST ${ACTIONS}/workflows/{workflow_id}/dispatches`](call) {
    const { actions, body: { ref, inputs = {}, return_run_details } } = call;
    const workflow = workflowOf(call);
    if (actions.server === "strict" && return_run_details !== undefined) {
      refuse(422, 'Invalid request.\n\n"return_run_details" is not a permitted key.');
    }
    if (JSON.stringify(inputs).length > MAX_INPUT_CHARS) refuse(422, "inputs are too large");
    const run: StoredRun = {
      ...{ id: call.nextId(), workflow, ref, inputs, display_title: workflow, created_at: now() },
      ...{ status: "queued", conclusion: null, attempt: 1, event: "workflow_dispatch" },
    };
    actions.runs.push(run);
    call.background(() => actions.onDispatch?.(run));
    const isTold = return_run_details && actions.server === "current";
    return isTold ? [200, { workflow_run_id: run.id }] : [204];
  },
  [`GET ${ACTIONS}/runs/{run_id}`](call) {
    const run = call.actions.runs.find(({ id }) => id === Number(call.values.run_id));
    return [200, showRun(call, run ?? refuse(404))];
  },
  [`POST ${ACTIONS}/runs/{run_id}/cancel`](call) {
    const run = call.actions.runs.find(({ id }) => id === Number(call.values.run_id)) ??
      refuse(404);
    if (run.status === "completed") refuse(409);
    Object.assign(run, { status: "completed", conclusion: "cancelled" });
    return [202, {}];
  },
  [`GET ${ACTIONS}/workflows/{workflow_id}/runs`](call) {
    const { event, created = ">=" } = call.values;
    if (!created.startsWith(">=")) throw new Error("The stand-in knows only created=>=TIME");
    const workflow = workflowOf(call);
    const runs = call.actions.runs.toReversed().filter((run) =>
      run.workflow === workflow && run.event === (event ?? run.event) &&
      run.created_at >= created.slice(2)
    );
    const workflow_runs = call.page(runs).map((run) => showRun(call, run));
    return [200, { total_count: runs.length, workflow_runs }];
  },
};
