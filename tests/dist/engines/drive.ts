/**
 * Takes two Work at once through ask, resume, yield and return with the real program of the preset
 * that is its argument. It runs inside the namespace that `programs.ts` makes.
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

const KEY = "dummy-key";
const preset = Deno.args[0]!;

/** The next move follows from the conversation alone, so one that lost its past cannot go on. */
function script({ text, results }: Conversation): Move {
  assert.equal(new Set(text.match(/You are worker agent-\w+/g)).size, 1, "One worker's prompts");
  const [, activation, work] = /activation (\d) of at most \d+ of Work \W+(\w+)/.exec(text)!;
  const answer = /answered \W+(\w+)/.exec(text)?.[1];
  const read = { tool: "work_queue_read", input: {} };
  const save = (notes: string) => ({ tool: "set_work_queue_result", input: { result: { notes } } });
  const finish = (outcome: string) => ({ tool: "work_queue_claim_finish", input: { outcome } });
  const first = [
    read,
    { shell: `echo file-of-${work} > made.txt && git add made.txt && git commit -m "Make it"` },
    { tool: "work_queue_ask", input: { question: "Which?", options: ["left", "right"] } },
  ];
  const resumed = [
    { tool: "push_to_pull_request_branch", input: {} },
    save(`went-${answer}`),
    finish("yielded"),
  ];
  const learnt = [/went-\w+/.exec(results[0] ?? ""), /file-of-\w+/.exec(results[1] ?? "")];
  const second = [read, { shell: "cat made.txt" }, save(learnt.join(" ")), finish("completed")];
  const moves = activation === "2" ? second : answer ? [...first, ...resumed] : first;
  return moves[results.length] ?? { say: `Done. The tools said: ${results.join("\n")}` };
}

await using model = serveModel(KEY, script);
const { env, args } = providerFor(preset, model.url, KEY);
await using p = await testProject({
  env: { ...env, REPRISE_WORKSPACES: join(HOME, "workspaces") },
  config: { policy: { retry: { max_attempts: 1 } } },
});

/** Runs the queue, and shows what the agents printed if it does not end in the state. */
async function runUntil(state: string) {
  const { stderr } = await p.reprise("run");
  const shown = await Promise.all(["a", "b"].map((id) => p.json("show", id)));
  const logs = shown.flatMap(({ claims }) => claims.map(({ log }) => Deno.readTextFileSync(log)));
  const story = [stderr, ...logs].join("\n");
  assert.deepEqual(model.errors, []);
  assert.deepEqual(shown.map((work) => work.state), [state, state], story);
  return shown;
}

await p.json("init", "--engine", preset);
const file = ".reprise/workers/task.md";
const engine = `engine: ${JSON.stringify({ preset, args })}`;
p.write(file, Deno.readTextFileSync(join(p.dir, file)).replace(`engine: ${preset}`, engine));
for (const id of ["a", "b"]) await p.json("submit", "task", "--id", id, "--branch", `work/${id}`);

const asked = await runUntil("waiting");
const answers: Record<string, string> = { a: "left", b: "right" };
for (const { gate_id, work_id } of (await p.json("gates")).gates) {
  await p.json("answer", gate_id, answers[work_id]!);
}
for (const [index, { id, claims, result }] of (await runUntil("done")).entries()) {
  console.log(result.notes);
  assert.deepEqual(claims.map((claim) => [claim.outcome, claim.delivery]), [
    ["yielded", "verified"],
    ["completed", "verified"],
  ]);
  assert.equal(claims[0].worker_agent_id, asked[index].claims[0].worker_agent_id);
  assert.equal(await p.git("show", `work/${id}:made.txt`), `file-of-${id}`);
}
