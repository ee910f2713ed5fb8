import assert from "node:assert/strict";
import { compile } from "../../lib/actions/compiler/compile.ts";
import { connectForge } from "../../lib/forge/mod.ts";
import { openQueue } from "../../mod.ts";
import { githubStandIn } from "../support/github.ts";
import { testProject } from "../support/project.ts";
import { commented, labeled } from "./events.ts";

Deno.test("a label submits Work, and a writer's comment answers its gate or leaves a message", async () => {
  await using github = await githubStandIn();
  const triggers = { labels: { agent: { worker: "w" } }, comments: true };
  await using project = await testProject({ config: { forge: github.settings, triggers } });
  const forge = connectForge(github.settings, github.token);
  const number = await forge.createIssue("acme/site", { title: "T", body: "", labels: [] });
  const replies = async () =>
    (await forge.comments({ repository: "acme/site", number })).map(({ body }) => body)
      .filter((body) => body.startsWith("<!-- reprise:reply"));
  const ask = { question: "Which?", options: ["go left", "go right"] };
  project.worker(
    "w",
    `await call("work_queue_ask", ${JSON.stringify(ask)}); await finish("yielded");`,
  );
  const env = { ...project.env, REPRISE_PUBLISH_TOKEN: github.token };
  await using queue = await openQueue({ dir: project.dir, env });
  const outcome = async (event: object) => (await queue.receive(event)).outcome;

  const body = "/reprise tell {number} $(x)";
  for (
    const event of [
      {},
      labeled("agent", body, "visitor"),
      labeled("bug", body),
      commented("Thanks"),
    ]
  ) {
    assert.equal(await outcome(event), "ignored");
  }
  assert.deepEqual([await queue.status(), await replies()], [[], []]);
  await assert.rejects(
    outcome({ ...labeled("agent", ""), repository: { full_name: "a/b" } }),
    /not this queue's/,
  );
  await assert.rejects(outcome({ issue: {} }), { code: "input_invalid" });
  await assert.rejects(outcome(labeled("agent", "x".repeat(20_000))), /payload/);
  assert.match((await replies())[0]!, /Refused: .*payload/);

  assert.equal(await outcome(labeled("Agent", body)), "submitted");
  assert.equal(await outcome(labeled("agent", "edited")), "ignored");
  assert.equal((await queue.show("w-1")).payload.issue.body, body);
  const early = commented("/reprise answer go left");
  early.comment.created_at = "2020-01-01T00:00:00Z";
  await assert.rejects(outcome(early), /No gate is open/);
  await queue.run();

  await assert.rejects(outcome(early), /older than the question/);
  await assert.rejects(outcome(commented("/reprise answer up")), { code: "gate_option" });
  await assert.rejects(outcome(commented("/reprise answer g9 go left")), /No gate g9/);
  await assert.rejects(outcome(commented("/reprise answer g1")), /gives no answer/);
  await assert.rejects(outcome(commented("/reprise tell")), { code: "usage" });
  for (
    const event of [
      commented("/reprise answer go left", "visitor"),
      commented("<!-- reprise:output q c1 0 -->\n\n/reprise answer go left"),
      { ...commented("/reprise answer go left"), action: "edited" },
    ]
  ) assert.equal(await outcome(event), "ignored");

  const told = commented("/Reprise tell Keep it\r\nshort");
  assert.deepEqual([await outcome(told), await outcome(told)], ["told", "ignored"]);
  assert.equal(
    await outcome(commented("/reprise answer go right \r\n\r\nIt is shorter")),
    "answered",
  );
  const operations = (await Array.fromAsync(queue.log())).slice(-2).map((
    { actor, operations: [op] },
  ) => [
    actor.id,
    op.text ?? op.option,
    op.note,
  ]);
  assert.deepEqual(operations, [["writer", "Keep it\nshort", undefined], [
    "writer",
    "go right",
    "It is shorter",
  ]]);
});

Deno.test("compile refuses a label that could not submit Work", async () => {
  for (
    const [labels, cause] of [
      [{ agent: { worker: "gone" } }, /has no file/],
      [{ agent: { worker: "w", id: "same" } }, /\{number\}/],
      [{ "x') || ('": { worker: "w" } }, /triggers\.labels/],
    ] as const
  ) {
    await using project = await testProject({ config: { triggers: { labels } } });
    project.worker("w", "");
    assert.throws(() => compile(project.dir, {}, "write"), cause);
  }
});
