import { stringify } from "yaml";
import type { JsonObject } from "../../protocol/types/mod.ts";

/** A line of the older text, the newer, or both. */
export interface DiffLine {
  kind: "same" | "removed" | "added";
  text: string;
}

/** Past this, the lines between the common start and end are shown as replaced, which is still true. */
const MAX_TABLE_CELLS = 1_000_000;

/** Compares two results as YAML, in which an agent's prose keeps its lines. */
export function diffResults(before: JsonObject | undefined, after: JsonObject): DiffLine[] {
  const options = { lineWidth: 0, sortMapEntries: true, aliasDuplicateObjects: false };
  const linesOf = (value: JsonObject): string[] =>
    stringify(value, options).split("\n").slice(0, -1);
  return diffLines(before === undefined ? [] : linesOf(before), linesOf(after));
}

/** The fewest removals and additions that turn one list of lines into another. */
export function diffLines(before: string[], after: string[]): DiffLine[] {
  const shorter = Math.min(before.length, after.length);
  let [head, tail] = [0, 0];
  while (head < shorter && before[head] === after[head]) head++;
  while (head + tail < shorter && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  const middle = (lines: string[]): string[] => lines.slice(head, lines.length - tail);
  return [
    ...marked("same", before.slice(0, head)),
    ...align(middle(before), middle(after)),
    ...marked("same", before.slice(before.length - tail)),
  ];
}

function align(before: string[], after: string[]): DiffLine[] {
  const lines: DiffLine[] = [];
  let [i, j] = [0, 0];
  if (before.length * after.length <= MAX_TABLE_CELLS) {
    const common = commonLengths(before, after);
    while (i < before.length && j < after.length) {
      if (before[i] === after[j]) lines.push({ kind: "same", text: before[i++]! }), j++;
      else if (common(i + 1, j) >= common(i, j + 1)) {
        lines.push({ kind: "removed", text: before[i++]! });
      } else lines.push({ kind: "added", text: after[j++]! });
    }
  }
  return [...lines, ...marked("removed", before.slice(i)), ...marked("added", after.slice(j))];
}

/** The length of the longest common subsequence of the lines from `i` and from `j` on. */
function commonLengths(before: string[], after: string[]): (i: number, j: number) => number {
  const width = after.length + 1;
  const table = new Uint16Array((before.length + 1) * width);
  const at = (i: number, j: number): number => table[i * width + j]!;
  for (let i = before.length - 1; i >= 0; i--) {
    for (let j = after.length - 1; j >= 0; j--) {
      table[i * width + j] = before[i] === after[j]
        ? at(i + 1, j + 1) + 1
        : Math.max(at(i + 1, j), at(i, j + 1));
    }
  }
  return at;
}

function marked(kind: DiffLine["kind"], lines: string[]): DiffLine[] {
  return lines.map((text) => ({ kind, text }));
}
