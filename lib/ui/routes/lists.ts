/**
 * The routes that look through all Work, newest first. No index serves a filter, so each request
 * reads one stretch of the queue: a large queue takes several, and none of them is long.
 *
 * @module
 */
import { taskOf } from "../../protocol/task.ts";
import type { NamedWork, Pull, WorkState, WorkSummary } from "../../protocol/types/mod.ts";
import { NOTHING_SPENT } from "../../protocol/usage.ts";
import { landingsOn } from "../../queue/lifecycle/landing.ts";
import { awaitedBy, stateOf } from "../../queue/lifecycle/phases.ts";
import type { WorkRecord } from "../../queue/state/records.ts";
import * as tables from "../../queue/state/tables.ts";
import { type ListedWork, matchesFilter, namedWork, summaryOf } from "../../queue/views/summary.ts";
import { invalid } from "./http.ts";
import { cardFinder, hasEnded, type Need } from "./needs.ts";
import { type ActiveWork, doneWork } from "./overview.ts";
import type { Moment } from "./source.ts";

/** A reply about one stretch, with the position at which the next one starts. */
type Stretch<Findings> = Findings & { next?: number };

/** A Work's state, except that Work which needs a person, or has been replaced, stands apart. */
export type Lot = WorkState | "stuck" | "replaced";

/** Work on its way to a target. */
export interface PendingLanding extends WorkSummary {
  target: string;
  /** Its place in the target's line, from 1, while its merge is being checked. */
  place?: number;
  pull?: Pull;
}

/** The newest Work that needs a person or has only its landing left, and all the Work counted. */
type NeedsPage = Stretch<
  { needs: Need[]; lots: Partial<Record<Lot, number>>; landings?: PendingLanding[] }
>;

const MAX_SCANNED_WORK = 5_000;
const PAGE_WORK = 50;

export function needsPage(moment: Moment): NeedsPage {
  const { state, now } = moment;
  const { work, next } = stretchOf(moment);
  const page: NeedsPage = { needs: [], lots: {}, next };
  const findCard = cardFinder(state, now);
  for (const one of work) {
    const card = findCard(one);
    const lot = lotOf(one, card !== undefined);
    page.lots[lot] = (page.lots[lot] ?? 0) + 1;
    if (card && page.needs.length < PAGE_WORK) page.needs.push(card());
    if (card || !one.landing || hasEnded(one)) continue;
    page.landings ??= [];
    const place = landingsOn(state, one.land).indexOf(one.last_claim!) + 1 || undefined;
    if (place === undefined && page.landings.length >= PAGE_WORK) continue;
    const pull = one.proposal?.pull;
    page.landings.push({ ...summaryOf(state, one, now), target: one.land!, place, pull });
  }
  return page;
}

/** The changes that wait for approval, and with the first stretch those that are done. */
export function reviewPage(moment: Moment): Stretch<{ held: NamedWork[]; done: ActiveWork[] }> {
  const { state, query, now } = moment;
  const { work, next } = stretchOf(moment);
  const findCard = cardFinder(state, now);
  const held = work.filter((one) => awaitedBy(one) && findCard(one)?.().kind === "needs_approval")
    .map((one) => namedWork(state, one)).toArray();
  const done = query.cursor === undefined ? doneWork(state).filter(({ branch }) => branch) : [];
  return { held, done, next };
}

/** The Work that matches. Work whose id is exactly the `search` comes first. */
export function statusPage(
  moment: Moment,
): Stretch<{ work: (ListedWork & { position: number })[] }> {
  const { state, query, now } = moment;
  const totals = tables.totalsOf(state);
  const possible = query.state === undefined
    ? totals.work
    : new Map(Object.entries(totals.states)).get(query.state) ??
      invalid(`The parameter state must be one of ${Object.keys(totals.states).join(", ")}`);
  const matches = matcher(moment);
  const exact = tables.positions.get(state, query.search ?? "");
  const found = exact && !query.cursor ? [tables.workAt(state, exact)].filter(matches) : [];
  const { work, next } = stretchOf(moment);
  const others = work.filter((one) => one.position !== exact && matches(one));
  found.push(...others.take(Math.min(PAGE_WORK, possible) - found.length));
  const onward = found.length === PAGE_WORK ? found.at(-1)!.position - 1 || undefined : next;
  return {
    work: found.map((one) => (
      { ...summaryOf(state, one, now), ...one.spent ?? NOTHING_SPENT, position: one.position }
    )),
    next: found.length < possible ? onward : undefined,
  };
}

/** How much Work matches, by state. */
export function countsPage(
  moment: Moment,
): Stretch<{ states: Partial<Record<WorkState, number>> }> {
  const { work, next } = stretchOf(moment);
  const byState = Map.groupBy(work.filter(matcher(moment)), stateOf);
  const states = Array.from(byState, ([name, { length }]) => [name, length]);
  return { states: Object.fromEntries(states), next };
}

/** The Work from the position `cursor` back, as far as one request may read. */
function stretchOf({ state, query }: Moment): Stretch<{ work: IteratorObject<WorkRecord> }> {
  const first = Math.min(query.cursor ?? Infinity, tables.totalsOf(state).work);
  const length = Math.min(first, MAX_SCANNED_WORK);
  const work = Array(length).keys().map((index) => tables.workAt(state, first - index));
  return { work, next: first - length || undefined };
}

function lotOf(work: WorkRecord, hasCard: boolean): Lot {
  return hasCard ? "stuck" : work.superseded_by ? "replaced" : stateOf(work);
}

/** The id or the task must have each word of the `search`, in either case. */
function matcher({ state, query, now }: Moment): (work: WorkRecord) => boolean {
  const words = query.search?.toLowerCase().match(/\S+/g) ?? [];
  const filter = { ...query, states: query.state ? [query.state as WorkState] : undefined };
  const findCard = cardFinder(state, now);
  const hasWords = (work: WorkRecord): boolean => {
    const task = taskOf(tables.definitionOf(state, work).work.payload) ?? "";
    const text = `${work.id}\n${task}`.toLowerCase();
    return words.every((word) => text.includes(word));
  };
  return (work) =>
    matchesFilter(work, filter) &&
    (query.lot === undefined || query.lot === lotOf(work, findCard(work) !== undefined)) &&
    (words.length === 0 || hasWords(work));
}
