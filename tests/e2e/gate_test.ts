import assert from "node:assert/strict";
import { testProject, until, withResult } from "../support/project.ts";

const ASK = `call("work_queue_ask", { question: "Ship?", options: ["yes", "no"] })`;

Deno.test("output, gate, no, gate, no, gate, yes: one effect, three gates, one identity, one delivery", async () => {
  await using p = await testProject();
  p.worker("leaf", "await finish();");
  p.worker(
    "w",
    `
    const { payload, answers } = await read();
    note({ identity, resumed, prompt, payload, draft: Deno.statSync("README.md").size });
    if (!resumed) {
      Deno.writeTextFileSync("README.md", "a draft in the checkout");
      await call("work_queue_submit", { nodes: [{ worker: "leaf", id: "effect" }] });
    }
    if (answers.at(-1)?.option === "yes") await finish();
    else await ${ASK};`,
    { resumable: true, checkout: true },
    "The long brief.",
  );
  await p.json("submit", "w", "--id", "a", "--payload", '"the long payload"');

  for (const [gate, option] of [["g1", "no"], ["g2", "no"], ["g3", "yes"]]) {
    // Two supervisors race for each start, and both exit before the answer.
    await Promise.all([p.json("run"), p.json("run")]);
    const { gates } = await p.json("gates");
    assert.deepEqual(gates.map((g) => [g.gate_id, g.work_id, g.question, g.options]), [[
      gate,
      "a",
      "Ship?",
      ["yes", "no"],
    ]]);
    await p.json("answer", gate, option, "--note", `note ${gate}`);
  }
  assert.match(await p.refused("gate_answered", "answer", "g3", "no"), /tester answered "yes"/);
  assert.deepEqual(await p.json("answer", "g3", "yes"), { changed: false });
  await p.json("run");

  const [first, ...later] = p.notes();
  const { claims, gates, state } = await p.json("show", "a");
  assert.deepEqual([state, claims.length, gates.length], ["done", 1, 3]);
  assert.deepEqual(
    new Set(p.notes().map((seen) => seen.identity)),
    new Set([claims[0].worker_agent_id]),
  );
  assert.deepEqual([first.payload, first.prompt.includes("The long brief.")], [
    "the long payload",
    true,
  ]);
  assert.equal(later.length, 3);
  for (const [index, seen] of later.entries()) {
    assert.deepEqual([seen.resumed, Object.keys(seen.payload), seen.draft], [
      true,
      ["unchanged"],
      23,
    ]);
    assert.match(seen.prompt, new RegExp(`note g${index + 1}[^]*still owe`));
    assert.doesNotMatch(seen.prompt, /long brief/);
  }
  assert.deepEqual(claims[0].outputs, [{ type: "work", work_id: "effect" }]);
});

Deno.test("a worker that cannot go on is replaced by one that gets everything, at no attempt", async () => {
  await using p = await testProject();
  const script = `
    if (resumed) Deno.exit(0);
    const { work_id, payload, answers } = await read();
    note({ work_id, identity, payload, answers: answers.map((a) => a.option), cwd: Deno.cwd() });
    if (answers.length > 0) await finish();
    else await ${ASK};`;
  p.worker("no-resume", script);
  p.worker("silent", script, { resumable: true });
  p.worker("evicted", script.replace("Deno.exit(0)", `note("resumed")`), { resumable: true });
  const ids = ["no-resume", "silent", "evicted"];
  for (const id of ids) await p.json("submit", id, "--id", id, "--payload", "7");
  await p.json("run");
  assert.match((await p.json("explain", "silent")).reason.message, /gate g\d: "Ship\?"/);
  await Deno.remove(p.notes().find((seen) => seen.work_id === "evicted").cwd, { recursive: true });
  assert.match(
    await p.refused("gate_option", "answer", "g1", "shipit"),
    /"shipit" is not one of "yes", "no"\nhint: reprise answer g1 yes/,
  );
  for (const gate of ["g1", "g2", "g3"]) await p.json("answer", gate, "yes");
  await p.json("run");

  assert.equal(p.notes().length, 6);
  for (const id of ids) {
    const { claims, attempts } = await p.json("show", id);
    assert.deepEqual([claims.map((c) => c.cause ?? c.outcome), attempts], [[
      "replaced",
      "completed",
    ], 0]);
    const [before, after] = p.notes().filter((seen) => seen.work_id === id);
    assert.notEqual(before.identity, after.identity);
    assert.deepEqual([after.payload, after.answers], [7, ["yes"]]);
  }
});

Deno.test("a watching run wakes for Work, an answer and a signal, and picks up an edited worker", async () => {
  await using p = await testProject();
  p.worker(
    "w",
    `
    const { activation, answers, signals } = await read();
    note([answers.map((a) => a.option), signals, prompt.split("\\n")[0]]);
    if (activation === 1) await ${ASK};
    if (activation === 2) await call("work_queue_wait", { signal: "deployed" });
    await finish(activation < 3 ? "yielded" : "completed");`,
    withResult(),
    "First.",
  );
  const run = p.start(["run", "--watch"]);
  const reason = async () => (await p.json("status")).work[0].reason?.code;
  await p.json("submit", "w", "--id", "a");
  await until(async () => await reason() === "gate");
  const { revision } = (await p.json("stats")).workers[0];
  const file = ".reprise/workers/w.md";
  p.write(file, Deno.readTextFileSync(`${p.dir}/${file}`).replace("First.", "Second."));
  await until(async () => (await p.json("stats")).workers[0].revision !== revision);
  await p.json("answer", "g1", "no");
  await until(async () => await reason() === "signal");
  await p.json("signal", "a", "deployed", "--data", '{"v":2}');
  await until(async () => (await p.json("stats")).states.done === 1);
  run.child.kill("SIGTERM");
  assert.equal((await run.done).code, 0);
  assert.deepEqual(p.notes(), [[[], [], "First."], [["no"], [], "Second."], [["no"], [{
    name: "deployed",
    data: { v: 2 },
  }], "Second."]]);
});
