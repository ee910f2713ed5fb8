/** What each backing Issue should show, worked out from the ledger alone. @module */

import { digestOf } from "../../protocol/canonical.ts";
import { shortened } from "../../protocol/cut.ts";
import type { Timestamp, WorkState, WorkSummary } from "../../protocol/types/mod.ts";
import { lineageOf } from "../../queue/lifecycle/lineage.ts";
import { stageOf } from "../../queue/lifecycle/phases.ts";
import type { State } from "../../queue/state/layer.ts";
import type { WorkRecord } from "../../queue/state/records.ts";
import * as tables from "../../queue/state/tables.ts";
import { summaryOf } from "../../queue/views/summary.ts";
import type { Place } from "../port.ts";
import { codeSpan } from "../text.ts";

/** An Issue, and the Work that it stands for: one, unless Work was retried or shares it. */
export interface Backing {
  /** Undefined while the Issue has still to be opened. */
  place: Place | undefined;
  /** Oldest first. An Issue is opened in the name of the first. */
  members: WorkRecord[];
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

type Group = Pick<Backing, "place" | "members">;

/** Turning `issues.create` on must not open an Issue for all the Work that ever finished. */
const LATE_ISSUE_MS = 86_400_000;

/** The key of a place in a map. */
export function placeKey({ repository, number }: Place): string {
  return `${repository}#${number}`.toLowerCase();
}

/**
 * The Issues of the Work in scope, and whether any of it has one. Linked Work that has ended is left
 * out, unless the scope names its position or its Issue is among the `listed`.
 */
export function backingsOf(
  state: State,
  scope: Scope,
  repository: string,
  now: Timestamp,
  listed?: ReadonlyMap<string, unknown>,
): { backings: Backing[]; hasIssues: boolean } {
  const { create } = tables.queueOf(state).policy.issues;
  const total = tables.totalsOf(state).work;
  // Another process may have remembered Work that this one has not read yet.
  const named = new Set(scope.positions.filter((at) => at <= total));
  const positions = [...named].filter((at) => at <= scope.through).sort((a, b) => a - b);
  for (let at = scope.through + 1; at <= total; at++) positions.push(at);

  const groups = new Map<string, Group>();
  for (const work of positions.map((at) => tables.workAt(state, at))) {
    const origin = originOf(state, work);
    const number = origin.issue?.number ?? tables.definitionOf(state, origin).work.issue;
    const place = origin.issue ?? (number === undefined ? undefined : { repository, number });
    if (place === undefined && !create) continue;
    const key = place === undefined ? `${origin.position}` : placeKey(place);
    if (!groups.has(key)) groups.set(key, { place, members: [] });
    groups.get(key)!.members.push(work);
  }

  const isLive = (work: WorkRecord): boolean =>
    named.has(work.position) || work.issue === undefined || stageOf(work) !== "ended";
  const backings = groups.entries()
    .filter(([key, { members }]) => listed?.has(key) || members.some(isLive))
    .map(([, group]) => describe(state, group, now))
    .filter(({ place, isEnded, changedMs }) =>
      place !== undefined || !isEnded || Date.parse(now) - changedMs < LATE_ISSUE_MS
    );
  return { backings: backings.toArray(), hasIssues: groups.size > 0 };
}

function describe(state: State, { place, members }: Group, now: Timestamp): Backing {
  const shown = members.findLast((work) => stageOf(work) !== "ended") ?? members.at(-1)!;
  const claim = shown.last_claim && tables.claimById(state, shown.last_claim);
  const changed = claim
    ? claim.settlement ?? claim.cancellation ??
      tables.dispatchById(state, claim.dispatch_id).granted
    : tables.definitionOf(state, shown).admitted;
  const line = summaryOf(state, shown, now);
  const summary = summaryText(line, shown);
  return {
    place,
    members,
    admittedMs: Date.parse(tables.definitionOf(state, members[0]!).admitted.at),
    state: line.state,
    isEnded: stageOf(shown) === "ended",
    closes: line.state === "done" && tables.queueOf(state).policy.issues.close_on_return,
    changedMs: Date.parse(changed.at),
    summary,
    digest: digestOf(summary),
  };
}

/** A replacement goes on in the Issue of the Work that it replaces. */
function originOf(state: State, work: WorkRecord): WorkRecord {
  const lineage = lineageOf(state, work).toArray();
  return lineage.find(({ issue }) => issue !== undefined) ?? lineage.at(-1)!;
}

const MAX_REASON_CHARS = 1000;

/** The label of a state. */
export function labelOf(state: WorkState): string {
  return `work:${state}`;
}

/** An Issue that has one of these is not finished with, so the forge itself is the to-do list. */
export const OPEN_LABELS: string[] =
  (["queued", "blocked", "waiting", "running", "verifying"] as const).map(labelOf);

/** Every label that the mirror manages. It leaves any other alone, even one that starts `work:`. */
export const STATE_LABELS: string[] = [
  ...OPEN_LABELS,
  ...(["done", "failed", "cancelled"] as const).map(labelOf),
];

/** The summary comment. Like a listing, it never holds a payload or a result. */
function summaryText(work: WorkSummary, { checkout_ref }: WorkRecord): string {
  return [
    `Work ${codeSpan(work.id)} is **${work.state}**.`,
    "",
    ...work.reason
      ? [`- Reason: ${codeSpan(shortened(work.reason.message, MAX_REASON_CHARS))}`]
      : [],
    `- Worker: ${codeSpan(work.worker)}`,
    `- Activations: ${work.activations}`,
    ...checkout_ref
      ? [`- Last verified commit: ${checkout_ref.commit} on ${codeSpan(checkout_ref.branch)}`]
      : [],
  ].join("\n");
}
