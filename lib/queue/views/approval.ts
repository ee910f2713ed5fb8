/** What people and reviewers are shown of a return that is flagged, reviewed or approved. @module */

import { shortened } from "../../protocol/cut.ts";
import { describeFlags, standingFlags } from "../../protocol/flags.ts";
import type * as protocol from "../../protocol/types/mod.ts";
import { dueReviewer, termsOf } from "../lifecycle/landing.ts";
import { quote, returnOf, stateOf } from "../lifecycle/phases.ts";
import type { State } from "../state/layer.ts";
import type { ClaimRecord, WorkRecord } from "../state/records.ts";
import * as tables from "../state/tables.ts";

/** A reason takes one line of a listing, and `show` has the rest. */
const MAX_QUOTED_CHARS = 300;

/** Where a Work's last return stands. Its `flags` are those that the Work is not allowed. */
export interface ReturnStanding
  extends protocol.Doubts, Pick<ClaimRecord, "accepted_by" | "approved"> {
  /** The Claim that returned, which is what an approval names. */
  returned?: protocol.ClaimId;
  flags: protocol.Flag[];
}

/** The standing of the return that ended the Work, or that is on its way to the target. */
export function returnStanding(state: State, work: WorkRecord): ReturnStanding {
  if (!work.landing && work.phase.kind !== "done") return { flags: [] };
  const claim = tables.claimById(state, returnOf(work)!);
  const { id: returned, accepted_by, approved } = claim;
  return { returned, ...doubtsOf(state, claim), accepted_by, approved };
}

/** The flags of a Claim that its Work is not allowed, and what its agent said. */
export function doubtsOf(
  state: State,
  { completion, position }: ClaimRecord,
): protocol.Doubts & { flags: protocol.Flag[] } {
  const { flags, agent_reason } = completion ?? {};
  const allow = flags && termsOf(state, tables.workAt(state, position)).allow;
  return { flags: standingFlags(flags, allow), agent_reason };
}

export function whyUnapproved(state: State, work: WorkRecord): string {
  const { flags, agent_reason: said } = returnStanding(state, work);
  const reviewer = dueReviewer(state, work);
  const review = work.review && tables.currentWork(state, work.review);
  const causes = [
    reviewer &&
    (review && review.phase.kind !== "done"
      ? `its review, ${quote(review.id)}, is ${stateOf(review)} and has not accepted it`
      : `its reviewer ${reviewer} was not deployed`),
    shortened(describeFlags(flags.slice(0, 1)), MAX_QUOTED_CHARS),
    flags.length > 1 && `${flags.length} flags in all`,
  ].filter(Boolean).join("; ") || "it lands only once a person agrees";
  if (said === undefined) return causes;
  return `${causes}; its agent said ${quote(shortened(said, MAX_QUOTED_CHARS))}`;
}
