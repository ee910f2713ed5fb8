import { timestamp } from "../../protocol/time.ts";
import type { Intent } from "../../protocol/types/mod.ts";
import { isModelRefusal } from "../../queue/lifecycle/costs.ts";
import type { RunEnd } from "../run_end.ts";
import { type StepContext, type TimeLimit, withinTime } from "./step.ts";

/** Starts or continues the agent, and waits until it has ended or `ms` have passed. */
export async function runAgent(context: StepContext, ms: number): Promise<RunEnd> {
  const { runtime: { clock }, launcher, snapshot, meter } = context;
  const detail = `the agent was still running after ${launcher.worker.agentTimeoutMs / 1000} s`;
  const limit: TimeLimit = { ms, exceeded: { cause: "timeout", detail } };
  // The dispatch's deadline covers the other steps too, and the agent must not count on their time.
  const deadline = timestamp(clock.now() + ms);
  if (context.continuation || deadline < snapshot.deadline) snapshot.deadline = deadline;

  return await withinTime(clock, context.signal, limit, async (signal) => {
    const end = await meter.timed(() => launcher.launch({ ...context, signal }));
    if (signal.aborted) return { ...end, failure: signal.reason };
    if (snapshot.epoch === 0 || hasCallIn(end, snapshot.epoch)) return end;
    const cause = end.failure?.cause;
    if (cause !== undefined && (isModelRefusal(cause) || cause === "budget_spent")) return end;
    // The engine has most likely lost its conversation, which is no fault of the Work.
    const detail = `the resumed agent made no call${end.failure ? `: ${end.failure.detail}` : ""}`;
    return { ...end, failure: { cause: "replaced", detail } };
  });
}

function hasCallIn({ intents }: RunEnd, epoch: number): boolean {
  return intents.some((intent) => (intent as Partial<Intent> | null)?.epoch === epoch);
}
