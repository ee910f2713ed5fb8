/** Grants for runs that happen somewhere else, and the workflow run that is started for each. @module */

import type { DispatchOutcome } from "../../forge/port.ts";
import { ignoring, RepriseError } from "../../protocol/errors.ts";
import { DEFAULT_POOL } from "../../protocol/limits.ts";
import type { Assignment, DispatchId } from "../../protocol/types/mod.ts";
import type { RequestParameters } from "../../queue/request.ts";
import { answeredDispatches, dispatchById } from "../../queue/state/tables.ts";
import type { ProjectRuntime } from "../../run/assemble.ts";
import { bindRun, type Grants, recordStep, release, requestGrants } from "../../run/dispatches.ts";
import { reportClaim, warn } from "../../run/events.ts";
import { runWithFinishedWork } from "../../run/finished_work.ts";
import type { Runtime } from "../../run/runtime.ts";
import { deploy } from "../../run/supervisor/roster.ts";
import { loadWorkers } from "../../workers/file.ts";
import type { Worker } from "../../workers/worker.ts";
import { ASSIGNMENT_INPUT, workflowFile } from "../names.ts";
import { detachedRun, type Runner } from "./open.ts";

/** How much to grant. The default is all that the policy allows, in every pool. */
type Wanted = Pick<RequestParameters["dispatch"], "pools" | "max_claims" | "max_dispatches">;

/** The grants, and on GitHub Actions what became of their launches. */
export interface Dispatched extends Grants {
  launches?: Launch[];
}

/** Deploys the worker files that have changed, fires the schedules that are due, and grants. */
export async function dispatchStage(runner: Runner, wanted: Wanted): Promise<Dispatched> {
  const { project, runtime } = runner;
  const fireSchedules = async (): Promise<void> => {
    for (const refusal of await runtime.fireSchedules?.() ?? []) warn(runtime, refusal);
  };
  // The start of a schedule creates the queue.
  if (runtime.ledger.head === undefined) await fireSchedules();
  if (runtime.ledger.head === undefined) {
    const stop = { code: "queue_missing", message: "there is no queue yet" };
    return { assignments: [], stops: [{ pool: wanted.pools?.[0] ?? DEFAULT_POOL, ...stop }] };
  }
  const workers = loadWorkers(project.root);
  const ref = await workflowBranch(runner);
  const refusals = await Promise.all(workers.map((worker) => deploy(runtime, worker)));
  for (const refusal of refusals) if (refusal !== undefined) warn(runtime, refusal);
  await fireSchedules();
  return await grant(runner, ref, workers.filter((_, index) => !refusals[index]), wanted);
}

/** Grants with the start marker in the same commit, and given a branch, starts its workflows. */
export async function grant(
  { runtime, job }: Runner,
  ref: string | undefined,
  ready: Worker[],
  wanted: Wanted,
): Promise<Dispatched> {
  const owner = job ?? detachedRun(runtime.clock.nonce());
  const workers = Object.fromEntries(ready.map(({ name, contract }) => [name, contract]));
  // These waited on one runner, and can now go on as themselves on another.
  const resume = await runtime.ledger.read((state) =>
    [...answeredDispatches.values(state)].filter((id) => {
      const { handover, worker, contract } = dispatchById(state, id);
      return handover !== undefined && workers[worker] === contract;
    })
  );
  const parameters = { ...wanted, owner, launch: "started", workers, resume } as const;
  const grants = await requestGrants(runtime, () => parameters, "dispatch");
  return ref ? { ...grants, launches: await launch(runtime, ref, grants.assignments) } : grants;
}

/** Only the default branch's workflows run, so a trial on another branch does not perpetuate itself. */
export async function workflowBranch({ actions, runtime }: Runner): Promise<string | undefined> {
  return actions ? await runtime.forge!.actions.defaultBranch() : undefined;
}

/** What came of the one request for a dispatch's run. */
type Launch = { dispatch_id: DispatchId } & DispatchOutcome;

/**
 * Asks once for each run, and records the answers in one Git commit. The start markers must be in
 * the ledger already, by this process's own write. What is uncertain is left to reconciliation.
 */
async function launch(runtime: ProjectRuntime, ref: string, all: Assignment[]): Promise<Launch[]> {
  const { ledger, forge } = runtime;
  const launches: Launch[] = [];
  // GitHub asks that writes be made one at a time.
  for (const assignment of all) {
    const finished_run_id = await ledger.read((state) => runWithFinishedWork(state, assignment));
    const inputs = { [ASSIGNMENT_INPUT]: JSON.stringify({ ...assignment, finished_run_id }) };
    const outcome = await forge!.actions.dispatch(workflowFile(assignment.worker), ref, inputs);
    launches.push({ dispatch_id: assignment.dispatch_id, ...outcome });
  }
  // A run may have bound itself in the meantime, and may even have ended.
  const tooLate = ignoring("dispatch_state", "release_unproven");
  await Promise.all(all.map((one, index) => record(runtime, one, launches[index]!).catch(tooLate)));
  return launches;
}

async function record(runtime: Runtime, assignment: Assignment, launch: Launch): Promise<void> {
  const { dispatch_id } = launch;
  if (launch.kind === "uncertain") {
    await recordStep(runtime, dispatch_id, { state: "uncertain" });
  } else if (launch.kind === "rejected") {
    const cause = launch.passing ? "bad_luck" : "launch_failed";
    const why = { evidence: "never_launched", cause, detail: launch.detail } as const;
    await release(runtime, { dispatch_id, epoch: assignment.resumes?.epoch ?? 0, ...why });
    for (const { claim_id } of assignment.claims) await reportClaim(runtime, claim_id);
  } else if (launch.run_id !== undefined) {
    // Where the forge does not name the run, its first job binds it.
    const { repository } = runtime.forge!;
    const run = { kind: "actions", repository, run_id: launch.run_id, attempt: 1 } as const;
    await bindRun(runtime, dispatch_id, run);
  }
}

/** Throws if the forge refused a run for a reason that will not pass by itself. */
export function assertLaunched(launches: Launch[] = []): void {
  for (const launch of launches) {
    if (launch.kind !== "rejected" || launch.passing) continue;
    throw new RepriseError(
      "launch_failed",
      `No run was started for ${launch.dispatch_id}: ${launch.detail}`,
      "push what `reprise compile` writes to the default branch; the token needs actions: write",
    );
  }
}
