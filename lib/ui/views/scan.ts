import type { State } from "../../queue/state/layer.ts";
import type { WorkRecord } from "../../queue/state/records.ts";
import * as tables from "../../queue/state/tables.ts";

/** A stretch of the queue's Work, newest first, and the position at which the next one starts. */
export interface Stretch {
  work: WorkRecord[];
  next?: number;
}

/** No index serves a filter, so a large queue takes several requests, and none of them is long. */
export const MAX_SCANNED_WORK = 5_000;

/** The Work from the position `cursor` back, as far as one request may read. */
export function stretchFrom(state: State, cursor: number = Infinity): Stretch {
  const first = Math.min(cursor, tables.totalsOf(state).work);
  const length = Math.min(first, MAX_SCANNED_WORK);
  return {
    work: Array.from({ length }, (_, index) => tables.workAt(state, first - index)),
    next: first - length || undefined,
  };
}
