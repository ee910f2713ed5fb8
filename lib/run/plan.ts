/** The first value of the pipeline: what a run may know, and where its work starts. @module */

import type { Started } from "../ports/delivery.ts";
import { sameJson } from "../protocol/canonical.ts";
import { isRepriseError, RepriseError } from "../protocol/errors.ts";
import { PROTOCOL_VERSION } from "../protocol/limits.ts";
import { DEFAULT_RESULT_TOOL } from "../protocol/names.ts";
import { toDetail } from "../protocol/text.ts";
import { timestamp } from "../protocol/time.ts";
import type {
  Assignment,
  CheckoutView,
  DispatchId,
  Run,
  Snapshot,
  WorkerActor,
} from "../protocol/types/mod.ts";
import { assignmentOf } from "../queue/lifecycle/assignment.ts";
import { leftToRun } from "../queue/lifecycle/budgets.ts";
import { assertHolder } from "../queue/lifecycle/claim.ts";
import type { State } from "../queue/state/layer.ts";
import type { DispatchRecord } from "../queue/state/records.ts";
import * as tables from "../queue/state/tables.ts";
import { assertNoEarlierRival } from "../queue/views/branches.ts";
import { checksView, claimView, neighboursOf, queueView } from "../queue/views/inputs.ts";
import type { Worker } from "../workers/worker.ts";
import { bindRun, release } from "./dispatches.ts";
import { reportClaim } from "./events.ts";
import { findFinishedWork, type FinishedWork, type HandedOutcome } from "./finished_work.ts";
import type { Launcher } from "./launchers/port.ts";
import { cancellationFor, Cancelled, checkNotRun } from "./luck.ts";
import type { Runtime } from "./runtime.ts";

/** What one activation is to do. */
export type Plan = AgentPlan | LandingPlan;

/** An agent works on one or more Claims. One with a checkout has a single Claim, and a start. */
export interface AgentPlan {
  kind: "agent";
  snapshot: Snapshot;
  started?: Started;
  /** No agent runs, because those of these earlier dispatches have finished the work already. */
  finishedIn?: DispatchId[];
}

/** Trusted code merges a Work's commits into its target. No agent runs. */
export interface LandingPlan {
  kind: "landing";
  snapshot: Snapshot;
  started: Started;
}

/** A new plan, or a dispatch that could not be planned and has been given up. */
type Planned =
  | Plan & { finishedIn?: DispatchId[]; finished?: FinishedWork["outcome"] }
  | { kind: "released"; error: unknown };

/** The process that makes a plan. */
interface Planner {
  runtime: Runtime;
  run: Run;
  launcher: Launcher;
  /** The outcome of an earlier run, which may hold finished work. */
  handed?: HandedOutcome;
  /** Called once the run holds the dispatch. What it throws gives the dispatch up. */
  assertFit?(snapshot: Snapshot): Promise<void>;
}

/**
 * Binds the run to its dispatch, takes the snapshot, and fixes the start. If an earlier Claim has
 * finished the work, the plan has that Claim's start, and comes with its outcome.
 */
export async function makePlan(planner: Planner, assignment: Assignment): Promise<Planned> {
  const { runtime, run, handed, launcher: { worker, listsQueueOnDemand } } = planner;
  let held: Snapshot | undefined;
  try {
    held = await bind(runtime, assignment, run, worker.resultTool);
    const findStart = (): Promise<CheckoutView | undefined> => startOf(runtime, held!, worker);
    const finished = await findFinishedWork(runtime, held, { findStart, handed });
    announce(runtime, held, finished);
    await planner.assertFit?.(held);
    assertHasChecks(worker, held);
    if (finished !== undefined) {
      const plan = planOf(await withQueue(runtime, held), finished.start);
      const earlier = new Set(finished.earlier.values().map(({ dispatch }) => dispatch.id));
      return { ...plan, finishedIn: [...earlier], finished: finished.outcome };
    }
    const start = await findStart();
    return planOf(listsQueueOnDemand ? held : await withQueue(runtime, held), start);
  } catch (error) {
    // Whoever has not proved to hold the dispatch must not be able to end it.
    if (held === undefined && !isRepriseError(error, "input_resolution")) throw error;
    const { cause, detail } = cancellationFor(error, "not_started");
    const { dispatch_id } = assignment;
    const { epoch } = held ??
      await runtime.ledger.read((state) => tables.dispatchById(state, dispatch_id));
    const why = { cause, detail: detail && toDetail(detail) };
    await release(runtime, { dispatch_id, epoch, evidence: "run_ended", ...why });
    for (const { claim_id } of assignment.claims) await reportClaim(runtime, claim_id);
    return { kind: "released", error };
  }
}

/** Makes another process's plan again. All but its start comes from the ledger. */
export async function remakePlan(
  runtime: Runtime,
  assignment: Assignment,
  run: Run,
  start: CheckoutView | undefined,
): Promise<Plan> {
  return planOf(await withQueue(runtime, await bind(runtime, assignment, run)), start);
}

/** The plan that a snapshot describes. A landing must be given its start. */
export function planOf(seen: Snapshot, start: CheckoutView | undefined): Plan {
  const snapshot = { ...seen, checkout: start };
  const claim = snapshot.claims[0]!;
  const started = start && { claim, start, contract: snapshot.contract };
  if (claim.landing === undefined) return { kind: "agent", snapshot, started };
  if (started !== undefined) return { kind: "landing", snapshot, started };
  throw new RepriseError("input_resolution", "The landing's start is not known");
}

/** Checks an assignment against the ledger, and binds the run if it is not bound yet. */
async function bind(
  runtime: Runtime,
  assignment: Assignment,
  run: Run,
  resultTool?: string,
): Promise<Snapshot> {
  const { ledger } = runtime;
  const { dispatch_id } = assignment;
  const dispatch = await ledger.read((state) => granted(state, assignment));
  if (dispatch.state !== "bound") await bindRun(runtime, dispatch_id, run);
  return ledger.read((state) => {
    const dispatch = tables.dispatchById(state, dispatch_id);
    const { epoch, worker_agent_id } = dispatch;
    assertHolder(dispatch, holderOf(run, { epoch, worker_agent_id: worker_agent_id! }));
    return snapshotOf(runtime, state, assignment, resultTool);
  });
}

/** Whom a run speaks as when it writes for its Claims. */
export function holderOf(
  run: Run,
  { worker_agent_id, epoch }: Pick<Snapshot, "worker_agent_id" | "epoch">,
): WorkerActor {
  return { role: "worker", id: worker_agent_id, run, epoch };
}

function granted(state: State, assignment: Assignment): DispatchRecord {
  const { queue_id, dispatch_id } = assignment;
  const { id } = tables.queueOf(state);
  if (id !== queue_id) {
    const message = `The assignment is for queue ${queue_id}, and the branch holds ${id}`;
    throw new RepriseError("assignment_invalid", message);
  }
  const dispatch = dispatchOfGrant(state, assignment);
  if (sameJson(assignmentOf(state, dispatch), assignment)) return dispatch;
  const message = `The assignment differs from what the ledger granted to ${dispatch_id}`;
  throw new RepriseError("assignment_invalid", message);
}

/** The dispatch that an assignment names, if the ledger has its grant. */
export function dispatchOfGrant(
  state: State,
  { dispatch_id, grant_id }: Assignment,
): DispatchRecord {
  const dispatch = tables.dispatches.get(state, tables.numberOf(dispatch_id));
  if (dispatch?.granted.commit_id === grant_id) return dispatch;
  const message = `The ledger lacks grant ${grant_id}: it was rewound, or the assignment is forged`;
  throw new RepriseError("assignment_invalid", message);
}

/** What the run of a dispatch sees, but for the listing of the queue. */
export function snapshotOf(
  { forge, clock }: Runtime,
  state: State,
  assignment: Assignment,
  resultTool: string = DEFAULT_RESULT_TOOL,
): Snapshot {
  const dispatch = tables.dispatchById(state, assignment.dispatch_id);
  const { epoch, deadline, delivered = {} } = dispatch;
  return {
    version: PROTOCOL_VERSION,
    assignment,
    worker_agent_id: dispatch.worker_agent_id!,
    epoch,
    // A landing's own is renewed in small steps, and says nothing of how long it may wait in line.
    deadline: dispatch.landing ? assignment.deadline : deadline,
    contract: tables.contracts.get(state, dispatch.contract)!,
    result_tool: resultTool,
    claims: assignment.claims.map((assigned) => {
      const work = tables.workById(state, assigned.work_id);
      const left = leftToRun(state, work, timestamp(clock.now()));
      return { ...claimView(state, assigned), ...left && { left } };
    }),
    delivered,
    // A worker may have got its further engines since the grant.
    engine: dispatch.engine ?? tables.workerByName(state, dispatch.worker).engines?.[0]?.name,
    ...dispatch.refused && { waited_for_model: true },
    queue: { total: tables.totalsOf(state).work, work: [], workers: [] },
    repository: forge?.repository,
    checks: checksView(state, dispatch),
  };
}

/** The snapshot with the queue listed. */
export async function withQueue({ ledger, clock }: Runtime, snapshot: Snapshot): Promise<Snapshot> {
  if (snapshot.queue.workers.length > 0) return snapshot;
  const queue = await ledger.read((state) => ({
    ...queueView(state, timestamp(clock.now())),
    ...neighboursOf(state, tables.workById(state, snapshot.claims[0]!.work_id)),
  }));
  return { ...snapshot, queue };
}

function announce(
  { emit }: Runtime,
  { assignment: { worker }, claims, epoch }: Snapshot,
  finished?: FinishedWork,
): void {
  for (const { work_id, claim_id, activation, landing } of claims) {
    const finished_in = finished?.earlier.get(claim_id)?.claim.id;
    if (landing) emit({ type: "landing", work_id, claim_id, branch: landing.branch });
    else if (finished_in) emit({ type: "redelivering", work_id, claim_id, finished_in });
    else if (!finished) {
      emit({ type: "started", work_id, claim_id, worker, activation, resumed: epoch > 0 });
    }
  }
}

/** No agent is paid on a machine whose worker file lacks a check that the ledger will ask for. */
function assertHasChecks(worker: Worker, { checks }: Snapshot): void {
  const lacking = checks?.required.find(({ name, when }) =>
    !worker.checks.some((check) => check.name === name && [when, "always"].includes(check.when))
  );
  if (lacking === undefined) return;
  const why = `the worker that was deployed has it, and this machine's ${worker.name} does not`;
  throw checkNotRun(lacking, why);
}

/** An agent that has waited goes on from its old start, however the branches have moved since. */
async function startOf(
  { ledger, workspaces, branches }: Runtime,
  { assignment: { dispatch_id, resumes }, claims, contract, epoch }: Snapshot,
  worker: Worker,
): Promise<CheckoutView | undefined> {
  if (resumes !== undefined) {
    const { handover } = await ledger.read((state) => tables.dispatchById(state, dispatch_id));
    return handover?.checkout as CheckoutView | undefined;
  }
  if (epoch > 0) {
    // It was there at the grant, but a supervisor that stalled since may have been replaced.
    const workspace = workspaces.find(dispatch_id);
    if (workspace !== undefined) return workspace.checkout;
    throw new Cancelled({ cause: "replaced", detail: "its workspace is gone" });
  }
  // Git cannot hold the branches `a` and `a/b` together. Neither need exist yet, so no listing shows it.
  for (const { claim_id, branch } of claims) {
    if (branch !== undefined) await ledger.read((state) => assertNoEarlierRival(state, claim_id));
  }
  const claim = claims[0]!;
  return worker.checkout || claim.landing ? await branches.findStart(claim, contract) : undefined;
}
