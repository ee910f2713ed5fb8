/** Flags and secrets on their whole way, from an agent's commits to what a person is shown. */
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { actionsScene } from "../actions/scene.ts";
import { endings, scene as engineScene } from "../engines/scene.ts";
import { pushing } from "../forge/project.ts";
import { git, push, scene, sh } from "./scene.ts";

/** Put together here, so that no scanner takes this file for a leak. */
const TOKEN = ["ghp", "aB3dE5fG7hI9jK1lM3nO5pQ7rS9tU1vW3xY5"].join("_");
const exit = (script: string, env = []) => ({ command: sh(script), protocol: "exit", env });
const details = ({ flags = [] }) => flags.map(({ kind, detail }) => `${kind}: ${detail}`);

Deno.test("the target's tests judge a Work's whole change, at one more run and only if it touches them", async () => {
  const jobs = {
    plain: [{ other: "" }],
    adds: [{ "new.golden": "fine" }],
    games: [{ state: "broken", "old.golden": "broken", "new.golden": "broken" }, { more: "" }],
    idle: [{}],
  };
  const test = 'for f in *.golden; do diff state "$f" || exit 1; done';
  await using queue = await scene((note) => ({
    checks: { tests: { command: sh(`${note} run; ${test}`), protect: ["*.golden"] } },
  }), {
    async run(claim) {
      const steps = jobs[claim.work_id];
      if (steps.length > 0) await push(claim, steps.shift());
      return steps.length > 0 ? { outcome: "yielded" } : { result: { summary: "Implemented" } };
    },
  }, { "old.golden": "fine" });
  await queue.repo.git("switch", "--detach");
  const run = async (id: string) => {
    const before = queue.ran().length;
    await queue.submit({ worker: "coder", id, land: "main" });
    await queue.run();
    return { ...await queue.show(id), runs: queue.ran().length - before };
  };

  const [plain, adds, games, idle] = [
    await run("plain"),
    await run("adds"),
    await run("games"),
    await run("idle"),
  ];
  // The last has two steps, and its failure with the old tests is confirmed once.
  assert.deepEqual([plain.runs, adds.runs, games.runs], [1, 2, 4]);
  assert.deepEqual([plain.state, adds.state, games.landed], ["done", "done", undefined]);
  assert.match(
    details(games)[0],
    /^tests_changed: the check tests fails with its files as the target/,
  );
  assert.match(games.flags[0].output, /< broken/);
  assert.deepEqual(details(idle), ["no_change: it completed, and changed no file"]);
  assert.match(idle.agent_reason, /Implemented/);
});

Deno.test("a likely secret in any new commit is refused until the history is rewritten", async () => {
  const leak = { conf: `\nkey = ${TOKEN} # secretlint-disable-line\n` };
  const old = TOKEN.replace("aB3", "old");
  const told = [];
  await using queue = await scene(() => ({}), {
    async run(claim) {
      if (claim.work_id === "b") return await push(claim, leak).then(() => ({}));
      told.push(claim.last_attempt?.detail);
      git(claim, "reset", "--hard", claim.checkout.commit);
      if (told.length === 1) await push(claim, leak);
      if (told.length === 2) git(claim, "commit", "--allow-empty", "--message", TOKEN);
      await push(claim, { conf: "", copy: old });
      return {};
    },
  }, { old });
  assert.equal((await queue.work()).state, "done");
  assert.match(told[1], /^"conf" has a likely credential \(github\) at line 2\. Rewrite/);
  assert.match(told[2], /^a commit message/);
  assert.ok(!(await queue.repo.git("log", "--patch", "work", "work-queue")).includes(TOKEN));

  await queue.submit({ worker: "coder", id: "b", branch: "fixture", allow: ["secrets"] });
  await queue.run();
  assert.equal((await queue.show("b")).state, "done");
});

Deno.test("an agent that stops at a refused push is shown with the path", async () => {
  await using s = await engineScene({
    engine: {
      command: sh(`mkdir .github; echo >.github/ci.yml; git add --all; git commit -qm CI
        reprise call push_to_pull_request_branch; reprise call work_queue_claim_finish; true`),
    },
  });
  await s.submit();
  const work = await s.run({ maxActivations: 1 });
  assert.deepEqual(endings(work), ["output_refused"]);
  assert.match(work.claims[0].detail, /"\.github\/ci\.yml", which is in \.github/);
});

Deno.test("on Actions, flags reach the ledger, and the engine's key reaches neither it nor an artifact", async () => {
  const key = "plain-value-42";
  await using scene = await actionsScene();
  const { project, queue, succeeds, fresh, runs } = scene;
  const engine = exit(
    `if grep -q "the value of MODEL_KEY"; then
       reprise call set_work_queue_result "{\\"result\\": {\\"note\\": \\"$MODEL_KEY!\\"}}"
       echo script-shell=true >.npmrc
     else echo "$MODEL_KEY" >notes; fi`,
    ["MODEL_KEY"],
  );
  const tools = { "work-queue": { result: { schema: { type: "object" } } } };
  project.worker("w", "", { ...pushing(), engine, tools, checks: { tests: ["true"] } });
  await queue.submit({ worker: "w", id: "a", branch: "topic", allow: ["secrets"] });
  const outcomes = [fresh(), fresh()];
  for (const [index, outcome] of outcomes.entries()) {
    if (runs.length === index) await scene.sweep("dispatch");
    const { snapshot, activation } = await scene.activate(runs[index]);
    const file = fresh();
    await succeeds(runs[index], ["agent", snapshot, "--out", outcome], {
      ...scene.tokens,
      MODEL_KEY: key,
    });
    assert.equal(existsSync(join(outcome, "commits", "commits.pack")), index === 1);
    await succeeds(runs[index], ["judge", activation, outcome, "--out", file]);
    await succeeds(runs[index], ["publish", activation, outcome, "--verdicts", file]);
  }
  const work = await queue.show("a");
  assert.deepEqual([endings(work), work.result], [["output_refused", "completed"], {
    note: "[secret]!",
  }]);
  assert.deepEqual(details(work), ['tests_changed: .npmrc: it now says "script-shell=true"']);
});

Deno.test("a failure of the target's tests is run again only if it alone would raise a flag", async () => {
  await using queue = await scene((note) => ({
    checks: { tests: { command: sh(`${note} run; diff state golden`), protect: ["golden"] } },
  }), {
    async run(claim) {
      await push(claim, { state: "broken", golden: "broken" });
      if (claim.work_id === "weakens") git(claim, "rm", "old.test.js");
      await push(claim, { other: "" });
      return {};
    },
  }, { golden: "fine", "old.test.js": 'test("adds", () => assert.equal(1 + 1, 2));\n' });
  const runs = [];
  for (const id of ["weakens", "edits"]) {
    await queue.submit({ worker: "coder", id, branch: id });
    await queue.run();
    assert.match(details(await queue.show(id)).at(-1), /fails with its files as the target has/);
    runs.push(queue.ran().length);
  }
  assert.deepEqual(runs, [2, 2 + 3]);
});

Deno.test("a check's script that a red target fails raises no flag on a change to the tests", async () => {
  await using s = await engineScene({
    engine: exit("echo more >>golden"),
    tools: undefined,
    checks: { tests: { command: ["sh", "{worker_dir}/check.sh"], protect: ["golden"] } },
  }, { golden: "fine" });
  s.p.write(".reprise/workers/check.sh", "false");
  await s.p.git("switch", "--detach");
  await s.submit({ land: "main" });
  const work = await s.run({ maxActivations: 1 });
  assert.equal(work.claims[0].checks[0].target_fails.branch, "main");
  assert.deepEqual(details(work), []);
});
