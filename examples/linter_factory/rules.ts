/** Lint rules for Markdown, none of which changes how a page looks. @module */

/** What the Work of one rule has done so far. It has a branch once it has fixed something. */
export interface Totals {
  rule: string;
  branch?: string;
  files: number;
  lines: number;
}

/** Returns a line of prose as it should be, or nothing to drop it. */
type Rule = (line: string, previous: string | undefined) => string | undefined;

export const RULES: Record<string, Rule> = {
  "closed-heading": (line) => line.replace(/^(#{1,6} .*\S) +#+$/, "$1"),
  "heading-space": (line) => line.replace(/^(#{1,6}) {2,}(?=\S)/, "$1 "),
  "blank-lines": (line, previous) => line === "" && previous === "" ? undefined : line,
};

/** Applies a rule outside code blocks and front matter, and counts the lines that it changed. */
export function fix(rule: Rule, text: string): { text: string; lines: number } {
  const parts = text.match(/[^\n]*\n|[^\n]+/g) ?? [];
  const lineAt = (index: number): string | undefined => parts[index]?.replace(/\r?\n$/, "");
  let fence: string | undefined;
  let isIndented = false;
  let lines = 0;
  const fixed = parts.map((part, index) => {
    const line = lineAt(index)!;
    // Blank lines inside an indented block are code too.
    if (line !== "") isIndented = /^( {4}|\t)/.test(line);
    if (fence !== undefined) {
      if (line.trimStart().startsWith(fence)) fence = undefined;
      return part;
    }
    fence = line.match(index === 0 ? /^(---$|`{3,}|~{3,})/ : /^\s*(`{3,}|~{3,})/)?.[1];
    const wanted = isIndented ? line : rule(line, lineAt(index - 1));
    if (wanted !== line) lines++;
    return wanted === undefined ? "" : wanted + part.slice(line.length);
  });
  return { text: fixed.join(""), lines };
}
