import assert from "node:assert/strict";
import fs, { existsSync } from "node:fs";
import { join } from "node:path";
import isomorphic from "isomorphic-git";
import { runGit } from "../../lib/git/program.ts";
import { inspectCheckout } from "../../lib/outputs/push/inspect/checkout.ts";
import { openProject } from "../../lib/project/project.ts";
import { openBranches } from "../../lib/repo/open.ts";
import { assertDeliverable } from "../../lib/repo/submission.ts";
import { git, GIT_ENV } from "../support/git.ts";
import { testWorker } from "../support/snapshot.ts";
import { filesUnder, onBoth, scene, TOKEN } from "./scene.ts";

const UNREADABLE = { code: "input_resolution" };

onBoth("a checkout starts at the pin, else the tip, else the base, else HEAD", {}, async (s) => {
  const main = await s.there("rev-parse", "main");
  const release = await s.personPushes({ r: "1" }, "release", "main");
  await s.there("tag", "--annotate", "--message=One", "v1", "release");
  const plain = await s.activate({ branch: undefined });
  const base = { name: "main", ref: "refs/reprise/base", commit: main, ahead: 0 };
  assert.deepEqual(plain.view, { path: plain.dir, commit: main, base });
  for (const base of ["release", "v1", release]) {
    assert.equal((await s.activate({ base })).view.commit, release);
  }
  await assert.rejects(s.activate({ base: "typo" }), { ...UNREADABLE, message: /"typo"/ });
  assert.equal((await s.activate({ branch: "release", base: "main" })).view.commit, release);

  const pin = await s.step({ n: "1" });
  const tip = await s.personPushes({ p: "1" });
  const resumed = await s.activate();
  assert.equal(await resumed.git("rev-parse", "HEAD"), pin);
  assert.equal(await resumed.git("status", "--short", "--branch"), "## topic");
  assert.equal(resumed.view.tip, tip);
  assert.equal(await resumed.git("rev-parse", resumed.view.merge!), tip);
  const checkout_ref = s.pins.get("job");
  const replaces = { work_id: "job", resume: { kind: "branch_only" as const }, checkout_ref };
  assert.equal((await s.activate({ work_id: "again", replaces })).view.commit, pin);
});

onBoth("an empty repository can be checked out and delivered to", { files: null }, async (s) => {
  const agent = await s.activate();
  assert.deepEqual(agent.view, { path: agent.dir, branch: "topic" });
  const first = await agent.commit({ a: "1" });
  assert.deepEqual((await agent.deliver()).item.parents, []);
  assert.equal(await s.there("rev-parse", "topic"), first);
});

onBoth("a checkout has an identity, and no remote, token or shared file", {}, async (s) => {
  await s.step({ n: "1" });
  const agent = await s.activate();
  assert.match(await agent.git("config", "user.name"), /audit/);
  assert.equal(await agent.git("remote"), "");
  for (const path of filesUnder(agent.dir)) {
    assert.equal(Deno.statSync(path).nlink, 1, path);
    const text = fs.readFileSync(path, "latin1");
    for (const secret of [TOKEN, btoa(`x-access-token:${TOKEN}`), s.remote?.url ?? s.gitDir]) {
      assert(!text.includes(secret), path);
    }
  }
  for (const path of filesUnder(s.user.gitDir)) {
    assert(!fs.readFileSync(path, "latin1").includes(TOKEN), path);
  }
  assert.equal((await isomorphic.log({ fs, dir: agent.dir })).length, 2);
});

onBoth("a checkout outlives its source, and a pruned pin is an error", {}, async (s) => {
  await s.step({ n: "1" });
  const waiting = await s.activate();
  await s.prune();
  await waiting.git("fsck", "--full");
  await assert.rejects(s.activate(), { ...UNREADABLE, message: /pinned commit/ });
  assert(!existsSync(join(s.temp.dir, "c3")));
  await s.personPushes({ other: "1" }, "topic", "main");
  await assert.rejects(s.activate(), UNREADABLE);

  await waiting.commit({ n: "2" });
  const prepared = await waiting.prepare();
  assert.equal(prepared.kind === "cancel" && prepared.cause, "branch_moved");
});

/** A delivery arrives as a pack. This turns it into loose objects, as a fetch of it would be. */
async function unpackDelivered(gitDir: string) {
  const packs = filesUnder(join(gitDir, "objects/pack")).filter((f) => f.includes("pack-reprise-"));
  const contents = packs.filter((f) => f.endsWith(".pack")).map((f) => Deno.readFileSync(f));
  for (const path of packs) Deno.removeSync(path);
  for (const stdin of contents) await runGit(["unpack-objects", "-q"], { gitDir, stdin });
}

Deno.test("a pin whose tree is missing, or is not the verified one, is an error", async () => {
  await using s = await scene("local");
  await s.step({ "new/n": "1" });
  const pin = s.pins.get("job")!;
  await assert.rejects(s.activate({ checkout_ref: { ...pin, tree: "1".repeat(40) } }), UNREADABLE);
  const tree = await s.there("rev-parse", "topic:new");
  await unpackDelivered(s.gitDir);
  Deno.removeSync(join(s.gitDir, "objects", tree.slice(0, 2), tree.slice(2)));
  await assert.rejects(s.activate(), UNREADABLE);
});

Deno.test("lost permission is an error even when the pin is in the mirror", async () => {
  await using s = await scene("remote");
  await s.step({ n: "1" });
  await s.activate();
  const env = { ...s.project.env, REPRISE_CHECKOUT_TOKEN: "revoked-token" };
  const error = await s.activate({}, openBranches({ ...s.project, env })).catch((e) => e);
  assert.equal(error.code, "input_resolution");
  assert(!error.message.includes("revoked-token"));
});

const SLIM = { checkout: { depth: 1, sparse: ["src"] } };

onBoth("a shallow, sparse checkout merges a moved tip and keeps other files", SLIM, async (s) => {
  await s.step({ "src/n": "1" });
  const first = await s.activate();
  // The second commit is the base.
  assert.equal(await first.git("rev-list", "--count", "HEAD"), "2");
  assert(existsSync(join(first.dir, "src/a.txt")) && !existsSync(join(first.dir, "docs")));
  await s.personPushes({ "docs/p": "1" });
  const tip = await s.personPushes({ "docs/p": "2" });

  const agent = await s.activate();
  await agent.commit({ "src/n": "2" });
  await assert.rejects(inspectCheckout(agent.view, {}), /does not descend/);
  await agent.git("merge", "--quiet", "--no-edit", agent.view.merge!);
  const { item } = await agent.deliver({ commit: await inspectCheckout(agent.view, {}) });
  assert.equal(item.parents[1], tip);
  const names = await s.there("ls-tree", "-r", "--name-only", "topic");
  assert.deepEqual(names.split("\n"), ["README.md", "docs/b.txt", "docs/p", "src/a.txt", "src/n"]);
});

onBoth("a shallow checkout can merge a tip that was force-pushed", SLIM, async (s) => {
  await s.step({ "src/n": "1" });
  await s.personPushes({ "src/p": "1" }, "topic", "main");
  const agent = await s.activate();
  await agent.git("merge", "--quiet", "--no-edit", agent.view.merge!);
  assert.equal((await agent.deliver()).item.parents.length, 2);
});

Deno.test("a sparse checkout takes patterns too", async () => {
  await using s = await scene("local", { checkout: { sparse: ["*.md", "/docs/"] } });
  const { dir } = await s.activate();
  const present = ["README.md", "docs/b.txt", "src"].map((path) => existsSync(join(dir, path)));
  assert.deepEqual(present, [true, true, false]);
});

Deno.test("a server with the old protocol serves a pin that is no longer a head", async () => {
  await using s = await scene("remote", SLIM);
  s.remote!.faults.oldProtocol = true;
  const pin = await s.step({ "src/n": "1" });
  await s.personPushes({ p: "1" });
  const agent = await s.activate();
  assert.equal(agent.view.commit, pin);
  await agent.git("merge", "--quiet", agent.view.merge!);
  await agent.commit({ "src/n": "2" });
  await agent.deliver();
});

onBoth("a branch that could never be delivered to is refused at once", {}, async (s) => {
  await s.personPushes({ p: "1" }, "team/x", "main");
  const { contract } = s.worker.deployment;
  const cases = {
    "work-queue": /queue's own/,
    "work-queue/x": /queue's own/,
    "main": /default branch/,
    "Main": /default branch/,
    "team": /beside refs\/heads\/team\/x/,
    "team/x/y": /beside/,
  };
  for (const [branch, message] of Object.entries(cases)) {
    const refusal = { code: "push_refused", message };
    await assert.rejects(s.activate({ branch }), refusal);
    await assert.rejects(assertDeliverable(s.project, [{ branch, contract }]), refusal);
  }
  const reader = testWorker({}).deployment.contract;
  await assertDeliverable(s.project, [
    { branch: "team/y", contract },
    { branch: "main", contract: reader },
  ]);
});

const NAMES_MAIN = { push: { "default-branch": "main" } };

onBoth("a worker that names the default branch may deliver to it", NAMES_MAIN, async (s) => {
  if (s.kind === "local") {
    await assert.rejects(s.activate({ branch: "main" }), { code: "branch_checked_out" });
    await s.user.git("switch", "--quiet", "--detach");
  }
  assert.equal(await s.step({ n: "1" }, { branch: "main" }), await s.there("rev-parse", "main"));
});

Deno.test("a repository whose HEAD is the ledger counts as empty", async () => {
  await using s = await scene("remote");
  await s.there("branch", "--move", "main", "work-queue");
  assert.equal((await s.activate()).view.commit, undefined);
});

Deno.test("a directory with files in it is left alone", async () => {
  await using s = await scene("local");
  const { started, dir } = await s.activate();
  await assert.rejects(s.branches.checkOut(started, s.worker, dir), /not empty/);
  assert(existsSync(join(dir, "README.md")));
});

Deno.test("a long history is packed once, and its checkouts get nothing else of the repository", async () => {
  await using s = await scene("local");
  const commits = Array.from({ length: 1_000 }, (_, n) => {
    const files = Array.from(
      { length: 75 },
      (_, f) => `M 644 inline ${f}\ndata <<E\n${n} ${f}\nE\n`,
    );
    return `commit refs/heads/long\ncommitter T <t@example.com> ${n} +0000\ndata 0\n${
      files.join("")
    }`;
  });
  const stdin = commits.join("");
  await runGit(["fast-import", "--quiet", "--depth=0"], { gitDir: s.gitDir, env: GIT_ENV, stdin });
  await s.step({ n: "1" }, { base: "long" });
  await unpackDelivered(s.gitDir);
  await s.user.git("branch", "private", await s.user.commit({ secret: "Not for agents\n" }));
  const secret = await s.user.git("rev-parse", "private:secret");
  await s.user.git("repack", "-adq");
  await s.user.git("branch", "older", "long~500");
  const cached = [];
  for (const [index, base] of ["long", "long~10", "older"].entries()) {
    const agent = await s.activate({ work_id: `w${index}`, branch: `b${index}`, base });
    await agent.git("fsck", "--connectivity-only");
    await assert.rejects(agent.git("cat-file", "-e", secret));
    const packs = filesUnder(join(agent.dir, ".git/objects/pack")).filter((f) => /pack$/.test(f));
    assert.deepEqual(packs.map((path) => Deno.statSync(path).nlink), [1, 1]);
    cached.push(...fs.readdirSync(join(s.project.stateDir, "cache", "old-history")));
  }
  const expected = await s.user.git("rev-parse", "long~100", "long~100", "older~100");
  assert.deepEqual(cached, expected.split("\n"));
  const short = await s.activate({ work_id: "other", branch: "other" });
  assert.match(await short.git("count-objects", "-v"), /in-pack: 10\n/);
});

Deno.test("a SHA-256 repository works", async () => {
  await using s = await scene("local", { initArgs: ["--object-format=sha256"] });
  await s.step({ n: "1" });
  assert.equal((await s.step({ n: "2" })).length, 64);
});

for (const option of ["--depth=1", "--filter=blob:none", "--shared"]) {
  Deno.test(`the user's repository may be a clone made with ${option}`, async () => {
    await using s = await scene("local");
    await s.user.commit({ "README.md": "Newer\n" });
    await s.user.git("config", "uploadpack.allowFilter", "true");
    const dir = join(s.temp.dir, "odd: name");
    const from = option === "--shared" ? s.user.dir : `file://${s.user.dir}`;
    await git(s.temp.dir, "clone", "--quiet", option, from, dir);
    const by = openBranches(await openProject(dir, { config: {}, env: GIT_ENV }));
    const agent = await s.activate({}, by);
    const head = await agent.commit({ n: "1" });
    const prepared = await agent.prepare({}, { by });
    assert.deepEqual(prepared.kind === "ready" && await prepared.perform(), { kind: "done" });
    assert.equal(await git(dir, "rev-parse", "topic"), head);
  });
}
