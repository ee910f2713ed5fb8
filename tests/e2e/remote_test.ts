import assert from "node:assert/strict";
import { join } from "node:path";
import { httpRemote } from "../support/http_remote.ts";
import { COUNTER, testProject, until, withResult } from "../support/project.ts";

const token = "queue-s3cret";
const TOKENS = {
  REPRISE_QUEUE_TOKEN: token,
  REPRISE_PUBLISH_TOKEN: token,
  REPRISE_CHECKOUT_TOKEN: token,
};

Deno.test("two machines with no git program share a job, and tell the remote's faults apart", async () => {
  await using remote = await httpRemote({ token });
  const machine = {
    config: { remote: remote.url },
    env: { REPRISE_QUEUE_TOKEN: token, PATH: "/nowhere" },
  };
  await using p = await testProject(machine);
  await using q = await testProject(machine);
  for (const { worker } of [p, q]) worker("w", COUNTER, withResult());

  remote.faults.dropReplies = 1;
  await p.json("submit", "w", "--id", "a");
  assert.equal(await remote.git("rev-list", "--count", "work-queue"), "1");
  const submitted = await remote.git("rev-parse", "work-queue");
  await p.json("run", "--max-activations", "1");
  await q.json("run");
  assert.deepEqual((await p.json("show", "a")).result, { n: 3 });
  assert.equal((await p.json("replay")).digest, (await q.json("replay")).digest);

  q.worker("w", "", { "safe-outputs": { "create-issue": null } });
  assert.match(
    await q.refused("contract_changed", "submit", "w", "--id", "b"),
    /hint: reprise deploy w/,
  );
  remote.faults.skewMs = 6 * 60_000;
  assert.match(await p.refused("clock_skew", "pause"), /6 minutes behind/);
  remote.faults.skewMs = 0;
  q.env.REPRISE_QUEUE_TOKEN = "wr0ng";
  assert.doesNotMatch(await q.refused("remote_refused", "status"), /wr0ng/);
  await remote.git("update-ref", "refs/heads/work-queue", submitted);
  await p.refused("ledger_rewound", "run");
  await remote.git("update-ref", "-d", "refs/heads/work-queue");
  await p.refused("ledger_deleted", "submit", "w");
  assert.equal(await remote.git("for-each-ref"), "");
});

Deno.test("a finish with the remote down fails the run; the next one publishes it, once", async () => {
  await using remote = await httpRemote({ token });
  await using p = await testProject({ config: { remote: remote.url }, env: TOKENS });
  const go = join(p.outside, "go");
  p.worker(
    "w",
    `
    note(identity);
    await waitFor(${JSON.stringify(go)});
    await save({ n: 1 });
    await finish();`,
    withResult(),
  );
  await p.json("submit", "w", "--id", "a");
  const run = p.start(["run"]);
  await until(() => p.notes().length === 1);
  await remote.down();
  await Deno.writeTextFile(go, "");
  const { code, stderr } = await run.done;
  assert.equal(code, 1);
  assert.match(stderr, /error\[remote_unreachable\]/);

  remote.up();
  remote.faults.dropReplies = 1;
  await p.json("run");
  const { state, claims, result } = await p.json("show", "a");
  assert.deepEqual([state, claims.length, result, p.notes().length], ["done", 1, { n: 1 }, 1]);
  const types = (await p.json("log", "a")).commits.flatMap((commit) =>
    commit.operations.map((op) => op.type)
  );
  assert.deepEqual(types.slice(-4), ["Completion", "ClaimResult", "Result", "Release"]);
});
