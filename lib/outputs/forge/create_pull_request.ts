import { claimArguments } from "../schema.ts";
import { invalidCall, type OutputTool } from "../tool.ts";
import { BODY, fullTitle, LONGEST_NUMBER, targetRepository, TITLE, withOutput } from "./common.ts";

/** Stages a pull request from the Work's branch. */
export const createPullRequest: OutputTool<"create_pull_request", { title: string; body: string }> =
  {
    kind: "staging",
    name: "create_pull_request",
    output: "create_pull_request",
    description: "Stage a pull request from the Work's branch. It is opened after you finish, " +
      "once any commits that you staged have landed.",
    inputSchema: claimArguments({ title: TITLE, body: BODY }, ["title", "body"]),

    stage({ snapshot, view, claim, args }) {
      const { base, title_prefix, draft = true } = snapshot.contract.outputs.create_pull_request!;
      if (view.pull_request !== undefined || view.branch === undefined) {
        const cause = view.pull_request ? "already has a pull request" : "names no branch";
        throw invalidCall(`This Work ${cause}`, "go on without opening a pull request");
      }
      return withOutput(claim, {
        type: "create_pull_request",
        repository: targetRepository(snapshot),
        head: view.branch,
        ...base !== undefined && { base },
        title: fullTitle(args.title, title_prefix),
        body: args.body,
        draft,
      });
    },

    reply: () => ({ staged: "create_pull_request" }),

    largestReceipt: ({ type, repository }) => ({ type, repository, number: LONGEST_NUMBER }),
  };
