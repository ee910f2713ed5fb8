import assert from "node:assert/strict";
import { dirname, join } from "node:path";
import { COMMIT, projectOn, pushing } from "../forge/project.ts";
import { api, gitHubSubject, pushBranch } from "../forge/subject.ts";
import { git } from "../support/git.ts";

/** Its first Claim only reads. Each later one commits a step, and the third returns. */
const SCRIPT = `
  const { work_id, activation } = await read();
  note(git("log", "-1", "--format=%H"));
  if (work_id === "a" && activation === 1) await finish("yielded");
  else {
    ${COMMIT}
    await call("push_to_pull_request_branch");
    await finish(n < 2 ? "yielded" : "completed");
  }`;

/** Work `a`, done on a pull request whose author had pushed the commit `theirs`. */
async function scene(from: "own" | "outside", push: object | null = null) {
  await using stack = new AsyncDisposableStack();
  const hub = stack.use(await gitHubSubject());
  const project = stack.use(await projectOn(hub));
  const isOwn = from === "own";
  const theirs = await pushBranch(isOwn ? hub : await hub.fork(), "topic");
  const pull = { head: isOwn ? "topic" : "stranger:topic", base: "main", title: "Topic" };
  await api(hub, "POST", "/pulls", pull, isOwn ? hub.token : hub.stranger);
  project.worker("w", SCRIPT, pushing({}, push));
  await project.json("submit", "w", "--id", "a", "--pull-request", "1");
  await project.json("run");
  const gitDir = isOwn ? hub.gitDir : join(dirname(hub.gitDir), "../stranger/site.git");
  const head = (...args: string[]) => git(gitDir, ...args);
  const [tip, first] = (await head("rev-list", "topic")).split("\n");
  const all = stack.move();
  const commits = { theirs, first, tip };
  return {
    hub,
    project,
    gitDir,
    head,
    ...commits,
    [Symbol.asyncDispose]: () => all.disposeAsync(),
  };
}

for (const [kind, push] of [["pushed", null], ["signed", { sign: "forge" }]] as const) {
  Deno.test(`a rewind takes ${kind} commits off a pull request, and keeps its author's`, async () => {
    await using s = await scene("own", push);
    const { project, head } = s;
    const { branch } = await project.json("rewind", "a", "--to", "c2");
    assert.equal(await head("rev-parse", "topic", branch.kept), `${s.first}\n${s.tip}`);
    await project.json("rewind", "a", "--to", "c1");
    assert.equal(await head("rev-parse", "topic"), s.theirs);
    await project.json("run");
    assert.equal(await head("log", "--format=%s", `${s.theirs}..topic`), "Step 2\nStep 1");
    const { state, pull_request } = await project.json("show", "a~3");
    assert.deepEqual([state, pull_request], ["done", 1]);
  });
}

Deno.test("a pull request that is closed or merged is not rewound, and can be forked", async () => {
  await using s = await scene("own");
  const { hub, project, head } = s;
  for (
    const end of [() => api(hub, "PATCH", "/issues/1", { state: "closed" }), () => hub.merge(1)]
  ) {
    await api(hub, "PATCH", "/issues/1", { state: "open" });
    await end();
    const said = await project.refused("rewind_refused", "rewind", "a", "--to", "c2");
    assert.match(said, /pull request 1 is no longer open.*reprise fork a/s);
    assert.equal(await head("rev-parse", "topic"), s.tip);
  }
  await project.json("fork", "a", "--at", "c1", "--id", "early");
  await project.json("fork", "a", "--at", "c2", "--id", "late");
  await project.json("run", "--jobs", "1");
  assert.equal(
    await head("rev-parse", "reprise/1-early~2", "reprise/1-late~1"),
    `${s.theirs}\n${s.first}`,
  );
});

Deno.test("a pull request from another repository is rewound by a push to its branch alone", async () => {
  await using s = await scene("outside");
  const { hub, project, head } = s;
  const hooks = join(s.gitDir, "hooks");
  await Deno.mkdir(hooks, { recursive: true });
  const hook = '#!/bin/sh\ntest "$1" = refs/heads/topic\n';
  await Deno.writeTextFile(join(hooks, "update"), hook, { mode: 0o755 });
  const { stdout, stderr } = await project.reprise("rewind", "a", "--to", "c2");
  assert.match(stdout, /The branch topic of stranger\/site is back/, stderr);
  assert.equal(await head("rev-parse", "topic"), s.first);
  assert.equal(await hub.git("rev-parse", `refs/reprise/rewound/${s.tip.slice(0, 12)}`), s.tip);
  await project.json("run");
  assert.equal((await project.json("show", "a~2")).state, "done");

  // A fork cannot deliver there, so no refusal may suggest one.
  for (const claim of ["c1", "c2"]) {
    await project.refused("input_invalid", "fork", "a", "--at", claim, "--id", "b");
  }
  const more = await head("commit-tree", "-p", "topic", "-m", "More", "topic^{tree}");
  await head("update-ref", "refs/heads/topic", more);
  const said = await project.refused("rewind_refused", "rewind", "a", "--to", "c2");
  assert.match(said, /reprise tell a~2/);
  assert.doesNotMatch(said, /fork/);
});
