import type { OutputType } from "../../protocol/types/mod.ts";
import { OUTPUTS } from "../outputs.ts";
import { claimArguments } from "../schema.ts";
import { stagedTypes, type StagingTool } from "../tool.ts";

type Discardable = OutputType | "wait" | "dispatch_next";

const TYPES = [...Object.keys(OUTPUTS), "wait", "dispatch_next"];

/** Withdraws what the Claim has staged. */
export const discard: StagingTool<{ type?: Discardable }> = {
  kind: "staging",
  name: "work_queue_discard",
  description: "Withdraw what you have staged of one type, or everything. The type " +
    '"wait" covers a question too.',
  inputSchema: claimArguments({ type: { type: "string", enum: TYPES } }),

  stage({ claim: { wait, ...claim }, args }) {
    const stays = (type: Discardable): boolean => args.type !== undefined && args.type !== type;
    return {
      ...claim,
      ...wait && stays("wait") && { wait },
      outputs: claim.outputs.filter((output) => stays(output.type)),
      dispatch_next: stays("dispatch_next") ? claim.dispatch_next : [],
    };
  },

  reply: ({ claim, args }) => ({
    discarded: args.type ?? "all",
    remaining: stagedTypes(claim),
  }),
};
