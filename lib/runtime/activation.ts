/**
 * The stages of one dispatch, chained on one machine.
 *
 * @module
 */
import type { DispatchRequest } from "../outputs/staged.ts";
import { isRepriseError } from "../protocol/errors.ts";
import type { Assignment, Run } from "../protocol/types/mod.ts";
import { dispatchById } from "../queue/state/tables.ts";
import { conclude } from "./conclusion.ts";
import type { Launcher } from "./launchers/port.ts";
import type { Cancellation } from "../ports/delivery.ts";
import type { Runtime } from "./runtime.ts";
import { activate, type Activation, listQueueIn } from "./stages/activate.ts";
import type { RunEnd } from "./stages/publish.ts";
import { release } from "./stages/release.ts";
import { pathsOf, type Workspace } from "./workspace.ts";

/** A dispatch that this process may launch. */
export interface Job {
  assignment: Assignment;
  run: Run;
  launcher: Launcher;
  /** Ends the agent early. Its reason is the {@link Cancellation} to record. */
  stop: AbortController;
  /** Called when the dispatch's last requests are on their way, so that a grant can join them. */
  onFreed(requests: DispatchRequest[]): void;
  /** Whether another job has run beside it. A lone one keeps its slot, so that its Work goes next. */
  hadCompany?(): boolean;
}

/** Runs a dispatch until it is released or stops at a gate. */
export async function runJob(runtime: Runtime, job: Job): Promise<void> {
  const { assignment, run, launcher: { worker } } = job;
  let activation: Activation;
  try {
    activation = await activate(runtime, assignment, run, worker.resultTool);
  } catch (error) {
    // Between its grant and now, someone else has ended the dispatch.
    if (isRepriseError(error, "claim_authority", "dispatch_state")) return;
    if (!isRepriseError(error, "input_resolution")) throw error;
    const { dispatch_id } = assignment;
    const { epoch } = await runtime.ledger.read((state) => dispatchById(state, dispatch_id));
    const why = { cause: "input_resolution", detail: error.message } as const;
    return void await release(runtime, { dispatch_id, epoch, evidence: "run_ended", ...why });
  }
  const { snapshot } = activation;
  for (const { work_id, claim_id, activation } of snapshot.claims) {
    const resumed = snapshot.epoch > 0;
    runtime.emit({ type: "started", work_id, claim_id, worker: worker.name, activation, resumed });
  }
  let workspace: Workspace | undefined;
  const end = await runAgent(
    runtime,
    job,
    activation,
    () => workspace ??= runtime.workspaces.ensure(assignment.dispatch_id, snapshot.worker_agent_id),
  );
  await conclude(runtime, activation, end, {
    workspace,
    signal: job.stop.signal,
    onFreed: job.onFreed,
    releaseEarly: job.hadCompany?.(),
  });
}

/** Makes the checkout and runs the agent under its timeout. It writes nothing to the ledger. */
export async function runAgent(
  runtime: Runtime,
  { launcher, stop }: Pick<Job, "launcher" | "stop">,
  { snapshot }: Pick<Activation, "snapshot">,
  workspace: () => Workspace,
): Promise<RunEnd> {
  const { worker } = launcher;
  const { timeout_ms } = worker.deployment;
  const { signal } = stop;
  const ended = new AbortController();
  runtime.clock.sleep(timeout_ms, ended.signal).then(() => {
    if (ended.signal.aborted) return;
    const detail = `the agent was still running after ${timeout_ms / 1000} s`;
    stop.abort({ cause: "timeout", detail } satisfies Cancellation);
  });
  try {
    if (snapshot.epoch > 0) {
      // It was there at the grant, but a supervisor that stalled since may have been replaced.
      const kept = runtime.workspaces.find(snapshot.assignment.dispatch_id);
      if (kept === undefined) {
        return { intents: [], failure: { cause: "replaced", detail: "its workspace is gone" } };
      }
      snapshot.checkout = kept.checkout;
      // Work that was staged before the gate is checked against the listing again.
      await listQueueIn(runtime, snapshot);
    } else if (worker.checkout !== false) {
      const { work } = pathsOf(workspace());
      snapshot.checkout = await runtime.branches.checkout(work, snapshot.claims[0]!, worker);
      runtime.workspaces.save(Object.assign(workspace(), { checkout: snapshot.checkout }));
    }
    const end = signal.aborted
      ? { intents: [] }
      : await launcher.launch({ runtime, snapshot, workspace, signal });
    if (signal.aborted) return { ...end, failure: signal.reason };
    if (snapshot.epoch === 0 || end.intents.some((intent) => epochOf(intent) === snapshot.epoch)) {
      return end;
    }
    // The engine has most likely lost its conversation, which is no fault of the Work.
    const detail = `the resumed agent made no call${end.failure ? `: ${end.failure.detail}` : ""}`;
    return { ...end, failure: { cause: "replaced", detail } };
  } catch (error) {
    if (!isRepriseError(error) || error.code === "storage_full") throw error;
    const cause = error.code === "branch_checked_out" ? error.code : "input_resolution";
    return { intents: [], failure: { cause, detail: error.message } };
  } finally {
    ended.abort(null);
  }
}

function epochOf(intent: unknown): unknown {
  return (intent as { epoch?: unknown } | null)?.epoch;
}
