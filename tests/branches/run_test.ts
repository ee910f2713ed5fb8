/** Branch delivery through the real command line, with real agents. @module */

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { git } from "../support/git.ts";
import { httpRemote } from "../support/http_remote.ts";
import { type TestProject, testProject, until, withResult } from "../support/project.ts";
import { filesUnder, TOKEN } from "./scene.ts";

const PUSHES = { checkout: true, "safe-outputs": { "push-to-pull-request-branch": null } };
const TOKENS = Object.fromEntries(
  ["QUEUE", "PUBLISH", "CHECKOUT"].map((name) => [`REPRISE_${name}_TOKEN`, TOKEN]),
);

/** What every agent here starts with. */
const START = `
  const claim = await read();
  const { checkout, activation } = claim;
  const push = () => call("push_to_pull_request_branch");
  function commit(path, text) {
    Deno.writeTextFileSync(path, text);
    git("add", "--all");
    git("commit", "--message", "Write " + path);
    return git("rev-parse", "HEAD");
  }`;

/** A person's commit on the branch, made without a checkout of it. */
const personCommits = (gitDir: string) => `
  const there = (...args) => git("--git-dir", ${JSON.stringify(gitDir)}, "-c", "user.name=Pat",
    "-c", "user.email=pat@example.com", ...args);
  there("update-ref", "refs/heads/topic",
    there("commit-tree", "-p", "topic", "-m", "By a person", "topic^{tree}"));`;

const submit = (p: TestProject, id = "job") =>
  p.json("submit", "w", "--id", id, "--branch", "topic");

async function run(p: TestProject, code = 0, ...args: string[]) {
  const result = await p.reprise("run", ...args);
  assert.equal(result.code, code, result.stdout + result.stderr);
}

async function story(p: TestProject, id = "job") {
  const { state, claims } = await p.json("show", id);
  return [state, ...claims.map((claim: { delivery: string }) => claim.delivery)].join(" ");
}

Deno.test("each Claim resumes at the last pin, whatever the yields between delivered", async () => {
  await using p = await testProject();
  const script = `${START}
    const { kind, yield_result, result } = claim.resume;
    const types = yield_result?.descriptor.outputs.map(({ type }) => type);
    note({ kind, types, n: result?.value.n, head: git("rev-parse", "HEAD") });
    if (activation === 2) await save({ n: 2 });
    if (activation % 2 === 1) commit("n", String(activation)), await push();
    await finish(activation < 4 ? "yielded" : "completed");`;
  p.worker("w", script, { ...PUSHES, ...withResult() });
  await submit(p);
  await run(p);
  const [main, first, second] = (await p.git("rev-list", "--reverse", "topic")).split("\n");
  const pushed = ["push_to_pull_request_branch"];
  assert.deepEqual(p.notes(), [
    { kind: "fresh", head: main },
    { kind: "branch_only", types: pushed, head: first },
    { kind: "inline", types: ["result"], n: 2, head: first },
    { kind: "carried_forward", types: pushed, n: 2, head: second },
  ]);
  assert.equal(await story(p), "done verified verified verified verified");
  assert.deepEqual(filesUnder(join(p.outside, "workspaces")), []);
});

Deno.test("an agent that lies about its commit fails, and the earlier pin stands", async () => {
  await using p = await testProject();
  const script = `${START}
    note(git("rev-parse", "HEAD"));
    const made = commit("n", claim.claim_id);
    await push();
    await finish(claim.replaces ? "completed" : "yielded");
    if (activation === 2) {
      const intents = Deno.cwd() + "/../intents.jsonl";
      Deno.writeTextFileSync(intents, Deno.readTextFileSync(intents).replace(made, "1".repeat(40)));
    }`;
  p.worker("w", script, PUSHES);
  await submit(p);
  await run(p, 1);
  assert.equal(await story(p), "failed verified failed");
  const pin = await p.git("rev-parse", "topic");
  assert.equal(await p.git("show", "topic:n"), "c1");
  assert.match((await p.reprise("show", "job")).stdout, /c2\.git/);
  await p.json("retry", "job");
  await run(p);
  assert.deepEqual(p.notes().slice(1), [pin, pin]);
});

Deno.test("a person's push during an activation costs neither the job nor a commit", async () => {
  await using p = await testProject({ config: { policy: { retry: { max_attempts: 1 } } } });
  await p.git("branch", "topic");
  const script = `${START}
    if (checkout.unverified) git("merge", "--no-edit", checkout.unverified.ref);
    else {
      commit("n", "by the agent");
      ${personCommits(p.gitDir)}
    }
    await push();
    await finish();`;
  p.worker("w", script, PUSHES);
  await submit(p);
  await run(p);
  assert.equal(await story(p), "done none verified");
  const subjects = await p.git("log", "--no-merges", "--format=%s", "main..topic");
  assert.deepEqual(subjects.split("\n").sort(), ["By a person", "Write n"]);
});

Deno.test("Work waits while a person has its branch checked out", async () => {
  await using p = await testProject();
  await p.git("branch", "topic");
  const script = `${START}
    note(activation);
    if (checkout.unverified) git("merge", checkout.unverified.ref);
    else commit("n", "1"), git("-C", ${JSON.stringify(p.dir)}, "switch", "topic");
    await push();
    await finish();`;
  p.worker("w", script, PUSHES);
  await submit(p);
  await run(p);
  await run(p);
  assert.deepEqual(p.notes(), [1]);
  assert.match((await p.reprise("explain", "job")).stdout, /checked out/);
  assert.equal(await p.git("rev-parse", "topic"), await p.git("rev-parse", "main"));
  await p.git("switch", "main");
  await run(p);
  assert.equal(await story(p), "done none verified");
  assert.equal(await p.git("show", "topic:n"), "1");
});

Deno.test("Work that shares a remote branch takes turns, and no agent sees a token", async () => {
  await using remote = await httpRemote({ token: TOKEN });
  await using p = await testProject({ config: { remote: remote.url }, env: TOKENS });
  await p.git("push", remote.gitDir, "main");
  const script = `${START}
    note(JSON.stringify([Deno.env.toObject(), claim, git("config", "--list")]));
    if (checkout.merge) git("merge", checkout.merge);
    commit(claim.work_id, String(activation));
    await push();
    await finish(activation < 2 ? "yielded" : "completed");`;
  p.worker("w", script, { ...PUSHES, checkout: { depth: 1 } });
  for (const id of ["a", "b"]) await submit(p, id);
  await run(p, 0, "--jobs", "2");
  for (const id of ["a", "b"]) assert.equal(await story(p, id), "done verified verified");
  assert.equal(await remote.git("show", "topic:a", "topic:b"), "22");
  assert.equal(await remote.git("rev-list", "--count", "main..topic"), "4");
  assert(!p.notes().join().includes(TOKEN));

  // Readback also stands on its own, later, and on a machine without `git`.
  p.env.PATH = p.outside;
  assert.equal((await p.json("verify", "a")).claims.at(-1).verdict, "verified");
  await remote.git("update-ref", "refs/heads/topic", "main");
  await p.refused("delivery_unverified", "verify", "a");
});

Deno.test("a kill between the Completion and the push loses nothing", async () => {
  await using p = await testProject();
  p.worker("w", `${START} note(commit("n", "1")); await push(); await finish();`, PUSHES);
  await submit(p);
  // Another program's lock holds the push up, so the kill cannot come too late.
  const lock = join(p.gitDir, "refs/heads/topic.lock");
  Deno.writeTextFileSync(lock, "");
  const { child, done } = p.start(["run"]);
  await until(() => existsSync(join(p.gitDir, "reprise-writer/publish/ref-topic")));
  child.kill("SIGKILL");
  await done;
  Deno.removeSync(lock);
  assert.equal(await story(p), "verifying pending");
  await run(p);
  assert.equal(await story(p), "done verified");
  assert.deepEqual(p.notes(), [await p.git("rev-parse", "topic")]);
});

Deno.test("a push that the server rejects or undoes is never taken as delivered", async () => {
  await using remote = await httpRemote();
  const policy = { retry: { max_attempts: 1 } };
  await using p = await testProject({ config: { remote: remote.url, policy } });
  await p.git("push", remote.gitDir, "main");
  p.worker("w", `${START} commit("n", "1"); await push(); await finish("yielded");`, PUSHES);
  const hooks = {
    "update": 'test "$1" != refs/heads/topic',
    "post-receive": "git update-ref -d refs/heads/topic",
  };
  Deno.mkdirSync(join(remote.gitDir, "hooks"));
  for (const [name, line] of Object.entries(hooks)) {
    const path = join(remote.gitDir, "hooks", name);
    Deno.writeTextFileSync(path, `#!/bin/sh\n${line}\n`, { mode: 0o755 });
    await submit(p, name);
    await run(p, 1);
    // A push that was declined did not happen, so it only costs the attempt.
    const expected = name === "update" ? "cancelled failed" : "failed failed";
    assert.equal(await story(p, name), expected);
    Deno.removeSync(path);
  }
});

Deno.test("a pin that was pruned stops the Work before any agent starts", async () => {
  await using p = await testProject();
  p.worker("w", `${START} note(commit("n", "1")); await push(); await finish("yielded");`, PUSHES);
  await submit(p);
  await run(p, 0, "--max-activations", "1");
  await p.git("branch", "--force", "topic", "main");
  await git(p.dir, "reflog", "expire", "--expire=now", "--all");
  await p.git("gc", "--quiet", "--prune=now");
  await run(p, 1);
  assert.equal(p.notes().length, 1);
  assert.match((await p.reprise("show", "job")).stdout, /pinned commit/);
});

Deno.test("Work for the default branch or the queue's is refused when it is submitted", async () => {
  await using p = await testProject();
  p.worker("w", "", PUSHES);
  for (const branch of ["main", "work-queue"]) {
    await p.refused("push_refused", "submit", "w", "--branch", branch);
  }
});
