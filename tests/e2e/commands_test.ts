import assert from "node:assert/strict";
import { join } from "node:path";
import { git, tempDir } from "../support/git.ts";
import { httpRemote } from "../support/http_remote.ts";
import { COUNTER_SCHEMA, testProject, withResult } from "../support/project.ts";

Deno.test("init leaves files that check accepts, and overwrites nothing", async () => {
  await using p = await testProject();
  await Deno.remove(join(p.dir, ".reprise"), { recursive: true });
  const { written } = await p.json("init");
  assert.ok(written.includes(".reprise/config.jsonc"));
  assert.deepEqual((await p.json("check")).workers.map((w) => w.name), ["task"]);
  assert.deepEqual((await p.json("init")).written, []);
  assert.deepEqual(await p.json("status"), { work: [] });
  assert.equal((await p.json("run")).activations, 0);
  await p.refused("queue_missing", "pause");
  assert.equal(await p.git("branch", "--list", "work-queue"), "");
});

Deno.test("init takes the target, the forge and the registries from a clone", async () => {
  await using p = await testProject({
    files: {
      "package.json": '{"scripts": {"test": "true"}}',
      ".npmrc":
        "\uFEFF@acme:registry=https://npm.acme.example:8443/npm/\n; registry=https://old.example\n",
    },
  });
  await Deno.remove(join(p.dir, ".reprise"), { recursive: true });
  await p.git("remote", "add", "origin", "git@git.acme.example:acme/site.git");
  await p.git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/trunk");
  assert.match((await p.reprise("init")).stdout, /--land origin\/trunk\n[^]*Commit \.reprise\//);
  const read = (path: string) => Deno.readTextFileSync(join(p.dir, ".reprise", path));
  assert.match(read("workers/task.md"), /\[registry\.npmjs\.org, npm\.acme\.example:8443\]/);
  assert.deepEqual(JSON.parse(/"forge": (.*),/.exec(read("config.jsonc"))![1]), {
    kind: "gitea",
    api_url: "https://git.acme.example/api/v1",
    repository: "acme/site",
  });
  p.write(".reprise/config.jsonc", read("config.jsonc").replace('// "forge"', '"forge"'));
  await p.json("check");
});

Deno.test("bad input names its place and cause, and changes nothing", async () => {
  await using p = await testProject();
  await using elsewhere = await tempDir();
  p.worker("w", "await finish();");
  const lines = (...work: object[]) =>
    work.map((w) => JSON.stringify({ worker: "w", ...w })).join("\n");
  p.write("cycle.jsonl", lines({ id: "a", after: ["b"] }, { id: "b", after: ["a"] }));
  p.write("edge.jsonl", lines({ id: "a" }, { id: "b", after: ["nobody"] }));
  p.write("large.jsonl", lines({ id: "a" }, { id: "b", payload: "x".repeat(16_383) }));
  p.write("twice.jsonl", lines({ id: "a", payload: 1 }, { id: "a", payload: 2 }));
  const cases: [string, RegExp, ...string[]][] = [
    ["edge_cycle", /a -> b -> a/, "submit", "--file", "cycle.jsonl"],
    ["edge_missing", /"b" waits for "nobody"/, "submit", "--file", "edge.jsonl"],
    ["input_too_large", /large\.jsonl:2.*16385 bytes.*16384/, "submit", "--file", "large.jsonl"],
    ["work_conflict", /different payload/, "submit", "--file", "twice.jsonl"],
    [
      "json_invalid",
      /--payload:1:8: the key "a" appears twice/,
      "submit",
      "w",
      "--payload",
      '{"a":1,"a":2}',
    ],
    ["json_invalid", /beyond 2\^53-1/, "submit", "w", "--payload", "9007199254740993"],
    ["input_invalid", /branch is malformed/, "submit", "w", "--branch", "a..b"],
    ["input_resolution", /base "mian" of Work "a"/, "submit", "w", "--id", "a", "--base", "mian"],
    ["input_invalid", /with a zone/, "submit", "w", "--expires-at", "2030-01-01 10:00"],
    ["worker_unknown", /the workers are w/, "submit", "x"],
    ["work_unknown", /no Work "a"/, "show", "a"],
    ["not_a_repository", /reprise-test-/, "-C", elsewhere.dir, "status"],
    ["usage", /from 1 to 5/, "submit", "w", "--priority", "9"],
    ["usage", /priority "9" is invalid/, "prioritize", "a", "9"],
    ["gate_unknown", /no gate "1"\nhint: reprise gates/, "answer", "1", "yes"],
    ["usage", /Did you mean status/, "statuss"],
  ];
  for (const [code, cause, ...args] of cases) assert.match(await p.refused(code, ...args), cause);

  p.worker("bad", "", withResult({ ...COUNTER_SCHEMA, patternProperties: {} }));
  p.write(".reprise/workers/worse.md", "---\nengine: claude\ntimeout: 5\n---\n");
  const said = await p.refused("schema_unsupported", "check");
  assert.match(
    said,
    /workers\/bad\.md:\d+: .*patternProperties[^]*workers\/worse\.md:3: timeout is not allowed/,
  );
  assert.equal(await p.git("branch", "--list", "work-queue"), "");
});

Deno.test("a config under another extension stops a command, which starts no queue", async () => {
  await using p = await testProject();
  p.worker("w", "");
  Deno.removeSync(`${p.dir}/.reprise/config.jsonc`);
  p.write(".reprise/config.json", '{ "remote": "origin" }');
  for (const args of [["check"], ["submit", "w"], ["run"]]) {
    assert.match(await p.refused("config_invalid", ...args), /config\.json is not read/);
  }
  assert.equal(await p.git("branch", "--list", "work-queue"), "");
});

Deno.test("a base must exist, unless the Work waits, has its branch, or is there already", async () => {
  await using remote = await httpRemote();
  await using p = await testProject({ config: { remote: remote.url } });
  p.worker("w", "await finish();");
  await p.git("push", "--quiet", remote.gitDir, "main", "main:old", "main:started");
  await p.git("branch", "unpushed");
  const submit = (id: string, ...args: string[]) => ["submit", "w", "--id", id, "--base", ...args];
  assert.match(
    await p.refused("input_resolution", ...submit("a", "unpushed")),
    /no commit of the remote/,
  );
  assert.equal((await p.json(...submit("a", "old"))).created, true);
  await remote.git("branch", "--delete", "--force", "old");
  assert.equal((await p.json(...submit("a", "old"))).created, false);
  assert.equal((await p.json(...submit("b", "later", "--after", "a"))).created, true);
  assert.equal((await p.json(...submit("c", "old", "--branch", "started"))).created, true);
});

Deno.test("the operator's commands change what is next, and say so", async () => {
  await using p = await testProject();
  p.worker("w", `note((await read()).work_id); await finish("yielded");`, { "max-activations": 1 });
  p.write(
    "work.yaml",
    "\ufeff- {worker: w, id: a}\r\n\r\n- {worker: w, id: b}\r\n- {worker: w, id: c}",
  );
  assert.equal((await p.json("submit", "--file", "work.yaml")).work.length, 3);
  assert.deepEqual((await p.json("submit", "w", "--id", "a")).work, [{ id: "a", created: false }]);
  assert.equal((await p.json("explain", "c")).ahead, 2);
  await p.json("prioritize", "c", "1");
  assert.equal((await p.json("explain", "c")).next, true);
  await p.json("cancel", "b", "--reason", "not \x1b[31mneeded");

  await p.json("pause");
  assert.deepEqual((await p.json("run")).stops.map((stop) => stop.code), ["grants_paused"]);
  await p.json("resume");
  await p.json("pause", "--admission");
  await p.refused("admission_paused", "submit", "w", "--id", "d");
  await p.json("run", "--jobs", "1");
  await p.json("extend", "a", "1");
  await p.json("run");
  assert.deepEqual(p.notes(), ["c", "a", "a"]);
  assert.equal(
    (await p.reprise("status")).stdout,
    [
      "WORK  STATE      WORKER  PRIORITY  CLAIMS",
      "a     blocked    w       3         2       parked with its budget of 2 activations used up; `reprise extend a` lets it go on",
      "b     cancelled  w       3         0       not \\u001b[31mneeded",
      "c     blocked    w       1         1       parked with its budget of 1 activation used up; `reprise extend c` lets it go on\n",
    ].join("\n"),
  );

  p.config({ policy: { mode: "strict" } });
  assert.deepEqual([
    (await p.json("policy")).config_differs,
    (await p.json("policy", "--apply")).policy.mode,
  ], [true, "strict"]);
  p.worker("w", "", withResult());
  assert.equal((await p.json("deploy")).workers[0].change, "contract");
  await p.json("extend", "a");
  assert.equal((await p.json("explain", "a")).reason.code, "worker_incompatible");

  await p.json("compact");
  const { commits } = await p.json("log", "b");
  assert.deepEqual(commits.map((commit) => commit.operations.map((op) => op.type)), [["Work"], [
    "WorkCancellation",
  ]]);
  const then = await p.json("replay", "--at", commits[0].id);
  assert.deepEqual([then.commits, then.stats.states.queued], [1, 3]);
  assert.equal((await p.json("replay", "--at", then.head.slice(0, 10))).digest, then.digest);
  assert.match((await p.reprise("log")).stdout, /Claim c3 of a resuming from c2\n[^]*Checkpoint/);
});

Deno.test("one queue is seen from a subdirectory, a linked worktree and a bare clone, also after gc", async () => {
  await using p = await testProject({ files: { "sub/dir/file": "" } });
  p.worker("w", "await finish();");
  await p.commit({}, "Add the worker");
  const [linked, bare] = [join(p.outside, "linked"), join(p.outside, "bare.git")];
  await p.git("worktree", "add", "-q", linked);
  const run = async (dir: string, ...args: string[]) => {
    const { code, stdout, stderr } = await p.start([...args, "--json"], { dir }).done;
    assert.equal(code, 0, stderr);
    return JSON.parse(stdout);
  };
  await run(join(p.dir, "sub/dir"), "submit", "w", "--id", "a");
  await p.git("gc", "-q", "--prune=now");
  await run(linked, "submit", "w", "--id", "b");
  assert.equal((await run(linked, "run")).states.done, 2);
  await git(p.outside, "clone", "-q", "--bare", p.dir, bare);
  await run(bare, "submit", "w", "--id", "c");
  assert.deepEqual((await run(bare, "status")).work.map((w) => w.state), [
    "done",
    "done",
    "queued",
  ]);
});

Deno.test("another version's ledger, and a branch that is no ledger, are refused untouched", async () => {
  await using p = await testProject();
  p.worker("w", "await finish();");
  await p.git("branch", "work-queue");
  await p.refused("ledger_malformed", "submit", "w");
  await p.git("switch", "-q", "work-queue");
  p.write("work-queue.jsonl", '{"version": 3, "operations": [{"keep_open": true}]}\n');
  await p.git("add", "work-queue.jsonl");
  await p.git("commit", "-qm", "An older ledger");
  await p.git("switch", "-q", "main");
  const head = await p.git("rev-parse", "work-queue");
  for (const args of [["submit", "w"], ["run"], ["status"], ["replay"], ["compact"]]) {
    assert.match(await p.refused("version_unsupported", ...args), /protocol version 3/);
  }
  assert.equal(await p.git("rev-parse", "work-queue"), head);
});
