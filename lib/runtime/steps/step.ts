import type { Cancellation } from "../../ports/delivery.ts";
import type { Clock } from "../../protocol/clock.ts";
import type { Launch } from "../launchers/port.ts";

/** What each step of a run is given. */
export type StepContext = Launch;

/** A step that comes before the agent. It returns why the agent cannot start, if it cannot. */
export type PreparingStep = (context: StepContext) => Promise<Cancellation | undefined>;

/** How long a step may take, and what it means when it takes longer. */
export interface TimeLimit {
  ms: number;
  exceeded: Cancellation;
}

/**
 * Runs `step` with a signal that aborts when `outer` does, or when its time is up. Either way the
 * signal's reason is the {@link Cancellation} to record.
 */
export async function withinTime<T>(
  clock: Clock,
  outer: AbortSignal,
  { ms, exceeded }: TimeLimit,
  step: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const stop = new AbortController();
  const ended = new AbortController();
  const forward = (): void => stop.abort(outer.reason);
  if (outer.aborted) forward();
  outer.addEventListener("abort", forward);
  clock.sleep(ms, ended.signal).then(() => {
    if (!ended.signal.aborted) stop.abort(exceeded);
  });
  try {
    return await step(stop.signal);
  } finally {
    outer.removeEventListener("abort", forward);
    ended.abort(null);
  }
}
