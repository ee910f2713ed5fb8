/** Which Work needs a person. The report and the web view both ask here. @module */

import { commandLine } from "../../protocol/text.ts";
import type { Timestamp } from "../../protocol/types/mod.ts";
import { type Blocker, blockers, type Remedy } from "../blockers.ts";
import { quote, stageOf } from "../lifecycle/phases.ts";
import type { State } from "../state/layer.ts";
import type { WorkRecord } from "../state/records.ts";
import * as tables from "../state/tables.ts";
import { reasonOf } from "./summary.ts";

/** Returns a function that lists what a person must do for a Work, apart from the `ignored` remedies. */
export function needFinder(
  state: State,
  now: Timestamp,
  ignored: Remedy[] = [],
): (work: WorkRecord) => Blocker[] {
  // Edges are costly to read, and only one to something outside the queue can be a need.
  const readsEdges = tables.watches.values(state).some((watch) => watch.state === "failed");
  const skipped: Remedy[] = [...ignored, "wait", ...readsEdges ? [] : ["mend_edge" as const]];
  return (work) => {
    if (stageOf(work) === "ended") return needsOfEnded(state, work, now);
    return blockers(state, work, now, (remedy) => !skipped.includes(remedy)).flatMap((blocker) => {
      // A budget that is used up needs nobody while the Work still waits for something else.
      if (blocker.remedy === "extend" && work.phase.kind !== "parked") return [];
      if (blocker.remedy !== "mend_edge") return blocker;
      // Work that has ended badly is one need, however much waits for it.
      const isTold = tables.definitionOf(state, work).work.after
        .some((edge) => typeof edge === "string" && endedBadly(tables.currentWork(state, edge)));
      return isTold ? [] : { ...blocker, command: commandLine("cancel", work.id) };
    });
  };
}

/** The unfinished Work that has an edge to this one. */
export function waitersOf(state: State, { position }: WorkRecord): IteratorObject<WorkRecord> {
  return tables.dependents.values(state, position).map((other) => tables.workAt(state, other))
    .filter((other) => stageOf(other) !== "ended");
}

/** Work that was cancelled, or has expired, needs a person only while other Work waits for it. */
function needsOfEnded(state: State, work: WorkRecord, now: Timestamp): Blocker[] {
  if (!endedBadly(work) || work.superseded_by !== undefined) return [];
  const { code, message } = reasonOf(state, work, now)!;
  const command = commandLine(code === "cancelled" ? "reopen --note TEXT" : "retry", work.id);
  if (code !== "cancelled" && code !== "expired") {
    return [{ code, message, remedy: "retry", command }];
  }
  const [waiter] = waitersOf(state, work);
  if (waiter === undefined) return [];
  const held = `${message}; ${quote(waiter.id)} waits for it, unless that is cancelled too`;
  return [{ code, message: held, remedy: "mend_edge", command }];
}

function endedBadly({ phase }: WorkRecord): boolean {
  return phase.kind === "failed" || phase.kind === "cancelled";
}
