import assert from "node:assert/strict";
import { cpSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { create } from "tar";
import { runTitle } from "../../lib/actions/names.ts";
import {
  restoreArchive,
  restoreFormat5Archive,
  writeArchive,
} from "../../lib/actions/handover/archive.ts";
import { openQueue } from "../../mod.ts";
import { pushing } from "../forge/project.ts";
import { tempDir } from "../support/git.ts";
import { testProject } from "../support/project.ts";
import { load, RELEASES } from "../support/release.ts";
import { ASKS_AND_GOES_ON, resuming } from "./handover.ts";
import { writeOutcome } from "./outcome.ts";
import { actionsScene } from "./scene.ts";

const ASK = { tool: "work_queue_ask", arguments: { question: "Go?", options: ["yes"] } };

/** Packs with the code of the format 5 release itself. */
async function packAsFormat5(file: string, dir: string, roots: string[]) {
  const { root } = RELEASES.find(({ format }) => format === 5);
  const { writeArchive } = await load(root, "lib/runtime/setup/archive.ts");
  await writeArchive(file, dir, roots, { maxBytes: 2 ** 30, signal: new AbortController().signal });
}

Deno.test("a workspace arrives whole at another path, and points to no old one", async () => {
  await using temp = await tempDir();
  const [origin, dir, other, file] = ["old", "new", "other", "archive"].map((name) =>
    join(temp.dir, name)
  );
  for (const made of [dir, other, join(origin, "@work/empty")]) {
    Deno.mkdirSync(made, { recursive: true });
  }
  const long = `@work/${"é".repeat(100)}`;
  Deno.writeTextFileSync(join(origin, long), `exec ${origin}/lib`, { mode: 0o555 });
  Deno.utimeSync(join(origin, long), 1_000, 1_000);
  Deno.linkSync(join(origin, long), join(origin, "hard"));
  const links = { system: "/bin/sh", second: "system", own: join(origin, "hard") };
  for (const [name, target] of Object.entries(links)) Deno.symlinkSync(target, join(origin, name));
  using _socket = Deno.listen({ transport: "unix", path: join(origin, "@work/socket") });

  const { signal } = new AbortController();
  const roots = ["@work", "hard", ...Object.keys(links)];
  await writeArchive(file, origin, roots, signal);
  await restoreArchive(file, { origin, dir }, signal);
  await packAsFormat5(`${file}5`, origin, roots);
  assert.equal(await restoreFormat5Archive(`${file}5`, other), origin);
  for (const place of [dir, other]) {
    for (const name of [long, "hard", "own"]) {
      const { mode, mtime } = Deno.statSync(join(place, name));
      const found = [Deno.readTextFileSync(join(place, name)), mode & 0o700, Number(mtime)];
      assert.deepEqual(found, [`exec ${place}/lib`, 0o500, 1_000_000]);
    }
    assert.equal(Deno.realPathSync(join(place, "second")), Deno.realPathSync("/bin/sh"));
    assert(Deno.statSync(join(place, "@work/empty")).isDirectory);
  }
});

Deno.test("a worker that stops on one runner goes on as itself on another, by hand", async () => {
  await using project = await testProject();
  const at = (...names: string[]) => join(project.outside, ...names);
  resuming(
    project,
    "w",
    `resumed || console.log("Before the gate");${ASKS_AND_GOES_ON}`,
    pushing(),
  );
  await using queue = await openQueue({ dir: project.dir, env: project.env });
  await queue.submit({ worker: "w", id: "a", branch: "topic" });
  const activate = async (name: string) => {
    await project.json("dispatch", "--out", at(name));
    return project.json("activate", at(name, "d1.json"), "--out", at(name, "trusted"));
  };

  const first = await activate("1");
  await project.json("agent", first.snapshot, "--out", at("1/outcome"));
  await project.json("publish", first.activation, at("1/outcome"));
  await project.commit({ "later.txt": "The base moves during the wait.\n" });
  await queue.answer("g1", "left");
  assert.deepEqual((await project.json("reconcile")).released, []);

  const second = await activate("2");
  assert.equal(second.worker_agent_id, first.worker_agent_id);
  const agent = (
    out: string,
    ...more: string[]
  ) => ["agent", second.snapshot, "--out", at(out), ...more];
  await project.refused("usage", ...agent("none"));
  await project.refused("assignment_invalid", "publish", first.activation, at("1/outcome"));

  // An archive whose link lies behind its own link would be written outside the workspace.
  Deno.mkdirSync(at("beyond"));
  cpSync(at("1/outcome/handover"), at("bad"), { recursive: true });
  Deno.symlinkSync(at("beyond"), at("bad/work"));
  Deno.symlinkSync("anywhere", at("beyond/x"));
  await create({ file: at("bad/workspace.tar"), cwd: at("bad") }, ["work", "work/x"]);
  Deno.removeSync(at("beyond/x"));
  await project.refused("input_invalid", ...agent("linked", "--resume", at("bad")));
  assert.deepEqual([...Deno.readDirSync(at("beyond"))], []);

  // A worker that the format 5 release handed over goes on too.
  const old = (name: string) => at("format5", name);
  cpSync(at("1/outcome/handover"), at("format5"), { recursive: true });
  const origin = Deno.readTextFileSync(old("workspace.path"));
  Deno.mkdirSync(origin, { recursive: true });
  await restoreArchive(old("workspace.tar"), { origin, dir: origin }, new AbortController().signal);
  await packAsFormat5(old("workspace.archive"), origin, readdirSync(origin));
  for (const path of [origin, old("workspace.tar"), old("workspace.path")]) {
    rmSync(path, { recursive: true });
  }
  await project.json(...agent("from5", "--resume", at("format5")));

  const resumed = await project.reprise(
    ...agent("2/outcome", "--resume", at("1/outcome/handover")),
  );
  assert.equal(resumed.code, 0, resumed.stderr);
  assert.doesNotMatch(resumed.stderr, /Before the gate/);
  assert.match(
    await project.refused("input_invalid", "publish", second.activation, at("1/outcome")),
    /an earlier run of this worker/,
  );
  await project.json("publish", second.activation, at("2/outcome"));
  const { state, result, claims } = await queue.show("a");
  assert.deepEqual([state, result, claims.length], ["done", { n: 1 }, 1]);
  assert.equal(await project.git("show", "topic:draft"), "Uncommitted");
  assert.equal(await project.git("log", "--format=%s", "main..topic"), "After\nBefore");
  assert.deepEqual(
    project.notes(),
    Array(2).fill({ memory: first.worker_agent_id, answer: "left" }),
  );
  await queue.replay();
});

Deno.test("without the opt-in, the ask tool says to yield, and a claimed handover counts for nothing", async () => {
  await using project = await testProject();
  const at = (...names: string[]) => join(project.outside, ...names);
  resuming(project, "w", `note(await call("work_queue_ask", ${JSON.stringify(ASK.arguments)}));`, {
    "resume-on-runners": false,
  });
  await using queue = await openQueue({ dir: project.dir, env: project.env });
  await queue.submit({ worker: "w", id: "a" });
  await project.json("dispatch", "--out", at("1"));
  const files = await project.json("activate", at("1/d1.json"), "--out", at("trusted"));
  const report = await project.json("agent", files.snapshot, "--out", at("outcome"));
  assert.match(JSON.stringify(project.notes()), /cannot be resumed on this runner.*yielded/);
  assert.ok(![...Deno.readDirSync(at("outcome"))].some(({ name }) => name === "handover"));
  Deno.writeTextFileSync(
    at("outcome/report.json"),
    JSON.stringify({ ...report, handed_over: true }),
  );
  await project.json("publish", files.activation, at("outcome"));
  await queue.answer("g1", "yes");
  assert.deepEqual((await project.json("reconcile")).released, ["d1"]);
});

Deno.test("on Actions a resumed run is told from the first, a lost handover is free, and cancelling stops a run", async () => {
  await using s = await actionsScene({ retry: { backoff_ms: 0, max_attempts: 1 } });
  resuming(s.project, "w", "");
  await s.queue.submit({ worker: "w", id: "a" });
  await s.sweep("dispatch");
  const first = s.runs[0]!;
  const { worker_agent_id } = (await s.queue.show("a")).claims[0]!;
  const report = JSON.stringify({ worker_agent_id, handed_over: true });
  const outcome = writeOutcome(s.fresh(), [{ version: 4, epoch: 0, ...ASK }], {
    "report.json": report,
  });
  await s.succeeds(first, ["publish", s.file({ assignment: s.assignmentOf(first) }), outcome]);
  const display_title = runTitle(s.assignmentOf(first));
  Object.assign(first, { status: "completed", conclusion: "success", display_title });
  await s.queue.answer("g1", "yes");

  // This server does not name the run, so a sweep can only look for it by its title.
  s.github.actions.server = "old";
  await s.sweep("dispatch");
  const second = s.runs[1]!;
  assert.deepEqual(s.assignmentOf(second).resumes, { epoch: 2, run_id: first.id });
  assert.deepEqual((await s.sweep("reconcile")).live, ["d1"]);
  s.github.actions.server = "current";
  const files = await s.activate(second);
  const out = s.fresh();
  await s.succeeds(second, ["agent", files.snapshot, "--out", out, "--resume", s.fresh()]);
  await s.succeeds(second, ["publish", files.activation, out]);
  const { state, claims } = await s.queue.show("a");
  assert.deepEqual([state, claims.length], ["running", 2]);

  s.github.fail(/cancel/, { status: 403 });
  assert.match((await s.queue.cancel("a")).warnings![0]!, /goes on.*gh run cancel/);
  assert.deepEqual((await s.sweep("reconcile")).unwanted, ["d2"]);
  assert.equal(s.runs[2]!.conclusion, "cancelled");
  await s.queue.submit({ worker: "w", id: "b" });
  await s.sweep("dispatch");
  assert.deepEqual(await s.queue.cancel("b"), { changed: true });
  assert.equal(s.runs[3]!.conclusion, "cancelled");
});
