import assert from "node:assert/strict";
import { COMMIT, projectOn, pushing } from "./project.ts";
import { gitHubSubject, openIssue } from "./subject.ts";

Deno.test("signed commits are pinned by GitHub's ids, and lost replies repeat nothing", async () => {
  await using hub = await gitHubSubject();
  await using project = await projectOn(hub);
  const script = `
    note(git("rev-parse", "HEAD"));
    ${COMMIT}
    await call("add_comment", { body: "Step " + n });
    await call("push_to_pull_request_branch");
    await finish(n < 2 ? "yielded" : "completed");`;
  project.worker(
    "signer",
    script,
    pushing({ "add-comment": { target: await openIssue(hub) } }, { sign: "forge" }),
  );
  hub.fail(/mutation/, { drop: "reply" });
  hub.fail(/POST .*comments/, { drop: "reply" });
  await project.json("submit", "signer", "--id", "a", "--branch", "signed");
  const { code, stderr } = await project.reprise("run");
  assert.equal(code, 0, stderr);

  const [second, first, base] = (await hub.git("rev-list", "signed")).split("\n");
  const { state, claims } = await project.json("show", "a");
  assert.deepEqual([state, ...claims.map(({ outputs }) => outputs[1].commit)], [
    "done",
    first,
    second,
  ]);
  assert.deepEqual(project.notes(), [base, first]);
  assert.equal(await hub.git("log", "--format=%cn", "main..signed"), "GitHub\nGitHub");
  assert.deepEqual(hub.issues[0].comments.map(({ body }) => body.split("\n").at(-1)), [
    "Step 1",
    "Step 2",
  ]);
});

Deno.test("a pull request that got no answer and does not show is opened again, after its push", async () => {
  await using hub = await gitHubSubject();
  await using project = await projectOn(hub);
  const script = `${COMMIT}
    await call("push_to_pull_request_branch");
    await call("create_pull_request", { title: "Mend", body: "" });
    await finish();`;
  project.worker("w", script, pushing({ "create-pull-request": null }));
  hub.fail(/POST .*pulls/, { drop: "request" });
  await project.json("submit", "w", "--id", "a", "--branch", "fix");
  await project.json("run");
  const { state, claims } = await project.json("show", "a");
  assert.deepEqual([state, claims.length, hub.issues.length], ["done", 1, 1]);
});

Deno.test("a forge that is down does not stop Work that only has a backing Issue", async () => {
  await using hub = await gitHubSubject();
  await using project = await projectOn(hub, { issues: { create: true, close_on_return: true } });
  project.worker("idle", "await finish();");
  await project.json("submit", "idle", "--id", "a");
  hub.fail(/./, { status: 503 }, Infinity);
  const { code, stderr } = await project.reprise("run");
  assert.equal(code, 0, stderr);
  assert.match(stderr, /Backing Issues are behind/);
  assert.equal((await project.json("show", "a")).state, "done");
  hub.heal();
  assert.equal((await project.reprise("run")).code, 0);
  assert.deepEqual(hub.issues.map(({ state, labels }) => [state, ...labels]), [[
    "closed",
    "work:done",
  ]]);
});
