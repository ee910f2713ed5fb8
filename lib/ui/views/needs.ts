import type { Timestamp } from "../../protocol/types/mod.ts";
import type { State } from "../../queue/state/layer.ts";
import { stretchFrom } from "./scan.ts";
import { type Need, needFinder, needOf } from "./standing.ts";

/** The Work in one stretch of the queue that needs a person. */
export interface NeedsPage {
  /** The newest of it. */
  needs: Need[];
  /** How much there is in the stretch. */
  total: number;
  next?: number;
}

const PAGE_NEEDS = 50;

/** Looks through the Work from the position `cursor` back. */
export function needsPage(state: State, now: Timestamp, cursor?: number): NeedsPage {
  const kindOf = needFinder(state);
  const { work, next } = stretchFrom(state, cursor);
  const needy = work.filter(kindOf);
  const needs = needy.slice(0, PAGE_NEEDS).map((one) => needOf(state, one, kindOf(one)!, now));
  return { needs, total: needy.length, next };
}
