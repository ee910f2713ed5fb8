import assert from "node:assert/strict";
import { join } from "node:path";
import { parse } from "yaml";
import { compile } from "../../lib/actions/compiler/compile.ts";
import { type TestProject, testProject } from "../support/project.ts";

const DIR = ".github/workflows";
const SHA = "a".repeat(64);
const BINARY = { binary: "https://example.test/v1/reprise", sha256: SHA };

const text = ({ dir }: TestProject, name: string) =>
  Deno.readTextFileSync(join(dir, DIR, `${name}.lock.yml`));
const states = ({ dir }: TestProject) => compile(dir, {}, "check").files.map(({ was }) => was);

Deno.test("compile needs no options, and --check finds what is missing, edited or stale", async () => {
  await using project = await testProject();
  project.worker("a", "");
  project.worker("b", "");
  project.write(`${DIR}/other.lock.yml`, "name: Not ours\n");
  await project.refused("workflow_drift", "compile", "--check");
  assert.deepEqual((await project.json("compile")).files.map(({ path }) => path), [
    `${DIR}/reprise-dispatcher.lock.yml`,
    `${DIR}/a.lock.yml`,
    `${DIR}/b.lock.yml`,
  ]);
  project.write(`${DIR}/a.lock.yml`, `\ufeff${text(project, "a").replaceAll("\n", "\r\n")}`);
  await project.json("compile", "--check");

  project.write(`${DIR}/a.lock.yml`, text(project, "a").replace("read", "write"));
  Deno.removeSync(join(project.dir, ".reprise/workers/b.md"));
  assert.deepEqual(states(project), ["current", "changed", "stale"]);
  compile(project.dir, {}, "write");
  assert.deepEqual(states(project), ["current", "current"]);

  project.worker("other", "");
  assert.throws(() => compile(project.dir, {}, "write"), { code: "workflow_conflict" });
  assert.equal(text(project, "other"), "name: Not ours\n");
});

Deno.test("each job has the least permissions, and the agent's has no token that writes", async () => {
  await using project = await testProject();
  project.worker("plain", "");
  project.worker("rich", "", {
    engine: { command: ["agent"], env: ["MODEL_KEY"] },
    checkout: true,
    permissions: { issues: "read" },
    "safe-outputs": { "push-to-pull-request-branch": null, "create-issue": null },
  });
  compile(project.dir, {}, "write");
  const permissions = (name: string) =>
    Object.values(parse(text(project, name)).jobs).map((job) => job.permissions);
  assert.deepEqual(permissions("plain"), [
    { actions: "read", contents: "write" },
    { contents: "read" },
    { actions: "write", contents: "write" },
  ]);
  assert.deepEqual(permissions("rich"), [
    { actions: "read", contents: "write", "pull-requests": "read" },
    { actions: "read", contents: "read", issues: "read" },
    { actions: "write", contents: "write", issues: "write", "pull-requests": "read" },
  ]);
  const { activate, agent, publish } = parse(text(project, "rich")).jobs;
  assert.deepEqual(JSON.stringify(agent).match(/secrets\.\w+/g), ["secrets.MODEL_KEY"]);
  assert.doesNotMatch(JSON.stringify([activate, publish]), /MODEL_KEY|needs\.agent\.outputs/);
  const fetched = publish.steps.filter(({ uses }) => uses?.includes("download"));
  assert.deepEqual(fetched.map((step) => step.with.name), ["outcome"]);
});

Deno.test("only the jobs that write the ledger get the secrets of notify", async () => {
  await using project = await testProject({
    config: { notify: { command: ["true"], env: ["WEBHOOK"] } },
  });
  project.worker("w", "", { checks: { test: ["true"] } });
  compile(project.dir, {}, "write");
  const holders = Object.entries(parse(text(project, "w")).jobs)
    .filter(([, job]) => JSON.stringify(job).includes("secrets.WEBHOOK"));
  assert.deepEqual(holders.map(([name]) => name), ["activate", "publish"]);
});

Deno.test("no script holds an expression, and nothing of a worker's text is in a workflow", async () => {
  await using project = await testProject();
  const hostile = "${{ secrets.HOSTILE }} $(hostile)";
  const front = { description: hostile, setup: [hostile], engine: { command: [hostile] } };
  project.worker("w", "", front, hostile);
  compile(project.dir, BINARY, "write");
  for (const name of ["w", "reprise-dispatcher"]) {
    assert.doesNotMatch(text(project, name), /hostile|concurrency|actions\/cache/i);
    const workflow = parse(text(project, name));
    assert.deepEqual(workflow.permissions, {});
    for (const step of Object.values(workflow.jobs).flatMap((job) => job.steps)) {
      if (step.run) assert.doesNotMatch(step.run, /\$\{\{/);
      else assert.match(step.uses, /^actions\/[\w-]+@[0-9a-f]{40}$/);
      if (step.uses?.includes("checkout")) assert.equal(step.with["persist-credentials"], false);
    }
  }
});

Deno.test("options hold until they are given again, and what cannot be compiled writes nothing", async () => {
  await using project = await testProject();
  project.worker("w", "");
  compile(project.dir, { ...BINARY, schedule: "0 * * * *" }, "write");
  assert.deepEqual(states(project), ["current", "current"]);
  assert.match(text(project, "w"), new RegExp(`BINARY_SHA256: ${SHA}`));
  compile(project.dir, { source: `https://example.test/r.git#${"b".repeat(40)}` }, "write");
  assert.doesNotMatch(text(project, "w"), new RegExp(SHA));
  assert.match(text(project, "reprise-dispatcher"), /cron: 0 \* \* \* \*/);

  const before = text(project, "w");
  for (
    const given of [
      { binary: BINARY.binary },
      { ...BINARY, binary: "https://user:secret@example.test/x" },
      { ...BINARY, binary: "https://example.test/' || secrets.X || '" },
      { source: "https://example.test/r.git#main" },
      { schedule: "daily" },
    ]
  ) assert.throws(() => compile(project.dir, given, "write"), { code: "usage" });
  for (
    const front of [
      { "runs-on": "${{ secrets.X }}" },
      { permissions: { "id-token": "read" } },
      { permissions: { contents: "none" } },
      { checkout: true, "local-files": [".env"] },
    ]
  ) {
    project.worker("z", "", front);
    assert.throws(() => compile(project.dir, BINARY, "write"), /z\.md: /);
  }
  assert.equal(text(project, "w"), before);
});

Deno.test("a new dispatcher sweeps hourly, and one that records no schedule keeps its own", async () => {
  await using project = await testProject();
  const cron = () => parse(text(project, "reprise-dispatcher")).on.schedule[0].cron;
  assert.equal(compile(project.dir, {}, "write").sweeps_per_month, 720);
  assert.deepEqual([cron(), states(project)], ["7 * * * *", ["current"]]);

  const released = text(project, "reprise-dispatcher").replace(/^# Settings.*\n/m, "");
  project.write(`${DIR}/reprise-dispatcher.lock.yml`, released);
  assert.equal(compile(project.dir, BINARY, "write").sweeps_per_month, 2880);
  assert.deepEqual([cron(), states(project)], ["7,22,37,52 * * * *", ["current"]]);
  assert.equal(compile(project.dir, { schedule: "0 9 * * MON-FRI" }, "write").sweeps_per_month, 22);
  assert.equal(compile(project.dir, { schedule: "* * * * *" }, "write").sweeps_per_month, 8640);
  assert.throws(() => compile(project.dir, { schedule: "61 * * * *" }, "write"), { code: "usage" });
});

Deno.test("compile warns of what GitHub will not do, and prepares only a runner that is discarded", async () => {
  await using project = await testProject();
  project.worker("own", "", { "timeout-minutes": 600, "runs-on": "self-hosted" });
  project.worker("codex", "", { engine: "codex", sandbox: false });
  assert.deepEqual(compile(project.dir, { schedule: "*/5 * * * *" }, "write").warnings, []);
  const changing = (name: string) =>
    parse(text(project, name)).jobs.agent.steps.filter(({ run }) => /sysctl/.test(run));
  assert.deepEqual(changing("own"), []);
  assert.match(changing("codex")[0].if, /environment == 'github-hosted' .* !env\.ACT/);

  const outputs = { "push-to-pull-request-branch": null, "create-pull-request": null };
  project.worker("slow", "", { "timeout-minutes": 600, checkout: true, "safe-outputs": outputs });
  const { warnings } = compile(project.dir, { schedule: "1,58 * * * *" }, "write");
  assert.equal(warnings.length, 3);
  assert.match(
    warnings.join("\n"),
    /every 5 minutes.*\n.*slow\.md.* 360.*\n.*Allow GitHub Actions/,
  );
});

Deno.test("a bundle in the repository is pinned by its digest, and so are other actions by their commits", async () => {
  await using project = await testProject();
  project.worker("w", "");
  project.write("built.js", "// REPRISE_BINARY_SHA256\n");
  const uses = `actions/checkout@${"c".repeat(40)}`;
  compile(project.dir, { bundle: join(project.dir, "built.js"), uses }, "write");
  assert.deepEqual(states(project), ["current", "current", "current"]);
  assert.match(text(project, "w"), /BUNDLE_SHA256: [0-9a-f]{64}/);
  assert.deepEqual([...new Set(text(project, "w").match(/actions\/checkout@\w+/g))], [uses]);

  project.write(".reprise/bundle/reprise.js", "edited");
  assert.deepEqual(states(project), ["current", "current", "changed"]);
  assert.throws(() => compile(project.dir, {}, "write"), { code: "workflow_drift" });
  const other = { bundle: join(project.dir, ".reprise/workers/w.md") };
  assert.throws(() => compile(project.dir, other, "write"), /not a bundle/);
  assert.throws(() => compile(project.dir, { bundle: true }, "write"), /needs a file/);
  assert.throws(() => compile(project.dir, { uses: "actions/checkout@v7" }, "write"), /commit id/);
  compile(project.dir, BINARY, "write");
  assert.deepEqual(states(project), ["current", "current"]);
});

Deno.test("a run installs only the engine that it was granted", async () => {
  await using project = await testProject();
  project.worker("w", "", { engine: ["claude", "codex", { preset: "claude" }] });
  compile(project.dir, {}, "write");
  const installs = parse(text(project, "w")).jobs.agent.steps.filter(({ env }) => env?.VERSION)
    .slice(1);
  assert.deepEqual(installs.map((step) => [step.name, /'(.*)'/.exec(step.if)[1]]), [
    ["Install claude", '["claude","claude-3"]'],
    ["Install codex", '["codex"]'],
  ]);
});
