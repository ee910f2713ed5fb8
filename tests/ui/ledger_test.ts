import assert from "node:assert/strict";
import { systemClock } from "../../lib/protocol/clock.ts";
import { tempRepository } from "../support/git.ts";
import { httpRemote } from "../support/http_remote.ts";
import { until } from "../support/project.ts";
import { ids, many, serve, testUi } from "./support.ts";

Deno.test("history, across checkpoints", async (t) => {
  await using scene = await testUi();
  const { queue, ui } = scene;
  const seen = new Map<number, object>();
  const look = async (at = {}) => ({
    stats: (await ui.get("queue", at)).stats,
    status: await ui.get("status", at),
    claims: await ui.get("claims", { id: "w1", ...at }),
  });
  await queue.submitAll(many(6, () => ({ payload: { results: [{ n: 1 }, { n: 2 }, { n: 3 }] } })));
  for (let round = 0; round < 6; round++) {
    seen.set((await ui.get("queue")).commits, await look());
    if (round % 3 !== 0) await queue.compact();
    await queue.run({ maxActivations: 3, jobs: 1 });
  }
  const all = (await Array.fromAsync(queue.log())).filter(({ request }) =>
    request.kind !== "checkpoint"
  );

  await t.step("the past is what the present was", async () => {
    for (const [number, then] of seen) assert.deepEqual(await look({ at: `q${number}` }), then);
  });

  await t.step("it agrees with a replay from genesis, inside a Git commit too", async () => {
    for (const { id } of all.slice(20, 24)) {
      const { stats, at } = await ui.get("queue", { at: id });
      const replayed = await queue.replay({ at: id });
      // A replay has no present time, and so no day to count.
      const { today, ...counts } = stats;
      assert.equal(today.date, at.at.slice(0, 10));
      assert.deepEqual([at.id, counts], [id, JSON.parse(JSON.stringify(replayed.stats))]);
    }
  });

  await t.step("the pages of the log are the whole log", async () => {
    const first = await ui.get("log");
    const second = await ui.get("log", { cursor: first.next });
    assert.deepEqual(ids([...first.commits, ...second.commits]), ids(all).reverse());
    assert.deepEqual((await ui.get("commit", { id: "q9" })).operations, all[8].operations);
  });

  await t.step("a long way back is covered in steps", async () => {
    for (let round = 0; round < 66; round++) {
      await Promise.all([round % 2 ? queue.resume() : queue.pause(), queue.compact()]);
    }
    const { status, body } = await ui.request("/api/queue?at=q2");
    assert.deepEqual([status, body.seeking > 2], [202, true]);
    assert.equal((await ui.get("queue", { at: "q2" })).at.number, 2);
  });
});

Deno.test("a missing queue, and then a rewound one, are reported and not written to", async () => {
  let elapsedMs = 0;
  await using scene = await testUi({
    clock: { ...systemClock, elapsed: () => performance.now() + elapsedMs },
  });
  const { queue, ui, repo } = scene;
  const none = await ui.get("queue");
  assert.deepEqual([none.head, none.commits, none.error, none.stats.work], [
    undefined,
    0,
    undefined,
    0,
  ]);
  assert.equal((await ui.request("/api/log")).body.error.code, "queue_missing");
  assert.equal(await repo.git("branch", "--list"), "");

  await queue.submit({ worker: "asker", id: "a" });
  await queue.run();
  const { head } = await ui.get("queue");
  await repo.git("update-ref", "refs/heads/work-queue", `${head}^`);
  const broken = await ui.get("queue");
  assert.deepEqual([broken.error.code, broken.head], ["ledger_rewound", head]);
  assert.deepEqual(ids((await ui.get("status")).work), ["a"]);
  assert.equal(
    (await ui.answer({ gate_id: "g1", option: "yes" })).body.error.code,
    "ledger_rewound",
  );
  await repo.git("update-ref", "refs/heads/work-queue", head);
  elapsedMs += 5_000;
  await until(async () => (await ui.get("queue")).error === undefined);
});

Deno.test("a remote queue is polled sparingly, answered, and shown while it fails", async () => {
  await using remote = await httpRemote({ token: "queue-token" });
  const config = { remote: remote.url };
  await using scene = await testUi({ config, env: { REPRISE_QUEUE_TOKEN: "queue-token" } });
  await scene.queue.submit({ worker: "asker", id: "a" });
  await scene.queue.run();

  let elapsedMs = 0;
  const clock = { ...systemClock, elapsed: () => elapsedMs };
  await using clone = await tempRepository();
  await using ui = await serve({ ...scene.options, dir: clone.dir, clock });
  const { commits, remote: shown } = await ui.get("queue");
  assert.equal(shown, remote.url);
  const { requests } = remote.counts;
  assert.equal((await ui.get("log")).commits.length, commits);
  assert.equal((await ui.get("status", { at: "q1" })).work[0].state, "queued");
  assert.equal(remote.counts.requests, requests);

  await scene.queue.submit({ worker: "stepper", id: "b" });
  elapsedMs += 5_000;
  await until(async () => (await ui.get("queue")).commits === commits + 1);
  assert.equal((await ui.answer({ gate_id: "g1", option: "yes" })).status, 200);
  assert.equal((await ui.get("log")).commits[0].operations[0].type, "GateAnswer");
  assert.deepEqual(await scene.queue.gates(), []);

  remote.faults.status = 403;
  const error = await until(async () => (elapsedMs += 5_000, (await ui.get("queue")).error));
  assert.equal(error.code, "remote_refused");
  assert.deepEqual(ids((await ui.get("status")).work), ["b", "a"]);
});
