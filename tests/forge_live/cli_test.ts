import assert from "node:assert/strict";
import { COMMIT, projectOn, pushing } from "../forge/project.ts";
import { api, openIssue, pushBranch } from "../forge/subject.ts";
import { git } from "../support/git.ts";
import { startGitea } from "../support/gitea.ts";
import { giteaSubject } from "./subject.ts";

const textsOn = async (subject, number) =>
  (await api(subject, "GET", `/issues/${number}/comments`)).map(({ body }) => body.split("\n")[2]);

async function run(project, ...args) {
  const { code, stdout, stderr } = await project.reprise("run", ...args);
  assert.equal(code, 0, stdout + stderr);
  assert.doesNotMatch(stderr, /warning/);
}

Deno.test("the command line on Gitea", async (t) => {
  await using gitea = await startGitea();
  const step = (name, check, policy?) =>
    t.step(name, async () => {
      const subject = await giteaSubject(gitea);
      await using project = await projectOn(subject, policy);
      await check(subject, project);
    });

  await step(
    "Work on a pull request from a fork delivers to the fork",
    async (subject, project) => {
      const fork = await subject.fork();
      await gitea.api("stranger", "PUT", `/repos/${fork.repository}/collaborators/acme`, {
        permission: "write",
      });
      const start = await pushBranch(fork, "topic");
      const namesake = await pushBranch(subject, "topic", { other: "Not the pull request\n" });
      await api(
        subject,
        "POST",
        "/pulls",
        { head: "stranger:topic", base: "main", title: "Mine" },
        subject.stranger,
      );
      const script = `${COMMIT}
      await call("push_to_pull_request_branch");
      await call("add_comment", { body: "Step " + n });
      await finish(n < 2 ? "yielded" : "completed");`;
      project.worker("fixer", script, pushing({ "add-comment": null }));
      await project.json("submit", "fixer", "--id", "a", "--pull-request", "1");
      await run(project);

      const commit = await git(fork.gitDir, "rev-parse", "topic");
      const { state, pin } = await project.json("show", "a");
      assert.deepEqual([state, pin], ["done", {
        repository: fork.repository,
        branch: "topic",
        commit,
      }]);
      assert.equal(
        await git(fork.gitDir, "log", "--format=%s", `${start}..topic`),
        "Step 2\nStep 1",
      );
      assert.equal(await git(subject.gitDir, "rev-parse", "topic"), namesake);
      assert.deepEqual(await textsOn(subject, 1), ["Step 1", "Step 2"]);
    },
  );

  await step(
    "the push goes first, and the other outputs in their order",
    async (subject, project) => {
      const script = `${COMMIT}
      await call("add_comment", { body: "First" });
      await call("create_pull_request", { title: "Mend", body: "" });
      await call("create_issue", { title: "Later", body: "" });
      await call("add_comment", { body: "Second" });
      await call("push_to_pull_request_branch");
      await finish();`;
      const comments = { max: 2, target: await openIssue(subject) };
      project.worker(
        "all",
        script,
        pushing({ "add-comment": comments, "create-issue": null, "create-pull-request": null }),
      );
      await project.json("submit", "all", "--id", "a", "--branch", "mend");
      await run(project);

      const [{ outputs }] = (await project.json("show", "a")).claims;
      assert.deepEqual(outputs.map(({ type, number, branch }) => `${type} ${number ?? branch}`), [
        "add_comment 1",
        "create_pull_request 2",
        "create_issue 3",
        "add_comment 1",
        "push_to_pull_request_branch mend",
      ]);
      assert.deepEqual(await textsOn(subject, 1), ["First", "Second"]);
      assert.equal((await api(subject, "GET", "/pulls/2")).head.sha, outputs[4].commit);
    },
  );

  await step("no comment announces a push that was rejected", async (subject, project) => {
    const tip = await pushBranch(subject, "guarded");
    await api(subject, "POST", "/branch_protections", { rule_name: "guarded", enable_push: false });
    const script = `${COMMIT}
      await call("add_comment", { body: "I pushed a fix" });
      await call("push_to_pull_request_branch");
      await finish();`;
    project.worker(
      "eager",
      script,
      pushing({ "add-comment": { target: await openIssue(subject) } }),
    );
    await project.json("submit", "eager", "--id", "a", "--branch", "guarded");
    assert.equal((await project.reprise("run")).code, 1);

    const { state, claims } = await project.json("show", "a");
    assert.deepEqual([state, claims.map(({ cause }) => cause)], [
      "cancelled",
      Array(3).fill("output_refused"),
    ]);
    assert.match(claims[0].detail, /rejected.*add_comment was skipped/s);
    assert.deepEqual(await textsOn(subject, 1), []);
    assert.equal(await git(subject.gitDir, "rev-parse", "guarded"), tip);
  });

  await step(
    "edges wait for an Issue to be completed and a pull request to be merged",
    async (subject, project) => {
      await openIssue(subject);
      for (const head of ["kept", "dropped"]) {
        await pushBranch(subject, head);
        await api(subject, "POST", "/pulls", { head, base: "main", title: head });
      }
      project.worker("next", "await finish();");
      await project.json(
        "submit",
        "next",
        "--id",
        "a",
        "--after-issue",
        "1",
        "--after-pull-request",
        "2",
      );
      await project.json("submit", "next", "--id", "b", "--after-pull-request", "3");
      async function afterRun() {
        await run(project);
        return (await project.json("status")).work.map(({ state, reason }) =>
          reason?.code ?? state
        );
      }
      for (const number of [1, 3]) {
        await api(subject, "PATCH", `/issues/${number}`, {
          state: "closed",
        });
      }
      assert.deepEqual(await afterRun(), ["edge_pending", "edge_failed"]);
      await subject.merge(2);
      assert.deepEqual(await afterRun(), ["done", "edge_failed"]);
    },
  );

  await step(
    "a yield leaves a backing Issue open, and the return closes it",
    async (subject, project) => {
      const script = `
      const { signals } = await read();
      if (signals.length === 0) await call("work_queue_wait", { signal: "go" });
      await finish(signals.length === 0 ? "yielded" : "completed");`;
      project.worker("patient", script);
      await project.json(
        "submit",
        "patient",
        "--id",
        "a",
        "--issue",
        `${await openIssue(subject)}`,
      );
      await project.json("submit", "patient", "--id", "b");
      async function afterRun() {
        await run(project);
        return Promise.all([1, 2].map(async (number) => {
          const { state, labels } = await api(subject, "GET", `/issues/${number}`);
          return [state, ...labels.map(({ name }) => name), ...await textsOn(subject, number)];
        }));
      }
      const waiting = (id) => ["open", "work:waiting", `Work \`${id}\` is **waiting**.`];
      assert.deepEqual(await afterRun(), [waiting("a"), waiting("b")]);
      await project.json("signal", "b", "go");
      assert.deepEqual(await afterRun(), [waiting("a"), [
        "closed",
        "work:done",
        "Work `b` is **done**.",
      ]]);
      assert.equal((await project.json("show", "b")).issue.number, 2);
    },
    { issues: { create: true, close_on_return: true } },
  );
});
