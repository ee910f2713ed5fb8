// The dispatcher. It fixes nothing itself: the Work that it submits is its output.
import { type Claim, connect, git } from "../agent.ts";
import { RULES } from "./rules.ts";

using tools = await connect();
const { work_id, payload } = await tools.call<Claim<{ files?: number } | null>>("work_queue_read");
const base = git("rev-parse", "HEAD").trim();

const fixes = Object.keys(RULES).map((rule) => ({
  id: `${work_id}/${rule}`,
  worker: "lint-fix",
  payload: { rule, files: payload?.files },
  // A worker may name a new branch only under reprise/.
  branch: `reprise/${work_id.replace(/[^\w-]/g, "-")}/${rule}`,
  base,
}));
const report = { id: `${work_id}/report`, worker: "lint-report", after: fixes.map(({ id }) => id) };
await tools.call("work_queue_submit", { nodes: [...fixes, report] });
await tools.call("work_queue_claim_finish");
