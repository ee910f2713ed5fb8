import assert from "node:assert/strict";
import { actionsScene } from "./scene.ts";

Deno.test("a limit on a runner holds the worker everywhere, and the job's log has the agent's text as text", async () => {
  await using scene = await actionsScene();
  const { project, queue, runs, fresh, job, succeeds } = scene;
  const retry_at = new Date(Date.now() + 3_600_000).toISOString();
  const report = { usage: { input_tokens: 1_000, output_tokens: 5, cost_usd: 0.25 }, retry_at };
  const script = `
    console.log("::stop-commands::x\\n ##[error]y");
    Deno.writeTextFileSync(Deno.env.get("REPRISE_REPORT_FILE"), '${JSON.stringify(report)}');
    Deno.exit(75);`;
  project.worker("w", script, { resumable: true });
  await queue.submit({ worker: "w", id: "a" });
  await scene.sweep("dispatch");
  const [run] = runs;
  const { snapshot, activation } = await scene.activate(run);
  const outcome = fresh();
  const { stderr } = await job(run, ["agent", snapshot, "--out", outcome], {});
  assert.equal(stderr, "| ::stop-commands::x\n|  ##\\u005berror]y\n");
  await succeeds(run, ["publish", activation, outcome]);

  const { state, reason, attempts, activations, usage } = await queue.show("a");
  assert.deepEqual([state, attempts, activations, usage], ["queued", 0, 0, report.usage]);
  assert.ok(reason.message.includes(`it goes on at ${retry_at}`), reason.message);
  assert.match((await queue.transcript("a")).absent.message, /run \d+ on GitHub Actions/);
  assert.deepEqual([(await queue.run()).activations, runs.length], [0, 1]);
  await queue.resume();
  await scene.sweep("dispatch");
  assert.equal(runs.length, 2);
});
