/** Publication, readback and settlement of what an agent left in a directory. @module */

import { join } from "node:path";
import { headOf, openDestination } from "../../branches/destination.ts";
import { exists } from "../../git/files.ts";
import { readIntents } from "../../outputs/intents_file.ts";
import { type DispatchRequest, foldIntents } from "../../outputs/staged.ts";
import { sameJson } from "../../protocol/canonical.ts";
import { isRepriseError, RepriseError } from "../../protocol/errors.ts";
import { DEFAULT_RESULT_TOOL } from "../../protocol/names.ts";
import { commandLine } from "../../protocol/text.ts";
import { timestamp } from "../../protocol/time.ts";
import type { Assignment, Snapshot, WorkState } from "../../protocol/types/mod.ts";
import { assignmentOf } from "../../queue/lifecycle/assignment.ts";
import type { State } from "../../queue/state/layer.ts";
import { claimById, dispatches, numberOf, workAt } from "../../queue/state/tables.ts";
import { summaryOf } from "../../queue/views/summary.ts";
import { conclude } from "../../runtime/conclusion.ts";
import { warn } from "../../runtime/report.ts";
import { failedRun, type RunEnd } from "../../runtime/run_end.ts";
import { activate, listQueueIn, snapshotOf } from "../../runtime/stages/activate.ts";
import { loadWorkers } from "../../workers/file.ts";
import { MAX_ANCHOR_LAG_COMMITS } from "../anchor.ts";
import { runOf } from "./activate.ts";
import { type Dispatched, grant, siteOf } from "./dispatch.ts";
import { type ActivationFile, COMMITS_DIR, INTENTS_FILE, readReport } from "./files.ts";
import { REPORT_FILE } from "./files.ts";
import { isDetached, type Runner } from "./open.ts";

/** What the runner itself knows. */
export interface PublishOptions {
  /** How the agent's job ended. Given this, a directory with nothing usable cancels the Claim. */
  agentResult?: string;
  /** On GitHub Actions, the only pool to grant from unless the worker asks for another. */
  pool?: string;
}

/** What a publication came to. */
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

/** The snapshot is made again from the ledger. Only intents, commits and a report come from `dir`. */
export async function publishStage(
  runner: Runner,
  { assignment, checkout }: ActivationFile,
  dir: string,
  options: PublishOptions,
): Promise<Publication> {
  const { runtime } = runner;
  const first = await firstPublication(runner, assignment, dir);
  if (first !== undefined) return first;
  const run = await runOf(runner, assignment, "bound");
  const activation = await activate(runtime, assignment, run, DEFAULT_RESULT_TOOL);
  const { snapshot } = activation;
  const { checkout_ref, replaces } = snapshot.claims[0]!;
  const pin = checkout_ref ?? replaces?.checkout_ref;
  if (pin !== undefined && checkout !== undefined && checkout.commit !== pin.commit) {
    const message = `The activation does not start from the pinned commit ${pin.commit}`;
    throw new RepriseError("assignment_invalid", message);
  }
  snapshot.checkout = checkout && { ...checkout, path: join(dir, COMMITS_DIR) };
  await listQueueIn(runtime, snapshot);
  const end = await endOf(runner, snapshot, dir, options);

  // Someone who cancels a run does not want another at once. The next sweep grants it.
  const follow = options.agentResult === "cancelled" ? undefined : await follower(runner, options);
  let dispatch_next: DispatchRequest[] = [];
  let following: Promise<Dispatched[]> | undefined;
  const free = (requests: DispatchRequest[]): void => {
    dispatch_next = requests;
    following = follow?.(requests);
    following?.catch(() => {});
  };
  try {
    await conclude(runtime, activation, end, { slot: { isShared: false, free } });
  } finally {
    await Promise.allSettled([following]);
  }
  const next = await following ?? [];
  // A run in flight notices a rewind by its grant. When none follows, only the anchor can.
  const isLast = next.every(({ assignments }) => assignments.length === 0);
  await runner.advanceAnchor(isLast ? 0 : MAX_ANCHOR_LAG_COMMITS);
  return { claims: await standings(runner, assignment), dispatch_next, next };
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
    return isOwn && !wasFenced
      ? snapshotOf(runtime, state, assignment, DEFAULT_RESULT_TOOL)
      : undefined;
  });
  if (snapshot === undefined) return undefined;
  const claims = await standings(runner, assignment);
  await listQueueIn(runtime, snapshot);
  const { intents } = await endOf(runner, snapshot, dir, { agentResult: "cancelled" });
  const dispatch_next = foldIntents(snapshot, intents).claims
    .flatMap((staged, index) => claims[index]!.delivery === "none" ? [] : staged.dispatch_next);
  return { claims, dispatch_next, next: [] };
}

function standings({ runtime }: Runner, { claims }: Assignment): Promise<Publication["claims"]> {
  const now = timestamp(runtime.clock.now());
  return runtime.ledger.read((state) =>
    claims.map(({ claim_id }) => standing(state, claim_id, now))
  );
}

/** Throws if a Work of the dispatch cannot go on without a person. */
export function assertDelivered({ claims }: Publication): void {
  const failed = claims.find(({ failed }) => failed);
  if (failed === undefined) return;
  const message = `Work ${JSON.stringify(failed.work_id)} failed or ran out of attempts`;
  throw new RepriseError("work_failed", message, commandLine("show", failed.work_id));
}

function standing(state: State, claim_id: string, now: string): Publication["claims"][number] {
  const { position, completion, cancellation, settlement } = claimById(state, claim_id);
  const work = workAt(state, position);
  const exhausted = work.phase.kind === "cancelled" && work.phase.cause === "attempts_exhausted";
  return {
    claim_id,
    work_id: work.id,
    outcome: cancellation ? "cancelled" : completion?.outcome,
    delivery: settlement?.kind ?? (completion ? "pending" : "none"),
    state: summaryOf(state, work, now).state,
    failed: exhausted || settlement?.kind === "failed" && settlement.counts_as === undefined,
  };
}

/** Returns what grants the next Work. Nothing that it lacks may keep this Claim from its settlement. */
async function follower(
  runner: Runner,
  { pool }: PublishOptions,
): Promise<((requests: DispatchRequest[]) => Promise<Dispatched[]>) | undefined> {
  try {
    const site = await siteOf(runner);
    if (site === undefined) return undefined;
    // These files are as old as the run, so they are not deployed.
    const workers = Object.fromEntries(
      loadWorkers(runner.project.root).map(({ name, contract }) => [name, contract]),
    );
    return (requests) => {
      const others = requests.filter((request) => (pool ?? request.pool) !== request.pool)
        .map(({ pool, ...limits }) => ({ pools: [pool], ...limits }));
      const wanted = [{ pools: pool === undefined ? undefined : [pool] }, ...others];
      return Promise.all(wanted.map((one) => grant(runner, site, workers, one)));
    };
  } catch (error) {
    if (!isRepriseError(error)) throw error;
    warn(runner.runtime, error);
  }
}

async function endOf(
  runner: Runner,
  snapshot: Snapshot,
  dir: string,
  { agentResult }: PublishOptions,
): Promise<RunEnd> {
  const report = await readReport(dir);
  const isForeign = report !== undefined && report.worker_agent_id !== snapshot.worker_agent_id;
  const isEmpty = ![INTENTS_FILE, REPORT_FILE].some((name) => exists(join(dir, name)));
  if (isForeign || isEmpty) {
    const fault = isForeign ? "is the outcome of another dispatch" : `has no ${INTENTS_FILE}`;
    if (agentResult === undefined) {
      const hint = "name what `reprise agent` wrote, or give up with --agent-result failure";
      throw new RepriseError("input_invalid", `${dir} ${fault}`, hint);
    }
    const cause = agentResult === "cancelled" ? "interrupted" : "engine_failed";
    return failedRun({ cause, detail: "the agent's job left no outcome" });
  }
  let intents: unknown[];
  try {
    intents = readIntents(join(dir, INTENTS_FILE));
  } catch (error) {
    if (!isRepriseError(error, "file_unreadable", "input_too_large")) throw error;
    return failedRun({ cause: "missing_finish", detail: error.message });
  }
  const end: RunEnd = { ...report, intents };
  if (agentResult === "cancelled") return { ...end, failure: { cause: "interrupted" } };
  // Only the agent's own job says that no agent was paid for.
  if (end.failure?.cause === "bad_luck") end.failure.cause = "late_bad_luck";
  const isFalse = end.failure?.cause === "branch_moved" && !await hasMoved(runner, snapshot);
  return isFalse ? { ...end, failure: undefined } : end;
}

async function hasMoved({ project, runtime }: Runner, { checkout }: Snapshot): Promise<boolean> {
  if (checkout?.branch === undefined) return false;
  const context = { project, forge: runtime.forge?.branches };
  const destination = await openDestination(context, checkout.repository, "CHECKOUT");
  return await headOf(destination, checkout.branch) !== checkout.tip;
}
