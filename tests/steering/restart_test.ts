import assert from "node:assert/strict";
import { join } from "node:path";
import { httpRemote } from "../support/http_remote.ts";
import { counter, testQueue } from "../support/library.ts";
import { stepper } from "./support.ts";

/** A queue with a pushing worker. `git` runs in the repository that the branches are in. */
async function scene(kind: "local" | "remote") {
  const cleanup = new AsyncDisposableStack();
  const remote = kind === "remote" ? cleanup.use(await httpRemote()) : undefined;
  const { worker, ...record } = stepper({ pushes: true });
  const config = { remote: remote?.url, policy: { retry: { backoff_ms: 0 } } };
  const queue = cleanup.use(await testQueue({ workers: [worker], config }));
  if (remote) await queue.repo.git("push", "--quiet", remote.gitDir, "main");
  const { git } = remote ?? queue.repo;
  const subjects = async (ref: string) =>
    (await git("log", "--reverse", "--format=%s", `main..${ref}`)).split("\n");
  return {
    ...record,
    queue,
    remote,
    git,
    subjects,
    [Symbol.asyncDispose]: () => cleanup.disposeAsync(),
  };
}

for (const kind of ["local", "remote"] as const) {
  Deno.test(`${kind}: a fork, a rewind and a reopening each go on from the right result and commit`, async () => {
    await using s = await scene(kind);
    const { queue, git, subjects } = s;
    await queue.submit({ worker: "stepper", id: "a", branch: "job" });
    await queue.run();
    const tip = await git("rev-parse", "job");

    const fork = () => queue.fork("a", { at: "c2", id: "b", note: "Another way" });
    assert.deepEqual(await fork(), { id: "a", fork: "b", branch: "job-b", changed: true });
    assert.equal((await fork()).changed, false);
    await queue.run();
    assert.deepEqual(await subjects("job-b"), ["a 1", "a 2", "b 3"]);
    const [original, copy] = [await queue.show("a"), await queue.show("b")];
    assert.deepEqual([original.superseded_by, await git("rev-parse", "job")], [undefined, tip]);
    assert.deepEqual([copy.replaces, copy.forked_from], [undefined, {
      work_id: "a",
      claim_id: "c2",
    }]);

    const { replacement, branch } = await queue.rewind("a", { to: "c1", note: "Not so" });
    assert.deepEqual([replacement, branch.from], ["a~2", tip]);
    assert.deepEqual([await subjects("job"), await git("rev-parse", branch.kept)], [["a 1"], tip]);
    const rewound = await queue.show("a~2");
    assert.deepEqual([rewound.result, rewound.pin.commit], [{ n: 1 }, branch.to]);
    await queue.run();

    assert.equal((await queue.reopen("a", { note: "One more" })).id, "a~2");
    await queue.run();
    assert.deepEqual(await subjects("job"), ["a 1", "a~2 2", "a~2 3", "a~3 4"]);
    assert.deepEqual(s.steps().slice(3), [
      "b 3 Another way",
      "a~2 2 Not so",
      "a~2 3",
      "a~3 4 One more",
    ]);
    assert.ok(s.seen.every(({ claim }) => claim.checkout.merge === undefined));

    // c2 is no longer on the branch, while c5 is a Claim of an earlier replacement that still is.
    await assert.rejects(queue.rewind("a", { to: "c2" }), { code: "rewind_refused" });
    await queue.rewind("a", { to: "c5" });
    assert.deepEqual(await subjects("job"), ["a 1", "a~2 2"]);
    await queue.fork("a", { at: "c3", id: "old" });
    await queue.cancel("a~4");
    await queue.run();
    assert.deepEqual(await subjects("job-old"), ["a 1", "a 2", "a 3", "old 4"]);
  });

  Deno.test(`${kind}: a fork of a Claim that pushed nothing starts where that Claim did`, async () => {
    await using s = await scene(kind);
    const { queue, git, subjects } = s;
    const theirs = await git("commit-tree", "-p", "main", "-m", "Theirs", "main^{tree}");
    await git("branch", "job", theirs);
    await queue.submit({ worker: "stepper", id: "a", branch: "job", payload: { quiet: 1, to: 2 } });
    await queue.run({ maxActivations: 1 });
    await queue.fork("a", { at: "c1", id: "before" });
    await queue.run();
    await queue.fork("a", { at: "c1", id: "after" });
    await queue.run();
    for (const id of ["before", "after"]) {
      assert.deepEqual(await subjects(`job-${id}`), ["Theirs", `${id} 2`]);
    }
  });

  Deno.test(`${kind}: a fork builds on the target of its original, and does not land there`, async () => {
    await using s = await scene(kind);
    const { queue, git, subjects, seen } = s;
    const theirs = await git("commit-tree", "-p", "main", "-m", "Theirs", "main^{tree}");
    await git("branch", "dev", theirs);
    await queue.submit({ worker: "stepper", id: "a", land: "dev", payload: { quiet: 1, to: 2 } });
    await queue.run({ maxActivations: 1 });
    await queue.fork("a", { at: "c1", id: "b", branch: "b" });
    await queue.cancel("a");
    await queue.run();
    await queue.reopen("b", { note: "More" });
    await queue.run();

    assert.deepEqual(await subjects("b"), ["Theirs", "b 2", "b~2 3"]);
    assert.deepEqual(seen.map(({ claim }) => claim.checkout.base.name), ["dev", "dev", "dev"]);
    assert.equal(await git("rev-parse", "dev"), theirs);
  });

  Deno.test(`${kind}: a rewind never drops another's commit, and removes a branch that came later`, async () => {
    await using s = await scene(kind);
    const { queue, git } = s;
    await queue.submit({ worker: "stepper", id: "a", branch: "job", payload: { quiet: 1 } });
    await queue.run();
    const tip = await git("rev-parse", "job");
    const theirs = await git("commit-tree", "-p", tip, "-m", "Theirs", `${tip}^{tree}`);
    const assertRefused = async (to: string, expected: object) => {
      const before = await git("for-each-ref", "refs/heads");
      await assert.rejects(queue.rewind("a", { to }), expected);
      assert.equal(await git("for-each-ref", "refs/heads"), before);
    };
    await git("update-ref", "refs/heads/job", theirs);
    for (const to of ["c1", "c2", "c3"]) {
      await assertRefused(to, { code: "rewind_refused", hint: /reprise fork a/ });
    }
    await git("update-ref", "refs/heads/job", tip);

    const main = await git("rev-parse", "main");
    await git("update-ref", "refs/heads/main", "job~1");
    await assertRefused("c1", { code: "rewind_refused", message: /merged into "main"/ });
    await git("update-ref", "refs/heads/main", main);

    await queue.pause({ scope: "admission" });
    await assertRefused("c2", { code: "admission_paused" });
    await queue.resume({ scope: "admission" });
    if (kind === "remote") {
      await git("config", "receive.denyNonFastForwards", "true");
      await assertRefused("c2", { code: "rewind_refused", message: /non-fast-forward/ });
    } else {
      const tree = join(queue.repo.dir, "review");
      await git("worktree", "add", tree, "job");
      await assertRefused("c2", { code: "branch_checked_out" });
      await git("worktree", "remove", tree);
    }

    const { branch } = await queue.rewind("a", { to: "c1" });
    assert.deepEqual([branch.to, await git("branch", "--list", "job")], [undefined, ""]);
    await queue.run();
    assert.deepEqual(await s.subjects("job"), ["a~2 2", "a~2 3"]);
    assert.equal(await git("rev-parse", branch.kept), tip);
  });
}

Deno.test("a rewind that was killed after it moved the branch is finished by running it again", async () => {
  await using s = await scene("local");
  await s.queue.submit({ worker: "stepper", id: "a", branch: "job" });
  await s.queue.run();
  await s.git("update-ref", "refs/heads/job", "job~2");
  const { replacement, branch } = await s.queue.rewind("a", { to: "c1" });
  assert.deepEqual([replacement, branch], ["a~2", undefined]);
});

Deno.test("only a verified Claim of the Work is a point to go on from, and only ended Work reopens", async () => {
  const { worker, steps } = stepper({
    during({ claim_id }) {
      if (claim_id === "c2") throw new Error("A crash");
    },
  });
  await using queue = await testQueue({ workers: [worker, counter] });
  await queue.submit({ worker: "stepper", id: "a", branch: "job" });
  await queue.run({ maxActivations: 2 });
  await queue.submit({ worker: "counter", id: "other" });
  const refusals = {
    claim_unverified: () => queue.rewind("a", { to: "c2" }),
    claim_unknown: () => queue.fork("other", { at: "c1", id: "f" }),
    work_conflict: () => queue.fork("a", { at: "c1", id: "other" }),
    input_invalid: () => queue.fork("a", { at: "c1", id: "f", branch: "JOB" }),
    work_state: () => queue.reopen("a", { note: "Again" }),
  };
  for (const [code, call] of Object.entries(refusals)) await assert.rejects(call(), { code });
  await assert.rejects(queue.rewind("a", { to: "1" }), { code: "claim_unknown" });

  await queue.cancel(["a", "other"]);
  await queue.reopen("a", { note: "After all" });
  await queue.run();
  assert.deepEqual(steps().slice(2), ["a~2 2 After all", "a~2 3"]);
});

Deno.test("successors that have ended stay so, and all others go on with the new return", async () => {
  let reopened;
  const read = [];
  const reader = {
    name: "reader",
    async run({ work_id, result_refs: [{ value }] }) {
      read.push(`${work_id} ${value.n}`);
      if (work_id === "running") reopened ??= await queue.reopen("a", { note: "More" });
      return {};
    },
  };
  await using queue = await testQueue({ workers: [counter, reader] });
  await queue.submit({ worker: "counter", id: "a" });
  await queue.submitAll(
    ["done", "running", "queued"].map((id) => ({ worker: "reader", id, after: ["a"] })),
  );
  await queue.applyPolicy({ pools: { default: { concurrency: 1 } } });
  await queue.run({ jobs: 1 });
  assert.deepEqual(reopened.successors.slice(1), [
    { id: "running", state: "running", waits: true },
    { id: "queued", state: "blocked", waits: true },
  ]);
  assert.deepEqual(read, ["done 3", "running 3", "running 4", "queued 4"]);
  assert.equal((await queue.show("running")).claims[0].outdated_by, "predecessor");
});

Deno.test("undelivered commits stay with the original, and only a reopening is offered them", async () => {
  const { worker, seen } = stepper({
    pushes: true,
    during({ work_id, activation }) {
      if (work_id === "a" && activation === 2) throw new Error("A crash");
    },
  });
  await using queue = await testQueue({ workers: [worker] });
  await queue.submit({ worker: "stepper", id: "a", branch: "job", payload: { to: 2 } });
  await queue.run({ maxActivations: 2 });
  await queue.cancel("a");
  await queue.fork("a", { at: "c1", id: "f" });
  await queue.run();
  await queue.reopen("a", { note: "Go on" });
  await queue.run({ maxActivations: 1 });
  const offers = seen.slice(2).map(({ claim }) => [
    claim.work_id,
    claim.checkout.unverified?.claim_id,
    claim.last_attempt?.claim_id,
  ]);
  assert.deepEqual(offers, [["f", undefined, undefined], ["a~2", "c2", "c2"]]);
});

Deno.test("what is merged up to the Claim does not stop a rewind, and a fork's branch keeps its letters", async () => {
  await using s = await scene("local");
  await s.queue.submit({ worker: "stepper", id: "a", branch: "job" });
  await s.queue.run();
  await s.git("update-ref", "refs/heads/main", "job~1");
  const { branch } = await s.queue.rewind("a", { to: "c2" });
  assert.equal(branch.to, await s.git("rev-parse", "main"));
  assert.equal((await s.queue.fork("a", { at: "c1", id: "表 2" })).branch, "job-表-2");
});

Deno.test("a command that does not follow a replaced id names the replacement", async () => {
  await using queue = await testQueue({ workers: [counter] });
  await queue.submit({ worker: "counter", id: "a" });
  await queue.run({ maxActivations: 2 });
  await queue.rewind("a", { to: "c1" });
  await assert.rejects(queue.extend("a"), { code: "work_state", hint: /replaced by "a~2"/ });
  assert.deepEqual(await queue.cancel("a"), {
    changed: false,
    warnings: ["a was replaced by a~2, which goes on; `reprise cancel a~2` stops that"],
  });
  assert.deepEqual(await queue.cancel(["a", "a~2"]), { changed: true });
});
