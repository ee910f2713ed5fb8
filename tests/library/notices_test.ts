import assert from "node:assert/strict";
import { join } from "node:path";
import { defineWorker } from "../../mod.ts";
import { MINUTE } from "../support/clock.ts";
import { counter, testQueue } from "../support/library.ts";
import { ROOT } from "../support/project.ts";

const asker = defineWorker({
  name: "asker",
  async run({ call }) {
    const question = "Ship <!channel> $(id)?";
    await call("work_queue_ask", { question, options: ["ship it", "hold"] });
    return { outcome: "yielded" };
  },
});
const broken = defineWorker({ name: "broken", run: () => Promise.reject(new Error("no luck")) });
const policy = { retry: { backoff_ms: 0, max_attempts: 2 } };
const workers = [counter, asker, broken];

/** A queue with a notify command, and the variables that it needs. */
async function notifying(notify: object, variables: object = {}) {
  const warnings: string[] = [];
  const q = await testQueue({ workers });
  const queue = await q.open({
    config: { policy, notify },
    env: { PATH: Deno.env.get("PATH"), REPRISE_WORKSPACES: join(q.repo.dir, "w"), ...variables },
    onWarning: ({ message }) => warnings.push(message),
  });
  return {
    ...queue,
    warnings,
    read: (name: string) => Deno.readTextFileSync(join(q.repo.dir, name)),
    [Symbol.asyncDispose]: () => queue.close().then(q[Symbol.asyncDispose]),
  };
}

Deno.test("each notice is told once, by the queue that wrote it, with the command to type", async () => {
  const [own, others] = [[], []];
  await using q = await testQueue({ workers, config: { policy }, onNotice: (n) => own.push(n) });
  await using bystander = await q.open({ onNotice: (notice) => others.push(notice) });
  await q.submitAll([
    { worker: "counter", id: "fine" },
    { worker: "counter", id: "-it's long", max_activations: 1 },
    { worker: "counter", id: "late", expires_at: "2027-01-01T00:01:00Z" },
    { worker: "counter", id: "unwanted" },
    { worker: "asker", id: "ask" },
    { worker: "broken", id: "bad" },
  ]);
  await q.cancel("unwanted");
  q.clock.advance(2 * MINUTE);
  await q.run();
  await q.run();
  await q.pause({ scope: "worker", worker: "counter" });
  await q.pause({ scope: "worker", worker: "counter" });
  await bystander.pause();
  await q.compact();

  const told = own.map(({ type, work_id, reason }) => [type, work_id, reason?.code].join(" "));
  assert.deepEqual(told.sort(), [
    "done fine ",
    "failed bad attempts_exhausted",
    "failed late expired",
    "gate ask ",
    "parked -it's long budget_spent",
    "paused  worker_paused",
  ]);
  const of = (id?: string) => own.find(({ work_id }) => work_id === id);
  assert.deepEqual(["fine", "bad", "ask", "-it's long", undefined].map((id) => of(id).next), [
    "reprise show fine",
    "reprise retry bad",
    "reprise answer g1 'ship it'",
    "reprise extend -- '-it'\\''s long'",
    "reprise resume --worker counter",
  ]);
  assert.match(of("bad").message, /^Work "bad": ran out of attempts.*no luck/);
  assert.deepEqual(others.map(({ type, next }) => [type, next]), [["paused", "reprise resume"]]);
});

Deno.test("the example posts the chosen notices to a webhook, with an agent's words as plain text", async () => {
  const posts = [];
  await using server = Deno.serve(
    { hostname: "127.0.0.1", port: 0, onListen() {} },
    async (request) => {
      posts.push(await request.json());
      return new Response("", { status: posts.length === 1 ? 200 : 500 });
    },
  );
  const script = join(ROOT, "examples/notify/chat.mjs");
  await using q = await notifying(
    { command: [Deno.execPath(), "run", "-A", "--no-config", script], timeout_seconds: 120 },
    { CHAT_WEBHOOK_URL: `http://127.0.0.1:${server.addr.port}/` },
  );
  await q.submitAll([{ worker: "counter" }, { worker: "asker", id: "ask" }]);
  await q.run();
  assert.deepEqual(posts.map(({ blocks }) => blocks[0].text), [{
    type: "plain_text",
    text: `Work "ask" asks: Ship <!channel> $(id)? (ship it, hold)\nreprise answer g1 'ship it'`,
    emoji: false,
  }]);

  assert.deepEqual(await q.pause(), { changed: true });
  await q.close();
  assert.equal(q.warnings.length, 1);
  assert.match(q.warnings[0], /"paused" of the queue: .* status 1: the webhook answered 500$/);
});

Deno.test("the command runs in the repository, with the user's variables and none of our tokens", async () => {
  await using q = await notifying(
    { command: ["sh", "-c", "env > seen"], on: ["done"], timeout_seconds: 120 },
    { DISPLAY: ":7", REPRISE_QUEUE_TOKEN: "made-up", REPRISE_PUBLISH_TOKEN: "made-up" },
  );
  await q.submit({ worker: "counter" });
  await q.run();
  assert.match(q.read("seen"), /^DISPLAY=:7$/m);
  assert.doesNotMatch(q.read("seen"), /made-up/);
});

Deno.test("a command that is missing or hangs costs warnings, and a listener that throws does too", async () => {
  for (
    const [command, count, last] of [
      [["no-such-program"], 2, /no-such-program is not on the PATH$/],
      [["sh", "-c", "sleep 600"], 40, /keeps hanging, so it is not run for \d+ more$/],
    ] as const
  ) {
    await using q = await notifying({ command, on: ["done"], timeout_seconds: 0.1 });
    await q.submitAll(Array.from({ length: count }, (_, n) => ({ worker: "counter", payload: n })));
    const warnings = [];
    const onEvent = (event) => event.type === "warning" && warnings.push(event.message);
    const report = await q.run({ jobs: 16, onEvent });
    assert.deepEqual([report.failures, (await q.stats()).states.done], [0, count]);
    assert.ok(warnings.some((message) => last.test(message)), warnings.join("\n"));
    assert.deepEqual(q.warnings, []);
  }

  const warnings = [];
  await using q = await testQueue({
    workers,
    onNotice: () => Promise.reject(new Error("deaf")),
    onWarning: ({ message }) => warnings.push(message),
  });
  await q.submit({ worker: "counter" });
  await q.pause();
  await q.close();
  assert.deepEqual(warnings, ["onNotice failed: deaf"]);
});

Deno.test("a notice's message spells out an agent's terminal escapes", async () => {
  const question = "Go\x1b[2J\u009b\u202e?\nSay";
  const escaper = defineWorker({
    name: "escaper",
    async run({ call }) {
      await call("work_queue_ask", { question });
      return { outcome: "yielded" };
    },
  });
  const notices = [];
  await using q = await testQueue({ workers: [escaper], onNotice: (n) => notices.push(n) });
  await q.submit({ worker: "escaper", id: "a" });
  await q.run();
  assert.deepEqual(notices.map((notice) => [notice.message, notice.question]), [
    ['Work "a" asks: Go\\u001b[2J\\u009b\\u202e?\nSay', question],
  ]);
});
