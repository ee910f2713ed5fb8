/** The events of `codex exec --json`. @module */
import type { Usage } from "../../protocol/types/usage.ts";
import { call, type Fields, fieldsOf, listOf, parseEvent, step, textOf } from "./reading.ts";
import { type Reading, type Refusal, refusalOfStatus, type Step } from "./reading.ts";
import { usageWithCache } from "./reading.ts";

/**
 * A failed turn has a message and no code. Only its start is matched, which the program words: what
 * follows can quote a server, and through it a request.
 */
const FAILURES: [RegExp, Refusal["kind"]][] = [
  [/^(You.ve hit your usage limit|Usage limit reached|rate limit exceeded)/, "limit"],
  [/^(Selected model is at capacity|We.re currently experiencing high demand)/, "unavailable"],
  [/^(stream disconnected before completion: error sending|Connection failed)/, "unavailable"],
  [/^Your access token could not be refreshed/, "bad_key"],
  [/^(Quota exceeded|Your workspace is out of credits|To use Codex with your)/, "empty_account"],
];
const STATUS = /^(?:unexpected status|exceeded retry limit, last status:) (\d{3})/;
const RESET = /again at (?:(\w{3}) (\d+)\w\w, (\d{4}) )?(\d+):(\d\d) ([AP])M/;
const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");

/** Reads an event of Codex. */
export function readCodex(event: Fields, nowMs: number): Reading | undefined {
  const item = fieldsOf(event.item);
  switch (event.type) {
    case "thread.started":
      return { session: textOf(event.thread_id) };
    case "item.started":
      return { steps: itemStarted(item) };
    case "item.completed":
      return { steps: itemCompleted(item) };
    case "turn.completed":
      return { total: totalOf(fieldsOf(event.usage)) };
    case "turn.failed":
      return { refusal: refusalOf(textOf(fieldsOf(event.error).message), nowMs) };
    case "error":
      return typeof event.message === "string"
        ? { steps: step("error", event.message) }
        : undefined;
    case "turn.started":
    case "item.updated":
      return {};
  }
}

/** Codex prints its usage only when a turn ends well, but saves it after every reply. */
export function savedCodexUsage(text: string): Usage | undefined {
  for (const line of text.split("\n").reverse()) {
    const payload = fieldsOf(parseEvent(line)?.payload);
    const total = fieldsOf(payload.info).total_token_usage;
    if (payload.type === "token_count" && total !== undefined) return totalOf(fieldsOf(total));
  }
}

function itemStarted(item: Fields): Step[] {
  if (item.type === "command_execution") return [call("shell", item)];
  return item.type === "mcp_tool_call" ? [call(item.tool, item.arguments)] : [];
}

function itemCompleted(item: Fields): Step[] {
  switch (item.type) {
    case "agent_message":
      return step("said", item.text);
    case "reasoning":
      return step("thought", item.text);
    case "command_execution":
      return step("result", item.aggregated_output);
    case "mcp_tool_call":
      return step("result", fieldsOf(item.error).message ?? fieldsOf(item.result).content);
    case "file_change":
      return listOf(item.changes).map((change) => call("edit", change));
    case "web_search":
      return [call("search", { command: item.query })];
    case "error":
      return step("error", item.message);
    default:
      return [];
  }
}

function totalOf(usage: Fields): Usage {
  return usageWithCache(usage.input_tokens, usage.cached_input_tokens, usage.output_tokens);
}

function refusalOf(detail: string, nowMs: number): Refusal | undefined {
  const kind = FAILURES.find(([pattern]) => pattern.test(detail))?.[1] ??
    refusalOfStatus(Number(STATUS.exec(detail)?.[1]));
  return kind && { kind, detail, resetsAtMs: resetOf(detail, nowMs) };
}

/**
 * The time is local, has no date if that is today, and drops its seconds. So the limit has surely
 * ended only when that minute has.
 */
function resetOf(message: string, nowMs: number): number | undefined {
  const [, month, day, year, hour, minute, half] = RESET.exec(message) ?? [];
  if (hour === undefined) return undefined;
  const date = month === undefined
    ? new Date(nowMs)
    : new Date(Number(year), MONTHS.indexOf(month), Number(day));
  return date.setHours(Number(hour) % 12 + (half === "P" ? 12 : 0), Number(minute) + 1, 0, 0);
}
