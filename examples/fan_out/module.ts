// Every Work of this agent edits the same index, so all but the first come back with a conflict.
import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { connect, git } from "../agent.ts";

interface Claim {
  payload: { name: string };
  not_landed?: { detail: string };
}

using tools = await connect();
const { payload: { name }, not_landed } = await tools.call<Claim>("work_queue_read");

// The index is written anew below, so it does not matter which side of it the merge keeps.
if (not_landed) git("merge", "--no-commit", "--strategy-option=ours", "refs/reprise/base");
mkdirSync("modules", { recursive: true });
writeFileSync(`modules/${name}.js`, `export const ${name} = ${JSON.stringify(name)};\n`);
const files = readdirSync("modules").filter((file) => file !== "index.js").sort();
writeFileSync("modules/index.js", files.map((file) => `export * from "./${file}";\n`).join(""));
git("add", "modules");
git("commit", "--quiet", "--message", not_landed ? "Merge the base" : `Add ${name}`);

await tools.call("push_to_pull_request_branch");
await tools.call("work_queue_claim_finish");
