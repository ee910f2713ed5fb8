import { RepriseError } from "../protocol/errors.ts";
import type { Snapshot, WorkSummary } from "../protocol/types/mod.ts";

const indexes = new WeakMap<Snapshot, Map<string, WorkSummary>>();

/** The Work that a snapshot lists, by id. */
export function listedWork(snapshot: Snapshot): Map<string, WorkSummary> {
  let index = indexes.get(snapshot);
  if (index === undefined) {
    indexes.set(snapshot, index = new Map(snapshot.queue.work.map((work) => [work.id, work])));
  }
  return index;
}

/** Whether the snapshot lists all of the queue's Work. */
export function isComplete(snapshot: Snapshot): boolean {
  return listedWork(snapshot).size >= snapshot.queue.total;
}

/** The summary of the Work that the argument `work` names. */
export function summaryOf(snapshot: Snapshot, id: string): WorkSummary {
  const summary = listedWork(snapshot).get(id);
  if (summary !== undefined) return summary;
  const scope = isComplete(snapshot) ? "the queue" : `the ${listedWork(snapshot).size} newest Work`;
  throw new RepriseError(
    "work_unknown",
    `work is not in ${scope} as of this activation`,
    'call work_queue_read with {"list": true}',
  );
}
