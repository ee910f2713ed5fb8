import assert from "node:assert/strict";
import { actionsScene } from "../actions/scene.ts";
import { COMMIT, pushing } from "../forge/project.ts";
import { api, pushBranch } from "../forge/subject.ts";
import { git } from "../support/git.ts";

Deno.test("the jobs deliver to a fork's pull request, and the agent's never asks the forge", async () => {
  await using scene = await actionsScene();
  const { github, project, queue, runs, succeeds, tokens } = scene;
  const fork = await github.addRepository("stranger/site", github.gitDir);
  const start = await pushBranch({ url: fork.url, token: github.token }, "topic");
  const pull = { head: "stranger:topic", base: "main", title: "Mine" };
  const { number } = await api(github, "POST", "/pulls", pull, github.tokenOf("stranger"));
  const script = `${COMMIT}
    await call("push_to_pull_request_branch");
    await call("add_comment", { body: "Mended" });
    await finish();`;
  project.worker("w", script, pushing({ "add-comment": null }));
  await queue.submit({ worker: "w", id: "a", pull_request: number });
  await scene.sweep("dispatch");

  const { snapshot, activation } = await scene.activate(runs[0]);
  const [outcome, requests] = [scene.fresh(), github.requests.length];
  const { REPRISE_CHECKOUT_TOKEN } = tokens;
  await succeeds(runs[0], ["agent", snapshot, "--out", outcome], { REPRISE_CHECKOUT_TOKEN });
  assert.equal(github.requests.length, requests);
  const { claims } = await succeeds(runs[0], ["publish", activation, outcome]);
  assert.equal(claims[0].state, "done");
  assert.equal(await git(fork.gitDir, "log", "--format=%s", `${start}..topic`), "Step 1");
  assert.match(github.issues[0].comments[0].body, /Mended/);
});
