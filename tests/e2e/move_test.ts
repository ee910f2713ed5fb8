import assert from "node:assert/strict";
import { join } from "node:path";
import { git } from "../support/git.ts";
import { httpRemote } from "../support/http_remote.ts";
import { COUNTER, testProject, until, withResult } from "../support/project.ts";

const token = "queue-s3cret";
const TOKENS = {
  REPRISE_QUEUE_TOKEN: token,
  REPRISE_PUBLISH_TOKEN: token,
  REPRISE_CHECKOUT_TOKEN: token,
};

/** A local queue with one Work that has yielded once. */
async function midJob() {
  const p = await testProject({ env: TOKENS });
  p.worker("w", COUNTER, withResult());
  await p.json("submit", "w", "--id", "a");
  await p.json("run", "--max-activations", "1");
  return p;
}

Deno.test("move takes a queue to a remote in mid-job, with its branch and its waiting worker", async () => {
  await using remote = await httpRemote({ token });
  await using p = await testProject({ env: TOKENS });
  p.worker(
    "edit",
    `
    const { activation } = await read();
    git("commit", "--allow-empty", "-m", "Step " + activation);
    await call("push_to_pull_request_branch");
    await finish(activation < 2 ? "yielded" : "completed");`,
    { checkout: true, "safe-outputs": { "push-to-pull-request-branch": null } },
  );
  p.worker(
    "ask",
    `resumed ? await finish() : await call("work_queue_ask", { question: "Go?", options: ["go"] });`,
    { resumable: true },
  );
  await p.json("submit", "edit", "--id", "a", "--branch", "job");
  await p.json("submit", "ask", "--id", "b");
  await p.json("run", "--max-activations", "2");
  p.write(".reprise/config.jsonc", "// Mine.\n{}\n");

  remote.faults.pushStatus = 403;
  await p.refused("remote_refused", "move", remote.url);
  assert.equal((await p.json("stats")).moved_to, undefined);
  remote.faults.pushStatus = undefined;
  assert.deepEqual(await p.json("move", remote.url), { url: remote.url, branches: ["job"] });
  assert.match(await Deno.readTextFile(join(p.dir, ".reprise/config.jsonc")), /Mine[^]*"remote"/);
  await p.json("answer", "g1", "go");
  assert.equal((await p.json("run")).states.done, 2);
  assert.equal(await remote.git("log", "--format=%s", "job"), "Step 2\nStep 1\nStart");
  assert.equal((await p.json("show", "b")).claims.length, 1);

  p.config({});
  await p.refused("queue_moved", "submit", "ask");
  await p.refused("queue_moved", "run");
});

Deno.test("move finishes for a user who pushed the branch and edited the config first", async () => {
  await using p = await midJob();
  await p.refused("remote_invalid", "move", ".");
  const beside = `${p.dir}.git`;
  await git(p.dir, "clone", "--quiet", "--bare", ".", beside);
  try {
    await p.json("run", "--max-activations", "1");
    p.config({ remote: beside });
    await p.json("move", beside);
    const head = await git(beside, "rev-parse", "work-queue");
    await p.json("move", `${beside}/`);
    assert.equal(await git(beside, "rev-parse", "work-queue"), head);
    await p.json("run");
    const { result, claims } = await p.json("show", "a");
    assert.deepEqual([result, claims.length], [{ n: 3 }, 3]);
    assert.ok(Deno.statSync(claims[0].log).isFile);
  } finally {
    await Deno.remove(beside, { recursive: true });
  }
});

Deno.test("a move cut off by an outage leaves one queue, wherever it is finished", async () => {
  await using first = await httpRemote({ token });
  await using second = await httpRemote({ token });
  await using p = await midJob();
  first.faults.pushStatus = 502;
  await p.refused("remote_unreachable", "move", first.url);
  await p.refused("queue_moved", "submit", "w");

  await p.json("move", second.url);
  first.faults.pushStatus = undefined;
  p.config({});
  assert.match(await p.refused("queue_moved", "move", first.url), RegExp(`move ${second.url}`));
  assert.equal(await first.git("for-each-ref"), "");
  await p.json("move", second.url);
  assert.equal((await p.json("run")).states.done, 1);
});

Deno.test("move changes nothing while Work runs, or if the remote has another queue", async () => {
  await using remote = await httpRemote({ token });
  await using p = await testProject({ env: TOKENS });
  p.worker("w", "note(identity); await hang();");
  await p.json("submit", "w", "--id", "a");
  const run = p.start(["run"]);
  await until(() => p.notes().length === 1);
  const running = await p.git("rev-parse", "work-queue");
  await p.refused("work_state", "move", remote.url);
  assert.equal(await p.git("rev-parse", "work-queue"), running);
  run.child.kill("SIGINT");
  await run.done;

  await using other = await testProject({ config: { remote: remote.url }, env: TOKENS });
  other.worker("w", "");
  await other.json("submit", "w");
  const stopped = await p.git("rev-parse", "work-queue");
  assert.match(await p.refused("remote_refused", "move", remote.url), /cannot be merged/);
  assert.equal(await p.git("rev-parse", "work-queue"), stopped);
});
