import type { Flag } from "../protocol/types/mod.ts";
import { pinOf } from "../queue/lifecycle/phases.ts";
import { notAwaitingApproval } from "../queue/operations/land.ts";
import { currentWork } from "../queue/state/tables.ts";
import { returnStanding } from "../queue/views/approval.ts";
import { apply, type Change, type QueueContext, view } from "./context.ts";

/** What `approve` let through. Nothing `changed` if all of it had been approved already. */
export interface Approved extends Change {
  approved: {
    id: string;
    /** The Claim whose return it is. */
    claim_id: string;
    flags: Flag[];
    /** The commit that is to land, and its target. Absent if the Work delivered none. */
    commit?: string;
    branch?: string;
  }[];
}

/** Approves the return that each Work holds now, all or none. With `claim`, it must be that one. */
export async function approve(
  context: QueueContext,
  ids: string[],
  claim?: string,
): Promise<Approved> {
  const approved = await view(context, (state) =>
    ids.map((named) => {
      const work = currentWork(state, named);
      const { returned, flags } = returnStanding(state, work);
      if (returned === undefined) throw notAwaitingApproval(state, work);
      const commit = pinOf(work)?.commit;
      return {
        id: work.id,
        claim_id: claim ?? returned,
        flags,
        commit,
        branch: commit && work.land,
      };
    }));
  const operations = approved.map(({ id, claim_id }) => (
    { type: "Approve", work_id: id, claim_id } as const
  ));
  return { ...await apply(context, "producer", operations), approved };
}
