import type { Cancellation } from "../ports/delivery.ts";

/**
 * The one report of how a run ended. It passes from the steps to publication, as a value on one
 * machine and as files between runners, and publication checks whatever an agent could have altered.
 */
export interface RunEnd {
  /** The agent's tool calls, as it left them. */
  intents: unknown[];
  /** What cancels a Claim that the agent neither finished nor stopped at a gate. */
  failure?: Cancellation;
}

/** The end of a run that has no calls to show. */
export function failedRun(failure: Cancellation): RunEnd {
  return { intents: [], failure };
}
