/** A result or a payload, and how a result changed. @module */
import type { ComponentChildren, VNode } from "preact";
import type { DiffLine } from "../../routes/claims.ts";
import { plural } from "../kit/format.ts";
import { fact, Section, type SectionProps } from "../kit/parts.tsx";

const CONTEXT_LINES = 2;

/** The element of each kind of line. */
export const TAGS = { same: "div", note: "div", removed: "del", added: "ins" } as const;

/** A section that shows an object, if there is one. */
export function FieldsSection({ value, ...heading }: SectionProps & { value: unknown }): VNode {
  return <Section {...heading}>{value !== undefined && fieldsOf(value)}</Section>;
}

/** Agents write prose, which is unreadable as one JSON string. */
function fieldsOf(value: unknown): VNode {
  const isObject = typeof value === "object" && value !== null && !Array.isArray(value);
  const rows = Object.entries(isObject ? value : { value }).map(([name, field]) => {
    const isProse = typeof field === "string" && field.trim();
    return fact(name, <pre>{isProse ? field : JSON.stringify(field, null, 2)}</pre>);
  });
  return rows.length === 0 ? <p class="soft">empty</p> : <dl class="fields panel">{rows}</dl>;
}

export function ResultDiff({ from, lines }: { from?: string; lines: DiffLine[] }): VNode {
  const { added = [], removed = [] } = Object.groupBy(lines, (line) => line.kind);
  const relation = added.length + removed.length > 0 ? "against" : "the same as in";
  const runs = runsOf(lines);
  return (
    <figure class="diff panel">
      <figcaption>
        {from ? `result, ${relation} ${from}` : "first result"}
        {tally(added.length, removed.length)}
      </figcaption>
      {runs.map((run, index) =>
        run[0]!.kind === "same" ? folded(run, index === 0, index === runs.length - 1) : paired(run)
      )}
    </figure>
  );
}

/** How many lines were added and removed. */
export function tally(added: number, removed: number): VNode {
  return <span>{added > 0 && <ins>+{added}</ins>} {removed > 0 && <del>−{removed}</del>}</span>;
}

/** Stretches that are alternately unchanged and changed. */
function runsOf(lines: DiffLine[]): DiffLine[][] {
  const runs: DiffLine[][] = [];
  for (const line of lines) {
    const run = runs.at(-1);
    if (run && (run[0]!.kind === "same") === (line.kind === "same")) run.push(line);
    else runs.push([line]);
  }
  return runs;
}

/** Only the lines next to a change are unfolded. */
function folded(lines: DiffLine[], isFirst: boolean, isLast: boolean): ComponentChildren {
  const rows = lines.map((line) => marked(line));
  const start = isFirst ? 0 : CONTEXT_LINES;
  const end = rows.length - (isLast ? 0 : CONTEXT_LINES);
  if (end - start < 2) return rows;
  const fold = (
    <details>
      <summary>{plural(end - start, "unchanged line")}</summary>
      {rows.slice(start, end)}
    </details>
  );
  return rows.toSpliced(start, end - start, fold);
}

function paired(lines: DiffLine[]): VNode[] {
  const { removed = [], added = [] } = Object.groupBy(lines, (line) => line.kind);
  return [
    ...removed.map((line, row) => marked(line, added[row])),
    ...added.map((line, row) => marked(line, removed[row])),
  ];
}

/** A line, with the words marked in which it differs from its counterpart. */
function marked({ kind, text }: DiffLine, other?: DiffLine): VNode {
  const [own = [], theirs = []] = [text, other?.text].map((line) => line?.split(/(\s+)/));
  const shorter = Math.min(own.length, theirs.length);
  let [head, tail] = [0, 0];
  while (head < shorter && own[head] === theirs[head]) head++;
  while (head + tail < shorter && own.at(-1 - tail) === theirs.at(-1 - tail)) tail++;
  const before = own.slice(0, head).join("");
  const changed = own.slice(head, own.length - tail).join("");
  const after = own.slice(own.length - tail).join("");
  const alike = /[\p{L}\p{N}]/u.test(before + after);
  const Tag = TAGS[kind];
  return <Tag class="line">{alike ? [before, <mark>{changed}</mark>, after] : text}</Tag>;
}
