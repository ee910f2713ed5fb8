/** The cards of the Work that needs a person, and what a person can do to a Work. @module */
import { outputOfFailures, standingFailures } from "../../protocol/checks.ts";
import type { Edge, Timestamp, WorkState } from "../../protocol/types/mod.ts";
import { type Blocker, type Remedy, whyWorkIsPaused } from "../../queue/blockers.ts";
import { verdictsOf } from "../../queue/lifecycle/claim.ts";
import { isReplaceable } from "../../queue/lifecycle/lineage.ts";
import { awaitedBy, stageOf, stateOf } from "../../queue/lifecycle/phases.ts";
import { subjectName } from "../../queue/lifecycle/waits.ts";
import type { State } from "../../queue/state/layer.ts";
import type { WatchRecord, WorkRecord } from "../../queue/state/records.ts";
import * as tables from "../../queue/state/tables.ts";
import { needFinder, waitersOf } from "../../queue/views/needs.ts";
import { reasonOf, titleIn } from "../../queue/views/summary.ts";
import { idIn } from "./http.ts";
import type { Moment } from "./source.ts";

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
  task?: string;
  /** What the checks printed that failed in its last Claim. */
  output?: string;
  /** Its last Claim, if that was cancelled. The transcript may say why. */
  failed_claim?: string;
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
  /** Whether its result is a plan. */
  plans?: boolean;
}

const MAX_COUNTED_DEPENDENTS = 1_000;

/** Which buttons to offer on Work that is not replaced. The library still judges each request. */
const APPLIES = {
  retry: (state, work) => isReplaceable(state, work) || endedBy(work, "expired"),
  /** It is `retry` too, which for this Work only ends the backoff. */
  hasten: (_state, { phase }) => phase.kind === "backoff",
  land: (_state, work) =>
    work.phase.kind === "done"
      ? work.target !== undefined && work.landed === undefined
      : work.phase.kind === "parked" && work.landing === true && !awaitedBy(work),
  tell: (_state, work) => !hasEnded(work),
  reopen: (_state, work) => hasEnded(work) || awaitedBy(work) !== undefined,
  pause: (_state, work) => !hasEnded(work) && !work.paused,
  resume: (_state, work) => !hasEnded(work) && work.paused === true,
  extend: (_state, work) => !hasEnded(work),
  cancel: (_state, work) =>
    !["done", "cancelled", "delivering"].includes(work.phase.kind) ||
    endedBy(work, "attempts_exhausted"),
} satisfies Record<string, (state: State, work: WorkRecord) => boolean>;

const REMEDIES = {
  failed: ["retry", "reopen", "cancel"],
  exhausted: ["retry", "reopen", "cancel"],
  incompatible: ["retry", "cancel"],
  /** Its card leads to the review, where the change can be read and approved. */
  needs_approval: ["cancel"],
  parked: ["extend", "cancel"],
  /** Its landing is parked. */
  not_landed: ["extend", "land", "tell", "cancel"],
  paused: ["resume", "cancel"],
  signal: ["cancel"],
  /** It was cancelled or it expired, and other Work still waits for it. */
  abandoned: ["retry", "reopen"],
  /** Something outside the queue stops it: a checked-out branch, or an Issue that was not completed. */
  obstructed: ["cancel"],
  /** The branch that it is to land on is checked out. */
  target_in_use: ["cancel"],
} satisfies Record<string, WorkAction[]>;

/** A gate, a worker, a target and the queue are shown apart from the Work that they hold up. */
const SHOWN_APART: Remedy[] = ["answer", "resume_worker", "resume", "raise_limit", "mend_target"];

/** The card of any other need of unfinished Work, by its remedy. */
const NEEDS: Partial<Record<Remedy, NeedKind>> = {
  approve: "needs_approval",
  extend: "parked",
  resume_work: "paused",
  retry: "incompatible",
  signal: "signal",
};

/** What a need is called when it keeps finished commits off their target. */
const WHILE_LANDING: Partial<Record<NeedKind, NeedKind>> = {
  parked: "not_landed",
  obstructed: "target_in_use",
};

/** Where one Work stands. */
export function standingOf({ state, query, now }: Moment): Standing {
  const work = tables.workById(state, idIn(query));
  return {
    need: cardFinder(state, now)(work)?.(),
    actions: actionsOn(state, work),
    plans: tables.contracts.get(state, work.contract)?.result?.plan,
    after: tables.definitionOf(state, work).work.after.map((edge) => edgeOf(state, work, edge)),
  };
}

/** Returns a function that finds out whether a Work has a card. Drawing it up costs more, and is put off. */
export function cardFinder(
  state: State,
  now: Timestamp,
): (work: WorkRecord) => (() => Need) | undefined {
  const needsOf = needFinder(state, now, SHOWN_APART);
  return (work) => {
    const [blocker] = needsOf(work);
    // Work has no blocker while its last Claim before a pause still runs.
    if (blocker === undefined && (!work.paused || hasEnded(work))) return undefined;
    return () => cardOf(state, work, now, blocker);
  };
}

function cardOf(state: State, work: WorkRecord, now: Timestamp, blocker?: Blocker): Need {
  const { id, worker, last_claim } = work;
  const kind = blocker ? kindOf(work, blocker) : "paused";
  const offered = actionsOn(state, work);
  const claim = last_claim === undefined ? undefined : tables.claimById(state, last_claim);
  const reason = hasEnded(work) ? reasonOf(state, work, now)! : blocker ?? whyWorkIsPaused(work);
  return {
    kind,
    id,
    worker,
    task: titleIn(state, work),
    cause: reason.message,
    remedies: REMEDIES[kind].filter((action) => offered.includes(action)),
    command: blocker?.command,
    output: claim && outputOfFailures(standingFailures(verdictsOf(state, claim))),
    failed_claim: claim?.cancellation && !claim.inputs.landing ? claim.id : undefined,
    dependents: waitersOf(state, work).take(MAX_COUNTED_DEPENDENTS).toArray().length,
  };
}

function kindOf(work: WorkRecord, { remedy }: Blocker): NeedKind {
  if (work.phase.kind === "failed") return "failed";
  if (hasEnded(work)) return remedy === "retry" ? "exhausted" : "abandoned";
  const kind = NEEDS[remedy] ?? "obstructed";
  return work.landing && WHILE_LANDING[kind] || kind;
}

export function hasEnded(work: WorkRecord): boolean {
  return stageOf(work) === "ended";
}

function endedBy({ phase }: WorkRecord, cause: "expired" | "attempts_exhausted"): boolean {
  return phase.kind === "cancelled" && phase.cause === cause;
}

function actionsOn(state: State, work: WorkRecord): WorkAction[] {
  if (work.superseded_by !== undefined) return [];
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
  return { edge, state: work.unmet > 0 && hasEnded(work) ? "unknown" : "satisfied" };
}
