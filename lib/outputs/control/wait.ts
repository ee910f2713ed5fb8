import { sameJson } from "../../protocol/canonical.ts";
import { parseTime, timestamp } from "../../protocol/time.ts";
import type { JsonObject, Wait } from "../../protocol/types/mod.ts";
import { claimArguments, NAME, TIMEOUT_SECONDS } from "../schema.ts";
import type { StagedClaim } from "../claim.ts";
import { invalidCall, type StagingTool } from "../tool.ts";

const MAX_TIME_CHARS = 40;

/** Makes the yield wait for a time or a signal. */
export const wait: StagingTool<{ until?: string; signal?: string; timeout_seconds?: number }> = {
  kind: "staging",
  name: "work_queue_wait",
  description: "Hold the next Claim until a time, or until a named signal arrives. With a " +
    'signal, the time is when to give up on it. Then finish with the outcome "yielded".',
  inputSchema: claimArguments({
    until: { type: "string", maxLength: MAX_TIME_CHARS, description: "ISO 8601, with a zone." },
    signal: {
      ...NAME,
      description: "The signal's name: letters, digits, dots, dashes and underscores.",
    },
    timeout_seconds: { ...TIMEOUT_SECONDS, description: "From now, in place of `until`." },
  }),

  observe({ args: { timeout_seconds } }, { now = Date.now }): JsonObject {
    if (timeout_seconds === undefined) return {};
    return { until: timestamp(now() + Math.ceil(timeout_seconds * 1000)) };
  },

  stage({ claim, args }, observed) {
    const isRelative = args.timeout_seconds !== undefined;
    if (isRelative && args.until !== undefined) {
      throw invalidCall("until cannot go with timeout_seconds", "give only one of the two");
    }
    const time = isRelative ? String(observed.until) : args.until;
    const end = time === undefined ? undefined : { until: parseTime(time, "until") };
    if (args.signal) return withWait(claim, { kind: "signal", name: args.signal, ...end });
    if (end !== undefined) return withWait(claim, { kind: "time", ...end });
    throw invalidCall("until, signal or timeout_seconds is required");
  },

  reply({ claim, args }, { now = Date.now }) {
    const time = timestamp(now());
    // A model seldom knows the date. A refusal would fail a script that was only a moment late.
    const isPast = args.until !== undefined && parseTime(args.until, "until") <= time;
    return {
      staged: "wait",
      wait: claim.wait as JsonObject,
      ...isPast && { warning: `It is now ${time}, so the next Claim will not wait.` },
      next: 'Call work_queue_claim_finish with the outcome "yielded".',
    };
  },
};

/** The Claim with its one wait. */
export function withWait(claim: StagedClaim, wait: Wait): StagedClaim {
  if (claim.wait === undefined) return { ...claim, wait };
  if (sameJson(claim.wait, wait)) return claim;
  const keep = claim.wait.kind === "gate"
    ? "end your turn or yield, and go on once you have the answer"
    : 'finish with "yielded"';
  throw invalidCall(
    `This Claim already waits for a ${claim.wait.kind}, and can wait for only one thing`,
    `${keep}; or, to replace it, call work_queue_discard with {"type": "wait"} first`,
  );
}
