import assert from "node:assert/strict";
import { join } from "node:path";
import { COUNTER, COUNTER_SCHEMA, testProject, withResult } from "../support/project.ts";

Deno.test("a job crosses three processes, and its successor reads the verified return", async () => {
  await using p = await testProject();
  p.worker("count", `note(Deno.pid); console.log("thinking"); ${COUNTER}`, withResult());
  p.worker(
    "report",
    `await save({ n: 10 * (await read()).result_refs[0].value.n }); await finish();`,
    withResult(),
  );
  await p.json("submit", "count", "--id", "a");
  await p.json("submit", "report", "--id", "b", "--after", "a");

  await p.json("run", "--max-activations", "2");
  const { work } = await p.json("status");
  assert.deepEqual(work.map((w) => [w.id, w.state]), [["a", "queued"], ["b", "blocked"]]);
  // All that the next run may rely on is the branch.
  await Deno.remove(join(p.gitDir, "reprise"), { recursive: true });
  assert.equal((await p.json("run")).activations, 2);

  const a = await p.json("show", "a");
  assert.deepEqual([a.state, a.result], ["done", { n: 3 }]);
  assert.deepEqual(a.claims.map((c) => [c.outcome, c.delivery, c.result.n]), [
    ["yielded", "verified", 1],
    ["yielded", "verified", 2],
    ["completed", "verified", 3],
  ]);
  assert.equal(new Set(a.claims.map((c) => c.worker_agent_id)).size, 3);
  assert.equal(new Set(p.notes()).size, 3);
  assert.equal(await Deno.readTextFile(a.claims[2].log), "thinking\n");
  assert.deepEqual((await p.json("show", "b")).result, { n: 30 });

  assert.equal(await p.git("for-each-ref", "--format=%(refname:short)"), "main\nwork-queue");
  assert.equal(await p.git("status", "--porcelain"), "?? .reprise/");
  await p.git("fsck", "--strict");
  const { digest } = await p.json("replay");
  assert.deepEqual(await p.json("compact"), { changed: true });
  assert.deepEqual(await p.json("compact"), { changed: false });
  assert.equal((await p.json("replay")).digest, digest);
});

Deno.test("the agent gets its prompt, its tool under its own name, a checkout, and no secret", async () => {
  await using p = await testProject({
    env: { REPRISE_QUEUE_TOKEN: "t0ken", OTHER: "x", MODEL_KEY: "k" },
  });
  p.worker(
    "w",
    `
    const { tools } = await client.listTools();
    const tool = tools.find(({ name }) => name === "remember");
    const refusal = await call("remember", { result: { n: "secret" } }).catch((error) => error.message);
    await call("remember", { result: { n: 1 } });
    note({ prompt, identity, refusal, schema: tool.inputSchema.properties.result, env: Deno.env.toObject(),
      files: [...Deno.readDirSync(".")].map(({ name }) => name).sort(), cwd: Deno.cwd() });
    await finish();`,
    {
      checkout: true,
      setup: ["git", "init", "-q", "made-by-setup"],
      tools: { "work-queue": { result: { name: "remember", schema: COUNTER_SCHEMA } } },
    },
    "Count the sheep.",
  );
  const file = join(p.dir, ".reprise/workers/w.md");
  Deno.writeTextFileSync(
    file,
    Deno.readTextFileSync(file).replace("engine:\n", "engine:\n  env: [MODEL_KEY]\n"),
  );
  await p.json("submit", "w", "--id", "a");
  await p.json("run");

  const [seen] = p.notes();
  const { claims, result } = await p.json("show", "a");
  assert.deepEqual(result, { n: 1 });
  assert.equal(seen.identity, claims[0].worker_agent_id);
  assert.match(seen.prompt, /^Count the sheep\.\n[^]*work_queue_claim_finish/);
  assert.deepEqual(seen.schema, COUNTER_SCHEMA);
  assert.match(seen.refusal, /result\.n must have type integer/);
  assert.doesNotMatch(seen.refusal, /secret/);
  assert.deepEqual([seen.env.MODEL_KEY, seen.env.OTHER, seen.env.REPRISE_QUEUE_TOKEN], [
    "k",
    undefined,
    undefined,
  ]);
  assert.deepEqual(seen.files, [".git", "README.md", "made-by-setup"]);
  assert.throws(() => Deno.statSync(seen.cwd), Deno.errors.NotFound);
});

Deno.test("Work that a worker submits lands with its Completion, and inherits priority and key", async () => {
  await using p = await testProject();
  p.worker("leaf", `note((await read()).payload); await finish();`);
  p.worker(
    "fan",
    `
    await call("work_queue_submit", { nodes: [
      { worker: "leaf", id: "last", payload: 2, after: ["first"] },
      { worker: "leaf", id: "first", payload: 1 },
    ] });
    await finish();`,
  );
  await p.json("submit", "fan", "--id", "a", "--priority", "2", "--key", "team");
  await p.json("run");
  assert.deepEqual(p.notes(), [1, 2]);
  const { work } = await p.json("status");
  assert.deepEqual(work.map((w) => [w.id, w.state, w.priority, w.key]), [
    ["a", "done", 2, "team"],
    ["first", "done", 2, "team"],
    ["last", "done", 2, "team"],
  ]);
  assert.deepEqual((await p.json("show", "a")).claims[0].outputs.map((o) => o.work_id), [
    "last",
    "first",
  ]);
});

Deno.test("one run holds several Claims, and each is settled alone", async () => {
  await using p = await testProject({ config: { policy: { retry: { max_attempts: 1 } } } });
  p.worker(
    "w",
    `
    for (const claim_handle of ["h1", "h3"]) {
      const { payload } = await read({ claim_handle });
      await call("set_work_queue_result", { claim_handle, result: { n: payload } });
      await call("work_queue_claim_finish", { claim_handle });
    }
    note(identity);`,
    { ...withResult(), "max-claims": 3 },
  );
  const input = [1, 2, 3].map((n) => JSON.stringify({ worker: "w", id: `w${n}`, payload: n })).join(
    "\n",
  );
  assert.equal((await p.start(["submit", "--file", "-"], { input }).done).code, 0);
  await p.refused("work_failed", "run");
  assert.equal(p.notes().length, 1);
  const shown = await Promise.all(["w1", "w2", "w3"].map((id) => p.json("show", id)));
  assert.deepEqual(shown.map((w) => [w.state, w.result?.n]), [
    ["done", 1],
    ["cancelled", undefined],
    ["done", 3],
  ]);
});
