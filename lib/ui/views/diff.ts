import { diffArrays } from "diff";
import { stringify } from "yaml";
import type { JsonObject } from "../../protocol/types/mod.ts";

/** A line of the older text, the newer, or both. */
export interface DiffLine {
  kind: "same" | "removed" | "added";
  text: string;
}

/** The search costs the square of this. Past it every line is shown as replaced, which is still true. */
const MAX_CHANGED_LINES = 1_000;

/** Compares two results as YAML, in which an agent's prose keeps its lines. */
export function diffResults(before: JsonObject | undefined, after: JsonObject): DiffLine[] {
  const options = { lineWidth: 0, sortMapEntries: true, aliasDuplicateObjects: false };
  const linesOf = (value: JsonObject): string[] =>
    stringify(value, options).split("\n").slice(0, -1);
  return diffLines(before === undefined ? [] : linesOf(before), linesOf(after));
}

/** The fewest removals and additions that turn one list of lines into another. */
export function diffLines(before: string[], after: string[]): DiffLine[] {
  const changes = diffArrays(before, after, { maxEditLength: MAX_CHANGED_LINES });
  if (changes === undefined) return [...marked("removed", before), ...marked("added", after)];
  return changes.flatMap(({ added, removed, value }) =>
    marked(added ? "added" : removed ? "removed" : "same", value)
  );
}

function marked(kind: DiffLine["kind"], lines: string[]): DiffLine[] {
  return lines.map((text) => ({ kind, text }));
}
