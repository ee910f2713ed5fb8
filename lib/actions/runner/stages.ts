/**
 * The stages before publication. Each is a process of its own, which runs one part of the pipeline
 * and hands its value on: the plan, the outcome or the verdicts.
 *
 * @module
 */
import { cpSync } from "node:fs";
import { join } from "node:path";
import { fetchForChildren } from "../../host/self.ts";
import type { Cancellation } from "../../ports/delivery.ts";
import { shortened } from "../../protocol/cut.ts";
import { isRepriseError, RepriseError } from "../../protocol/errors.ts";
import { MAX_AGENT_REASON_CHARS } from "../../protocol/limits.ts";
import { COMMITS_DIR, SNAPSHOT_FILE } from "../../protocol/names.ts";
import { toDetail } from "../../protocol/text.ts";
import type { Assignment, Snapshot } from "../../protocol/types/mod.ts";
import { isOpen } from "../../queue/lifecycle/claim.ts";
import { claimById } from "../../queue/state/tables.ts";
import { type AgentWork, stopsToWait } from "../../run/agent.ts";
import { warning } from "../../run/events.ts";
import { withinTime } from "../../run/job.ts";
import { processLauncher } from "../../run/launchers/process.ts";
import { badLuck } from "../../run/luck.ts";
import { evaluate } from "../../run/pipeline.ts";
import { makePlan, type Plan, planOf } from "../../run/plan.ts";
import { roundOfChecksMs } from "../../workers/checks.ts";
import { engineName, loadWorker, withEngine } from "../../workers/file.ts";
import type { Worker } from "../../workers/worker.ts";
import { earlierRun, offerBundle, passBundleOn } from "../handover/undelivered.ts";
import { type AgentRun, handOver, takeOver } from "../handover/workspace.ts";
import { HANDOVER } from "../names.ts";
import {
  ACTIVATION_FILE,
  type ActivationFile,
  FINISHED_DIR,
  type Judged,
  makeEmptyDirectory,
  readReport,
  type Report,
  REPORT_FILE,
  writeLines,
} from "./files.ts";
import type { Runner } from "./open.ts";
import { packVerdicts, readOutcome, readPlan, runOf, writeOutcome } from "./transport.ts";

const LATE: Cancellation = { cause: "timeout", detail: "the agent's deadline passed" };
const INTERRUPTED = badLuck("the agent was interrupted", "ran");

/**
 * Binds the run, and writes the snapshot for the agent's stage and the activation for the trusted ones.
 * `earlier` is the outcome of an earlier run, whose agent may have finished the work.
 */
export async function activateStage(
  runner: Runner,
  { finished_run_id: _hint, ...assignment }: Assignment,
  out: string,
  { worker: expectedWorker = assignment.worker, earlier }: { worker?: string; earlier?: string },
): Promise<Snapshot> {
  const { project, runtime } = runner;
  if (assignment.worker !== expectedWorker) {
    const message = `The assignment is for worker ${assignment.worker}, not ${expectedWorker}`;
    throw new RepriseError("assignment_invalid", message);
  }
  const worker = loadWorker(project.root, assignment.worker);
  makeEmptyDirectory(out);
  runtime.ledger.assertWritable();
  const run = await runOf(runner, assignment, "started");
  const launcher = processLauncher(project, worker);
  const report = earlier === undefined ? undefined : await readReport(earlier);
  const handed = report && { worker_agent_id: report.worker_agent_id, dir: earlier! };
  const assertFit = (seen: Snapshot): Promise<void> => assertStillWanted(runner, seen, worker);
  const plan = await makePlan({ runtime, run, launcher, handed, assertFit }, assignment);
  if (plan.kind === "released") throw plan.error;
  await using _workspace = removingWorkspace(runner, plan);
  if (plan.finished !== undefined) {
    const dir = join(out, FINISHED_DIR);
    makeEmptyDirectory(dir);
    await writeOutcome(runner, plan, plan.finished, dir, launcher);
    writeLines(join(dir, REPORT_FILE), [{ worker_agent_id: plan.snapshot.worker_agent_id }]);
  }
  const { snapshot, finishedIn } = plan;
  const activation: ActivationFile = {
    assignment,
    checkout: snapshot.checkout,
    finished_in: finishedIn,
    engine: engineName(withEngine(worker, snapshot.engine)),
    earlier_run_id: await runtime.ledger.read((state) =>
      earlierRun(state, assignment.claims[0]!.claim_id)
    ),
  };
  const mustYield = !worker.resumesOnRunners && { must_yield: true };
  writeLines(join(out, SNAPSHOT_FILE), [{ ...snapshot, ...mustYield }]);
  writeLines(join(out, ACTIVATION_FILE), [activation]);
  return snapshot;
}

/** A runner may start long after its grant, and with other worker files. */
async function assertStillWanted(
  { runtime }: Runner,
  snapshot: Snapshot,
  worker: Worker,
): Promise<void> {
  if (worker.contract !== snapshot.assignment.contract) {
    throw new RepriseError(
      "contract_changed",
      `The file of worker ${worker.name} here does not have the contract that was granted`,
      `reprise deploy ${worker.name}`,
    );
  }
  if (runtime.clock.now() >= Date.parse(snapshot.deadline)) {
    throw new RepriseError("claim_closed", "The deadline passed before the run started");
  }
  const isWanted = await runtime.ledger.read((state) =>
    snapshot.claims.some(({ claim_id }) => isOpen(claimById(state, claim_id)))
  );
  if (!isWanted) throw new RepriseError("claim_closed", "The Work was cancelled before it started");
}

/** The directories in which earlier runs have left something for an agent's stage. */
interface Inherited {
  /** The handover of a worker that stopped on another runner. */
  resume?: string;
  /** The bundle whose commits a new worker is offered. */
  undelivered?: string;
  /** An outcome that activation has found. No agent runs then. */
  finished?: string;
}

/** Runs the agent, and leaves its outcome in `out`. It reads no ledger, and needs no token that can write. */
export async function agentStage(
  runner: Runner,
  snapshot: Snapshot,
  out: string,
  interrupt: AbortSignal,
  { resume, undelivered, finished }: Inherited,
): Promise<Report> {
  const stop = new AbortController();
  interrupt.addEventListener("abort", () => stop.abort(INTERRUPTED));
  const { project, runtime } = runner;
  const { assignment: { dispatch_id, resumes }, worker_agent_id, epoch } = snapshot;
  const worker = withEngine(loadWorker(project.root, snapshot.assignment.worker), snapshot.engine);
  const launcher = processLauncher(project, worker);
  const plan = planOf(snapshot, snapshot.checkout);
  makeEmptyDirectory(out);
  const reported = (report: Omit<Report, "worker_agent_id">): Report => {
    writeLines(join(out, REPORT_FILE), [{ worker_agent_id, ...report }]);
    return { worker_agent_id, ...report };
  };
  if (plan.kind === "landing") return reported({});
  if (finished && (await readReport(finished))?.worker_agent_id === worker_agent_id) {
    cpSync(finished, out, { recursive: true });
    return reported({});
  }
  if (runner.job) await fetchForChildren("tools", ...worker.sandbox ? ["sandbox" as const] : []);

  const run = (): AgentRun => {
    const workspace = runtime.workspaces.ensure(dispatch_id, worker_agent_id);
    return { runner, worker, snapshot, workspace, secrets: launcher.secrets!, signal: interrupt };
  };
  await using _workspace = removingWorkspace(runner, plan);
  try {
    if (resumes) await takeOver(run(), resume);
  } catch (error) {
    // A person can mend the path and run the stage again. In a job, the worker is replaced.
    if (runner.job === undefined || !isRepriseError(error, "usage", "input_invalid")) throw error;
    return reported({ failure: { cause: "replaced", detail: toDetail(error.message) } });
  }
  if (undelivered) await offerBundle(runner, plan, undelivered).catch(warning(runtime));

  // The time that the run spent waiting for a machine counts, because the ledger counts it.
  // The job that runs the checks comes after this one, and must fit before the deadline too.
  const ms = Date.parse(snapshot.deadline) - runtime.clock.now() - roundOfChecksMs(worker);
  // Nobody believes the checks that run here. They serve only to tell an agent that can still mend.
  const carried = launcher.resumable ? {} : { verdicts: () => ({}) };
  const untilMs = runtime.clock.elapsed() + ms;
  using job = withinTime({ runtime, launcher, signal: stop.signal, untilMs }, ms, LATE);
  const { outcome, verdicts } = await evaluate(job, plan, carried) as AgentWork;
  const staged = await writeOutcome(runner, plan, outcome, out, launcher);
  if (undelivered && !staged.outcome) passBundleOn(undelivered, join(out, COMMITS_DIR));
  const { failure, used, last_words } = outcome;
  const isHandedOver = stopsToWait(snapshot, staged, outcome) && !snapshot.must_yield &&
    worker.resumesOnRunners && await handOver(run(), outcome.intents, join(out, HANDOVER));
  return reported({
    ...isHandedOver && { handed_over: true, epoch },
    failure: failure && { ...failure, detail: toDetail(failure.detail ?? "") },
    used,
    last_words: last_words && shortened(last_words, MAX_AGENT_REASON_CHARS),
    ...Object.keys(verdicts).length > 0 && { checked: verdicts },
  });
}

/** Runs a worker's checks on the outcome in `dir`. It writes nothing, so its tokens only read. */
export async function judgeStage(
  runner: Runner,
  file: ActivationFile,
  dir: string,
  signal: AbortSignal,
): Promise<Judged> {
  const { project, runtime, runtime: { clock } } = runner;
  const { plan } = await readPlan(runner, file);
  const { outcome, admitted } = await readOutcome(runner, plan, dir);
  // An agent's job that admits a failure gains nothing by it, and need not be checked again.
  if (Object.values(admitted).some(({ rejection }) => rejection)) return packVerdicts(plan, {});
  const worker = loadWorker(project.root, file.assignment.worker);
  if (runner.job && worker.sandbox) await fetchForChildren("sandbox");
  await using _workspace = removingWorkspace(runner, plan);
  // This stage cannot renew the dispatch, so a landing waits for its turn only until the deadline.
  const untilMs = clock.elapsed() + Date.parse(plan.snapshot.deadline) - clock.now();
  const job = { runtime, launcher: processLauncher(project, worker), signal, untilMs };
  const { verdicts } = await evaluate(job, plan, { outcome });
  if (signal.aborted) throw new RepriseError("machine_fault", "The checks were interrupted");
  return packVerdicts(plan, verdicts);
}

/** A stage's workspace does not outlast it. */
function removingWorkspace(
  { runtime: { workspaces } }: Runner,
  { snapshot }: Plan,
): AsyncDisposable {
  return {
    async [Symbol.asyncDispose](): Promise<void> {
      const workspace = workspaces.find(snapshot.assignment.dispatch_id);
      if (workspace !== undefined) await workspaces.remove(workspace);
    },
  };
}
