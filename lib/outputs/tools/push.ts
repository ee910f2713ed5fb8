import { RepriseError } from "../../protocol/errors.ts";
import type { CheckoutView, Snapshot } from "../../protocol/types/mod.ts";
import { assertSchema } from "../../protocol/validate.ts";
import { MAX_MESSAGE_CHARS } from "../push/limits.ts";
import { claimArguments, GIT_OID } from "../schema.ts";
import { invalidCall, type StagingTool } from "../tool.ts";

const TYPE = "push_to_pull_request_branch";

/** Stages the checkout's HEAD for the Work's branch. The agent cannot choose the target. */
export const push: StagingTool<{ message?: string }> = {
  name: TYPE,
  output: TYPE,
  description: "Stage your checkout's HEAD for the Work's branch; commit first. It is pushed " +
    "after you finish, and the next Claim starts from it. A later call replaces an earlier one.",
  inputSchema: claimArguments({
    message: {
      type: "string",
      maxLength: MAX_MESSAGE_CHARS,
      description: "The commit message, if the worker squashes its commits.",
    },
  }),

  async observe({ snapshot }) {
    const checkout = targetOf(snapshot);
    const { inspectCheckout } = await import("../push/inspect/checkout.ts");
    return { commit: await inspectCheckout(checkout, snapshot.contract.outputs[TYPE]!) };
  },

  stage({ snapshot, claim, args: { message }, observed: { commit } }) {
    targetOf(snapshot);
    assertSchema(GIT_OID, commit, "observed.commit", "intent_invalid");
    if (message?.includes("\0")) throw invalidCall("message must not contain a NUL character");
    const others = claim.outputs.filter((output) => output.type !== TYPE);
    const worded = message?.trim() ? { message } : undefined;
    return { ...claim, outputs: [...others, { type: TYPE, commit: commit as string, ...worded }] };
  },

  reply: ({ snapshot, observed }) => ({
    staged: TYPE,
    branch: snapshot.checkout!.branch,
    ...observed,
  }),
};

function targetOf({ checkout }: Snapshot): CheckoutView {
  if (checkout?.branch !== undefined) return checkout;
  throw new RepriseError(
    "push_refused",
    "This Work names no branch or pull request, so there is nowhere to push",
    "go on without pushing; only whoever submits Work can give it a branch",
  );
}
