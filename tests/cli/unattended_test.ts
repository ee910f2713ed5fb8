import assert from "node:assert/strict";
import { testProject } from "../support/project.ts";

Deno.test("a run warns of a daily limit that the config has and the queue does not", async () => {
  await using project = await testProject();
  project.worker("w", "await finish();");
  await project.json("submit", "w");
  project.config({ policy: { limits: { cost_per_day: 4 } } });
  assert.match(
    (await project.reprise("run")).stderr,
    /cost_per_day of 4 is not in force: the queue has no such limit\nhint: reprise policy --apply/,
  );
  await project.json("policy", "--apply");
  assert.doesNotMatch((await project.reprise("run")).stderr, /warning/);
});

Deno.test("resume names what still stops agents", async () => {
  await using project = await testProject();
  project.worker("w", "await finish();");
  await project.json("submit", "w");
  await project.json("pause", "--worker", "w");
  assert.match((await project.reprise("resume")).stderr, /^still stopped: worker w is paused/);
  assert.equal((await project.reprise("resume", "--worker", "w")).stderr, "");
});

Deno.test("check warns if the script of the notify command is missing", async () => {
  await using project = await testProject({
    config: { notify: { command: ["sh", ".reprise/notify.sh"] } },
  });
  assert.match((await project.reprise("check")).stderr, /"\.reprise\/notify\.sh" is missing/);
  project.write(".reprise/notify.sh", "cat\n");
  assert.equal((await project.reprise("check")).stderr, "");
});

Deno.test("a question of several lines reads as one, wherever it is printed", async () => {
  await using project = await testProject();
  project.worker(
    "w",
    `await call("work_queue_ask", { question: "Two ways.\\n\\nWhich?", options: ["a", "b"] });
    await finish("yielded");`,
  );
  await project.json("submit", "w", "--id", "a");
  for (const args of [["run"], ["gates"], ["show", "a"]]) {
    const { stdout } = await project.reprise(...args);
    assert.match(stdout, /Two ways\. Which\?/);
    assert.doesNotMatch(stdout, /u000a/);
  }
});
