import assert from "node:assert/strict";
import { join } from "node:path";
import { parse } from "yaml";
import { verdicts } from "../checks/scene.ts";
import { pushing } from "../forge/project.ts";
import { testProject } from "../support/project.ts";
import { actionsScene } from "./scene.ts";

const checks = { tests: ["sh", "-c", 'cat state; test "$(cat state)" = mended'] };
const CODER = `
  const { activation } = await read();
  Deno.writeTextFileSync("state", resumed || activation === 2 ? "mended" : "broken");
  git("add", ".");
  git("commit", "--message", "Change");
  await call("push_to_pull_request_branch");
  await finish();`;

const edit = (path: string, change) => {
  const value = JSON.parse(Deno.readTextFileSync(path));
  change(value);
  Deno.writeTextFileSync(path, JSON.stringify(value));
};

async function started(front: object) {
  const scene = await actionsScene();
  const { project, queue, succeeds, fresh, github } = scene;
  project.worker("w", CODER, { ...pushing(), checks, ...front });
  await queue.submit({ worker: "w", id: "a", branch: "topic" });
  await scene.sweep("dispatch");
  /** Runs the jobs of a run up to its checks, and returns the arguments for publishing it. */
  const jobs = async (run) => {
    const { snapshot, activation } = await scene.activate(run);
    const [outcome, file] = [fresh(), fresh()];
    await succeeds(run, ["agent", snapshot, "--out", outcome]);
    const pushes = github.remote.counts.pushes;
    await succeeds(run, ["judge", activation, outcome, "--out", file]);
    assert.equal(github.remote.counts.pushes, pushes);
    return { outcome, file, publish: ["publish", activation, outcome] };
  };
  return { ...scene, jobs };
}

Deno.test("publication believes the job that ran the checks, and not the agent's", async () => {
  await using scene = await started({});
  const { runs, queue, jobs, succeeds, refused, github } = scene;

  const first = await jobs(runs[0]);
  const { checked } = JSON.parse(Deno.readTextFileSync(first.file));
  const forged = { c1: { verdicts: [{ ...checked.c1.verdicts[0], passed: true }] } };
  edit(join(first.outcome, "report.json"), (report) => report.checked = forged);
  await refused("check_missing", runs[0], first.publish);
  await succeeds(runs[0], [...first.publish, "--verdicts", first.file]);

  const second = await jobs(runs[1]);
  await refused("input_invalid", runs[1], [...second.publish, "--verdicts", first.file]);
  // The verdict is about another tree than the one that is delivered.
  edit(second.file, ({ checked }) => checked.c2.verdicts[0].tree = "1".repeat(40));
  await succeeds(runs[1], [...second.publish, "--verdicts", second.file]);

  // The job that runs the checks has died.
  const third = await jobs(runs[2]);
  await succeeds(runs[2], [...third.publish, "--agent-result", "success", "--verdicts", ""]);

  const { claims, attempts } = await queue.show("a");
  assert.deepEqual(claims.map(({ cause }) => cause), [
    "check_failed",
    "check_failed",
    "late_bad_luck",
  ]);
  assert.deepEqual([claims[0].checks[0].output, attempts], ["broken", 2]);
  assert.equal(await github.git("branch", "--list", "topic"), "");
});

Deno.test("an agent that can resume mends its work in its own job, and is then judged", async () => {
  await using scene = await started({ resumable: true });
  const [run] = scene.runs;
  const { publish, file } = await scene.jobs(run);
  await scene.succeeds(run, [...publish, "--verdicts", file]);

  const { state, claims } = await scene.queue.show("a");
  assert.deepEqual([state, claims.map(verdicts)], ["done", [["tests failed", "tests passed"]]]);
  assert.equal(await scene.github.git("show", "topic:state"), "mended");
});

Deno.test("the job that runs the checks can only read, and holds no secret", async () => {
  await using project = await testProject();
  project.worker("w", "", { engine: "claude", checks, permissions: { issues: "read" } });
  await project.json("compile");
  const { jobs } = parse(Deno.readTextFileSync(join(project.dir, ".github/workflows/w.lock.yml")));
  assert.deepEqual(jobs.checks.permissions, { contents: "read" });
  assert.doesNotMatch(JSON.stringify(jobs.checks), /secrets\./);
  assert.match(JSON.stringify(jobs.publish), /needs\.checks\.outputs\.verdicts/);
});
