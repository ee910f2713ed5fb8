/** How the command line shows what an agent says and runs. @module */

import type { Step } from "../agents/events.ts";
import { shortenedAtWord } from "../protocol/cut.ts";
import { type Line, type Style, styled } from "./terminal.ts";

/** Every line starts with a mark, so that no text of an agent starts a line. */
const LOOKS: Record<Step["kind"], { mark: string; style?: Style; maxLines: number }> = {
  said: { mark: "*", maxLines: Infinity },
  thought: { mark: "~", style: "dim", maxLines: 6 },
  call: { mark: ">", style: "cyan", maxLines: 12 },
  result: { mark: "  <", style: "dim", maxLines: 6 },
  error: { mark: "!", style: "red", maxLines: Infinity },
  output: { mark: "|", maxLines: Infinity },
};
const MAX_LINE_CHARS = 240;

/** A step as lines. What tools were given and returned is cut short. */
export function stepLines(step: Step): Line[] {
  const { mark, style, maxLines } = LOOKS[step.kind];
  const all = wholeText(step).replaceAll("\t", "  ").split(/\r\n?|\n/);
  const shown = maxLines === Infinity ? all : [
    ...all.slice(0, maxLines).map((line) => shortenedAtWord(line, MAX_LINE_CHARS)),
    ...all.length > maxLines ? [`… and ${all.length - maxLines} more`] : [],
  ];
  return shown.map((line) => style ? styled(style, `${mark} ${line}`) : `${mark} ${line}`);
}

/** A step in one line. */
export function stepSummary(step: Step): string {
  return shortenedAtWord(wholeText(step).replace(/\s+/g, " ").trim(), MAX_LINE_CHARS);
}

/** A step's text, after its tool if it has one. */
export function wholeText({ tool, text }: Step): string {
  return [tool, text].filter(Boolean).join(": ");
}
