/**
 * Grants for runs that happen somewhere else, and the workflow run that is started for each.
 *
 * @module
 */

import type { Actions, DispatchOutcome } from "../../forge/port.ts";
import { isRepriseError, RepriseError } from "../../protocol/errors.ts";
import { DEFAULT_POOL } from "../../protocol/limits.ts";
import type { Assignment, DispatchId } from "../../protocol/types/mod.ts";
import { agentIdOf } from "../../queue/lifecycle/claim.ts";
import type { RequestParameters } from "../../queue/request.ts";
import { answeredDispatches, dispatchById } from "../../queue/state/tables.ts";
import { type Grants, recordStep, release, requestGrants } from "../../run/dispatches.ts";
import { reportClaim, warn } from "../../run/events.ts";
import { runWithFinishedWork } from "../../run/finished_work.ts";
import type { Runtime } from "../../run/runtime.ts";
import { deploy } from "../../run/supervisor/roster.ts";
import { loadWorkers } from "../../workers/file.ts";
import type { Worker } from "../../workers/worker.ts";
import { ASSIGNMENT_INPUT, workflowFile } from "../names.ts";
import { detachedRun, type Runner } from "./open.ts";

/** How much to grant. The default is all that the policy allows, in every pool. */
export type Wanted = Pick<RequestParameters["dispatch"], "pools" | "max_claims" | "max_dispatches">;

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
  const site = await siteOf(runner);
  const refusals = await Promise.all(workers.map((worker) => deploy(runtime, worker)));
  for (const refusal of refusals) if (refusal !== undefined) warn(runtime, refusal);
  await fireSchedules();
  return await grant(runner, site, workers.filter((_, index) => !refusals[index]), wanted);
}

/** Grants with the start marker in the same commit, and launches if there is a site. */
export async function grant(
  { runtime, job }: Runner,
  site: Site | undefined,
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
  return { ...grants, launches: site && await launch(runtime, site, grants.assignments) };
}

/** Only the default branch's workflows run, so a trial on another branch does not perpetuate itself. */
export async function siteOf({ actions, runtime }: Runner): Promise<Site | undefined> {
  if (!actions) return undefined;
  const forge = runtime.forge!;
  const { repository } = forge;
  return { actions: forge.actions, repository, ref: await forge.actions.defaultBranch() };
}

/** Where runs are started. */
export interface Site {
  actions: Actions;
  repository: string;
  /** The branch whose workflows run. */
  ref: string;
}

/** What came of the one request for a dispatch's run. */
export type Launch = { dispatch_id: DispatchId } & DispatchOutcome;

/**
 * Asks once for each run, and records the answers in one Git commit. The start markers must be in
 * the ledger already, by this process's own write. What is uncertain is left to reconciliation.
 */
async function launch(
  runtime: Runtime,
  site: Site,
  assignments: Assignment[],
): Promise<Launch[]> {
  const launches: Launch[] = [];
  // GitHub asks that writes be made one at a time.
  for (const assignment of assignments) {
    const finished_run_id = await runtime.ledger.read((state) =>
      runWithFinishedWork(state, assignment)
    );
    const inputs = { [ASSIGNMENT_INPUT]: JSON.stringify({ ...assignment, finished_run_id }) };
    const outcome = await site.actions.dispatch(workflowFile(assignment.worker), site.ref, inputs);
    launches.push({ dispatch_id: assignment.dispatch_id, ...outcome });
  }
  await Promise.all(
    launches.map((launch, index) =>
      record(runtime, site, assignments[index]!, launch).catch((error) => {
        // The run has bound itself in the meantime, and may even have ended.
        if (!isRepriseError(error, "dispatch_state", "release_unproven")) throw error;
      })
    ),
  );
  return launches;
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

async function record(
  runtime: Runtime,
  { repository }: Site,
  { dispatch_id, claims, resumes }: Assignment,
  outcome: DispatchOutcome,
): Promise<void> {
  if (outcome.kind === "uncertain") {
    return await recordStep(runtime, dispatch_id, { state: "uncertain" });
  }
  if (outcome.kind === "rejected") {
    const { passing, detail } = outcome;
    const cause = passing ? "bad_luck" : "launch_failed";
    const epoch = resumes?.epoch ?? 0;
    await release(runtime, { dispatch_id, epoch, evidence: "never_launched", cause, detail });
    for (const { claim_id } of claims) await reportClaim(runtime, claim_id);
    return;
  }
  // Where the forge does not name the run, its first job binds it.
  if (outcome.run_id === undefined) return;
  const run = { kind: "actions", repository, run_id: outcome.run_id, attempt: 1 } as const;
  const worker_agent_id = await runtime.ledger.read((state) =>
    agentIdOf(state, dispatchById(state, dispatch_id))
  );
  await recordStep(runtime, dispatch_id, { state: "bound", run, worker_agent_id });
}
