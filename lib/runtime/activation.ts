/**
 * The stages of one dispatch, chained on one machine.
 *
 * @module
 */
import { isRepriseError } from "../protocol/errors.ts";
import { toDetail } from "../protocol/text.ts";
import type { Assignment, Run } from "../protocol/types/mod.ts";
import { dispatchById } from "../queue/state/tables.ts";
import { conclude, type Slot } from "./conclusion.ts";
import type { Launcher } from "./launchers/port.ts";
import { reportClaim } from "./report.ts";
import type { Runtime } from "./runtime.ts";
import { activate, type Activation, assertBranchesFit } from "./stages/activate.ts";
import { release } from "./stages/release.ts";
import { runSteps } from "./steps/run.ts";
import type { Workspace } from "./workspace.ts";

/** A dispatch that this process may launch. */
export interface Job {
  assignment: Assignment;
  run: Run;
  launcher: Launcher;
  /** Ends the agent early. Its reason is the cancellation to record. */
  signal: AbortSignal;
  slot: Slot;
}

/** Runs a dispatch until it is released or stops at a gate. */
export async function runJob(runtime: Runtime, job: Job): Promise<void> {
  const { assignment: { dispatch_id }, launcher, signal, slot } = job;
  const activation = await activateOrRelease(runtime, job);
  if (activation === undefined) return;
  const { snapshot } = activation;
  const worker = launcher.worker.name;
  for (const { work_id, claim_id, activation, landing } of snapshot.claims) {
    const resumed = snapshot.epoch > 0;
    if (landing) runtime.emit({ type: "landing", work_id, claim_id, branch: landing.branch });
    else runtime.emit({ type: "started", work_id, claim_id, worker, activation, resumed });
  }
  let made: Workspace | undefined;
  const workspace = (): Workspace =>
    made ??= runtime.workspaces.ensure(dispatch_id, snapshot.worker_agent_id);
  // The time is counted on a clock that stands still while the machine sleeps.
  const untilMs = runtime.clock.elapsed() + launcher.worker.deployment.timeout_ms;
  const context = { runtime, launcher, snapshot, workspace, signal };
  const end = await runSteps(context, { untilMs, runsChecks: true });
  await conclude(runtime, activation, end, { workspace: made, signal, slot });
}

/** Undefined means that the dispatch has ended without an agent. */
async function activateOrRelease(
  runtime: Runtime,
  { assignment, run, launcher }: Job,
): Promise<Activation | undefined> {
  try {
    const activation = await activate(runtime, assignment, run, launcher.worker.resultTool);
    if (activation.snapshot.epoch === 0) await assertBranchesFit(runtime, activation.snapshot);
    return activation;
  } catch (error) {
    // Between its grant and now, someone else has ended the dispatch.
    if (isRepriseError(error, "claim_authority", "dispatch_state")) return;
    if (!isRepriseError(error, "input_resolution", "push_refused")) throw error;
    const { dispatch_id } = assignment;
    const { epoch } = await runtime.ledger.read((state) => dispatchById(state, dispatch_id));
    const why = { cause: "input_resolution", detail: toDetail(error.message) } as const;
    await release(runtime, { dispatch_id, epoch, evidence: "run_ended", ...why });
    for (const { claim_id } of assignment.claims) await reportClaim(runtime, claim_id);
  }
}
