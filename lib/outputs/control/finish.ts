import { messageOf, RepriseError } from "../../protocol/errors.ts";
import { assertOutputCounts } from "../../protocol/outputs.ts";
import type { ClaimView } from "../../protocol/types/mod.ts";
import { type Leftovers, mustDeliver, sample, stagedCommit } from "../push/undelivered.ts";
import { claimArguments } from "../schema.ts";
import type { StagedClaim } from "../claim.ts";
import { type Call, invalidCall, type StagingTool } from "../tool.ts";

/** Ends the Claim. It takes no value, as results have one channel only. */
export const finish: StagingTool<Pick<StagedClaim, "outcome"> & { discard?: boolean }> = {
  kind: "staging",
  name: "work_queue_claim_finish",
  description:
    "End this Claim. It cannot be undone, so call it alone, after your other calls have " +
    'succeeded. "completed" (the default) delivers what you staged and ends the Work for good. ' +
    '"yielded" delivers it and continues in a later Claim. "cancelled" drops it and spends an ' +
    "attempt.",
  inputSchema: claimArguments({
    outcome: { type: "string", enum: ["completed", "yielded", "cancelled"] },
    discard: { type: "boolean", description: "Leave commits that are not pushed undelivered." },
  }),
  misplaced: new Map([["result", "stage it first with the result tool, if you have one"]]),

  async observe({ snapshot, view, claim, args }) {
    const { checkout } = snapshot;
    if (!checkout || claim.outcome !== undefined || args.outcome === "cancelled") return undefined;
    const isDue = mustDeliver(snapshot, view, args.discard);
    if (isDue && snapshot.pushes_at_exit) return undefined;
    const { assertRepositoryKept, inspectLeftovers } = await import("../push/inspect/checkout.ts");
    if (isDue || stagedCommit(claim) !== undefined) await assertRepositoryKept(checkout);
    const { commits, edits } = await inspectLeftovers(checkout, stagedCommit(claim));
    if (commits.length > 0 && isDue) {
      throw new RepriseError(
        "work_undelivered",
        `These commits are not staged for a push, and would never reach the branch: ${
          sample(commits)
        }`,
        "with them in HEAD, call push_to_pull_request_branch and finish again; or, to leave them " +
          'behind, finish with "discard": true',
      );
    }
    return commits.length + edits.length === 0 ? undefined : { commits, edits };
  },

  stage(call, { edits }) {
    const { claim, args: { outcome = "completed", discard } } = call;
    if (claim.outcome === outcome) return claim;
    if (claim.outcome !== undefined) {
      const message = `outcome cannot change: the Claim has already finished as ${claim.outcome}`;
      throw new RepriseError(
        "claim_closed",
        message,
        "the first finish stands; make no more calls for it",
      );
    }
    if (outcome === "cancelled") {
      const { wait: _dropped, ...rest } = claim;
      return { ...rest, outcome, outputs: [], dispatch_next: [] };
    }
    // A refused Claim delivers nothing, and its finish is what lets that failure be recorded.
    if (claim.refused === undefined) assertComplete(call, outcome);
    const uncommitted = Array.isArray(edits) && edits.length > 0 &&
      { uncommitted: edits.map(String) };
    return { ...claim, outcome, ...discard && { discard }, ...uncommitted };
  },

  reply: ({ claim }, _options, observed) => ({
    claim_id: claim.claim_id,
    outcome: claim.outcome!,
    outputs: claim.outputs.map((output) => output.type),
    ...observed && { warning: warningOf(observed as Leftovers) },
  }),
};

function warningOf({ commits, edits }: Leftovers): string {
  const left = [
    ...commits.length > 0 ? [`commits (${sample(commits)})`] : [],
    ...edits.length > 0 ? [`uncommitted changes (${sample(edits)})`] : [],
  ];
  return `The checkout has ${left.join(" and ")}, which are not delivered. They are kept for a ` +
    "person to look at, and no later Claim gets them.";
}

/**
 * Whether nothing has been verified since a landing met a conflict. The same commits would meet it
 * again, and use up one of the few times that the Work may go back to its agent.
 */
function hasConflictLeft({ not_landed, resume }: ClaimView): boolean {
  if (not_landed?.cause !== "merge_conflict") return false;
  const numberOf = (claim_id = "c0"): number => Number(claim_id.slice(1));
  return numberOf(resume.yield_result?.claim_id) < numberOf(not_landed.claim_id);
}

function assertComplete({ snapshot, view, claim }: Call<unknown>, outcome: string): void {
  if (outcome === "completed" && claim.wait !== undefined) {
    throw invalidCall(
      `outcome cannot be "completed" while the Claim waits for a ${claim.wait.kind}`,
      'finish with "yielded", or call work_queue_discard with {"type": "wait"} first',
    );
  }
  if (outcome === "completed" && stagedCommit(claim) === undefined && hasConflictLeft(view)) {
    throw new RepriseError(
      "work_undelivered",
      `The Work's commits conflict with ${JSON.stringify(view.land)}, and no push is staged`,
      "merge the base, commit, call push_to_pull_request_branch and finish again",
    );
  }
  try {
    assertOutputCounts(snapshot.contract, view.outputs, claim.outputs, "finished");
  } catch (error) {
    const hint = 'stage what is missing and finish again, or finish with "cancelled"';
    throw new RepriseError("output_contract", messageOf(error), hint);
  }
}
