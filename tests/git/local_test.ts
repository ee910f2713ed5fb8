import assert from "node:assert/strict";
import { exists, listNames, storageError } from "../../lib/git/files.ts";
import { readLayout } from "../../lib/git/local/repository.ts";
import { loosePath } from "../../lib/git/objects/database.ts";
import { runGit } from "../../lib/git/program.ts";
import { git, GIT_ENV, tempDir, tempRepository } from "../support/git.ts";
import { memoryRepository } from "../support/memory.ts";
import { assertGrown, BRANCH, grow, handles, logOf, proposal, put, text } from "./subjects.ts";

Deno.test("a commit has the same id in memory as on disk", async () => {
  await using repo = await tempRepository();
  await using open = handles();
  const onDisk = await grow(await open.writer(repo.authority), [], 2);
  assert.deepEqual(await grow(memoryRepository(), [], 2), onDisk);
});

Deno.test("a dead writer's lock is recovered, by two racers at once", async () => {
  await using repo = await tempRepository();
  await using open = handles();
  const writers = [await open.writer(repo.authority), await open.writer(repo.authority)];
  const first = await put(writers[0]!, undefined, { log: "" });
  const staged = `${repo.gitDir}/reprise-writer/publish/ref-${BRANCH}`;
  await Deno.writeTextFile(staged, `${"1".repeat(40)}\n`);
  await Deno.link(staged, `${repo.gitDir}/refs/heads/${BRANCH}.lock`);
  const outcomes = await Promise.all(
    writers.map((writer, i) => writer.publish(proposal(first, { log: `${i}` }))),
  );
  assert.deepEqual(outcomes.map((outcome) => outcome.kind).sort(), ["lost", "published"]);
  assert.deepEqual(listNames(`${repo.gitDir}/refs/heads`), [BRANCH]);
});

Deno.test("a lock that git holds is waited for and never taken", async () => {
  await using repo = await tempRepository();
  await using open = handles();
  await using hasty = handles({ timeoutMs: 50 });
  const writer = await open.writer(repo.authority);
  const [first, second] = await grow(writer, [], 2);
  const holder = new Deno.Command("git", {
    args: ["update-ref", "--stdin"],
    cwd: repo.dir,
    env: GIT_ENV,
    stdin: "piped",
    stdout: "null",
  }).spawn();
  const input = holder.stdin.getWriter();
  const say = (lines: string) => input.write(new TextEncoder().encode(lines));
  await say(`start\nupdate refs/heads/${BRANCH} ${first}\nprepare\n`);
  while (!exists(`${repo.gitDir}/refs/heads/${BRANCH}.lock`)) {
    await new Promise((r) => setTimeout(r));
  }

  const next = proposal(second, { log: "next" });
  await assert.rejects((await hasty.writer(repo.authority)).publish(next), /not by Reprise/);
  const waiting = writer.publish(next);
  await say("commit\n");
  await input.close();
  assert.ok((await holder.status).success);
  assert.deepEqual(await waiting, { kind: "lost" });
  assert.equal(await writer.head(BRANCH), first);
});

Deno.test("a branch that is checked out or being rebased anywhere is not moved", async () => {
  await using repo = await tempRepository({ files: { a: "" } });
  await using open = handles();
  const writer = await open.writer(repo.authority);
  const refusal = { code: "branch_checked_out" };
  const main = await repo.commit({ a: "1" });
  await assert.rejects(writer.publish(proposal(main, { a: "x" }, "main")), refusal);
  await repo.git("worktree", "add", "-b", BRANCH, "linked");
  await assert.rejects(writer.publish(proposal(main, { a: "x" })), refusal);
  const linked = (...args: string[]) => git(`${repo.dir}/linked`, ...args);
  await assert.rejects(linked("rebase", "--exec", "false", "HEAD~1"));
  await assert.rejects(writer.publish(proposal(main, { a: "x" })), refusal);
  await linked("rebase", "--quit");
  await put(writer, main, { a: "x" });

  await using bare = await tempRepository({ bare: true });
  await put(await open.writer(bare.authority), undefined, { a: "" }, "main");
});

Deno.test("open handles go on after git gc, with either kind of delta", async () => {
  await using repo = await tempRepository();
  await using open = handles();
  const [writer, reader] = [await open.writer(repo.authority), await open.reader(repo.authority)];
  const oids: string[] = [];
  for (const offsets of [true, false]) {
    await grow(writer, oids, oids.length + 40);
    await repo.git(
      "-c",
      `repack.useDeltaBaseOffset=${offsets}`,
      "gc",
      "--aggressive",
      "--prune=now",
    );
    await assertGrown(reader, oids);
  }
});

Deno.test("a commit made during git gc outlives its pruning", async () => {
  await using repo = await tempRepository();
  await using open = handles();
  const writer = await open.writer(repo.authority);
  await Deno.writeTextFile(`${repo.gitDir}/gc.pid`, "");
  const oids = await grow(writer, [], 2);
  for (const name of listNames(`${repo.gitDir}/objects`).filter((name) => name.length === 2)) {
    await Deno.remove(`${repo.gitDir}/objects/${name}`, { recursive: true });
  }
  await repo.git("fsck", "--strict");
  await assertGrown(await open.reader(repo.authority), oids);
  assert.ok(!listNames(`${repo.gitDir}/objects/pack`).some((name) => name.endsWith(".keep")));
});

Deno.test("a branch is not created above or below another, but in a deleted one's place", async () => {
  await using repo = await tempRepository({ files: { a: "" } });
  await using open = handles();
  const writer = await open.writer(repo.authority);
  await repo.git("branch", "a/b");
  for (const packed of [false, true]) {
    if (packed) await repo.git("pack-refs", "--all");
    for (const branch of ["a", "a/b/c"]) {
      await assert.rejects(put(writer, undefined, { a: "" }, branch), { code: "branch_invalid" });
    }
  }
  await Deno.mkdir(`${repo.gitDir}/refs/heads/left/over`, { recursive: true });
  assert.equal(
    await put(writer, undefined, { a: "" }, "left"),
    await repo.git("rev-parse", "left"),
  );
});

Deno.test("a damaged object is an error that names its file", async () => {
  await using repo = await tempRepository();
  await using open = handles();
  const [first, second] = await grow(await open.writer(repo.authority), [], 2);
  const path = (oid?: string) => loosePath(`${repo.gitDir}/objects`, oid!);
  await Deno.copyFile(path(first), path(second));
  await Deno.truncate(path(first), 10);
  const reader = await open.reader(repo.authority);
  for (const oid of [first, second]) {
    await assert.rejects(reader.commit(oid!), { code: "git_failed", message: RegExp(path(oid)) });
  }
});

Deno.test({ name: "a full disk is storage_full", ignore: Deno.build.os !== "linux" }, async () => {
  const error = await Deno.writeTextFile("/dev/full", "x").catch((error) => error);
  assert.equal(storageError(error, "/dev").code, "storage_full");
});

Deno.test("a shared repository gets files that its group can use", async () => {
  await using repo = await tempRepository({ bare: true, initArgs: ["--shared=group"] });
  await using open = handles();
  const oid = await put(await open.writer(repo.authority), undefined, { a: "" }, "a/b");
  const mode = (path: string) => Deno.statSync(`${repo.gitDir}/${path}`).mode!;
  for (const dir of ["refs/heads/a", `objects/${oid.slice(0, 2)}`, "reprise-writer/publish"]) {
    assert.equal(mode(dir) & 0o2070, 0o2070, dir);
  }
  assert.equal(mode("reprise-writer/publish.guard") & 0o060, 0o060);
});

Deno.test("partial clones and alternates go to the system adapter", async () => {
  await using origin = await tempRepository({ bare: true });
  await using temp = await tempDir();
  await using open = handles();
  const [first] = await grow(await open.writer(origin.authority), [], 1);
  await origin.git("config", "uploadpack.allowFilter", "true");
  const clones = {
    partial: ["--filter=blob:none", `file://${origin.dir}`],
    borrowing: ["--shared", origin.dir],
  };
  for (const [name, args] of Object.entries(clones)) {
    await git(temp.dir, "clone", "--bare", ...args, name);
    const authority = { kind: "local" as const, gitDir: `${temp.dir}/${name}` };
    assert.ok(readLayout(authority.gitDir).needsGit);
    const writer = await open.writer(authority);
    assert.equal(text(await writer.file(first!, "log")), logOf(1));
    await assertGrown(writer, await grow(writer, [first!], 3));
    await git(authority.gitDir, "fsck");
  }
});

Deno.test("the git program takes input, runs no hook, and reports failure by name", async () => {
  await using repo = await tempRepository({ files: { a: "" } });
  const call = { cwd: repo.dir, env: GIT_ENV };
  await Deno.mkdir(`${repo.gitDir}/hooks`);
  await Deno.writeTextFile(`${repo.gitDir}/hooks/pre-commit`, "#!/bin/sh\nexit 1", { mode: 0o755 });
  await runGit(["commit", "--allow-empty", "--file=-"], { ...call, stdin: "From stdin" });
  assert.equal(await runGit(["log", "-1", "--format=%s"], call), "From stdin");
  await assert.rejects(runGit(["show", "nothing"], call), { code: "git_failed" });
  await assert.rejects(runGit(["version"], { env: { PATH: "/none" } }), { code: "git_missing" });
  const stalled = runGit(["-c", "alias.nap=!sleep 60", "nap"], { ...call, timeoutMs: 100 });
  await assert.rejects(stalled, /timed out/);
});
