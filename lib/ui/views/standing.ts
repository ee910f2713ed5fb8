/** Where one Work stands: whether it needs a person, what a person can do, and what it waits for. @module */
import { commandLine } from "../../protocol/text.ts";
import type { Edge, Timestamp, WorkState } from "../../protocol/types/mod.ts";
import { subjectName } from "../../queue/lifecycle/edges.ts";
import { stageOf, stateOf } from "../../queue/lifecycle/work.ts";
import { isReplaceable } from "../../queue/operations/supersede.ts";
import { formatOf } from "../../queue/state/format.ts";
import type { State } from "../../queue/state/layer.ts";
import type { WatchRecord, WorkRecord } from "../../queue/state/records.ts";
import * as tables from "../../queue/state/tables.ts";
import { reasonOf } from "../../queue/views/reason.ts";

/** What a person can do to a Work as a whole. */
export type WorkAction = keyof typeof APPLIES;

/** The ways in which a Work stops for good unless a person acts. */
export type NeedKind = keyof typeof REMEDIES;

/** A Work that needs a person. */
export interface Need {
  kind: NeedKind;
  id: string;
  worker: string;
  cause: string;
  /** The actions that end the need, the usual one first. */
  remedies: WorkAction[];
  /** The usual one, for a terminal. */
  command?: string;
  /** How much Work waits for this one. */
  dependents: number;
}

/** An edge as it is now. */
export interface EdgeStanding {
  edge: Edge;
  /** The Work that replaced the one that the edge names. */
  replacement?: string;
  state: WorkState | WatchRecord["state"] | "satisfied";
}

/** The reply of `/api/standing`. */
export interface Standing {
  need?: Need;
  actions: WorkAction[];
  after: EdgeStanding[];
}

const MAX_COUNTED_DEPENDENTS = 1_000;

/** Which buttons to offer. The library's own rules still judge each request. */
const APPLIES = {
  retry: (state, work) => isReplaceable(state, work) || isExpired(work) && formatOf(state) >= 5,
  /** It is `retry` too, which for this Work only ends the pause. */
  hasten: (state, { phase }) => phase.kind === "backoff" && formatOf(state) >= 5,
  extend: (_state, work) => stageOf(work) !== "ended",
  cancel: (_state, { phase, superseded_by }) =>
    superseded_by === undefined && !["done", "cancelled", "delivering"].includes(phase.kind),
} satisfies Record<string, (state: State, work: WorkRecord) => boolean>;

const REMEDIES = {
  failed: ["retry", "cancel"],
  exhausted: ["retry", "cancel"],
  incompatible: ["retry", "cancel"],
  parked: ["extend", "cancel"],
  /** It was cancelled or it expired, and other Work still waits for it. */
  abandoned: ["retry"],
  /** Something outside the queue stops it: a checked-out branch, or an Issue that was not completed. */
  obstructed: ["cancel"],
} satisfies Record<string, WorkAction[]>;

/** Where the Work with this id stands. */
export function standingOf(state: State, id: string, now: Timestamp): Standing {
  const work = tables.workById(state, id);
  const kind = needFinder(state)(work);
  return {
    need: kind && needOf(state, work, kind, now),
    actions: actionsOn(state, work),
    after: tables.definitionOf(state, work).work.after.map((edge) => edgeOf(state, work, edge)),
  };
}

/** Returns a function that says why a Work needs a person, cheaply enough to ask it of every Work. */
export function needFinder(state: State): (work: WorkRecord) => NeedKind | undefined {
  const obstructed = new Set(
    tables.watches.values(state)
      .filter((watch) => watch.state === "failed" || watch.subject.kind === "branch")
      .flatMap((watch) => tables.dependents.values(state, subjectName(watch.subject))),
  );
  return (work) => {
    const { phase, position } = work;
    if (phase.kind === "done" || work.superseded_by !== undefined) return undefined;
    if (phase.kind === "failed") return "failed";
    if (phase.kind === "cancelled") {
      if (phase.cause === "attempts_exhausted") return "exhausted";
      return waitersOf(state, work).next().done ? undefined : "abandoned";
    }
    if (phase.kind === "parked") return "parked";
    if (isReplaceable(state, work)) return "incompatible";
    return obstructed.has(position) ? "obstructed" : undefined;
  };
}

/** Puts a need into words. */
export function needOf(state: State, work: WorkRecord, kind: NeedKind, now: Timestamp): Need {
  const offered = actionsOn(state, work);
  const remedies = REMEDIES[kind].filter((action) => offered.includes(action));
  const [usual] = remedies;
  const cause = kind === "incompatible"
    ? `worker ${work.worker} has another contract now`
    : reasonOf(state, work, now)?.message ?? kind;
  return {
    kind,
    id: work.id,
    worker: work.worker,
    cause,
    remedies,
    command: usual && commandLine(usual, work.id),
    dependents: waitersOf(state, work).take(MAX_COUNTED_DEPENDENTS).toArray().length,
  };
}

/** The unfinished Work that has an edge to this one. */
function waitersOf(state: State, { position }: WorkRecord): IteratorObject<WorkRecord> {
  return tables.dependents.values(state, position).map((other) => tables.workAt(state, other))
    .filter((other) => stageOf(other) !== "ended");
}

function isExpired({ phase, superseded_by }: WorkRecord): boolean {
  return phase.kind === "cancelled" && phase.cause === "expired" && superseded_by === undefined;
}

function actionsOn(state: State, work: WorkRecord): WorkAction[] {
  return (Object.keys(APPLIES) as WorkAction[]).filter((action) => APPLIES[action](state, work));
}

function edgeOf(state: State, work: WorkRecord, edge: Edge): EdgeStanding {
  if (typeof edge === "string") {
    const current = tables.currentWork(state, edge);
    const replacement = current.id === edge ? undefined : current.id;
    return { edge, replacement, state: stateOf(current) };
  }
  const name = subjectName(edge);
  if (tables.dependents.get(state, name, work.position) !== undefined) {
    return { edge, state: tables.watches.get(state, name)!.state };
  }
  // Cancelled Work stops watching, so the ledger no longer says what became of its edges.
  return { edge, state: work.unmet > 0 && stageOf(work) === "ended" ? "unknown" : "satisfied" };
}
