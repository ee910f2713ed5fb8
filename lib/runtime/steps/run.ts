/**
 * The steps between activation and publication. They write nothing to the ledger, so they are the
 * same under `reprise run` and in an agent's job on a runner.
 *
 * @module
 */
import { cancellationFor, type Progress, unlessDiskIsFull, unlessToolsWereLost } from "../luck.ts";
import { openMeter } from "../meter.ts";
import { failedRun, type RunEnd } from "../run_end.ts";
import { checkOut, returnToWorkspace } from "./checkout.ts";
import { requireChecks, runChecks } from "./checks.ts";
import { type Rounds, runRounds } from "./rounds.ts";
import { restartServices, setUp } from "./setup.ts";
import type { PreparingStep, StepContext } from "./step.ts";

const BEFORE_STARTING: PreparingStep[] = [requireChecks, checkOut, setUp];
const BEFORE_LANDING: PreparingStep[] = [requireChecks, checkOut];
const BEFORE_RESUMING: PreparingStep[] = [requireChecks, returnToWorkspace, restartServices];

/** Prepares the workspace, runs the agent and its checks, and reports how that ended. */
export async function runSteps(
  context: Omit<StepContext, "meter">,
  rounds: Rounds,
): Promise<RunEnd> {
  const meter = openMeter(context.runtime, context.snapshot.claims);
  const end = await takeSteps({ ...context, meter }, rounds).finally(meter.close);
  return { ...end, used: meter.read(), resumable: context.launcher.resumable };
}

async function takeSteps(context: StepContext, rounds: Rounds): Promise<RunEnd> {
  const { runtime, snapshot, signal } = context;
  let agent: Progress = "not_started";
  try {
    const isLanding = snapshot.claims[0]!.landing !== undefined;
    const before = snapshot.epoch === 0 ? BEFORE_STARTING : BEFORE_RESUMING;
    for (const step of isLanding ? BEFORE_LANDING : before) {
      const failure = await step(context);
      if (signal.aborted) return failedRun(signal.reason);
      if (failure !== undefined) return unlessDiskIsFull(runtime, failedRun(failure), agent);
    }
    if (isLanding) return await runChecks(context, { intents: [] });
    agent = "ran";
    const end = unlessDiskIsFull(runtime, await runRounds(context, rounds), agent);
    return unlessToolsWereLost(context, end);
  } catch (error) {
    return failedRun(cancellationFor(error, agent));
  } finally {
    // What `setup` started has served the agent and its checks. It must not outlast them.
    const { dispatch_id } = snapshot.assignment;
    const workspace = context.launcher.worker.setup && runtime.workspaces.find(dispatch_id);
    if (workspace?.services) runtime.workspaces.stopAgent(context.workspace());
  }
}
