/** The dependency graph. @module */
import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { Graph } from "../../routes/graph.ts";
import { abridged, subjectName } from "../kit/format.ts";
import { phrase, workLink } from "../kit/inline.tsx";
import { awaited, Empty, Section } from "../kit/parts.tsx";
import { to } from "../kit/route.ts";
import { useReply, useScene } from "../kit/scene.ts";
import { type Cell, layOut } from "./layout.ts";

/** A Work. With no state it is only planned, or is an Issue or pull request. */
interface Box {
  id: string;
  /** The default is the id. */
  label?: string;
  detail: string;
  state?: string;
}

interface Picture extends Pick<Graph, "edges"> {
  boxes: Box[];
}

const [BOX_WIDTH_PX, BOX_HEIGHT_PX] = [192, 44];
const [COLUMN_PX, ROW_PX, MARGIN_PX] = [248, 56, 20];
const MAX_LABEL_CHARS = 21;
const MAX_DETAIL_CHARS = 26;
const LEGEND = {
  after: "must finish before",
  submitted: "submitted",
  replaces: "was replaced by",
  fork: "was forked into",
};

export function GraphView(): VNode {
  const { id } = useScene().params;
  const other = <a href={to("graph")}>show other Work</a>;
  const scope = id ? phrase`around ${workLink(id)} · ${other}` : "Work that has edges";
  const bound = id ? " · only the nearest" : " · only the newest; open a Work to see around it";
  return awaited(
    useReply("graph", { id }),
    (graph) => (
      <Section name="Graph" aside={[scope, graph.partial && bound]}>
        {graph.nodes.length === 0
          ? <Empty>No {graph.partial && "recent "}Work waits for other Work.</Empty>
          : [<Drawing {...withSubjects(graph)} centre={id} />, <Legend />]}
      </Section>
    ),
  );
}

/** Boxes, with each edge running from left to right. */
export function Drawing({ boxes, edges, centre }: Picture & { centre?: string }): VNode {
  const { cells, paths, rows } = layOut(boxes.map(({ id }) => id), edges);
  const columns = Math.max(...cells.values().map((cell) => cell.column));
  const canvas = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const current = canvas.current?.querySelector("[aria-current=true]");
    current?.scrollIntoView({ block: "center", inline: "center" });
  }, []);
  return (
    <div class="canvas panel" ref={canvas}>
      <svg
        class="graph"
        width={2 * MARGIN_PX + columns * COLUMN_PX + BOX_WIDTH_PX}
        height={2 * MARGIN_PX + (rows - 1) * ROW_PX + BOX_HEIGHT_PX}
      >
        {paths.map((path, index) => <path class={`edge ${edges[index]!.kind}`} d={curve(path)} />)}
        {boxes.map((box) => node(box, cells.get(box.id)!, box.id === centre))}
      </svg>
    </div>
  );
}

function Legend(): VNode {
  return (
    <p class="legend row soft">
      Left to right:
      {Object.entries(LEGEND).map(([kind, text]) => (
        <span class="row">
          <svg width={28} height={8}>
            <path class={`edge ${kind}`} d="M0 4H28" />
          </svg>
          {text}
        </span>
      ))}
    </p>
  );
}

/** Gives each Issue and pull request a box of its own. */
function withSubjects(graph: Graph): Picture {
  const boxes = new Map<string, Box>();
  const edges = [...graph.edges];
  for (const { id, state, worker, subjects } of graph.nodes) {
    boxes.set(id, { id, state, detail: `${state} · ${worker}` });
    for (const label of subjects.map(subjectName)) {
      // No Work id has a control character.
      const from = `\n${label}`;
      boxes.set(from, { id: from, label, detail: "on the forge" });
      edges.push({ from, to: id, kind: "after" });
    }
  }
  return { boxes: [...boxes.values()], edges };
}

function node({ id, label = id, detail, state }: Box, cell: Cell, current: boolean): VNode {
  const link = state && { href: to("work", { id }), "data-row": true };
  return (
    <a key={id} {...link} data-state={state} aria-current={current}>
      <g transform={`translate(${corner(cell)})`}>
        <title>{label} ({detail})</title>
        <rect width={BOX_WIDTH_PX} height={BOX_HEIGHT_PX} rx={8} />
        <circle cx={13} cy={15} r={3.5} />
        <text class="id" x={23} y={19}>{abridged(label, MAX_LABEL_CHARS)}</text>
        <text class="soft" x={23} y={34}>{abridged(detail, MAX_DETAIL_CHARS)}</text>
      </g>
    </a>
  );
}

function corner({ column, row }: Cell): [x: number, y: number] {
  return [MARGIN_PX + column * COLUMN_PX, MARGIN_PX + row * ROW_PX];
}

function curve(path: Cell[]): string {
  let lastY = 0;
  return path.map((cell, index) => {
    const [x, top] = corner(cell);
    const [y, bend] = [top + BOX_HEIGHT_PX / 2, x - (COLUMN_PX - BOX_WIDTH_PX) / 2];
    const arrival = index === 0 ? `M${x} ${y}` : `C${bend} ${lastY} ${bend} ${y} ${x} ${y}`;
    lastY = y;
    return `${arrival}h${BOX_WIDTH_PX}`;
  }).join("");
}
