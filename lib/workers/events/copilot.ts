/** The events of `copilot --output-format json`. @module */
import type { Usage } from "../../protocol/types/usage.ts";
import { addUsage } from "../../protocol/usage.ts";
import { call, type Fields, fieldsOf, parseEvent, step, textOf } from "./reading.ts";
import { type Reading, type Refusal, refusalOfStatus, usageWithCache } from "./reading.ts";

const ERRORS = new Map<unknown, Refusal["kind"]>([
  ["rate_limit", "limit"],
  ["quota", "empty_account"],
  ["authentication", "bad_key"],
]);

/** Reads an event of Copilot. */
export function readCopilot(event: Fields): Reading | undefined {
  if (event.type === "result") return typeof event.sessionId === "string" ? {} : undefined;
  if (!/^\w+\.\w/.test(textOf(event.type)) || !("data" in event && "timestamp" in event)) {
    return undefined;
  }
  const data = fieldsOf(event.data);
  switch (event.type) {
    case "assistant.message":
      return { steps: step("said", data.content) };
    case "assistant.reasoning":
      return { steps: step("thought", data.content) };
    case "tool.execution_start":
      return { steps: [call(data.toolName, data.arguments)] };
    case "tool.execution_complete":
      return {
        steps: step("result", fieldsOf(data.error).message ?? fieldsOf(data.result).content),
      };
    case "session.error": {
      const detail = textOf(data.message);
      const kind = ERRORS.get(data.errorType) ?? refusalOfStatus(data.statusCode);
      return { steps: step("error", detail), refusal: kind && { kind, detail } };
    }
    default:
      return {};
  }
}

/** Copilot prints no token counts. It writes them to a file when it ends, after a failure too. */
export function savedCopilotUsage(text: string): Usage {
  const models = Object.values(fieldsOf(parseEvent(text)?.modelMetrics));
  return addUsage(...models.map((model) => {
    const { inputTokens, cacheReadTokens, outputTokens } = fieldsOf(fieldsOf(model).usage);
    return usageWithCache(inputTokens, cacheReadTokens, outputTokens);
  }));
}
