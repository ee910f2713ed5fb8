import assert from "node:assert/strict";
import { defineWorker, type RunEvent } from "../../mod.ts";
import { MINUTE } from "../support/clock.ts";
import { counter, testQueue } from "../support/library.ts";
import { COUNTER_SCHEMA, until } from "../support/project.ts";

const result = { schema: COUNTER_SCHEMA };

Deno.test("twenty Work that yield at once all land, once each, in shared Git commits", async () => {
  await using q = await testQueue({
    workers: [counter],
    config: { policy: { pools: { default: { concurrency: 20 } } } },
  });
  await q.submitAll(Array.from({ length: 20 }, (_, i) => ({ worker: "counter", id: `w${i}` })));
  const events: RunEvent[] = [];
  assert.equal((await q.run({ jobs: 20, onEvent: (event) => events.push(event) })).activations, 60);
  assert.equal(events.filter(({ type }) => type === "verified").length, 60);
  for (const { id } of await q.status()) {
    assert.deepEqual((await q.show<{ n: number }>(id)).claims.map((c) => c.result?.n), [1, 2, 3]);
  }
  assert.ok(Number(await q.repo.git("rev-list", "--count", "work-queue")) <= 15);
});

Deno.test("a yield with no result carries the last one forward, with its own provenance", async () => {
  const seen = [];
  const worker = defineWorker<{ n: number }>({
    name: "w",
    result,
    run({ resume, activation }) {
      seen.push([
        resume.kind,
        resume.yield_result?.claim_id,
        resume.result?.claim_id,
        resume.result?.value.n,
      ]);
      // What a function is given is its own to spoil.
      if (resume.result) resume.result.value.n = -1;
      return {
        outcome: activation < 4 ? "yielded" : "completed",
        result: activation === 2 ? { n: 2 } : undefined,
      };
    },
  });
  await using q = await testQueue({ workers: [worker] });
  await q.submit({ worker: "w", id: "a" });
  await q.run();
  assert.deepEqual(seen, [
    ["fresh", undefined, undefined, undefined],
    ["branch_only", "c1", undefined, undefined],
    ["inline", "c2", "c2", 2],
    ["carried_forward", "c3", "c2", 2],
  ]);
  assert.deepEqual((await q.show("a")).result, { n: 2 });
});

Deno.test("a throw, a result of the wrong shape and a timeout each cost an attempt", async () => {
  const late = Promise.withResolvers();
  const worker = defineWorker({
    name: "w",
    result,
    settings: { "timeout-minutes": 0.005 },
    async run({ activation, signal, call }) {
      if (activation === 1) throw new Error("out of tokens");
      if (activation === 2) return { result: { n: "two" } };
      await until(() => signal.aborted);
      await call("work_queue_claim_finish").then(late.resolve, late.resolve);
    },
  });
  await using q = await testQueue({ workers: [worker] });
  await q.submit({ worker: "w", id: "a" });
  assert.equal((await q.run()).failures, 1);
  assert.deepEqual((await q.show("a")).claims.map((c) => [c.cause, c.detail]), [
    ["engine_failed", "out of tokens"],
    ["engine_failed", "result.n must have type integer"],
    ["timeout", "the agent was still running after 0.3 s"],
  ]);
  assert.equal((await late.promise).code, "claim_closed");
});

Deno.test("an outage pauses the worker, and yields that change nothing park the Work", async () => {
  let down = true;
  const worker = defineWorker({
    name: "w",
    run() {
      if (down) throw new Error("503");
      return { outcome: "yielded" };
    },
  });
  await using q = await testQueue({
    workers: [worker],
    config: { policy: { retry: { backoff_ms: 2 * MINUTE } } },
  });
  await q.submitAll([..."abcdefg"].map((id) => ({ worker: "w", id })));
  assert.equal((await q.run({ jobs: 1 })).activations, 5);
  assert.equal((await q.explain("g")).reason.code, "worker_paused");
  down = false;
  q.clock.advance(2 * MINUTE);
  await q.resume({ scope: "worker", worker: "w" });
  assert.equal((await q.run()).activations, 7 * 5);
  assert.deepEqual(
    new Set((await q.status()).map((w) => w.reason?.code)),
    new Set(["no_progress"]),
  );
});

Deno.test("a live run outranks its deadline after sleep; a stalled one is fenced and its finish refused", async () => {
  const wake = Promise.withResolvers<void>();
  const worker = defineWorker({
    name: "w",
    result,
    run: async (
      { activation },
    ) => (activation === 1 && await wake.promise, { result: { n: activation } }),
  });
  await using q = await testQueue({ workers: [worker] });
  await using other = await q.open();
  await q.submit({ worker: "w", id: "a" });
  const warnings = [];
  // With its only job taken and its sleep held up, this run does not notice what happens to it.
  const stall = {
    ...q.clock,
    sleep: (ms, signal) =>
      ms === 0 ? q.clock.sleep(0) : wake.promise.then(() => q.clock.sleep(ms, signal)),
  };
  await using stalled = await q.open({ clock: stall });
  const first = stalled.run({
    jobs: 1,
    onEvent: (event) => event.type === "warning" && warnings.push(event.code),
  });
  await until(async () => (await q.stats()).states.running === 1);

  q.clock.suspend(600 * MINUTE);
  const second = other.run();
  await q.submit({
    worker: "w",
    id: "probe",
    max_activations: 1,
    expires_at: "2000-01-01T00:00:00Z",
  });
  await until(async () => (await q.show("probe")).state === "cancelled");
  assert.equal((await q.show("a")).state, "running");
  q.clock.advance(26 * MINUTE);
  await second;
  wake.resolve();
  await first;
  const { result: value, claims, attempts } = await q.show("a");
  assert.deepEqual([value, claims.map((c) => c.cause ?? c.outcome), attempts], [{ n: 2 }, [
    "run_lost",
    "completed",
  ], 0]);
  assert.deepEqual(warnings, ["claim_closed"]);
});

Deno.test("a run for one pool leaves the others, unless a worker asks for a grant there", async () => {
  const ran = [];
  const slow = defineWorker({
    name: "slow",
    settings: { pool: "slow" },
    run: ({ work_id }) => (ran.push(work_id), {}),
  });
  const quick = defineWorker({
    name: "quick",
    run: ({ call }) =>
      call("work_queue_dispatch_next", { pool: "slow", max_claims: 1, max_dispatches: 1 }).then(
        () => ({}),
      ),
  });
  await using q = await testQueue({ workers: [slow, quick] });
  await q.submitAll([{ worker: "slow", id: "s1" }, { worker: "slow", id: "s2" }, {
    worker: "quick",
  }]);
  await q.run({ pool: "default" });
  assert.deepEqual(ran, ["s1"]);
});

Deno.test("the library refuses what JSON cannot hold, and keeps no reference to its input", async () => {
  await using q = await testQueue({ workers: [counter] });
  for (const payload of [new Date(), NaN, { f() {} }, "\ud800", 1n]) {
    await assert.rejects(q.submit({ worker: "counter", payload }), { code: "json_invalid" });
  }
  const payload = { list: [1] };
  const { id } = await q.submit({ worker: "counter", payload });
  payload.list.push(2);
  (await q.show(id)).payload.list.push(3);
  assert.deepEqual((await q.show(id)).payload, { list: [1] });
  // Keys come in the order that a replay gives, whether or not the state was cached.
  await q.submit({ worker: "counter", id: "keys", payload: { z: 1, a: 2 } });
  assert.deepEqual(Object.keys((await q.show("keys")).payload), ["a", "z"]);
  await assert.rejects(q.run({ jobs: 0 }), { code: "input_invalid" });
});

Deno.test("pausing admission does not fail a Claim that submits Work", async () => {
  const parent = defineWorker({
    name: "parent",
    run: ({ call }) =>
      call("work_queue_submit", { nodes: [{ worker: "counter" }] }).then(() => ({})),
  });
  await using q = await testQueue({ workers: [parent, counter] });
  await q.submit({ worker: "parent" });
  await q.pause({ scope: "admission" });
  await q.run();
  assert.deepEqual((await q.status()).map(({ state }) => state), ["done", "done"]);
});

Deno.test("Claims that share a line are each settled, even if the queue refuses one's part of it", async () => {
  await using q = await testQueue({ workers: [counter] });
  await q.submitAll([..."abc"].map((id) => ({ worker: "counter", id })));
  // A rival settles the first Claim just before the run writes its own settlements.
  let rival: Promise<unknown> | undefined;
  const { sleep } = q.clock;
  await using other = await q.open();
  const clock = {
    ...q.clock,
    async sleep(ms, signal) {
      if (ms === 0 && (await other.stats()).states.verifying > 0) {
        await (rival ??= other.verify(["c1"]));
      }
      await sleep(ms, signal);
    },
  };
  await using runner = await q.open({ clock });
  assert.equal((await runner.run()).activations, 9);
  assert.equal((await rival)[0].delivery, "verified");
  assert.equal((await q.stats()).states.done, 3);
  const sizes = (await Array.fromAsync(q.log())).map(({ operations }) =>
    operations.filter((op) => op.type === "Result").length
  ).filter(Boolean);
  // How many of the later settlements are ready together depends on the machine.
  assert.deepEqual([sizes.slice(0, 3), Math.max(...sizes) > 1], [[1, 1, 1], true]);
});
