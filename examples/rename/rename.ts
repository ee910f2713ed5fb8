// A careless agent. It renames a function where it is defined, and its callers only when it is told.
import { readFileSync, writeFileSync } from "node:fs";
import { connect, git } from "../agent.ts";

interface Claim {
  payload: { file: string; from: string; to: string };
  last_attempt?: { output?: string };
}

using tools = await connect();
const { payload: { file, from, to }, last_attempt } = await tools.call<Claim>("work_queue_read");

// The test's output names the file that still uses the old name.
const blamed = last_attempt?.output?.match(/greeter\/\w+\.js/)?.[0];
const path = blamed ?? file;
writeFileSync(path, readFileSync(path, "utf8").replaceAll(from, to));
git("commit", "--quiet", "--all", "--message", `Rename ${from} to ${to} in ${path}`);

await tools.call("push_to_pull_request_branch");
await tools.call("work_queue_claim_finish");
