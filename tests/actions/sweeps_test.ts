import assert from "node:assert/strict";
import { openContext } from "../../lib/api/context.ts";
import { finishing } from "./outcome.ts";
import { actionsScene } from "./scene.ts";

const ANCHOR = "refs/reprise/anchors/work-queue";

Deno.test("sweeps settle what a dead job left, wake timers, observe and mirror", async () => {
  await using scene = await actionsScene({ issues: { create: true, close_on_return: true } });
  const { github, project, queue, runs } = scene;
  project.worker("w", "");
  const after = [{ kind: "issue", number: 1 }];
  await queue.submitAll([{ worker: "w", id: "a" }, { worker: "w", id: "b", after }]);
  await scene.sweep("dispatch");

  // The job dies after it has finished its Claim, with a wait that is over when a sweep comes.
  const { ledger } = await openContext({ dir: project.dir, env: scene.tokens });
  const run = { kind: "actions", repository: "acme/site", run_id: runs[0].id, attempt: 1 };
  const wait = { kind: "time", until: new Date(Date.now() + 200).toISOString() };
  await ledger.request({
    id: "last words",
    actor: { role: "worker", id: (await queue.show("a")).claims[0].worker_agent_id, run, epoch: 0 },
    kind: "finish",
    parameters: { claim_id: "c1", outcome: "yielded", inventory: [], wait },
  });
  await ledger.close();
  Object.assign(runs[0], { status: "completed", conclusion: "failure" });
  assert.deepEqual(await scene.sweep("reconcile"), { released: ["d1"], settled: ["c1"], live: [] });
  await scene.sweep("dispatch");
  await scene.publish(runs[1], finishing());

  await scene.sweep("reconcile");
  assert.deepEqual([github.issues[0].state, github.issues[0].labels], ["closed", ["work:done"]]);
  await scene.sweep("reconcile");
  assert.equal((await queue.show("b")).state, "queued");
});

Deno.test("a sweep renews the dispatch of a run that is at work, and not of one that waits", async () => {
  await using scene = await actionsScene();
  const { project, queue, runs, github } = scene;
  project.worker("w", "", { "timeout-minutes": 1 });
  await queue.submitAll([{ worker: "w", id: "a" }, { worker: "w", id: "b" }]);
  await scene.sweep("dispatch");
  runs[1].status = "in_progress";
  await scene.sweep("reconcile");
  const ledger = await github.git("show", "work-queue:work-queue.jsonl");
  const renewed = ledger.split("\n").flatMap((line) => JSON.parse(line).operations)
    .filter(({ step }) => step?.state === "renewed");
  assert.deepEqual(renewed.map(({ dispatch_id }) => dispatch_id), ["d2"]);
});

Deno.test("a cold job notices a rewound or deleted ledger by its anchor", async () => {
  await using scene = await actionsScene();
  const { github, project, queue, runs, refused, SWEEP } = scene;
  project.worker("w", "");
  await queue.submit({ worker: "w", id: "a" });
  await scene.sweep("dispatch");
  await scene.publish(runs[0], finishing());
  const head = await github.git("rev-parse", "work-queue");
  assert.equal(await github.git("rev-parse", ANCHOR), head, "the last run of a chain moves it");

  await github.git("update-ref", "refs/heads/work-queue", `${head}~2`);
  assert.match(await refused("ledger_rewound", SWEEP, ["dispatch"]), new RegExp(ANCHOR));
  await github.git("update-ref", "-d", "refs/heads/work-queue");
  await refused("ledger_deleted", SWEEP, ["reconcile"]);
});

Deno.test("what a cold job downloads does not grow with history", async () => {
  await using scene = await actionsScene();
  const { github, project, queue } = scene;
  project.worker("w", "");
  const noise = () => crypto.getRandomValues(new Uint8Array(4000)).toHex();
  let rounds = 0;
  async function bytesAfter(total: number) {
    for (; rounds < total; rounds++) {
      const ids = Array.from({ length: 20 }, (_, index) => `${rounds}-${index}`);
      await queue.submitAll(ids.map((id) => ({ worker: "w", id, payload: noise() })));
      await queue.cancel(ids);
    }
    await queue.compact();
    await scene.sweep("reconcile");
    await queue.submit({ worker: "w", id: `last-${total}` });
    const before = github.remote.counts.bytesOut;
    await scene.sweep("reconcile");
    assert.equal((await scene.sweep("dispatch")).assignments.length, 1);
    return github.remote.counts.bytesOut - before;
  }
  const [short, long] = [await bytesAfter(1), await bytesAfter(10)];
  assert.ok(long < 2 * short, `${short} bytes, then ${long}`);
  await queue.replay();
});
