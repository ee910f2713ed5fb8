// Reports on the audit. It asks a person first, stops, and is resumed with the answer.
import { type Claim, connect } from "../agent.ts";
import type { Audit } from "./audit.ts";

const DAY_SECONDS = 86_400;

using tools = await connect();
// This program keeps no memory across a gate, so it asks for everything again.
const claim = await tools.call<Claim<unknown, never, Audit>>("work_queue_read", { full: true });
const audit = claim.result_refs[0]?.value;
if (audit === undefined) throw new Error("Submit this Work with --after, naming an audit");
const { files, links, external, broken, findings } = audit;

const [answer] = claim.answers;
if (answer === undefined) {
  await tools.call("work_queue_ask", {
    question: `${broken} of ${links} links are broken. How much should the report say?`,
    options: ["details", "summary"],
    default: "summary",
    timeout_seconds: DAY_SECONDS,
  });
} else {
  const details = [
    `${external} links lead outside the repository, and were not followed.`,
    ...findings,
    ...broken > findings.length ? [`… and ${broken - findings.length} more.`] : [],
  ];
  const lines = [
    `${files} Markdown files have ${links} links, of which ${broken} are broken.`,
    ...answer.option === "details" ? details : [],
  ];
  await tools.call("set_work_queue_result", { result: { report: lines.join("\n") } });
  await tools.call("work_queue_claim_finish", { outcome: "completed" });
}
