import assert from "node:assert/strict";
import { openQueue } from "../../mod.ts";
import { counter, testQueue } from "../support/library.ts";
import { until } from "../support/project.ts";

const result = { schema: { type: "object" } };
const config = { policy: { retry: { max_attempts: 1 } } };
const QUESTION = { question: "Ship?", options: ["yes"] };
const endings = async (q, id: string) => (await q.show(id)).claims.map((c) => [c.cause, c.detail]);

Deno.test("a function that returns or throws something odd fails by name, and never completes", async () => {
  const fail = (thrown: unknown) => () => Promise.reject(thrown);
  const cases = [
    ...["yielded", { n: 3 }, null, false, [], new Error("x")].map((value) => [
      () => value,
      /must return \{outcome\?, result\?, reason\?, discard\?\}/,
    ]),
    [() => ({ outcome: null }), /outcome must have type string/],
    [() => ({ result: {} }), /no result\.schema/],
    [() => {}, /returned nothing/],
    [fail(Object.create(null)), /no message/],
    [fail({ message: "429" }), /^429$/],
  ];
  const workers = cases.map(([run], index) => ({ name: `w${index}`, run }));
  await using q = await testQueue({ workers, config });
  await q.submitAll(workers.map(({ name }) => ({ worker: name, id: name })));
  assert.equal((await q.run()).failures, cases.length);
  for (const [index, [, text]] of cases.entries()) {
    assert.match((await q.show(`w${index}`)).claims[0].detail, text);
  }
});

Deno.test("after a gate a throw costs an attempt, and a returned result replaces a staged one", async () => {
  const worker = {
    name: "w",
    result,
    async run({ call }) {
      await call("set_work_queue_result", { result: { draft: true } });
      await call("work_queue_ask", QUESTION);
    },
    resume({ work_id }) {
      if (work_id === "throws") throw new Error("boom");
      return { result: { draft: false } };
    },
  };
  await using q = await testQueue({ workers: [worker], config });
  await q.submitAll(["throws", "returns"].map((id) => ({ worker: "w", id })));
  await q.run({ ask: () => Promise.resolve("yes"), maxActivations: 6 });
  assert.deepEqual(await endings(q, "throws"), [["engine_failed", "boom"]]);
  assert.deepEqual((await q.show("returns")).result, { draft: false });
});

Deno.test("in a batch a function can read other Work, and each error names its Work", async () => {
  const worker = {
    name: "w",
    result,
    settings: { "max-claims": 3 },
    async run({ work_id, call }) {
      if (work_id !== "c") throw new Error(`no ${work_id}`);
      return { result: { state: (await call("work_queue_read", { work: "later" })).state } };
    },
  };
  await using q = await testQueue({ workers: [worker], config });
  await q.submitAll([..."abc"].map((id) => ({ worker: "w", id })));
  await q.submit({ worker: "w", id: "later", after: ["a"] });
  await q.run();
  assert.deepEqual(await endings(q, "b"), [["engine_failed", "a: no a; b: no b"]]);
  assert.deepEqual((await q.show("c")).result, { state: "blocked" });
});

Deno.test("a call that is not awaited still comes before the finish", async () => {
  const nodes = [{ worker: "counter", id: "child" }];
  const parent = { name: "w", run: ({ call }) => (call("work_queue_submit", { nodes }), {}) };
  await using q = await testQueue({ workers: [parent, counter] });
  await q.submit({ worker: "w" });
  await q.run();
  assert.equal((await q.show("child")).state, "done");
});

Deno.test("a misplaced argument is refused, and changes nothing", async () => {
  await using q = await testQueue({ workers: [counter] });
  await q.submit({ worker: "counter", id: "a" });
  const head = await q.head();
  for (
    const [attempt, message] of [
      [() => q.signal("a", "go", { n: 1 }), /signal\.options\.n is not allowed; the keys are data/],
      [() => q.answer("g1", "yes", "a note"), /answer\.options must have type object/],
      [() => q.retry(), /retry\.ids is required/],
      [() => q.retry({ all: false }), /retry\.ids\.all must be true/],
      [() => q.status({ state: "done" }), /the keys are states/],
      [() => q.status({ states: ["finished"] }), /must be one of "queued"/],
      [() => q.run({ concurrency: 2 }), /the keys are jobs/],
      [() => q.applyPolicy({ retries: 3 }), /policy\.retries is not allowed/],
      [() => q.submitAll({ worker: "counter" }), /must have type array/],
      [() => Array.fromAsync(q.log({ id: "a" })), /log\.id must have type string/],
      [() => openQueue(q.repo.dir), /options must have type object/],
    ]
  ) await assert.rejects(attempt, { code: "input_invalid", message });
  for (const slip of [{ pool: "slow" }, { run: undefined }, { resume: true }, { name: 1 }]) {
    await assert.rejects(q.open({ workers: [{ ...counter, ...slip }] }), {
      code: "worker_invalid",
      message: new RegExp(`^workers\\[0\\]\\.${Object.keys(slip)}`),
    });
  }
  assert.equal(await q.head(), head);
});

Deno.test("a signal that is sent again under its request id reports no change", async () => {
  await using q = await testQueue({ workers: [counter] });
  await q.submit({ worker: "counter", id: "a" });
  const send = (data: number) => q.signal("a", "go", { data, requestId: "r" });
  assert.deepEqual([await send(1), await send(1)], [{ changed: true }, { changed: false }]);
  await assert.rejects(send(2), { code: "request_reused" });
});

Deno.test("closing stops a run, waits for calls under way, and refuses later ones", async () => {
  const never = () => new Promise(() => {});
  const asker = {
    name: "asker",
    run: ({ call }) => call("work_queue_ask", QUESTION).then(() => {}),
  };
  await using q = await testQueue({ workers: [{ name: "stuck", run: never }, asker] });
  await q.submitAll([{ worker: "stuck", id: "a" }, { worker: "asker", id: "b" }]);
  const closed = await q.open();
  let prompted = false;
  const running = closed.run({ watch: true, ask: () => (prompted = true, never()) });
  await until(() => prompted);
  const late = closed.submit({ worker: "stuck", id: "late" });
  await closed.close();

  const states = (await q.status()).map(({ state }) => state);
  assert.deepEqual([states, (await q.show("a")).attempts], [["queued", "waiting", "queued"], 0]);
  assert.deepEqual([(await running).interrupted, (await late).created], [true, true]);
  for (const attempt of [closed.status(), closed.run(), Array.fromAsync(closed.log())]) {
    await assert.rejects(attempt, { code: "input_invalid", message: /the queue is closed/ });
  }
  await closed.close();
});

Deno.test("a listener that throws stops the run, and leaves no Claim open", async () => {
  await using q = await testQueue({ workers: [counter] });
  await q.submit({ worker: "counter", id: "a" });
  const onEvent = () => assert.fail("a bug in the listener");
  await assert.rejects(q.run({ onEvent }), /a bug in the listener/);
  const { state, attempts } = await q.show("a");
  assert.deepEqual([state, attempts], ["queued", 0]);
});

Deno.test("an undefined property of a payload is left out, as it is of a result", async () => {
  await using q = await testQueue({ workers: [{ name: "w", run: () => ({}) }] });
  const { id } = await q.submit({ worker: "w", payload: { a: 1, b: undefined } });
  assert.deepEqual((await q.show(id)).payload, { a: 1 });
  assert.deepEqual(await q.submit({ worker: "w", payload: { a: 1 } }), { id, created: false });
});

Deno.test("a backlog's path that cannot be followed is unreadable, or only a name for its text", async () => {
  await using q = await testQueue({ workers: [counter] });
  const path = `${"x".repeat(300)}.md`;
  const defaults = { worker: "counter" };
  await assert.rejects(q.submitFile(path, { defaults }), { code: "file_unreadable" });
  const { work } = await q.submitFile(path, { defaults, text: "- [ ] Count\n" });
  assert.deepEqual(work.map(({ created }) => created), [true]);
});
