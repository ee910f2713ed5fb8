import { summaryOf } from "../queue_view.ts";
import { closed, LABEL } from "../schema.ts";
import type { QueryTool } from "../tool.ts";

/** Says where a Work stood when the snapshot was taken. */
export const explain: QueryTool<{ work: string }> = {
  kind: "query",
  name: "work_queue_explain",
  description: "Say where a Work stood when this activation began, and what it waits for.",
  inputSchema: closed({ work: { ...LABEL, description: "The Work's id." } }, ["work"]),

  answer({ snapshot, args }) {
    const summary = summaryOf(snapshot, args.work);
    const explanation = summary.reason?.message ?? `The Work is ${summary.state}`;
    return { reply: { work_id: summary.id, ...summary, explanation } };
  },
};
