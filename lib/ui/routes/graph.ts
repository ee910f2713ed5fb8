import type { ForgeSubject, WorkState } from "../../protocol/types/mod.ts";
import { stateOf } from "../../queue/lifecycle/phases.ts";
import type { State } from "../../queue/state/layer.ts";
import * as tables from "../../queue/state/tables.ts";
import type { Moment } from "./source.ts";

/** A Work, with the Issues and pull requests among its edges. */
interface GraphNode {
  id: string;
  state: WorkState;
  worker: string;
  subjects: ForgeSubject[];
}

/** The later Work waits for the earlier, was submitted by a Claim of it, replaces it, or is its fork. */
type EdgeKind = "after" | "submitted" | "replaces" | "fork";

/** Part of the graph, with its nodes in ledger order. */
export interface Graph {
  nodes: GraphNode[];
  edges: { from: string; to: string; kind: EdgeKind }[];
  /** Whether a bound was reached, so that related Work may be missing. */
  partial: boolean;
}

const MAX_NODES = 80;
/** An edge leaves the index once it is satisfied, so the rest are found by reading definitions. */
const MAX_SCANNED_WORK = 1_000;

/** What leads to a Work and follows from it, nearest first. With no id, the newest Work with edges. */
export function graphOf({ state, query: { id } }: Moment): Graph {
  const total = tables.totalsOf(state).work;
  const centre = id === undefined ? undefined : tables.workById(state, id).position;
  const before = centre ?? Math.max(0, total - MAX_SCANNED_WORK);
  const scanned = Math.min(MAX_SCANNED_WORK, total - before);
  const window = Array.from({ length: scanned }, (_, index) => before + 1 + index);
  const found = centre === undefined ? newest(state, window) : lineage(state, centre, window);

  const shown = [...found].slice(0, MAX_NODES).sort((a, b) => a - b);
  const idAt = (position: number): string => tables.workAt(state, position).id;
  return {
    nodes: shown.map((position) => nodeAt(state, position)),
    edges: shown.flatMap((to) =>
      [...sourcesOf(state, to)].filter(([from]) => shown.includes(from))
        .map(([from, kind]) => ({ from: idAt(from), to: idAt(to), kind }))
    ),
    partial: found.size > MAX_NODES || scanned < total - (centre ?? 0),
  };
}

function newest(state: State, window: number[]): Set<number> {
  const found = new Set<number>();
  for (const position of window.toReversed()) {
    const sources = sourcesOf(state, position);
    if (sources.size > 0 || nodeAt(state, position).subjects.length > 0) found.add(position);
    for (const from of sources.keys()) found.add(from);
    if (found.size > MAX_NODES) break;
  }
  return found;
}

function lineage(state: State, centre: number, window: number[]): Set<number> {
  const earlier = (position: number): number[] => [...sourcesOf(state, position).keys()];
  const sources = window.map(earlier);
  const later = (position: number): number[] => [
    ...window.filter((_, index) => sources[index]!.includes(position)),
    ...tables.dependents.values(state, position).take(MAX_NODES),
  ];
  const found = new Set([centre]);
  const frontier = [earlier, later].map((step) => ({ position: centre, step }));
  for (const { position, step } of frontier) {
    if (found.size > MAX_NODES) break;
    for (const next of step(position)) {
      if (!found.has(next)) found.add(next), frontier.push({ position: next, step });
    }
  }
  return found;
}

/** The edges that lead to a Work, by the position of the Work that each comes from. */
function sourcesOf(state: State, to: number): Map<number, EdgeKind> {
  const work = tables.workAt(state, to);
  const { work: { after }, claim_id } = tables.definitionOf(state, work);
  const kinds = new Map<number, EdgeKind>();
  if (claim_id !== undefined) kinds.set(tables.claimById(state, claim_id).position, "submitted");
  if (work.replaces) {
    const { position } = tables.workById(state, work.replaces.work_id);
    kinds.set(position, work.replaces.kind === "fork" ? "fork" : "replaces");
  }
  for (const edge of after) {
    if (typeof edge === "string") kinds.set(tables.currentWork(state, edge).position, "after");
  }
  return kinds;
}

function nodeAt(state: State, position: number): GraphNode {
  const work = tables.workAt(state, position);
  const { after } = tables.definitionOf(state, work).work;
  const subjects = after.filter((edge) => typeof edge !== "string");
  return { id: work.id, state: stateOf(work), worker: work.worker, subjects };
}
