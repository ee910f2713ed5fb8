import { type PreparingStep, type TimeLimit, withinTime } from "./step.ts";

/** Runs the worker's `setup`, on time that is not the agent's. */
export const setUp: PreparingStep = async (context) => {
  const { runtime: { clock }, launcher } = context;
  const { setup, setupTimeoutMs: ms } = launcher.worker;
  if (setup === undefined) return;
  const detail = `setup was still running after ${ms / 1000} s`;
  const limit: TimeLimit = { ms, exceeded: { cause: "setup_failed", detail } };
  return await withinTime(clock, context.signal, limit, async (signal) => {
    const failure = await launcher.setUp?.({ ...context, signal });
    return signal.aborted ? signal.reason : failure;
  });
};
