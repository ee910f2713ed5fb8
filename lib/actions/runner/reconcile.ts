/** One pass over everything that is owed attention, with no grant. @module */

import { join } from "node:path";
import { stopRuns } from "../../forge/actions.ts";
import { sameRepository } from "../../forge/locate.ts";
import { type Memory, recall, remember } from "../../forge/mirror/pass.ts";
import type { WorkflowRun } from "../../forge/port.ts";
import { readMemo } from "../../git/anchor.ts";
import type { RemoteAuthority } from "../../git/port.ts";
import { enter } from "../../host/presence.ts";
import { authorityOf, type Project } from "../../project/project.ts";
import { isRepriseError, orNothing } from "../../protocol/errors.ts";
import { MAX_CLOCK_SKEW_MS } from "../../protocol/limits.ts";
import { timestamp } from "../../protocol/time.ts";
import type { CancellationCause, ClaimId, DispatchId } from "../../protocol/types/mod.ts";
import { findViolation } from "../../protocol/validate.ts";
import { assignmentOf } from "../../queue/lifecycle/assignment.ts";
import { assertNotMoved } from "../../queue/operations/rule.ts";
import type { DispatchRecord } from "../../queue/state/records.ts";
import { dispatchById, liveDispatches, pendingClaims, queueOf } from "../../queue/state/tables.ts";
import { unwantedDispatches, unwantedRuns } from "../../queue/views/unwanted.ts";
import type { ProjectRuntime } from "../../run/assemble.ts";
import { type Loss, renew } from "../../run/dispatches.ts";
import { warn, warning } from "../../run/events.ts";
import type { Job } from "../../run/job.ts";
import { processLauncher } from "../../run/launchers/process.ts";
import { recoverDispatch } from "../../run/recovery.ts";
import { type Runtime, write } from "../../run/runtime.ts";
import { mirror, observe } from "../../run/supervisor/chores.ts";
import { Reconciler } from "../../run/supervisor/reconciler.ts";
import { type Answered, type Survey, survey } from "../../run/supervisor/survey.ts";
import { Tasks } from "../../run/supervisor/tasks.ts";
import { directoryFiles } from "../../store/files.ts";
import { loadWorkers } from "../../workers/file.ts";
import { runTitle, workflowFile } from "../names.ts";
import type { Runner } from "./open.ts";

/** What ended during a pass, and what is still in flight after it. */
export interface Reconciled {
  released: DispatchId[];
  settled: ClaimId[];
  live: DispatchId[];
  /** Present if any of those has only cancelled Work, so that its runner should stop it. */
  unwanted?: DispatchId[];
}

/** Acts on deadlines, recovers dead runs, settles their deliveries, observes and mirrors. */
export async function reconcileStage(runner: Runner): Promise<Reconciled> {
  const { project, runtime } = runner;
  const { ledger, clock, forge } = runtime;
  if (ledger.head === undefined) return { released: [], settled: [], live: [] };
  assertNotMoved((await ledger.read(survey)).queue?.moved_to);
  const launchers = loadWorkers(project.root).map((worker) => processLauncher(project, worker));
  const job = { runtime, signal: new AbortController().signal };
  await write(runtime, "reconciler", { kind: "sweep", parameters: {} });
  const before = await ledger.read(survey);
  const pending = (): Promise<ClaimId[]> =>
    ledger.read((state) => [...pendingClaims.values(state)]);
  const wasPending = await pending();
  if (forge !== undefined) {
    await recoverEndedRuns(job, forge);
    const problems = await stopRuns(forge, await ledger.read(unwantedRuns));
    for (const problem of problems) warn(runtime, problem);
  }

  const presence = enter(project.stateDir, clock.nonce());
  const tasks = new Tasks(clock);
  const reconciler = new Reconciler({ ...job, presence, tasks, launchers: () => launchers });
  const steps: ((now: Survey) => unknown)[] = [
    (now) => reconciler.recover(now),
    // What can resume on this machine is left for `reprise run`, and the rest is replaced.
    (now) => reconciler.resumable(now.answered.map(neverLateIfHandedOver), launchers),
    // The releases above may have left deliveries without a publisher.
    (now) => reconciler.recover({ ...now, live: [] }),
    (now) => reconciler.tidy(now),
  ];
  try {
    for (const step of steps) {
      await step(await ledger.read(survey));
      await tasks.finish();
    }
  } finally {
    presence.leave();
  }
  await observe(runtime, forge ? ["branch", "issue", "pull_request"] : ["branch"]);
  await runtime.followPullRequests?.();
  await (runner.job ? mirrorFromMemo(project, runtime).catch(warning(runtime)) : mirror(runtime));
  await runner.advanceAnchor(0);

  const isPending = new Set(await pending());
  return await ledger.read((state) => {
    const unwanted = unwantedDispatches(state).map(({ id }) => id);
    return {
      released: [...before.live, ...before.answered].map(({ dispatch }) => dispatch.id)
        .filter((id) => dispatchById(state, id).state === "released"),
      settled: wasPending.filter((id) => !isPending.has(id)),
      live: [...liveDispatches.values(state)],
      ...unwanted.length > 0 && { unwanted },
    };
  });
}

/** A grant follows this pass, and will resume such a worker however long it has waited. */
function neverLateIfHandedOver(answered: Answered): Answered {
  return answered.dispatch.handover ? { ...answered, closedAtMs: Infinity } : answered;
}

/**
 * A run that ends like this may do so again, so it gets only a few tries. An agent's failure is
 * published, so a run that fails with its Claim open has lost a runner or one of its own steps.
 */
const BROKEN: Record<string, CancellationCause> = {
  failure: "late_bad_luck",
  timed_out: "late_bad_luck",
  // The workflow's file is invalid.
  startup_failure: "launch_failed",
};

/** Releases each dispatch whose run has ended, and renews those at work. Silence proves nothing. */
async function recoverEndedRuns(
  job: Job,
  forge: NonNullable<ProjectRuntime["forge"]>,
): Promise<void> {
  const { runtime, runtime: { ledger } } = job;
  const listings = new Map<string, Promise<WorkflowRun[]>>();

  async function runsOf(dispatch: DispatchRecord): Promise<WorkflowRun[]> {
    const { state, run, worker, granted } = dispatch;
    if (state === "bound") {
      if (run.kind !== "actions" || !sameRepository(run.repository, forge.repository)) return [];
      return [await forge.actions.run(run.run_id) ?? []].flat();
    }
    // Dispatches come oldest first, so one listing serves all of a worker's.
    const since = timestamp(Date.parse(granted.at) - MAX_CLOCK_SKEW_MS);
    if (!listings.has(worker)) {
      listings.set(worker, forge.actions.dispatchRuns(workflowFile(worker), since));
    }
    const title = runTitle(await ledger.read((state) => assignmentOf(state, dispatch)));
    return (await listings.get(worker)!).filter(({ display_title }) => display_title === title);
  }

  const ended: Loss[] = [];
  for (const { dispatch } of (await ledger.read(survey)).live) {
    try {
      const runs = await runsOf(dispatch);
      if (runs.length === 0) continue;
      // Only the first attempt can hold a dispatch, and a later one proves that the first has ended.
      const isOver = runs.every(({ status, attempt }) => status === "completed" || attempt > 1);
      if (isOver) ended.push(lossOf(dispatch, runs[0]!));
      // The job that runs the checks cannot write, and so cannot renew its own dispatch.
      else if (runs[0]!.status === "in_progress") await renew(runtime, dispatch.id, dispatch.run);
    } catch (error) {
      // A worker with no workflow is run by other means.
      if (!isRepriseError(error, "forge_missing")) warning(runtime)(error);
    }
  }
  await Promise.all(ended.map((loss) => recoverDispatch(job, loss)));
}

function lossOf(dispatch: DispatchRecord, { id, conclusion = "", attempt }: WorkflowRun): Loss {
  const ended = { dispatch_id: dispatch.id, epoch: dispatch.epoch, evidence: "run_ended" } as const;
  if (attempt > 1) return { ...ended, cause: "run_lost", detail: `run ${id} ended and was re-run` };
  const cause = BROKEN[conclusion] ?? "run_lost";
  return { ...ended, cause, detail: `run ${id} ended: ${conclusion || "no conclusion"}` };
}

// The mirror of backing Issues remembers which Work it has finished with. A job's disk does not last,
// so that is kept on the remote: without it, every sweep would read all the Work there ever was.

const MEMO_SCHEMA = {
  type: "object",
  required: ["subject", "scope", "hasIssues"],
  maxProperties: 3,
  properties: {
    scope: {
      type: "object",
      required: ["positions", "through"],
      properties: {
        positions: { type: "array", items: { type: "integer", minimum: 1 } },
        through: { type: "integer", minimum: 0 },
      },
    },
  },
};

/** One pass of the mirror, from where the last sweep left off. */
async function mirrorFromMemo(project: Project, runtime: Runtime): Promise<void> {
  const cache = directoryFiles(join(project.stateDir, "cache"));
  const queue = await runtime.ledger.read(queueOf);
  const memory = (): Memory => recall(cache, queue, runtime.forge!.repository);
  const remote = authorityOf(project, "memo", "QUEUE") as RemoteAuthority;
  const memo = await readMemo(remote, project.branch);
  // A memo that cannot be used costs one reading of all Work.
  const kept = orNothing(() => JSON.parse(memo.text ?? ""));
  remember(cache, { ...memory(), ...!findViolation(MEMO_SCHEMA, kept) && kept });
  await mirror(runtime);
  const { subject, scope, hasIssues } = memory();
  await memo.replace(JSON.stringify({ subject, scope, hasIssues }));
}
