/** The events of `claude --output-format stream-json`. @module */
import type { Usage } from "../../protocol/types/usage.ts";
import { addUsage } from "../../protocol/usage.ts";
import { call, countOf, type Fields, fieldsOf, listOf, step, textOf } from "./reading.ts";
import type { Reading, Refusal, Step } from "./reading.ts";

/** The program sets `error` on a message of its own. A model's message never has it. */
const ERRORS = new Map<unknown, Refusal["kind"]>([
  ["rate_limit", "limit"],
  ["overloaded", "unavailable"],
  ["server_error", "unavailable"],
  ["authentication_failed", "bad_key"],
  ["billing_error", "empty_account"],
]);

/** Reads an event of Claude Code. */
export function readClaude(event: Fields): Reading | undefined {
  if (typeof event.session_id !== "string") return undefined;
  const message = fieldsOf(event.message);
  switch (event.type) {
    case "assistant":
      if (event.error !== undefined) return failure(event, textOf(message.content));
      return {
        steps: listOf(message.content).flatMap(blockSteps),
        reply: { id: textOf(message.id), usage: replyUsage(fieldsOf(message.usage)) },
      };
    case "user":
      return {
        steps: listOf(message.content).filter(({ type }) => type === "tool_result")
          .flatMap(({ content }) => step("result", content)),
      };
    case "system":
      if (event.subtype !== "api_retry") return {};
      return { steps: step("error", `${textOf(event.error)}; the program tries again`) };
    case "result":
      return ending(event);
    default:
      return {};
  }
}

function blockSteps(block: Fields): Step[] {
  if (block.type === "tool_use") return [call(block.name, block.input)];
  return block.type === "thinking" ? step("thought", block.thinking) : step("said", block.text);
}

function failure(event: Fields, detail: string): Reading {
  const kind = ERRORS.get(event.error);
  const seconds = countOf(fieldsOf(fieldsOf(event.api_error_params).rate_limit_info).resetsAt);
  const resetsAtMs = seconds && seconds * 1000;
  return { steps: step("error", detail), refusal: kind && { kind, detail, resetsAtMs } };
}

/** `usage` covers only the main loop of this launch, and `modelUsage` covers subagents too. */
function ending({ modelUsage, subtype, errors }: Fields): Reading {
  const total = addUsage(
    ...Object.values(fieldsOf(modelUsage)).map(fieldsOf).map((model): Usage => ({
      input_tokens: uncached(model.inputTokens, model.cacheCreationInputTokens),
      cached_tokens: countOf(model.cacheReadInputTokens),
      output_tokens: countOf(model.outputTokens),
      cost_usd: Number.isFinite(model.costUSD) ? model.costUSD as number : undefined,
    })),
  );
  const detail = Array.isArray(errors) ? errors.map(textOf).join("\n") : "";
  const refusal = subtype === "error_max_budget_usd" ? { kind: "cap" as const, detail } : undefined;
  return { total, steps: step("error", detail), refusal };
}

function replyUsage(usage: Fields): Usage {
  return {
    input_tokens: uncached(usage.input_tokens, usage.cache_creation_input_tokens),
    cached_tokens: countOf(usage.cache_read_input_tokens),
    output_tokens: countOf(usage.output_tokens),
  };
}

function uncached(input: unknown, written: unknown): number | undefined {
  const count = countOf(input);
  return count === undefined ? undefined : count + (countOf(written) ?? 0);
}
