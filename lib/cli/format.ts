/** The wording that several commands share. @module */

import type { Step } from "../agents/events.ts";
import type { Change, Changes } from "../api/replies.ts";
import { shortened, shortenedAtWord } from "../protocol/cut.ts";
import { dollars, grouped } from "../protocol/text.ts";
import { durationText } from "../protocol/time.ts";
import type { Spending, Usage, WorkState } from "../protocol/types/mod.ts";
import { countedTokens } from "../protocol/usage.ts";
import type { Cli } from "./command.ts";
import { type Line, line, type Lines, type Style, styled } from "./terminal.ts";

const STATE_STYLES: Record<WorkState, Style> = {
  queued: "cyan",
  blocked: "yellow",
  waiting: "yellow",
  running: "cyan",
  verifying: "cyan",
  done: "green",
  failed: "red",
  cancelled: "dim",
};

/** A state in its colour. */
export function styledState(state: WorkState): Line {
  return styled(STATE_STYLES[state], state);
}

/** Joins those of the parts that are there. */
export function joined(separator: string, ...parts: (string | false | null | undefined)[]): string {
  return parts.filter(Boolean).join(separator);
}

/** Joins the lines of an agent's prose, so that none can pass for a line of Reprise's own. */
export function joinedLines(text: string): string {
  return text.split(/\r?\n/).map((line) => line.trim()).filter(Boolean).join(" ");
}

/** The states that have any Work, with their counts. */
export function countsText(states: Record<WorkState, number>): string {
  const parts = Object.entries(states).map(([state, count]) => count > 0 && `${count} ${state}`);
  return joined(", ", ...parts) || "no Work";
}

/** A count with its noun. */
export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : noun.endsWith("ch") ? "es" : "s"}`;
}

/** A value as JSON, cut to a length that suits one line. */
export function preview(value: unknown, maxChars: number): string {
  return shortened(JSON.stringify(value), maxChars);
}

/** The totals of changed files, as in "2 files, +10 -3". */
export function totalsText({ total_files, added, deleted }: Changes): string {
  return `${plural(total_files, "file")}, +${added} -${deleted}`;
}

type Problem = { code?: string; message: string; hint?: string };

/** A warning, with its code and its hint if it has them. */
export function warningLines(warning: Problem | string): Lines {
  const { code, message, hint } = typeof warning === "string" ? { message: warning } : warning;
  const label = styled("yellow", code === undefined ? "warning" : `warning[${code}]`);
  return [line`${label}: ${message}`, hint !== undefined && `hint: ${hint}`];
}

/** What stands in the person's way, after a label. */
export function problemLines(label: Line, { message, hint }: Problem): Lines {
  return [
    line`${label}: ${message}`,
    hint !== undefined && line`${styled("cyan", "hint")}: ${hint}`,
  ];
}

/** Prints what a command did, or that there was nothing to do. */
export function printChange(cli: Cli, change: Change, done: Lines): void {
  cli.print(change, change.changed ? done : "Nothing changed: that was already so.");
}

/** Says that a command has followed a replaced id, if it has. */
export function followed(named: string, newest: string): Lines {
  return named !== newest && `${named} was replaced, so this is about ${newest}.`;
}

// Tokens, cost and time.

const UNKNOWN = "unknown";

/** Whether any engine reported anything. */
export function isReported({ usage }: Pick<Spending, "usage">): boolean {
  return Object.keys(usage).length > 0;
}

/** The tokens that budgets count and the cost, as far as they are known. */
export function usageText(usage: Usage): string {
  const [tokens, cost] = [countedTokens(usage), usage.cost_usd];
  const tokensText = tokens !== undefined && `${grouped(tokens)} tokens`;
  return joined(", ", tokensText, cost !== undefined && dollars(cost));
}

/** Tokens, cost and time for a table. A plus sign marks a sum that lacks some runs. */
export function spendingCells(spent: Spending): [tokens: string, cost: string, time: string] {
  if (spent.runs === 0) return ["", "", ""];
  const [tokens, { cost_usd }] = [countedTokens(spent.usage), spent.usage];
  const mark = (lacking: number): string => lacking > 0 ? "+" : "";
  return [
    tokens === undefined ? UNKNOWN : grouped(tokens) + mark(spent.runs_without_tokens),
    cost_usd === undefined ? UNKNOWN : dollars(cost_usd) + mark(spent.runs_without_cost),
    durationText(spent.run_ms),
  ];
}

/** All that is known of a spending, in a line. */
export function spendingText(spent: Spending): string {
  const { usage: { input_tokens, cached_tokens, output_tokens }, runs } = spent;
  const [tokens, cost, time] = spendingCells(spent);
  const figure = (count?: number): string => count === undefined ? UNKNOWN : grouped(count);
  const cached = cached_tokens === undefined ? "" : `, besides ${figure(cached_tokens)} cached`;
  const split = `(${figure(input_tokens)} in, ${figure(output_tokens)} out${cached})`;
  return [
    tokens === UNKNOWN ? "tokens unknown" : `${tokens} tokens ${split}`,
    cost === UNKNOWN ? "cost unknown" : cost,
    `${time} in ${plural(runs, "run")}`,
  ].join(", ");
}

// What an agent says and runs.

/** Every line starts with a mark, so that no text of an agent starts a line. */
const STEP_LOOKS: Record<Step["kind"], { mark: string; style?: Style; maxLines?: number }> = {
  said: { mark: "*" },
  thought: { mark: "~", style: "dim", maxLines: 6 },
  call: { mark: ">", style: "cyan", maxLines: 12 },
  result: { mark: "  <", style: "dim", maxLines: 6 },
  error: { mark: "!", style: "red" },
  output: { mark: "|" },
};
const MAX_STEP_LINE_CHARS = 240;

/** A step as lines. What tools were given and returned is cut short. */
export function stepLines(step: Step): Lines {
  const { mark, style, maxLines } = STEP_LOOKS[step.kind];
  const marked = (text: string): Line => styled(style, `${mark} ${text}`);
  const all = stepText(step).replaceAll("\t", "  ").split(/\r\n?|\n/);
  return maxLines === undefined ? all.map(marked) : [
    all.slice(0, maxLines).map((text) => marked(shortenedAtWord(text, MAX_STEP_LINE_CHARS))),
    all.length > maxLines && marked(`… and ${all.length - maxLines} more`),
  ];
}

/** A step in one line. */
export function stepSummary(step: Step): string {
  return shortenedAtWord(stepText(step).replace(/\s+/g, " ").trim(), MAX_STEP_LINE_CHARS);
}

/** A step's text, after its tool if it has one. */
export function stepText({ tool, text }: Step): string {
  return joined(": ", tool, text);
}
