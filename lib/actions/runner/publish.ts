/** Publication, readback and settlement of what an agent left in a directory. @module */

import { join } from "node:path";
import { remove } from "../../git/remove.ts";
import type { DispatchRequest } from "../../outputs/staged.ts";
import { sameJson } from "../../protocol/canonical.ts";
import { RepriseError } from "../../protocol/errors.ts";
import { COMMITS_DIR } from "../../protocol/names.ts";
import { commandLine } from "../../protocol/text.ts";
import { timestamp } from "../../protocol/time.ts";
import type { Assignment, WorkState } from "../../protocol/types/mod.ts";
import { assignmentOf } from "../../queue/lifecycle/assignment.ts";
import { claimById, dispatches, numberOf, workAt } from "../../queue/state/tables.ts";
import { summaryOf } from "../../queue/views/summary.ts";
import { readSummary, stagedPack } from "../../repo/deliver/bundle.ts";
import { keptCommits } from "../../repo/kept/places.ts";
import { warning } from "../../run/events.ts";
import { drive } from "../../run/pipeline.ts";
import { snapshotOf, withQueue } from "../../run/plan.ts";
import type { Runtime } from "../../run/runtime.ts";
import { stagedIn } from "../../run/turns.ts";
import { loadWorkers } from "../../workers/file.ts";
import { UNDELIVERED_ARTIFACT } from "../names.ts";
import { type Dispatched, grant, workflowBranch } from "./dispatch.ts";
import type { ActivationFile, Judged } from "./files.ts";
import { isDetached, MAX_ANCHOR_LAG_COMMITS, type Runner } from "./open.ts";
import { believedVerdicts, readOutcome, readPlan } from "./transport.ts";

/** What the runner itself knows. */
interface PublishOptions {
  /** How the agent's job ended. Given this, a directory with nothing usable cancels the Claim. */
  agentResult?: string;
  /** What the stage that ran the checks found. */
  verdicts?: Judged;
  /** On GitHub Actions, the only pool to grant from unless the worker asks for another. */
  pool?: string;
}

export interface Publication {
  claims: {
    claim_id: string;
    work_id: string;
    outcome?: "yielded" | "completed" | "cancelled";
    delivery: "none" | "pending" | "verified" | "failed";
    /** The state of the Work now. */
    state: WorkState;
    /** Whether the Work has just failed or run out of attempts. */
    failed: boolean;
  }[];
  /** What the worker asked for. Outside GitHub Actions, it is the runner's to honour. */
  dispatch_next: DispatchRequest[];
  /** What was granted and launched next. */
  next: Dispatched[];
}

/** Only intents, commits and a report come from `dir`, and none of them is trusted. */
export async function publishStage(
  runner: Runner,
  file: ActivationFile,
  dir: string,
  options: PublishOptions,
): Promise<Publication> {
  const { assignment } = file;
  const first = await firstPublication(runner, assignment, dir);
  if (first !== undefined) return first;
  const { plan, run } = await readPlan(runner, file);
  const { agentResult } = options;
  const { outcome, admitted } = await readOutcome(runner, plan, dir, agentResult);
  const verdicts = believedVerdicts(plan, admitted, options.verdicts, agentResult !== undefined);

  // Someone who cancels a run does not want another at once. The next sweep grants it, as it does
  // after a fault here, which must not keep this Claim from its settlement.
  const follow = agentResult === "cancelled"
    ? undefined
    : await follower(runner, options.pool).catch(warning(runner.runtime));
  let dispatch_next: DispatchRequest[] = [];
  let following: Promise<Dispatched[]> | undefined;
  const free = (requests: DispatchRequest[]): void => {
    dispatch_next = requests;
    following = follow?.(requests);
    following?.catch(() => {});
  };
  const { signal } = new AbortController();
  const job = { runtime: pointingToArtifact(runner), run, signal, slot: { isShared: false, free } };
  try {
    await drive(job, plan, { outcome, verdicts });
    if (runner.job) await removeIfDelivered(runner, assignment, join(dir, COMMITS_DIR));
  } finally {
    await Promise.allSettled([following]);
  }
  const next = await following ?? [];
  // A run in flight notices a rewind by its grant. When none follows, only the anchor can.
  const isLast = next.every(({ assignments }) => assignments.length === 0);
  await runner.advanceAnchor(isLast ? 0 : MAX_ANCHOR_LAG_COMMITS);
  return { claims: await standings(runner, assignment), dispatch_next, next };
}

/** The runner's runtime, whose warnings of undelivered work point to the artifact if this is a job. */
function pointingToArtifact({ runtime, job }: Runner): Runtime {
  if (job === undefined) return runtime;
  return {
    ...runtime,
    emit(event): void {
      const isKept = event.type === "warning" && event.code === "work_undelivered" && event.hint;
      const hint =
        `gh run download ${job.run_id} --name ${UNDELIVERED_ARTIFACT}, then give each .pack to git unpack-objects`;
      runtime.emit(isKept ? { ...event, hint } : event);
    },
  };
}

/** A job's disk does not last, so the workflow saves the bundle as an artifact unless it is removed here. */
async function removeIfDelivered(
  { project, runtime }: Runner,
  { claims }: Assignment,
  bundle: string,
): Promise<void> {
  const { claim_id } = claims[0]!;
  const { settlement } = await runtime.ledger.read((state) => claimById(state, claim_id));
  const isUnpushed = settlement?.kind !== "verified" && "path" in stagedPack(bundle);
  if (!isUnpushed && !keptCommits(project, claim_id) && !readSummary(bundle)) remove(bundle);
}

/** The answer that this run was given, if it has published before. It may not have received it. */
async function firstPublication(
  runner: Runner,
  assignment: Assignment,
  dir: string,
): Promise<Publication | undefined> {
  const { runtime, job } = runner;
  const snapshot = await runtime.ledger.read((state) => {
    const dispatch = dispatches.get(state, numberOf(assignment.dispatch_id));
    if (dispatch?.state !== "released" && dispatch?.state !== "suspended") return undefined;
    const isOwn = (job ? sameJson(job, dispatch.run) : isDetached(dispatch.run)) &&
      dispatch.worker_agent_id !== undefined && sameJson(assignmentOf(state, dispatch), assignment);
    const wasFenced = dispatch.claims.some((id) =>
      claimById(state, id).cancellation?.cause === "run_lost"
    );
    return isOwn && !wasFenced ? snapshotOf(runtime, state, assignment) : undefined;
  });
  if (snapshot === undefined) return undefined;
  const claims = await standings(runner, assignment);
  const plan = { kind: "agent", snapshot: await withQueue(runtime, snapshot) } as const;
  const { outcome } = await readOutcome(runner, plan, dir, "cancelled");
  const dispatch_next = stagedIn(plan.snapshot, outcome).claims
    .flatMap((staged, index) => claims[index]!.delivery === "none" ? [] : staged.dispatch_next);
  return { claims, dispatch_next, next: [] };
}

function standings({ runtime }: Runner, { claims }: Assignment): Promise<Publication["claims"]> {
  const now = timestamp(runtime.clock.now());
  return runtime.ledger.read((state) =>
    claims.map(({ claim_id, work_id }) => {
      const { position, completion, cancellation, settlement } = claimById(state, claim_id);
      const work = workAt(state, position);
      const exhausted = work.phase.kind === "cancelled" &&
        work.phase.cause === "attempts_exhausted";
      return {
        claim_id,
        work_id,
        outcome: cancellation ? "cancelled" : completion?.outcome,
        delivery: settlement?.kind ?? (completion ? "pending" : "none"),
        state: summaryOf(state, work, now).state,
        failed: exhausted || settlement?.kind === "failed" && settlement.counts_as === undefined,
      };
    })
  );
}

/** Throws if a Work of the dispatch cannot go on without a person. */
export function assertDelivered({ claims }: Publication): void {
  const failed = claims.find(({ failed }) => failed);
  if (failed === undefined) return;
  const message = `Work ${JSON.stringify(failed.work_id)} failed or ran out of attempts`;
  throw new RepriseError("work_failed", message, commandLine("show", failed.work_id));
}

/** Returns what grants and launches the next Work, on GitHub Actions. */
async function follower(
  runner: Runner,
  pool: string | undefined,
): Promise<((requests: DispatchRequest[]) => Promise<Dispatched[]>) | undefined> {
  const ref = await workflowBranch(runner);
  if (ref === undefined) return undefined;
  // These files are as old as the run, so they are not deployed.
  const workers = loadWorkers(runner.project.root);
  return (requests) => {
    const others = requests.filter((request) => (pool ?? request.pool) !== request.pool)
      .map(({ pool, ...limits }) => ({ pools: [pool], ...limits }));
    const wanted = [{ pools: pool === undefined ? undefined : [pool] }, ...others];
    return Promise.all(wanted.map((one) => grant(runner, ref, workers, one)));
  };
}
