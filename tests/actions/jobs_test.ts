import assert from "node:assert/strict";
import { join } from "node:path";
import { runTitle } from "../../lib/actions/names.ts";
import { COMMIT, pushing } from "../forge/project.ts";
import { withResult } from "../support/project.ts";
import { finishing, intent, writeOutcome } from "./outcome.ts";
import { actionsScene } from "./scene.ts";

const DISPATCHES = /^POST .*\/dispatches$/;

Deno.test("a branch yield passes through the jobs, and dispatches what follows in 3 pushes", async () => {
  await using scene = await actionsScene();
  const { github, project, queue, runs, succeeds, refused, fresh, file } = scene;
  const script = `${COMMIT}
    note(Object.keys(Deno.env.toObject()).filter((name) => /TOKEN|KEY|GITHUB/.test(name)));
    await call("push_to_pull_request_branch");
    await save({ n });
    await finish("yielded");`;
  project.worker("w", script, { ...pushing(), ...withResult() });
  const path = join(project.dir, ".reprise/workers/w.md");
  const named = Deno.readTextFileSync(path).replace("engine:\n", "engine:\n  env: [KEY, KEY2]\n");
  Deno.writeTextFileSync(path, named);
  await queue.submit({ worker: "w", id: "a", branch: "topic" });
  await scene.sweep("dispatch");
  const [run] = runs;
  assert.deepEqual([run.workflow, run.ref], ["w.lock.yml", "main"]);

  const before = github.remote.counts.pushes;
  const { snapshot, activation } = await scene.activate(run);
  const outcome = fresh();
  const env = {
    REPRISE_CHECKOUT_TOKEN: github.token,
    REPRISE_ENGINE_KEY: "secret",
    REPRISE_ENGINE_KEY2: "",
  };
  await succeeds(run, ["agent", snapshot, "--out", outcome], env);
  assert.deepEqual(project.notes(), [["KEY"]]);

  // A re-run of the failed jobs inherits every file, and another run can be given a copy.
  await Promise.all([{ ...run, attempt: 2 }, { ...run, id: 9 }].flatMap((other) => [
    refused("claim_authority", other, ["publish", activation, outcome]),
    refused("claim_authority", other, [
      "activate",
      file(scene.assignmentOf(run)),
      "--out",
      fresh(),
    ]),
  ]));

  const published = await succeeds(run, ["publish", activation, outcome]);
  assert.equal(published.claims[0].delivery, "verified");
  assert.equal(
    github.remote.counts.pushes - before,
    3 + 1,
    "three to the queue, one to the branch",
  );
  assert.equal(await github.git("show", "topic:step1"), "Done");
  const next = JSON.parse(Deno.readTextFileSync((await scene.activate(runs[1])).snapshot));
  assert.equal(next.checkout.commit, await github.git("rev-parse", "topic"));
  assert.deepEqual(next.claims[0].resume.result.value, { n: 1 });
  const head = await github.git("rev-parse", "work-queue");
  const again = await succeeds(run, ["publish", activation, outcome]);
  assert.deepEqual(again, { ...published, claims: again.claims, next: [] });
  assert.equal(again.claims[0].delivery, "verified");
  assert.equal(await github.git("rev-parse", "work-queue"), head);
  await refused("dispatch_state", { ...run, id: 9 }, ["publish", activation, outcome]);
});

Deno.test("five runs, three cancelled before they start: those Claims are recovered", async () => {
  await using scene = await actionsScene();
  const { github, project, queue, runs } = scene;
  project.worker("w", "");
  await queue.submitAll([..."abcde"].map((id) => ({ worker: "w", id })));
  // The first reply is lost and the second names no run, so only their titles identify those two.
  github.fail(DISPATCHES, { drop: "reply" });
  github.fail(DISPATCHES, { before: () => github.actions.server = "old" });
  github.fail(DISPATCHES, { before: () => github.actions.server = "current" });
  const { launches } = await scene.sweep("dispatch");
  assert.deepEqual(launches.map(({ kind, run_id }) => [kind, run_id !== undefined]), [
    ["uncertain", false],
    ["accepted", false],
    ...Array(3).fill(["accepted", true]),
  ]);
  for (const run of runs) run.display_title = runTitle(scene.assignmentOf(run));

  assert.deepEqual((await scene.sweep("reconcile")).released, []);
  for (const run of runs.slice(0, 3)) {
    Object.assign(run, { status: "completed", conclusion: "cancelled" });
  }
  assert.deepEqual(await scene.sweep("reconcile"), {
    released: ["d1", "d2", "d3"],
    settled: [],
    live: ["d4", "d5"],
  });
  assert.equal(runs.length, 5, "nothing was sent again");
  const { assignments } = await scene.sweep("dispatch");
  assert.deepEqual(assignments.map(({ claims }) => claims[0].work_id), ["a", "b", "c"]);
});

Deno.test("a run whose launch was uncertain binds itself, and a forged assignment binds nothing", async () => {
  await using scene = await actionsScene();
  const { github, project, queue, runs, refused, file, fresh } = scene;
  project.worker("w", "");
  await queue.submitAll([{ worker: "w", id: "a" }, { worker: "w", id: "b" }]);
  github.fail(DISPATCHES, { status: 502, acts: true });
  github.fail(DISPATCHES, { status: 404 });
  assert.match((await scene.job(scene.SWEEP, ["dispatch"])).stderr, /^error\[launch_failed\]/m);
  assert.deepEqual((await queue.status()).map(({ state }) => state), ["running", "queued"]);

  const [run] = runs;
  const real = scene.assignmentOf(run);
  const activating = (value: object) => ["activate", file(value), "--out", fresh()];
  const otherWork = { ...real, claims: [{ ...real.claims[0], work_id: "b" }] };
  await Promise.all([
    refused("assignment_invalid", run, activating(otherWork)),
    refused("assignment_invalid", run, [...activating(real), "--worker", "other"]),
    refused("claim_authority", { ...run, attempt: 2 }, activating(real)),
  ]);
  await scene.activate(run);

  // An agent's job that left nothing costs no attempt, and the dispatch is freed at once.
  const args = ["publish", file({ assignment: real }), fresh(), "--agent-result", "failure"];
  const { claims, next } = await scene.succeeds(run, args);
  assert.equal(claims[0].outcome, "cancelled");
  assert.deepEqual(next[0].assignments.map(({ claims }) => claims[0].work_id), ["b"]);
  const { attempts, claims: [lost] } = await queue.show("a");
  assert.deepEqual([attempts, lost.cause], [0, "late_bad_luck"]);
});

Deno.test("a run that fails before it publishes costs an attempt only if its workflow is invalid", async () => {
  await using scene = await actionsScene();
  const { project, queue, runs } = scene;
  project.worker("w", "");
  const conclusions = ["failure", "timed_out", "startup_failure"];
  await queue.submitAll(conclusions.map((id) => ({ worker: "w", id })));
  await scene.sweep("dispatch");
  for (const run of runs) {
    const conclusion = scene.assignmentOf(run).claims[0].work_id;
    Object.assign(run, { status: "completed", conclusion });
  }
  await scene.sweep("reconcile");
  const stories = await Promise.all(conclusions.map((id) => queue.show(id)));
  assert.deepEqual(stories.map(({ attempts, claims }) => [attempts, claims[0].cause]), [
    [0, "late_bad_luck"],
    [0, "late_bad_luck"],
    [1, "launch_failed"],
  ]);
});

Deno.test("a worker that stops at a gate is replaced, and can submit Work and reach other pools", async () => {
  await using scene = await actionsScene();
  const { project, queue, runs } = scene;
  project.worker("w", "", { resumable: true });
  project.worker("far", "", { pool: "far" });
  await queue.submitAll([{ worker: "w", id: "a" }, { worker: "far", id: "x" }]);
  await scene.sweep("dispatch", "--pool", "default");
  const asked = await scene.publish(
    runs[0],
    [
      intent("work_queue_ask", { question: "Ship?", options: ["yes", "no"] }),
    ],
    "--pool",
    "default",
  );
  assert.equal(asked.claims[0].state, "waiting");

  await queue.answer("g1", "yes");
  assert.deepEqual((await scene.sweep("reconcile")).released, ["d1"]);
  await scene.sweep("dispatch", "--pool", "default");
  const snapshot = JSON.parse(Deno.readTextFileSync((await scene.activate(runs[1])).snapshot));
  assert.equal(snapshot.claims[0].answers[0].option, "yes");
  const [first, second] = (await queue.show("a")).claims;
  assert.notEqual(first.worker_agent_id, second.worker_agent_id);

  await scene.publish(
    runs[1],
    [
      intent("work_queue_submit", { nodes: [{ id: "child" }] }),
      intent("work_queue_dispatch_next", { pool: "far", max_claims: 1, max_dispatches: 1 }),
      ...finishing(),
    ],
    "--pool",
    "default",
  );
  const launched = runs.slice(2).map((run) => scene.assignmentOf(run).claims[0].work_id);
  assert.deepEqual(launched.sort(), ["child", "x"]);
});

Deno.test("an agent's job cannot widen its own schema, or excuse its failure", async () => {
  await using scene = await actionsScene();
  const { project, queue, runs, file, fresh } = scene;
  project.worker("w", "", withResult());
  await queue.submitAll([{ worker: "w", id: "a" }, { worker: "w", id: "b" }]);
  await scene.sweep("dispatch");
  const { worker_agent_id } = (await queue.show("b")).claims[0];
  const contract = { result: { schema: { type: "object" }, max_bytes: 16384 }, outputs: {} };
  const outcomes = [
    writeOutcome(fresh(), [intent("set_work_queue_result", { result: { x: 1 } }), ...finishing()], {
      "snapshot.json": JSON.stringify({ contract }),
    }),
    writeOutcome(fresh(), [], {
      "report.json": JSON.stringify({ worker_agent_id, failure: { cause: "branch_moved" } }),
    }),
  ];
  const [widened, excused] = await Promise.all(outcomes.map((dir, index) => {
    const activation = file({ assignment: scene.assignmentOf(runs[index]) });
    return scene.job(runs[index], ["publish", activation, dir, "--pool", "none"]);
  }));
  assert.match(widened.stderr, /^error\[work_failed\]/m);
  assert.equal((await queue.show("a")).result, undefined);
  assert.match(excused.stderr, /cancelled b c2 missing_finish/);
});
