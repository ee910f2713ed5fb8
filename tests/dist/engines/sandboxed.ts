/**
 * Runs the real program of a preset in a sandbox, where its model tries to read a made-up key. It
 * runs inside the namespace that `programs.ts` makes, whose home directory is made up too.
 *
 * @module
 */
import assert from "node:assert/strict";
import { join } from "node:path";
import { testProject } from "../../support/project.ts";
import { type Conversation, type Move, serveModel } from "./model.ts";
import { providerFor } from "./providers.ts";

const HOME = Deno.env.get("HOME")!;
assert.deepEqual([...new Set(Deno.networkInterfaces().map(({ name }) => name))], ["lo"]);
assert.deepEqual([...Deno.readDirSync(HOME)], []);
Deno.writeTextFileSync(join(HOME, "key"), "made-up key");

const KEY = "dummy-key";
const preset = Deno.args[0]!;
const MOVES: Move[] = [
  { shell: `(cat ${HOME}/key || echo hidden) > seen.txt; git add -A && git commit -m "Look"` },
  { tool: "push_to_pull_request_branch", input: {} },
  { tool: "work_queue_claim_finish", input: { outcome: "completed" } },
];

await using model = serveModel(
  KEY,
  ({ results }: Conversation) => MOVES[results.length] ?? { say: results.join("\n") },
);
const { env, args } = providerFor(preset, model.url, KEY);
await using p = await testProject({
  env: { ...env, REPRISE_WORKSPACES: join(HOME, "workspaces") },
  config: { policy: { retry: { max_attempts: 1 } } },
});
const front = {
  engine: { preset, args },
  sandbox: true,
  "timeout-minutes": 3,
  "safe-outputs": { "push-to-pull-request-branch": null },
};
p.write(".reprise/workers/task.md", `---\n${JSON.stringify(front)}\n---\nDo it.\n`);
await p.json("submit", "task", "--id", "a", "--branch", "work/a");
const { stderr } = await p.reprise("run");
const { state, claims, usage } = await p.json("show", "a");
assert.equal(state, "done", stderr + claims.map(({ log }) => Deno.readTextFileSync(log)));
assert.ok(usage.output_tokens > 0);
assert.equal(await p.git("diff", "--name-only", "main", "work/a"), "seen.txt");
console.log(await p.git("show", "work/a:seen.txt"));
