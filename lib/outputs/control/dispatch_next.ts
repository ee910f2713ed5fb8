import { claimArguments, NAME } from "../schema.ts";
import type { DispatchRequest } from "../claim.ts";
import { invalidCall, type StagingTool } from "../tool.ts";

const MAX_REQUESTED_POOLS = 16;
const MAX_REQUESTED_CLAIMS = 256;
const MAX_REQUESTED_DISPATCHES = 16;

/** Asks for the next fair grants of a pool. The worker cannot choose which Work wins them. */
export const dispatchNext: StagingTool<DispatchRequest> = {
  kind: "staging",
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
    const warning = `No worker or Work is in that pool, so nothing may start. The pools are ${
      pools?.join(", ")
    }.`;
    return { staged: "dispatch_next", pool, ...pools?.includes(pool) === false && { warning } };
  },
};
