import { claimArguments } from "../schema.ts";
import { type Call, invalidCall, type OutputTool } from "../tool.ts";
import { BODY, LONGEST_NUMBER, targetRepository, withOutput } from "./common.ts";

type Comment = { body: string; item_number?: number };

/** Stages a comment on an Issue or pull request. */
export const addComment: OutputTool<"add_comment", Comment> = {
  kind: "staging",
  name: "add_comment",
  output: "add_comment",
  description: "Stage a comment on an Issue or pull request. It is posted after you finish.",
  inputSchema: claimArguments({
    body: BODY,
    item_number: { type: "integer", minimum: 1, description: "The default is the Work's own." },
  }, ["body"]),

  stage(call) {
    const { snapshot, claim, args: { body } } = call;
    if (body.trim() === "") throw invalidCall("body must not be blank");
    const repository = targetRepository(
      snapshot,
      snapshot.contract.outputs.add_comment!.repository,
    );
    const number = targetNumber(call, repository);
    return withOutput(claim, { type: "add_comment", repository, number, body });
  },

  reply: () => ({ staged: "add_comment" }),

  largestReceipt: ({ type, repository, number }) => ({
    type,
    repository,
    number,
    comment_id: LONGEST_NUMBER,
  }),
};

function targetNumber({ snapshot, view, args }: Call<Comment>, repository: string): number {
  const { target } = snapshot.contract.outputs.add_comment!;
  // The Work's numbers mean something else in any other repository.
  const own = repository === snapshot.repository ? [view.pull_request, view.issue] : [];
  const allowed = (typeof target === "number" ? [target] : own).filter((n) => n !== undefined);
  const number = args.item_number ?? allowed[0];
  if (number !== undefined && (target === "*" || allowed.includes(number))) return number;
  if (target === "*") throw invalidCall("item_number is required");
  if (allowed.length > 0) throw invalidCall(`item_number must be ${allowed.join(" or ")}`);
  throw invalidCall(
    "This Work has no Issue or pull request to comment on",
    "go on without the comment",
  );
}
