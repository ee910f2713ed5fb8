import { claimArguments } from "../schema.ts";
import type { OutputTool } from "../tool.ts";
import { BODY, fullTitle, LONGEST_NUMBER, targetRepository, TITLE, withOutput } from "./common.ts";

/** Stages a new Issue. Its repository and labels come from the worker file. */
export const createIssue: OutputTool<"create_issue", { title: string; body: string }> = {
  kind: "staging",
  name: "create_issue",
  output: "create_issue",
  description: "Stage a new Issue. It is opened after you finish.",
  inputSchema: claimArguments({ title: TITLE, body: BODY }, ["title", "body"]),

  stage({ snapshot, claim, args }) {
    const { repository, title_prefix, labels = [] } = snapshot.contract.outputs.create_issue!;
    return withOutput(claim, {
      type: "create_issue",
      repository: targetRepository(snapshot, repository),
      title: fullTitle(args.title, title_prefix),
      body: args.body,
      labels,
    });
  },

  reply: () => ({ staged: "create_issue" }),

  largestReceipt: ({ type, repository }) => ({ type, repository, number: LONGEST_NUMBER }),
};
