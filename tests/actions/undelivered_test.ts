import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { runGit } from "../../lib/git/program.ts";
import { COMMIT, pushing } from "../forge/project.ts";
import { actionsScene } from "./scene.ts";

Deno.test("a run leaves its commits for the artifact only if some are undelivered", async () => {
  await using scene = await actionsScene();
  const { project, queue, github, runs, succeeds, fresh } = scene;
  const script = `${COMMIT}
    const { activation } = await read();
    await call("push_to_pull_request_branch");
    if (activation === 2) await finish(), git("commit", "--allow-empty", "-m", "Too late");
    if (activation === 3) await finish("yielded");
    if (activation === 4) Deno.writeTextFileSync("draft", "An edit"), await call("work_queue_ask", {
      question: "Go on?", options: ["yes"],
    });`;
  project.worker("w", script, pushing());
  await queue.submit({ worker: "w", id: "a", branch: "topic" });
  await scene.sweep("dispatch");

  /** One run. It returns the subjects of what a person can rescue by following the warning. */
  async function rescued(index: number) {
    const run = runs[index]!;
    const { snapshot, activation } = await scene.activate(run);
    const outcome = fresh();
    await succeeds(run, ["agent", snapshot, "--out", outcome]);
    const { stderr } = await scene.job(run, ["publish", activation, outcome]);
    const artifact = join(outcome, "commits");
    if (!existsSync(artifact)) return assert.doesNotMatch(stderr, /undelivered/);
    assert.match(stderr, new RegExp(`gh run download ${run.id} --name undelivered`));
    for (const { name } of Deno.readDirSync(artifact)) {
      if (!name.endsWith(".pack")) continue;
      const stdin = Deno.readFileSync(join(artifact, name));
      await runGit(["unpack-objects"], { gitDir: github.gitDir, stdin });
    }
    const [, commit] = /kept as (\w{40})/.exec(stderr)!;
    return await github.git("log", "--format=%s", `main..${commit}`);
  }
  assert.equal(await rescued(0), "Step 1", "it staged a push, and never finished");
  assert.equal(await rescued(1), "Too late\nStep 1");
  assert.equal(await rescued(2), undefined);
  assert.equal(await rescued(3), "Uncommitted edits\nStep 2\nStep 1");
  const { claims } = await queue.show("a");
  assert.match(claims[1].detail, /leaves commits undelivered/);
});
