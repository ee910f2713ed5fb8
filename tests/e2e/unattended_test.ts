import assert from "node:assert/strict";
import { join } from "node:path";
import { parse } from "yaml";
import { compile } from "../../lib/actions/compiler/compile.ts";
import { openQueue } from "../../mod.ts";
import { finishing } from "../actions/outcome.ts";
import { actionsScene } from "../actions/scene.ts";
import { manualClock } from "../support/clock.ts";
import { type TestProject, testProject } from "../support/project.ts";

const notify = {
  command: ["sh", "./ops/notify.sh"],
  on: ["fired", "done", "paused"],
  env: ["SINK"],
  timeout_seconds: 120,
};
const schedules = {
  yearly: { cron: "0 3 1 1 *", timezone: "Asia/Tokyo", work: { worker: "w", id: "w-{time}" } },
};
const jsonLines = (text: string) => text.trimEnd().split("\n").map((line) => JSON.parse(line));

/** Writes the worker and the script, and starts the schedule years ago, so that a firing is due. */
async function prepare(project: TestProject) {
  project.worker("w", 'await finish("completed");');
  project.write("ops/notify.sh", 'cat >> "$SINK"');
  await using past = await openQueue({
    dir: project.dir,
    env: project.env,
    clock: manualClock("2020-06-01"),
  });
  await past.run();
}

Deno.test("run fires a schedule and streams events, status shows it, and other commands notify", async () => {
  await using p = await testProject({ config: { notify, schedules }, env: { SINK: "sink" } });
  await prepare(p);
  const run = await p.reprise("run", "--events");
  assert.equal(run.code, 0, run.stderr);
  const events = jsonLines(run.stdout);
  assert.deepEqual(events.map(({ type }) => type), ["fired", "started", "done", "verified"]);
  assert.ok(events.every(({ at }) => Date.parse(at) > 0));
  assert.match(run.stderr, /fired schedule yearly submitted Work "w-\d{4}1231T180000Z"[^]*^Ran 1/m);

  const { stdout } = await p.reprise("status");
  assert.match(stdout, /^yearly +\d{4}-01-01 03:00 Asia\/Tokyo +w-\d{4}1231T180000Z \(done\)$/m);
  await p.json("pause", "--worker", "w");
  const notices = jsonLines(Deno.readTextFileSync(join(p.dir, "sink")));
  assert.deepEqual(notices.slice(0, 2), [events[0], events[2]]);
  assert.deepEqual(notices.slice(2).map(({ next }) => next), ["reprise resume --worker w"]);

  const absent = { yearly: { ...schedules.yearly, work: { worker: "nobody" } } };
  p.config({ notify: { command: ["./gone.sh"] }, schedules: absent });
  const checked = await p.reprise("check");
  assert.equal(checked.code, 0);
  assert.match(checked.stderr, /"\.\/gone\.sh" is missing[^]*yearly names worker nobody/);
  p.config({ schedules: { yearly: { ...schedules.yearly, cron: "0 25 * * *" } } });
  assert.match(await p.refused("config_invalid", "check"), /schedules\.yearly\.cron .*hour/);
});

Deno.test("on Actions the sweep fires a schedule, and each job tells what it wrote", async () => {
  await using scene = await actionsScene();
  const { project, github, runs, tokens } = scene;
  project.worker("w", "");
  project.write("ops/notify.sh", 'cat >> "$SINK"');
  const often = { often: { cron: "* * * * * *", work: { worker: "w" } } };
  project.config({ remote: "origin", forge: github.settings, notify, schedules: often });
  const sink = scene.fresh();
  tokens.REPRISE_ENGINE_SINK = sink;

  // The first sweep finds no queue, and makes one.
  await scene.sweep("dispatch");
  while (runs.length === 0) await scene.sweep("dispatch");
  await scene.sweep("dispatch");
  assert.equal(runs.length, 1, "the first firing is unfinished");
  await scene.publish(runs[0], finishing());
  const notices = jsonLines(Deno.readTextFileSync(sink));
  const [{ work_id }] = scene.assignmentOf(runs[0]).claims;
  assert.deepEqual(notices.map(({ type, work_id }) => [type, work_id]), [
    ["fired", work_id],
    ["done", work_id],
  ]);

  compile(project.dir, {}, "write");
  const jobs = ["reprise-dispatcher", "w"].flatMap((name) =>
    Object.entries(
      parse(Deno.readTextFileSync(join(project.dir, `.github/workflows/${name}.lock.yml`))).jobs,
    )
  );
  const having = (text: string) =>
    jobs.filter(([, job]) => JSON.stringify(job).includes(text)).map(([name]) => name);
  for (const text of ["secrets.SINK", String.raw`.reprise\nops`]) {
    assert.deepEqual(having(text), ["sweep", "activate", "publish"]);
  }
});
