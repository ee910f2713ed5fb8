/** How a result changed. @module */
/** @import { DiffLine } from "../../views/diff.ts" */
import { h } from "../dom.js";
import { plural } from "../format.js";

const CONTEXT_LINES = 2;
const TAGS = { same: "div", removed: "del", added: "ins" };

/** @type {(diff: { from?: string, lines: DiffLine[] }) => Element} */
export function diffBlock({ from, lines }) {
  const total = (/** @type {string} */ kind) => lines.filter((line) => line.kind === kind).length;
  const [added, removed] = [total("added"), total("removed")];
  const caption = h(
    "figcaption",
    {},
    from ? `result, ${added + removed > 0 ? "against" : "the same as in"} ${from}` : "first result",
    added > 0 && h("ins", {}, `+${added}`),
    removed > 0 && h("del", {}, `−${removed}`),
  );
  return h("figure.diff.panel", {}, caption, runsOf(lines).flatMap(drawRun));
}

/**
 * Stretches that are alternately unchanged and changed.
 * @type {(lines: DiffLine[]) => DiffLine[][]}
 */
function runsOf(lines) {
  /** @type {DiffLine[][]} */
  const runs = [];
  for (const line of lines) {
    const run = runs.at(-1);
    if (run && (run[0]?.kind === "same") === (line.kind === "same")) run.push(line);
    else runs.push([line]);
  }
  return runs;
}

/** @type {(run: DiffLine[], index: number, runs: DiffLine[][]) => Element[]} */
function drawRun(run, index, runs) {
  if (run[0]?.kind !== "same") {
    const { removed = [], added = [] } = Object.groupBy(run, (line) => line.kind);
    return [
      ...removed.map((line, row) => drawLine(line, added[row])),
      ...added.map((line, row) => drawLine(line, removed[row])),
    ];
  }
  const rows = run.map((line) => drawLine(line));
  const start = index === 0 ? 0 : CONTEXT_LINES;
  const end = rows.length - (index === runs.length - 1 ? 0 : CONTEXT_LINES);
  if (end - start < 2) return rows;
  const summary = h("summary", {}, plural(end - start, "unchanged line"));
  const fold = h("details", {}, summary, rows.slice(start, end));
  return [...rows.slice(0, start), fold, ...rows.slice(end)];
}

/**
 * A line, with the words marked in which it differs from its counterpart.
 * @type {(line: DiffLine, other?: DiffLine) => Element}
 */
function drawLine({ kind, text }, other) {
  const [own = [], theirs = []] = [text, other?.text].map((line) => line?.split(/(\s+)/));
  const shorter = Math.min(own.length, theirs.length);
  let [head, tail] = [0, 0];
  while (head < shorter && own[head] === theirs[head]) head++;
  while (head + tail < shorter && own.at(-1 - tail) === theirs.at(-1 - tail)) tail++;
  const parts = [
    own.slice(0, head),
    own.slice(head, own.length - tail),
    own.slice(own.length - tail),
  ];
  const [before = "", changed, after = ""] = parts.map((words) => words.join(""));
  const alike = /[\p{L}\p{N}]/u.test(before + after);
  return h(`${TAGS[kind]}.line`, {}, alike ? [before, h("mark", {}, changed), after] : text);
}
