/** The agent and its checks in turn, until its work is accepted or it has had its chances. @module */

import { foldIntents, type StagedClaim } from "../../outputs/staged.ts";
import { sameJson } from "../../protocol/canonical.ts";
import { outputOfFailures, standingFailures } from "../../protocol/checks.ts";
import { MAX_MENDING_ROUNDS } from "../../protocol/limits.ts";
import { usedUp } from "../../queue/lifecycle/spending.ts";
import { roundOfChecksMs } from "../../workers/checks.ts";
import type { ContinuationReason } from "../../workers/prompt_setbacks.ts";
import { combinedEnd, type RunEnd } from "../run_end.ts";
import { runAgent } from "./agent.ts";
import { runChecks } from "./checks.ts";
import type { StepContext } from "./step.ts";

/** What this process does of a run. */
export interface Rounds {
  /** The clock's `elapsed()` at which it must be done. */
  untilMs: number;
  runsChecks: boolean;
}

/** Continues the same agent. Undefined means that it cannot resume, or has no time left. */
type Continue = (before: RunEnd, reason: ContinuationReason) => Promise<RunEnd | undefined>;

/** Runs the agent, reminds it once of what it left undone, and has it mend what its checks reject. */
export async function runRounds(context: StepContext, rounds: Rounds): Promise<RunEnd> {
  const { runtime: { clock }, launcher, signal } = context;
  // The checks of the agent's last words must still fit.
  const untilMs = rounds.untilMs - roundOfChecksMs(launcher.worker);
  let agentMs = launcher.worker.agentTimeoutMs;
  const launch = async (context: StepContext): Promise<RunEnd> => {
    const startedMs = clock.elapsed();
    const end = await runAgent(context, agentMs);
    agentMs -= clock.elapsed() - startedMs;
    return end;
  };
  const resume: Continue = async (before, reason) => {
    agentMs = Math.min(agentMs, untilMs - clock.elapsed());
    if (!launcher.resumable || signal.aborted || agentMs <= 0) return undefined;
    // A run that has spent its budget is not paid for another turn.
    if (usedUp(context.meter.left(0)) !== undefined) return undefined;
    const continuation = { reason, intents: before.intents };
    return combinedEnd(before, await launch({ ...context, continuation }));
  };

  const end = await remind(context, await launch(context), resume);
  return rounds.runsChecks ? await mend(context, end, resume) : end;
}

/** Coding agents often end their turn a step too soon, and one word is enough to mend that. */
async function remind(context: StepContext, end: RunEnd, resume: Continue): Promise<RunEnd> {
  const reason = context.launcher.reminder?.(context, end);
  const next = reason && await resume(end, reason);
  if (next === undefined) return end;
  const [before, after] = [stagedBy(context, end), stagedBy(context, next)];
  // If it had finished and now does nothing more, its first finish stands.
  const isIdle = !hasEnded(after) && sameJson(before.outputs, after.outputs);
  return isIdle && hasEnded(before) ? { ...next, intents: end.intents, failure: undefined } : next;
}

async function mend(context: StepContext, first: RunEnd, resume: Continue): Promise<RunEnd> {
  const claim = context.snapshot.claims[0]!;
  const { claim_id } = claim;
  let end = await runChecks(context, first);
  for (let round = 0; round < MAX_MENDING_ROUNDS; round++) {
    const { verdicts = [], rejection } = end.checked?.[claim_id] ?? {};
    if (rejection?.cause !== "check_failed") break;
    const output = outputOfFailures(standingFailures(verdicts));
    claim.last_attempt = { claim_id, ...rejection, output };
    const next = await resume(end, { kind: "check_failed" });
    if (next === undefined) break;
    // An agent that mends nothing, or cannot go on, is still judged by the check that it failed.
    const cause = next.failure?.cause ?? "missing_finish";
    const gaveUp = cause === "missing_finish" || cause === "engine_failed";
    if (gaveUp && !hasEnded(stagedBy(context, next))) return next;
    end = await runChecks(context, next);
  }
  return end;
}

function stagedBy({ snapshot }: StepContext, { intents }: RunEnd): StagedClaim {
  return foldIntents(snapshot, intents).claims[0]!;
}

function hasEnded({ outcome, wait }: StagedClaim): boolean {
  return outcome !== undefined || wait?.kind === "gate";
}
