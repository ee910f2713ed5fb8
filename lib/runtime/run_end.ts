import type { Cancellation } from "../ports/delivery.ts";
import type { CheckVerdict, ClaimId, JsonObject } from "../protocol/types/mod.ts";
import type { RunUsage } from "./meter.ts";

/** What the checks made of one Claim. */
export interface Checked {
  /** Those of every round, oldest first. */
  verdicts: CheckVerdict[];
  /** What cancels the Claim even though it finished: a check failed, or could not be run. */
  rejection?: Cancellation;
  /** Its return failed only checks that say whether the job is done, and becomes a yield. */
  yields?: true;
}

/**
 * The one report of how a run ended. It passes from the steps to publication, as a value on one
 * machine and as files between runners, and publication checks whatever an agent could have altered.
 */
export interface RunEnd {
  /** The agent's tool calls, as it left them. */
  intents: unknown[];
  /** What cancels a Claim that the agent neither finished nor stopped at a gate. */
  failure?: Cancellation;
  /** What all the turns of the agent used. Absent if no engine was launched. */
  used?: RunUsage;
  /** Whether the agent could go on later as itself. */
  resumable?: boolean;
  /** Present if it can do so on another runner: what the ledger is to keep for that one. */
  handover?: JsonObject;
  /** Only trusted code fills this in. */
  checked?: Record<ClaimId, Checked>;
}

/** The end of a run whose agent was continued, from the reports of its two turns. */
export function combinedEnd(before: RunEnd, after: RunEnd): RunEnd {
  return { ...after, checked: before.checked };
}

/** The end of a run that has no calls to show. */
export function failedRun(failure: Cancellation): RunEnd {
  return { intents: [], failure };
}
