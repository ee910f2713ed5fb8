/** The tools that wait for a time, a signal, a person or a predecessor's new return. @module */

import { sameJson } from "../../protocol/canonical.ts";
import { RepriseError } from "../../protocol/errors.ts";
import { MAX_MESSAGE_CHARS } from "../../protocol/limits.ts";
import { parseTime, timestamp } from "../../protocol/time.ts";
import type { JsonObject, Question, Wait } from "../../protocol/types/mod.ts";
import { claimArguments, LABEL, NAME, QUESTION } from "../schema.ts";
import { invalidCall, type StagedClaim, type StagingTool } from "../tool.ts";

const MAX_TIME_CHARS = 40;
/** Ten years, which is the longest span that the ledger holds. */
const MAX_TIMEOUT_SECONDS = 315_360_000;
const TIMEOUT_SECONDS: JsonObject = { type: "number", minimum: 0, maximum: MAX_TIMEOUT_SECONDS };
const THEN_YIELD = 'Call work_queue_claim_finish with the outcome "yielded".';

export const wait: StagingTool<{ until?: string; signal?: string; timeout_seconds?: number }> = {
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

  stage({ claim, args, observed }) {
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
    const warning = `It is now ${time}, so the next Claim will not wait.`;
    return { staged: "wait", wait: claim.wait, ...isPast && { warning }, next: THEN_YIELD };
  },
};

/** The Claim with its one wait. */
function withWait(claim: StagedClaim, wait: Wait): StagedClaim {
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

const { timeout_ms: _inSeconds, ...FIELDS } = QUESTION.properties as JsonObject;

type Ask = { question: string; options?: string[]; default?: string; timeout_seconds?: number };

const YIELD =
  'finish with the outcome "yielded": what you staged is delivered, and the next Claim ' +
  "gets the answer.";
const MUST_YIELD =
  "You cannot be resumed on this runner, so do not just stop. Push your commits, " +
  `save what the next Claim needs, and ${YIELD}`;
const MAY_STOP =
  "Either end your turn now without finishing: you will be resumed with the answer " +
  "or, if your engine cannot resume, a new Claim gets it and what you staged is dropped. " +
  `Or ${YIELD}`;

/** Puts a question to a person. The gate opens when the worker stops or yields. */
export const ask: StagingTool<Ask> = {
  name: "work_queue_ask",
  description: "Ask a person a question. It returns at once, with no answer: then " +
    'either stop, to be resumed with the answer, or finish with the outcome "yielded".',
  inputSchema: claimArguments({
    ...FIELDS,
    options: {
      ...FIELDS.options as JsonObject,
      description:
        "What the person chooses from. Leave it out to get an answer in their own words.",
    },
    timeout_seconds: {
      ...TIMEOUT_SECONDS,
      description: "How long to wait for an answer. Leave it out to wait with no limit.",
    },
  }, ["question"]),

  advertise: ({ must_yield }) =>
    must_yield &&
    { description: `Ask a person a question. It returns at once, with no answer. ${MUST_YIELD}` },

  stage({ claim, args }) {
    const { question, options = [] } = args;
    const gate: Question = { question, options };
    if (args.default !== undefined) {
      if (options.length > 0 && !options.includes(args.default)) {
        throw invalidCall("default must be one of options");
      }
      gate.default = args.default;
    }
    const seconds = args.timeout_seconds;
    if (seconds !== undefined) gate.timeout_ms = Math.ceil(seconds * 1000);
    return withWait(claim, { kind: "gate", gate });
  },

  reply: ({ snapshot }) => ({
    staged: "question",
    next: snapshot.must_yield ? MUST_YIELD : MAY_STOP,
  }),
};

/** Makes the yield reopen a predecessor, and wait for its new return. */
export const sendBack: StagingTool<{ work?: string; note: string }> = {
  name: "work_queue_send_back",
  description: "Send a predecessor back with a note that says what to change. Then finish with " +
    'the outcome "yielded". You run again once it has returned anew.',
  inputSchema: claimArguments({
    work: { ...LABEL, description: "A work_id from result_refs. Needed if there are several." },
    note: { type: "string", minLength: 1, maxLength: MAX_MESSAGE_CHARS },
  }, ["note"]),

  stage({ view, claim, args }) {
    const predecessors = view.result_refs.map(({ work_id }) => work_id);
    if (predecessors.length === 0) throw invalidCall("This Work has no predecessor to send back");
    const work_id = args.work ?? (predecessors.length === 1 ? predecessors[0] : undefined);
    if (work_id === undefined || !predecessors.includes(work_id)) {
      const listed = predecessors.map((id) => JSON.stringify(id)).join(", ");
      throw invalidCall("work must name a predecessor", `use one of ${listed}`);
    }
    if (args.note.trim() === "") throw invalidCall("note must say what to change");
    if (!view.send_backs_left) {
      throw new RepriseError(
        "output_contract",
        "This Work has sent predecessors back as often as it may",
        view.reviewing
          ? "put it to a person with work_queue_ask, since completing would let the change land"
          : "put it to a person with work_queue_ask, or finish and report what is still wrong",
      );
    }
    return withWait(claim, { kind: "revision", work_id, note: args.note });
  },

  reply: ({ view }) => ({
    staged: "wait",
    send_backs_left: view.send_backs_left! - 1,
    next: THEN_YIELD,
  }),
};
