import type { Change } from "../api/replies.ts";
import { shortened } from "../protocol/cut.ts";
import type { WorkState } from "../protocol/types/mod.ts";
import type { Cli } from "./command.ts";
import { type Line, type Span, type Stream, type Style, styled } from "./terminal.ts";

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

const BAR_CHARS = 24;
/** Most catching up is over before anyone could read a bar. */
const BAR_DELAY_MS = 300;
const BAR_INTERVAL_MS = 100;

/** A state in its colour. */
export function stateSpan(state: WorkState): Span {
  return styled(STATE_STYLES[state], state);
}

/** The states that have any Work, with their counts. */
export function countsText(states: Record<WorkState, number>): string {
  const parts = Object.entries(states).filter(([, count]) => count > 0);
  return parts.map(([state, count]) => `${count} ${state}`).join(", ") || "no Work";
}

/** A count with its noun. */
export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : noun.endsWith("ch") ? "es" : "s"}`;
}

/** A value as JSON, cut to a length that suits one line. */
export function preview(value: unknown, maxChars: number): string {
  return shortened(JSON.stringify(value), maxChars);
}

/** A warning, with its code and its hint if it has them. */
export function warningLines(
  { code, message, hint }: { code?: string; message: string; hint?: string },
): Line[] {
  const label = styled("yellow", code === undefined ? "warning" : `warning[${code}]`);
  return [[label, `: ${message}`], ...hint === undefined ? [] : [`hint: ${hint}`]];
}

/** Prints what a command did, or that there was nothing to do. */
export function printChange(cli: Cli, change: Change, done: string): void {
  cli.print(change, () => [change.changed ? done : "Nothing changed: that was already so."]);
}

/** Joins the lines of an agent's prose, so that none can pass for a line of Reprise's own. */
export function joinedLines(text: string): string {
  return text.split(/\r?\n/).map((line) => line.trim()).filter(Boolean).join(" ");
}

/** Says that a command has followed a replaced id, if it has. */
export function followedLines(named: string, newest: string): Line[] {
  return named === newest ? [] : [`${named} was replaced, so this is about ${newest}.`];
}

/** Returns a callback that draws a bar on a terminal, once the work has proved to take a while. */
export function progressBar(stream: Stream, label: string): (done: number, total: number) => void {
  let nextMs = 0;
  return (done, total) => {
    const now = performance.now();
    if (done === 1) nextMs = now + BAR_DELAY_MS;
    if (done === total) return void (total > 1 && stream.status(""));
    if (now < nextMs) return;
    nextMs = now + BAR_INTERVAL_MS;
    const bar = "#".repeat(BAR_CHARS * done / total).padEnd(BAR_CHARS, "-");
    stream.status(`${label} [${bar}] ${done}/${total}`);
  };
}
