import type { ClaimId } from "../../protocol/types/mod.ts";
import { workAfterResume } from "../../queue/operations/resume.ts";
import type { State } from "../../queue/state/layer.ts";
import type { DispatchRecord, QueueRecord } from "../../queue/state/records.ts";
import * as tables from "../../queue/state/tables.ts";

/** What is in motion in a queue. Its size is bounded by the slots, not by the Work. */
export interface Survey {
  queue?: QueueRecord;
  /** `wanted` is false once every Claim of the dispatch has been cancelled. */
  live: { dispatch: DispatchRecord; wanted: boolean }[];
  /** The pending deliveries whose dispatch has been released. */
  orphaned: Orphan[];
  answered: Answered[];
}

/** A pending delivery that holds no slot. Its run may still be verifying it. */
export interface Orphan {
  claim: ClaimId;
  dispatch: DispatchRecord;
  completedAtMs: number;
}

/** A suspended worker whose gate has closed. */
export interface Answered {
  dispatch: DispatchRecord;
  closedAtMs: number;
  /** Whether the Work's budget allows it to go on. */
  funded: boolean;
}

/** Looks over a queue. */
export function survey(state: State): Survey {
  const live = Array.from(tables.liveDispatches.values(state), (id) => {
    const dispatch = tables.dispatchById(state, id);
    return {
      dispatch,
      wanted: dispatch.claims.some((claim) => !tables.claimById(state, claim).cancellation),
    };
  });
  const covered = new Set(live.flatMap(({ dispatch }) => dispatch.claims));
  return {
    queue: tables.queue.get(state),
    live,
    orphaned: tables.pendingClaims.values(state).filter((id) => !covered.has(id)).map((claim) => {
      const { dispatch_id, completion } = tables.claimById(state, claim);
      const dispatch = tables.dispatchById(state, dispatch_id);
      return { claim, dispatch, completedAtMs: Date.parse(completion!.at) };
    }).toArray(),
    answered: Array.from(tables.answeredDispatches.values(state), (id) => {
      const dispatch = tables.dispatchById(state, id);
      const gate = tables.gateById(state, tables.claimById(state, dispatch.claims[0]!).gate_id!);
      const { activations, budget } = workAfterResume(state, dispatch);
      return { dispatch, closedAtMs: Date.parse(gate.closed!.at), funded: activations <= budget };
    }),
  };
}

/** When the next timer or gate comes due after `since`, and when the next Work expires. */
export function nextDeadlines(state: State, since: string): { dueMs: number; expiryMs: number } {
  const first = (due: Generator<tables.Due<unknown>>): number => {
    const at = due.find(({ at }) => at > since)?.at;
    return at === undefined ? Infinity : Date.parse(at);
  };
  return {
    dueMs: Math.min(first(tables.timers.values(state)), first(tables.gateDeadlines.values(state))),
    expiryMs: first(tables.expiries.values(state)),
  };
}
