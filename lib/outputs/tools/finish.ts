/** The tools that end a Claim, withdraw what it has staged, and say what starts after it. @module */

import { messageOf, RepriseError } from "../../protocol/errors.ts";
import { MAX_AGENT_REASON_CHARS } from "../../protocol/limits.ts";
import { assertOutputCounts } from "../../protocol/outputs.ts";
import type { ClaimView } from "../../protocol/types/mod.ts";
import { type Leftovers, mustDeliver, sample, stagedCommit } from "../push/undelivered.ts";
import { claimArguments, NAME, OUTPUT_TYPES } from "../schema.ts";
import {
  type Call,
  type DispatchRequest,
  FINISH,
  invalidCall,
  type StagedClaim,
  stagedTypes,
  type StagingTool,
} from "../tool.ts";

type Finish = Pick<StagedClaim, "outcome" | "reason"> & { discard?: boolean };

/** Ends the Claim. It takes no value, as results have one channel only. */
export const finish: StagingTool<Finish> = {
  name: FINISH,
  description:
    "End this Claim. It cannot be undone, so call it alone, after your other calls have " +
    'succeeded. "completed" (the default) delivers what you staged and ends the Work for good. ' +
    '"yielded" delivers it and continues in a later Claim. "cancelled" drops it and spends an ' +
    "attempt.",
  inputSchema: claimArguments({
    outcome: { type: "string", enum: ["completed", "yielded", "cancelled"] },
    reason: {
      type: "string",
      maxLength: MAX_AGENT_REASON_CHARS,
      description: "For a person to read: why you cancel, or why what was flagged is right.",
    },
    discard: { type: "boolean", description: "Leave commits that are not pushed undelivered." },
  }),

  async observe({ snapshot, view, claim, args }) {
    const { checkout } = snapshot;
    if (!checkout || claim.outcome || args.outcome === "cancelled") return undefined;
    const isDue = mustDeliver(snapshot, view, args.discard);
    if (isDue && snapshot.pushes_at_exit) return undefined;
    const inspector = await import("../push/inspect/checkout.ts");
    const staged = stagedCommit(claim);
    if (isDue || staged !== undefined) await inspector.assertRepositoryKept(checkout);
    const { commits, edits } = await inspector.inspectLeftovers(checkout, staged);
    if (commits.length > 0 && isDue) {
      throw new RepriseError(
        "work_undelivered",
        "These commits are not staged for a push, and would never reach the branch: " +
          sample(commits),
        "with them in HEAD, call push_to_pull_request_branch and finish again; or, to leave them " +
          'behind, finish with "discard": true',
      );
    }
    return commits.length + edits.length === 0 ? undefined : { commits, edits };
  },

  stage(call) {
    const { args: { outcome = "completed", discard, reason }, observed: { edits } } = call;
    if (call.claim.outcome === outcome) return call.claim;
    const claim = reason?.trim() ? { ...call.claim, reason: reason.trim() } : call.claim;
    if (claim.outcome !== undefined) {
      const message = `outcome cannot change: the Claim has already finished as ${claim.outcome}`;
      const hint = "the first finish stands; make no more calls for it";
      throw new RepriseError("claim_closed", message, hint);
    }
    if (outcome === "cancelled") {
      const { wait: _dropped, ...rest } = claim;
      // The result is dropped, and is where an agent may have said why it gives up.
      const said = reasonIn(claim);
      return { ...rest, outcome, outputs: [], dispatch_next: [], ...said && { reason: said } };
    }
    // A refused Claim delivers nothing, and its finish is what lets that failure be recorded.
    if (claim.refused === undefined) assertComplete(call, outcome);
    const uncommitted = Array.isArray(edits) && edits.length > 0 &&
      { uncommitted: edits.map(String) };
    return { ...claim, outcome, ...discard && { discard }, ...uncommitted };
  },

  reply: ({ claim, observed }) => ({
    claim_id: claim.claim_id,
    outcome: claim.outcome,
    outputs: claim.outputs.map((output) => output.type),
    warning: observed.commits && warningOf(observed as Leftovers),
  }),
};

/** What an agent has said of its finish: its reason, or else the words in its result. */
export function reasonIn({ reason, outputs }: StagedClaim): string | undefined {
  const result = outputs.find((output) => output.type === "result")?.value ?? {};
  const words = Object.values(result).filter((value) => typeof value === "string");
  return reason ?? (words.join("\n").trim() || undefined);
}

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

export const discard: StagingTool<{ type?: string }> = {
  name: "work_queue_discard",
  description: "Withdraw what you have staged of one type, or everything. The type " +
    '"wait" covers a question too.',
  inputSchema: claimArguments({
    type: { type: "string", enum: [...OUTPUT_TYPES, "wait", "dispatch_next"] },
  }),

  stage({ claim: { wait, ...claim }, args }) {
    const stays = (type: string): boolean => args.type !== undefined && args.type !== type;
    return {
      ...claim,
      ...wait && stays("wait") && { wait },
      outputs: claim.outputs.filter((output) => stays(output.type)),
      dispatch_next: stays("dispatch_next") ? claim.dispatch_next : [],
    };
  },

  reply: ({ claim, args }) => ({ discarded: args.type ?? "all", remaining: stagedTypes(claim) }),
};

const MAX_REQUESTED_POOLS = 16;
const MAX_REQUESTED_CLAIMS = 256;
const MAX_REQUESTED_DISPATCHES = 16;

/** Asks for the next fair grants of a pool. The worker cannot choose which Work wins them. */
export const dispatchNext: StagingTool<DispatchRequest> = {
  name: "work_queue_dispatch_next",
  description: "Ask for a pool's next Work to be started once this Claim has finished. The " +
    "scheduler chooses the Work. A later call for the same pool replaces an earlier one.",
  inputSchema: claimArguments({
    pool: { ...NAME, description: 'The pool\'s name, such as "default".' },
    max_claims: { type: "integer", minimum: 1, maximum: MAX_REQUESTED_CLAIMS },
    max_dispatches: { type: "integer", minimum: 1, maximum: MAX_REQUESTED_DISPATCHES },
  }, ["pool", "max_claims", "max_dispatches"]),

  stage({ claim, args: { pool, max_claims, max_dispatches } }) {
    const others = claim.dispatch_next.filter((request) => request.pool !== pool);
    if (others.length >= MAX_REQUESTED_POOLS) {
      throw invalidCall(`pool is one too many: a Claim can name at most ${MAX_REQUESTED_POOLS}`);
    }
    return { ...claim, dispatch_next: [...others, { pool, max_claims, max_dispatches }] };
  },

  reply({ snapshot: { queue: { pools } }, args: { pool } }) {
    const warning = "No worker or Work is in that pool, so nothing may start. " +
      `The pools are ${pools?.join(", ")}.`;
    return { staged: "dispatch_next", pool, ...pools?.includes(pool) === false && { warning } };
  },
};
