/** The branches that Work is still to deliver to. @module */

import { assertNoRivals, type WantedBranch } from "../../protocol/rival_branches.ts";
import { stageOf } from "../lifecycle/phases.ts";
import type { State } from "../state/layer.ts";
import type { WorkRecord } from "../state/records.ts";
import * as tables from "../state/tables.ts";

/** No index lists them, and a submission must stay quick. Activation checks the rest. */
const MAX_SEARCHED_WORK = 2_000;

/** Those of the newest unfinished Work. */
export function wantedBranches(state: State): Iterable<WantedBranch> {
  const { work: total, states } = tables.totalsOf(state);
  return tables.newestWork(state).take(MAX_SEARCHED_WORK)
    .filter((work) => stageOf(work) !== "ended")
    .take(total - states.done - states.failed - states.cancelled)
    .flatMap((work) => branchOf(state, work));
}

/** Refuses a Claim whose branch Git could not hold beside that of one which was granted before it. */
export function assertNoEarlierRival(state: State, claim_id: string): void {
  const own = tables.workOfClaim(state, claim_id);
  const earlier = tables.branchLocks.values(state).map((position) => tables.workAt(state, position))
    .filter(({ last_claim }) => tables.numberOf(last_claim!) < tables.numberOf(claim_id));
  assertNoRivals(branchOf(state, own), earlier.flatMap((work) => branchOf(state, work)));
}

function branchOf(state: State, work: WorkRecord): WantedBranch[] {
  const { id, target: branch } = work;
  if (branch === undefined || branch.startsWith("#")) return [];
  return tables.contractOf(state, work).outputs.push_to_pull_request_branch ? [{ id, branch }] : [];
}
