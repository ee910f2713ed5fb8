import assert from "node:assert/strict";
import { inspectCheckout } from "../../lib/outputs/push/inspect/checkout.ts";
import { openProject } from "../../lib/project/project.ts";
import { openBranches } from "../../lib/repo/open.ts";
import { tempRepository } from "../support/git.ts";
import { onBoth, PUSH, type Scene, scene } from "./scene.ts";

/** A person commits on main, and the destination gets it with all tags. */
async function moveMain(s: Scene, files: Record<string, string>, ...tag: string[]) {
  const oid = await s.user.commit(files);
  if (tag.length > 0) await s.user.git("tag", ...tag);
  if (s.remote) await s.user.git("push", "--quiet", "--tags", s.gitDir, "main");
  return oid;
}

/** A predecessor that delivered files, which no `paths` limited, to a branch of its own. */
async function predecessor(s: Scene, work_id: string, branch: string, files) {
  return { work_id, pin: { branch, commit: await s.personPushes(files, branch, "main") } };
}

/** The tool's advice and publication must agree, so both are asked. */
function judged(s: Scene, agent) {
  const advise = () => inspectCheckout(agent.view, s.worker.deployment.contract.outputs[PUSH]!);
  return {
    async refuses(path: string) {
      await assert.rejects(advise, (error: Error) => error.message.includes(`"${path}"`));
      await agent.refused(new RegExp(`"${path}"`));
    },
    async delivers() {
      await advise();
      return (await agent.deliver()).pin;
    },
  };
}

const DOCS = { push: { paths: ["docs/**"] } };

onBoth("a checkout has its base, by name too, and the base's tags", {}, async (s) => {
  await s.user.git("tag", "light");
  const first = await moveMain(s, { "a": "1" }, "--annotate", "--message=One", "v1.0");
  await s.there("tag", "elsewhere", await s.personPushes({ "x": "x" }, "other", "main"));
  const one = await s.activate();
  assert.deepEqual(one.view.base, {
    name: "main",
    ref: "refs/reprise/base",
    commit: first,
    ahead: 0,
  });
  assert.equal(await one.git("describe"), "v1.0");
  assert.equal(await one.git("tag"), "light\nv1.0");
  await one.commit({ "mine": "1" });
  await one.deliver();

  await moveMain(s, { "a": "2" });
  const moved = await moveMain(s, { "a": "3" }, "--annotate", "--message=Two", "v2.0");
  const two = await s.activate();
  assert.deepEqual([two.view.base!.commit, two.view.base!.ahead], [moved, 2]);
  assert.equal(await two.git("diff", "--name-only", "main...HEAD"), "mine");
  assert.equal(await two.git("describe", "refs/reprise/base"), "v2.0");
  assert.match(await two.git("describe"), /^v1\.0-1-g/);
  await two.git("fsck", "--strict");

  const tagged = await s.activate({ work_id: "t", branch: "t", base: "v1.0" });
  assert.deepEqual([tagged.view.commit, tagged.view.base!.name], [first, "v1.0"]);
  await s.step({ "y": "y" }, { work_id: "o", branch: "on-other", base: "other" });
  await s.there("update-ref", "-d", "refs/heads/other");
  const orphan = await s.activate({ work_id: "o", branch: "on-other", base: "other" });
  assert.equal(orphan.view.base, undefined);
});

Deno.test("Work that names no base keeps the branch that it started from", async () => {
  await using s = await scene("local");
  await s.user.git("switch", "--quiet", "--create", "develop");
  await s.user.commit({ "d": "1" });
  await s.step({ "mine": "1" });
  await s.user.git("switch", "--quiet", "main");
  await s.step({ "mine": "1" }, { work_id: "b", branch: "b" });
  await s.user.git("switch", "--quiet", "--create", "experiment");
  assert.equal((await s.activate()).view.base!.name, "develop");
  assert.equal((await s.activate({ work_id: "b", branch: "b" })).view.base!.name, "main");
});

onBoth("what a merge takes from the base is not the agent's change", DOCS, async (s) => {
  const pin = await s.step({ "docs/1": "1" });
  await s.personPushes({ "README.md": "By a person\n" });
  await moveMain(s, { "src/a.txt": "new\n", ".github/ci.yml": "new\n" });
  const agent = await s.activate();
  const { refuses, delivers } = judged(s, agent);
  await agent.git("merge", "--quiet", "refs/reprise/tip");
  const start = await agent.git("rev-parse", "HEAD");
  async function mergeAnd(...args: string[]) {
    await agent.git("reset", "--quiet", "--hard", start);
    await agent.git("merge", "--quiet", "--no-commit", "main");
    await agent.git(...args);
    await agent.git("commit", "--quiet", "--message=Merge");
  }
  // Each of these equals one parent's version, and yet undoes somebody's change.
  await mergeAnd("checkout", pin, "--", "src/a.txt");
  await refuses("src/a.txt");
  await mergeAnd("checkout", "main", "--", "README.md");
  await refuses("README.md");
  await mergeAnd("rm", "--quiet", "--force", ".github/ci.yml");
  await refuses(".github/ci.yml");

  await mergeAnd("status");
  const merged = await agent.git("rev-parse", "HEAD");
  await agent.commit({ "src/a.txt": "mine\n" });
  await refuses("src/a.txt");
  await agent.git("reset", "--quiet", "--hard", merged);
  await agent.commit({ "docs/2": "2" });
  await delivers();
  assert.equal(await s.there("show", "topic:.github/ci.yml"), "new");
  assert.equal((await s.activate()).view.base!.ahead, 0);
});

onBoth("an integrator merges its predecessors' pins", DOCS, async (s) => {
  const result_refs = [
    await predecessor(s, "a", "pa", { "src/one": "1" }),
    await predecessor(s, "fix: b/../é.lock", "pb", { "src/two": "2" }),
    await predecessor(s, "A", "pc", { ".reprise/x": "3" }),
    await predecessor(s, "gone", "pd", { "src/four": "4" }),
    { work_id: "no branch" },
  ];
  await s.prune("pd");
  const agent = await s.activate({ result_refs });
  const [a, b, c, gone, ...rest] = agent.view.after!;
  assert.deepEqual(a, {
    work_id: "a",
    ref: "refs/reprise/after/a",
    commit: result_refs[0].pin.commit,
  });
  assert.deepEqual([gone, rest], [{ work_id: "gone", commit: result_refs[3].pin.commit }, []]);
  await agent.git("merge", "--quiet", a.ref);
  assert.equal(await judged(s, agent).delivers(), a.commit);

  const next = await s.activate({ result_refs });
  await next.git("merge", "--quiet", "--strategy=ours", b.ref);
  await judged(s, next).refuses("src/two");
  await next.git("reset", "--quiet", "--hard", a.commit);
  await next.git("merge", "--quiet", b.ref, c.ref);
  await judged(s, next).delivers();
  const files = await s.there("diff", "--name-only", "main", "topic");
  assert.equal(files, ".reprise/x\nsrc/one\nsrc/two");
});

onBoth("a squash keeps the base that was merged as a parent", {
  push: { squash: true, paths: ["docs/**"] },
}, async (s) => {
  const pin = await s.step({ "docs/1": "1" });
  const main = await moveMain(s, { "src/a.txt": "new\n" });
  const agent = await s.activate();
  await agent.git("merge", "--quiet", "main");
  await agent.commit({ "docs/2": "2" });
  assert.deepEqual((await agent.deliver()).item.parents, [pin, main]);
  assert.equal(await s.there("diff", "--name-only", "main...topic"), "docs/1\ndocs/2");
});

onBoth("a shallow checkout goes back far enough to merge its base", {
  ...DOCS,
  checkout: { depth: 1 },
}, async (s) => {
  for (let n = 0; n < 8; n++) await moveMain(s, { "old": `${n}` });
  await s.step({ "docs/1": "1" });
  for (let n = 0; n < 3; n++) await moveMain(s, { "new": `${n}` }, "-a", "-m", "Tag", `v${n}`);
  const agent = await s.activate();
  assert.equal(agent.view.base!.ahead, 3);
  assert.equal(await agent.git("rev-parse", "--is-shallow-repository"), "true");
  await agent.git("merge", "--quiet", "main");
  assert.match(await agent.git("describe"), /^v2-/);
  await judged(s, agent).delivers();
});

Deno.test("a cold machine judges a merge by the base that activation chose", async () => {
  await using s = await scene("remote", DOCS);
  await s.step({ "docs/1": "1" });
  const result_refs = [await predecessor(s, "a", "pa", { "src/one": "1" })];
  const main = await moveMain(s, { "src/a.txt": "new\n" });
  const { started: { start } } = await s.activate({ result_refs });
  await moveMain(s, { "src/a.txt": "newer\n" });
  const agent = await s.activate({ result_refs }, { ...s.branches, findStart: () => start });
  assert.equal(await agent.git("rev-parse", "main"), main);
  await agent.git("merge", "--quiet", "main", "refs/reprise/after/a");
  const source = await agent.bundle();

  await using cold = await tempRepository();
  const { config, env } = s.project;
  const by = openBranches(await openProject(cold.dir, { config, env }));
  await agent.deliver({}, { by, source });
  assert.equal(await s.there("show", "topic:src/a.txt", "topic:src/one"), "new\n1");
});

Deno.test("a checkout gets more tags than a function can take arguments", async () => {
  await using s = await scene("local");
  const head = await moveMain(s, { "a": "1" }, "--annotate", "--message=One", "v1.0");
  const lines = Array.from({ length: 150_000 }, (_, n) => `${head} refs/tags/build-${n}\n`);
  await Deno.writeTextFile(`${s.gitDir}/packed-refs`, lines.join(""));
  const agent = await s.activate();
  assert.equal(await agent.git("rev-parse", "build-149999", "v1.0^{commit}"), `${head}\n${head}`);
});
