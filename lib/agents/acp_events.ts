/** Reads what the log holds of an Agent Client Protocol agent: its updates, and how its turn ended. @module */

import {
  call,
  failure,
  type Fields,
  fieldsOf,
  listOf,
  type Reading,
  type Refusal,
  refusalOfStatus,
  step,
  textOf,
  usageBesideCache,
} from "./events.ts";

/** The protocol's error code for an agent that has no login. */
const AUTH_REQUIRED = -32000;

/**
 * The protocol has no code for a limit. An agent answers with the provider's HTTP status, or names the
 * cause in its error, which is the program's and never the model's.
 */
const FAILURES: [RegExp, Refusal["kind"]][] = [
  [/(usage|rate).?limit|hit your [\w -]*limit|too many requests|resource.exhausted/i, "limit"],
  [/overloaded|at capacity/i, "unavailable"],
  [/insufficient.quota|billing.error|credit balance|out of credits/i, "empty_account"],
];

const UPDATES: Record<string, (update: Fields) => Reading> = {
  agent_message_chunk: ({ content }) => ({ steps: step("said", [content]) }),
  agent_thought_chunk: ({ content }) => ({ steps: step("thought", [content]) }),
  tool_call: ({ title, rawInput }) => ({
    steps: [call(textOf(title).replace(/^work-queue_/, ""), rawInput)],
  }),
  tool_call_update: ({ status, content, rawOutput }) => {
    const text = textOf(listOf(content).map((part) => part.content)) || textOf(rawOutput);
    return { steps: status === "failed" ? step("error", text || "failed") : step("result", text) };
  },
  plan: ({ entries }) => ({
    steps: step("thought", listOf(entries).map(({ content }) => ({ text: content }))),
  }),
  usage_update: ({ cost }) => {
    const { amount, currency } = fieldsOf(cost);
    const isDollars = currency === "USD" && typeof amount === "number" && amount >= 0 &&
      amount <= Number.MAX_SAFE_INTEGER;
    return isDollars ? { total: { cost_usd: amount } } : {};
  },
};

/** An event is an update, or else `acpResult` or `acpError`, the last word of a turn. */
export function readAcp(event: Fields): Reading | undefined {
  const { sessionUpdate: kind, acpResult, acpError } = event;
  if (typeof kind === "string") return Object.hasOwn(UPDATES, kind) ? UPDATES[kind]!(event) : {};
  if (acpResult !== undefined) return ofTokens(fieldsOf(fieldsOf(acpResult).usage));
  if (acpError === undefined) return undefined;
  const { code, message, data } = fieldsOf(acpError);
  if (code === AUTH_REQUIRED) return failure(textOf(message), "bad_key");
  const words = `${textOf(message)} ${JSON.stringify(data ?? "")}`;
  const named = FAILURES.find(([pattern]) => pattern.test(words))?.[1];
  return failure(textOf(message), refusalOfStatus(code) ?? named);
}

function ofTokens(tokens: Fields): Reading {
  const { inputTokens, cachedWriteTokens, cachedReadTokens, outputTokens } = tokens;
  const usage = usageBesideCache(inputTokens, cachedWriteTokens, cachedReadTokens, outputTokens);
  return usage.input_tokens === undefined ? {} : { reply: { id: "turn", usage } };
}
