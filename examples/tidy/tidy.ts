// One activation of the tidying job. It saves no result: what is left to do shows in the checkout.
import { readFileSync, writeFileSync } from "node:fs";
import { connect, git } from "../agent.ts";
import { tidied } from "./whitespace.ts";

interface Claim {
  payload: { files?: number } | null;
  checkout: { merge?: string };
}

const DEFAULT_FILES_PER_ACTIVATION = 4;
/** Files that the worker may not push, or whose exact bytes may matter to someone. */
const LEFT_ALONE = [
  ":(exclude,icase).github",
  ":(exclude,icase).reprise",
  ...["vendor", "node_modules", "fixtures", "testdata"].map((dir) => `:(exclude,glob)**/${dir}/**`),
  ...["-text", "-whitespace", "linguist-generated", "linguist-vendored"]
    .map((attribute) => `:(exclude,attr:${attribute})`),
];

using tools = await connect();
const { payload, checkout } = await tools.call<Claim>("work_queue_read");
// Someone has pushed since the last activation. Nothing here is unsaved, so their side can win.
if (checkout.merge) {
  git("merge", "--quiet", "--no-edit", "--strategy-option=theirs", checkout.merge);
}

// Each entry is "MODE OID STAGE<tab>PATH", and a mode that starts with 100 is a regular file.
const paths = git("ls-files", "--stage", "-z", "--", ".", ...LEFT_ALONE).split("\0")
  .filter((entry) => entry.startsWith("100") && !entry.includes("\ufffd"))
  .map((entry) => entry.slice(entry.indexOf("\t") + 1));

const limit = Math.max(1, payload?.files ?? DEFAULT_FILES_PER_ACTIVATION);
const changed: string[] = [];
let isDone = true;
for (const path of paths) {
  // Latin-1 maps bytes to characters one to one, so every other byte is written back as it was.
  const before = readFileSync(path, "latin1");
  const after = tidied(path, before);
  if (after === before) continue;
  isDone = changed.length < limit;
  if (!isDone) break;
  console.log(`Tidying ${path}`);
  writeFileSync(path, after, "latin1");
  changed.push(path);
}

if (changed.length > 0) {
  const subject = `Tidy whitespace in ${
    changed.length === 1 ? changed[0] : `${changed.length} files`
  }`;
  git("commit", "--quiet", "--all", "--message", subject, "--message", changed.join("\n"));
}
await tools.call("push_to_pull_request_branch");
await tools.call("work_queue_claim_finish", { outcome: isDone ? "completed" : "yielded" });
