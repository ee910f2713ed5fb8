// One activation of one rule. The branch holds the fixes so far, and the result holds their count.
import { readFileSync, writeFileSync } from "node:fs";
import { type Claim, connect, git } from "../agent.ts";
import { fix, RULES, type Totals } from "./rules.ts";

type Fixing = Claim<{ rule: string; files?: number }, Totals> & {
  checkout: { branch: string; merge?: string };
};

const DEFAULT_FILES_PER_ACTIVATION = 10;

using tools = await connect();
const { payload, resume, checkout } = await tools.call<Fixing>("work_queue_read");
const { rule, files = DEFAULT_FILES_PER_ACTIVATION } = payload;
// What a person pushed meanwhile wins, and is linted like the rest.
if (checkout.merge) git("merge", "--quiet", "--no-edit", "-X", "theirs", checkout.merge);

const listing = git("ls-files", "-z", "--", "*.md", ":(exclude,glob)**/.*/**");
// Latin-1 leaves every byte that a rule does not touch as it was.
const broken = listing.split("\0").filter((path) => path && Deno.lstatSync(path).isFile)
  .map((path) => ({ path, ...fix(RULES[rule]!, readFileSync(path, "latin1")) }))
  .filter(({ lines }) => lines > 0);
const batch = broken.slice(0, Math.max(1, files));

const totals = resume.result?.value ?? { rule, files: 0, lines: 0 };
for (const { path, text, lines } of batch) {
  writeFileSync(path, text, "latin1");
  totals.files++;
  totals.lines += lines;
}
if (batch.length > 0) {
  const paths = batch.map(({ path }) => path).join("\n");
  git("commit", "--quiet", "--all", "--message", `Fix ${rule}`, "--message", paths);
  await tools.call("push_to_pull_request_branch");
  totals.branch = checkout.branch;
}
await tools.call("set_work_queue_result", { result: totals });
const outcome = broken.length > batch.length ? "yielded" : "completed";
await tools.call("work_queue_claim_finish", { outcome });
