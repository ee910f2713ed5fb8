/** What each backing Issue should show, worked out from the ledger alone. @module */

import type { Timestamp, WorkState } from "../../protocol/types/mod.ts";
import { stageOf } from "../../queue/lifecycle/work.ts";
import type { State } from "../../queue/state/layer.ts";
import type { WorkRecord } from "../../queue/state/records.ts";
import * as tables from "../../queue/state/tables.ts";
import { summaryOf } from "../../queue/views/summary.ts";
import { digestOf } from "../../protocol/canonical.ts";
import type { Place } from "../port.ts";
import { summaryText } from "./summary.ts";

/** An Issue, and the Work that it stands for: one, unless Work was retried or shares it. */
export interface Backing {
  /** Undefined while the Issue has still to be opened. */
  place: Place | undefined;
  /** Oldest first. An Issue is opened in the name of the first. */
  members: { id: string; position: number; worker: string; isLinked: boolean }[];
  admittedMs: number;
  /** The rest is about the newest unfinished member, or else the newest. */
  state: WorkState;
  isEnded: boolean;
  closes: boolean;
  /** About when it last changed. */
  changedMs: number;
  summary: string;
  /** Changes whenever the Issue has to. */
  digest: string;
}

/** Which Work to look at: that at some positions, and all that came after `through`. */
export interface Scope {
  positions: number[];
  through: number;
}

/** Turning `issues.create` on must not open an Issue for all the Work that ever finished. */
const LATE_ISSUE_MS = 86_400_000;

/** The key of a place in a map. */
export function placeKey({ repository, number }: Place): string {
  return `${repository}#${number}`.toLowerCase();
}

/** The Issues of the Work in scope. */
export function backingsOf(
  state: State,
  scope: Scope,
  repository: string,
  now: Timestamp,
): Backing[] {
  const { create, close_on_return } = tables.queueOf(state).policy.issues;
  const groups = new Map<string | number, { place?: Place; members: WorkRecord[] }>();
  const positions = [...scope.positions];
  for (let at = scope.through + 1; at <= tables.totalsOf(state).work; at++) positions.push(at);

  for (const work of positions.sort((a, b) => a - b).map((at) => tables.workAt(state, at))) {
    const origin = originOf(state, work);
    const number = origin.issue?.number ?? tables.definitionOf(state, origin).work.issue;
    const place = origin.issue ?? (number === undefined ? undefined : { repository, number });
    if (place === undefined && !create) continue;
    const key = place === undefined ? origin.position : placeKey(place);
    if (!groups.has(key)) groups.set(key, { place, members: [] });
    groups.get(key)!.members.push(work);
  }

  return groups.values().flatMap(({ place, members }): Backing[] => {
    const shown = members.findLast((work) => stageOf(work) !== "ended") ?? members.at(-1)!;
    const isEnded = stageOf(shown) === "ended";
    const claim = shown.last_claim === undefined
      ? undefined
      : tables.claimById(state, shown.last_claim);
    const { at } = claim === undefined
      ? tables.definitionOf(state, shown).admitted
      : claim.settlement ?? claim.cancellation ??
        tables.dispatchById(state, claim.dispatch_id).granted;
    const changedMs = Date.parse(at);
    if (place === undefined && isEnded && Date.parse(now) - changedMs > LATE_ISSUE_MS) return [];
    const line = summaryOf(state, shown, now);
    const summary = summaryText(line, shown);
    return [{
      place,
      members: members.map(({ id, position, worker, issue }) => (
        { id, position, worker, isLinked: issue !== undefined }
      )),
      admittedMs: Date.parse(tables.definitionOf(state, members[0]!).admitted.at),
      state: line.state,
      isEnded,
      closes: close_on_return && line.state === "done",
      changedMs,
      summary,
      digest: digestOf(summary),
    }];
  }).toArray();
}

/** A replacement goes on in the Issue of the Work that it replaces. */
function originOf(state: State, work: WorkRecord): WorkRecord {
  while (work.issue === undefined && work.replaces !== undefined) {
    work = tables.workById(state, work.replaces.work_id);
  }
  return work;
}
