/**
 * What the readers of the presets' events have in common. A reader looks at one event at a time and
 * keeps no state, so that a transcript can be read from any line on.
 *
 * @module
 */
import { orNothing } from "../protocol/errors.ts";
import type { Usage } from "../protocol/types/usage.ts";

/** One thing that an agent said or did. Its text is the agent's, and is not to be trusted. */
export interface Step {
  /** `output` is a line that is no event of a known program. */
  kind: "said" | "thought" | "call" | "result" | "error" | "output";
  text: string;
  /** The tool of a call. */
  tool?: string;
}

/** Why a program could not get an answer from its model. */
export interface Refusal {
  /** `cap` is the program's own spending cap. */
  kind: "limit" | "unavailable" | "bad_key" | "empty_account" | "cap";
  detail: string;
  /** When a limit ends, if the program says. */
  resetsAtMs?: number;
  /** The program would go on and spend tokens in vain, so Reprise must end it. */
  goesOn?: true;
}

/** What one event tells. */
export interface Reading {
  steps?: Step[];
  /** The conversation's id, from a program that cannot be given one. */
  session?: string;
  /** All that the conversation has used, in earlier launches too. */
  total?: Usage;
  /** What one reply of the model used. Several events can tell of the same reply. */
  reply?: { id: string; usage: Usage };
  refusal?: Refusal;
}

/** An event, or a part of one. Programs change, so no field is taken for granted. */
export type Fields = Readonly<Record<string, unknown>>;

/** Reads an event of one program. Undefined means that it is not one of that program's. */
export type EventReader = (event: Fields, nowMs: number) => Reading | undefined;

/** The event that a line of output holds, if it holds one. */
export function parseEvent(line: string): Fields | undefined {
  return line.startsWith("{") ? orNothing(() => JSON.parse(line)) : undefined;
}

/** A value as an object, or an empty one. */
export function fieldsOf(value: unknown): Fields {
  return typeof value === "object" && value !== null ? value as Fields : {};
}

/** A value as a list of objects, or an empty one. */
export function listOf(value: unknown): Fields[] {
  return Array.isArray(value) ? value.map(fieldsOf) : [];
}

/** A value as text: itself, or the text of its content blocks. */
export function textOf(value: unknown): string {
  if (typeof value === "string") return value;
  return listOf(value).flatMap(({ text }) => typeof text === "string" ? [text] : []).join("\n");
}

/** A value as a count, if it is one. */
export function countOf(value: unknown): number | undefined {
  return Number.isSafeInteger(value) && (value as number) >= 0 ? value as number : undefined;
}

/** Usage from a program whose count of input includes what was read from the cache. */
export function usageWithCache(input: unknown, cached: unknown, output: unknown): Usage {
  const [all, cached_tokens] = [countOf(input), countOf(cached)];
  return {
    input_tokens: all && Math.max(0, all - (cached_tokens ?? 0)),
    cached_tokens,
    output_tokens: countOf(output),
  };
}

/** Usage from a program that counts its input, cache writes, cache reads and output, each apart. */
export function usageBesideCache(...counts: unknown[]): Usage {
  const [input, written = 0, cached_tokens, output_tokens] = counts.map(countOf);
  const input_tokens = input === undefined ? undefined : input + written;
  return { input_tokens, cached_tokens, output_tokens };
}

/** A step, unless it has nothing to say. */
export function step(kind: Step["kind"], value: unknown): Step[] {
  const text = textOf(value).trimEnd();
  return text === "" ? [] : [{ kind, text }];
}

/** The step for a tool call. A command or a path says more than all the arguments together. */
export function call(name: unknown, input: unknown): Step {
  const { command, file_path, path } = fieldsOf(input);
  const whole = Object.keys(fieldsOf(input)).length === 0 ? "" : JSON.stringify(input);
  const tool = textOf(name).replace(/^(mcp__work-queue__|work-queue-)/, "");
  return { kind: "call", tool, text: textOf(file_path ?? path ?? command) || whole };
}

/** An error that the program reports. With a kind, it is a refusal too. */
export function failure(detail: string, kind?: Refusal["kind"], resetsAtMs?: number): Reading {
  return { steps: step("error", detail), refusal: kind && { kind, detail, resetsAtMs } };
}

/** What an HTTP status says of a provider. Any other is about the request. */
export function refusalOfStatus(status: unknown): Refusal["kind"] | undefined {
  if (status === 401) return "bad_key";
  if (status === 402) return "empty_account";
  if (status === 429) return "limit";
  return typeof status === "number" && status >= 500 ? "unavailable" : undefined;
}
