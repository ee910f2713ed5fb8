/** The dependency graph. @module */
/** @import { View } from "../main.js" */
/** @import { Graph } from "../../views/graph.ts" */
/** @import { Cell } from "./layout.js" */
import { h } from "../dom.js";
import { empty, section, subjectName, workLink } from "../format.js";
import { to } from "../route.js";
import { layOut } from "./layout.js";

/** @typedef {{ id: string, label: string, detail: string, state?: string }} Box */

const [BOX_WIDTH_PX, BOX_HEIGHT_PX] = [184, 42];
const [COLUMN_PX, ROW_PX, MARGIN_PX] = [240, 54, 20];
const MAX_LABEL_CHARS = 21;
const LEGEND = { after: "must finish before", submitted: "submitted", replaces: "was replaced by" };

/** @type {View} */
export async function graphView({ params: { id }, get }) {
  const graph = await get("graph", { id });
  const scope = id
    ? ["around ", workLink(id), " · ", h("a", { href: to("graph") }, "show other Work")]
    : ["Work that has edges"];
  const bounded = id ? " · only the nearest" : " · only the newest; open a Work to see around it";
  const legend = Object.entries(LEGEND).map(([kind, text]) => {
    const line = h(`svg:path.edge.${kind}`, { d: "M0 4H28" });
    return h("span", {}, h("svg:svg", { width: 28, height: 8 }, line), text);
  });
  return [section(
    "Graph",
    [...scope, graph.partial && bounded],
    graph.nodes.length === 0
      ? empty(`No ${graph.partial ? "recent " : ""}Work waits for other Work.`)
      : [
        h("div.canvas.panel", {}, drawing(graph, id)),
        h("p.legend.soft", {}, "Left to right:", legend),
      ],
  )];
}

/** @type {(graph: Graph, centre: string | undefined) => Element} */
function drawing(graph, centre) {
  /** @type {Map<string, Box>} */
  const boxes = new Map();
  const edges = [...graph.edges];
  for (const { id, state, worker, subjects } of graph.nodes) {
    boxes.set(id, { id, state, label: id, detail: `${state} · ${worker}` });
    for (const label of subjects.map(subjectName)) {
      // No Work id has a control character.
      const from = `\n${label}`;
      boxes.set(from, { id: from, label, detail: "on the forge" });
      edges.push({ from, to: id, kind: "after" });
    }
  }
  const { cells, paths, rows } = layOut([...boxes.keys()], edges);
  const columns = Math.max(...cells.values().map((cell) => cell.column));
  return h(
    "svg:svg.graph",
    {
      width: 2 * MARGIN_PX + columns * COLUMN_PX + BOX_WIDTH_PX,
      height: 2 * MARGIN_PX + (rows - 1) * ROW_PX + BOX_HEIGHT_PX,
    },
    h(
      "svg:g",
      {},
      paths.map((path, index) => h(`svg:path.edge.${edges[index]?.kind}`, { d: curve(path) })),
    ),
    [...boxes.values()].map((box) => drawBox(box, /** @type {Cell} */ (cells.get(box.id)), centre)),
  );
}

/** @type {(cell: Cell) => [x: number, y: number]} */
function corner({ column, row }) {
  return [MARGIN_PX + column * COLUMN_PX, MARGIN_PX + row * ROW_PX];
}

/** @type {(path: Cell[]) => string} */
function curve(path) {
  let lastY = 0;
  return path.map((cell, index) => {
    const [x, top] = corner(cell);
    const [y, bend] = [top + BOX_HEIGHT_PX / 2, x - (COLUMN_PX - BOX_WIDTH_PX) / 2];
    const arrival = index === 0 ? `M${x} ${y}` : `C${bend} ${lastY} ${bend} ${y} ${x} ${y}`;
    lastY = y;
    return `${arrival}h${BOX_WIDTH_PX}`;
  }).join("");
}

/** @type {(box: Box, cell: Cell, centre: string | undefined) => Element} */
function drawBox({ id, label, detail, state }, cell, centre) {
  /** @type {(text: string, max: number) => string} */
  const cut = (text, max) =>
    [...text].length > max ? `${[...text].slice(0, max - 1).join("")}…` : text;
  return h(
    "svg:a",
    {
      href: state && to("work", { id }),
      transform: `translate(${corner(cell)})`,
      "data-key": id,
      "data-state": state,
      "data-row": state !== undefined,
      "aria-current": id === centre && "true",
    },
    h("svg:title", {}, `${label} (${detail})`),
    h("svg:rect", { width: BOX_WIDTH_PX, height: BOX_HEIGHT_PX, rx: 6 }),
    h("svg:circle", { cx: 13, cy: 14, r: 3.5 }),
    h("svg:text.id", { x: 23, y: 18 }, cut(label, MAX_LABEL_CHARS)),
    h("svg:text.soft", { x: 23, y: 33 }, cut(detail, MAX_LABEL_CHARS + 4)),
  );
}
