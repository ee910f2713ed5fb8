import assert from "node:assert/strict";
import { FINISH, PUSH, refuses, RESULT } from "../outputs/support.ts";
import { tempRepository } from "../support/git.ts";
import { testSession, testSnapshot, testWorker } from "../support/snapshot.ts";
import { activation, callFrame, TRANSPORTS } from "./support.ts";

const [READ, SUBMIT, ASK, WAIT] = ["read", "submit", "ask", "wait"].map((n) => `work_queue_${n}`);
const QUESTION = { question: "Ship?", options: ["yes", "no"] };

Deno.test("each slip that models make is refused with the way to mend it", async () => {
  const { call, intents } = testSession();
  const result = { cursor: "a" };
  for (
    const [tool, args, text] of [
      [
        READ,
        { work: null, full: null, claim_handle: "" },
        /leave out .*: work, full, claim_handle$/,
      ],
      [READ, { list: false, limit: 50, offset: 0 }, /leave out limit and offset/],
      [ASK, { ...QUESTION, default: "", timeout_seconds: null }, /: default, timeout_seconds$/],
      [ASK, { ...QUESTION, timeout_seconds: "60" }, /the JSON value itself/],
      [ASK, {}, /give question$/],
      [SUBMIT, { nodes: '[{"id": "a"}]' }, /the JSON value itself/],
      [SUBMIT, { nodes: [{}, { worker: null, payload: 1, after: null }] }, /: worker, after$/],
      [SUBMIT, { nodes: [{ id: "a " }] }, /nodes\[0\]\.id .*no space at either end/],
      [SUBMIT, { nodes: [{ branch: "reprise/a..b" }] }, /that Git accepts/],
      [WAIT, { signal: "ci passed" }, /letters, digits/],
      [FINISH, { outcome: null }, /leave out .*: outcome$/],
      [FINISH, { result }, /stage it first/],
    ]
  ) await refuses(call(tool, args), "intent_invalid", text);
  for (
    const [value, text] of [
      [JSON.stringify(result), /the JSON value itself/],
      [{ ...result, done: null, mode: null }, /: done, mode$/],
      [{ ...result, files: [{}] }, /give path$/],
      // A required value cannot be left out, and plain text is not encoded JSON.
      [{ cursor: null }, /string\nundefined$/],
      [{ ...result, done: "many" }, /integer\nundefined$/],
    ]
  ) await refuses(call(RESULT, { result: value }), "result_invalid", text);
  assert.deepEqual(intents, []);
});

for (const transport of TRANSPORTS) {
  Deno.test(`${transport}: null arguments are none, and other non-objects are a refusal`, async () => {
    await using run = await activation();
    const [none, text, list, nameless] = await run.exchange(transport, [
      ...["null", '"{}"', "[]"].map((args, id) => callFrame(id, READ, args)),
      '{"jsonrpc":"2.0","id":3,"method":"tools/call"}',
    ]);
    assert.equal(none.result.structuredContent.work_id, "w1");
    for (const { result } of [text, list]) {
      assert.match(result.content[0].text, /intent_invalid.*must have type object\nhint: send/);
    }
    assert.deepEqual([nameless.id, nameless.error.code], [3, -32602]);
  });
}

Deno.test("no advertised schema has a pattern, since providers differ in which they accept", () => {
  assert.doesNotMatch(JSON.stringify(testSession().session.listTools()), /"pattern"|"allOf"/);
});

Deno.test("a finish does not overtake a push that was called before it", async () => {
  await using repo = await tempRepository({ files: { a: "" } });
  const checkout = { path: repo.dir, commit: await repo.git("rev-parse", "HEAD"), branch: "job" };
  const worker = testWorker({ "safe-outputs": { "push-to-pull-request-branch": null } });
  const { call, claim } = testSession(testSnapshot({ worker, checkout }));
  const commit = await repo.commit({ b: "" });
  await Promise.all([call(PUSH), call(FINISH)]);
  assert.deepEqual(claim().outputs, [{ type: PUSH, commit }]);
});

Deno.test("a restarted server shows the question and the finish that it was left with", async () => {
  const { call, intents } = testSession();
  await call(RESULT, { result: { cursor: "a" } });
  await call(ASK, QUESTION);
  await refuses(call(ASK, { ...QUESTION, question: "Tag?" }), "intent_invalid", /end your turn/);
  assert.deepEqual((await call("work_queue_discard", { type: "result" })).remaining, ["wait"]);
  await call(FINISH, { outcome: "yielded" });
  const restarted = testSession(testSnapshot(), intents);
  const { staged, outcome } = await restarted.call(READ);
  assert.deepEqual([staged, outcome], [["wait"], "yielded"]);
  await refuses(restarted.call(FINISH), "claim_closed", /the first finish stands/);
});

Deno.test("a time that has passed is accepted, and the reply gives the date", async () => {
  const now = () => Date.parse("2027-01-01T00:00:00Z");
  const warning = async (until: string) =>
    (await testSession(testSnapshot(), [], { now }).call(WAIT, { until })).warning;
  assert.match(await warning("2024-06-01T00:00:00Z"), /now 2027-01-01T00:00:00.000Z/);
  assert.equal(await warning("2027-01-01T00:00:01Z"), undefined);
});

Deno.test("submitting tells of ids that are taken, and refuses an edge that nothing could read", async () => {
  const snapshot = testSnapshot();
  snapshot.queue.work.push({ ...snapshot.queue.work[0], id: "old", state: "done" });
  const { call } = testSession(snapshot);
  assert.deepEqual(await call(SUBMIT, { nodes: [{ id: "a" }] }), {
    staged: "work",
    work_ids: ["a"],
  });
  const reply = await call(SUBMIT, { nodes: [{ id: "b" }, { id: "old" }] });
  assert.deepEqual(reply.existing, ["old"]);
  assert.match(reply.warning, /delivery fails/);

  const nodes = [{ id: "c", after: ["a", { kind: "issue", number: 3 }] }];
  await refuses(call(SUBMIT, { nodes }), "intent_invalid", /nodes\[0\]\.after\[1\].*no forge/);
  const onForge = testSession(testSnapshot({ repository: "o/r" }));
  assert.deepEqual((await onForge.call(SUBMIT, { nodes: [{ id: "a" }, ...nodes] })).work_ids, [
    "a",
    "c",
  ]);
});
