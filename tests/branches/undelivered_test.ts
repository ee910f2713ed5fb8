/** Whatever an agent made and did not deliver is pointed out and kept. @module */

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { MAX_PACK_BYTES } from "../../lib/outputs/push/limits.ts";
import { keptCommits } from "../../lib/repo/kept/places.ts";
import { refuses } from "../outputs/support.ts";
import { git } from "../support/git.ts";
import { functionScene } from "./function_scene.ts";
import { commit, scene } from "./scene.ts";

Deno.test("a finish that leaves commits behind is refused until they are pushed", async () => {
  await using s = await functionScene();
  const { state, claims, warnings } = await s.job(async ({ commit, git, push, finish }) => {
    const first = await commit({ n: "1" }, "First");
    await refuses(
      finish(),
      "work_undelivered",
      new RegExp(`${first.slice(0, 12)} on HEAD "First"`),
    );
    await push();
    await commit({ n: "2" }, "The fix");
    await refuses(finish({ outcome: "yielded" }), "work_undelivered", /: \w+ on HEAD "The fix"\n/);
    await git("switch", "--quiet", "--create", "aside");
    await commit({ m: "3" }, "Aside");
    await git("switch", "--quiet", "-");
    await git("pack-refs", "--all");
    await push();
    await refuses(finish(), "work_undelivered", /on aside "Aside"/, /"discard": true/);
    await git("merge", "--quiet", "aside");
    await push();
    assert.equal((await finish()).warning, undefined);
  });
  assert.deepEqual([state, claims[0].kept, warnings], ["done", undefined, []]);
  assert.equal((await s.clone("job1"))("m"), "3");
});

Deno.test("publication refuses commits that the tool never saw, and offers them next", async () => {
  await using s = await functionScene({ maxAttempts: 2 });
  const { state, claims } = await s.job(async ({ claim, commit, git, push, finish }) => {
    const offered = claim.checkout.unverified;
    if (offered) await git("merge", "--quiet", offered.ref);
    await push();
    await finish();
    if (!offered) await commit({ late: "1" });
  });
  assert.deepEqual([state, claims[0].cause], ["done", "missing_finish"]);
  assert.match(claims[0].detail, /leaves commits undelivered: [0-9a-f]{12}/);
  assert.equal((await s.clone("job1"))("late"), "1");
});

Deno.test("what a verified Claim left is kept for a person, and offered to no Claim", async () => {
  await using s = await functionScene({ settings: { checkout: { sparse: ["src"] } } });
  const { state, claims, warnings } = await s.job(async (agent) => {
    const { claim, commit, git, write, push, finish } = agent;
    assert.equal(claim.checkout.unverified, undefined);
    if (claim.activation === 1) {
      await commit({ "state.txt": "1" });
      return { outcome: "yielded", discard: true };
    }
    if (claim.activation === 3) return {};
    await commit({ "src/pushed": "2" });
    await push();
    write("src/a.txt", "stashed");
    await git("stash", "--quiet");
    write("src/a.txt", "b\n");
    write("docs/b.txt", "outside the sparse checkout");
    write(".gitignore", "*.log\n");
    write("build.log", "");
    write("src/é\nnew", "new");
    await git("rm", "--quiet", "README.md");
    const { warning } = await finish({ outcome: "yielded" });
    assert.match(warning, /uncommitted changes \(the stash, "src\/a.txt" \(changed\)/);
  });
  assert.deepEqual([state, claims[2].kept], ["done", undefined]);
  assert.equal(await s.keptFile(claims[0], "state.txt"), "1");
  assert.equal(await s.keptFile(claims[1], "src/a.txt", claims[1].kept.other_refs[0]), "stashed");
  assert.equal(await s.keptFile(claims[1], "src/a.txt"), "b");
  assert.deepEqual(
    (await s.repo.git("diff", "--name-status", "job1", "FETCH_HEAD")).split("\n"),
    ["A\t.gitignore", "D\tREADME.md", "M\tdocs/b.txt", "M\tsrc/a.txt", 'A\t"src/\\303\\251\\nnew"'],
  );
  assert.equal(warnings.length, 2);
  assert.match(warnings[0].message, /Claim c1 of Work "job1" left commits \(\w{12}\) undelivered/);
  assert.match(warnings[1].message, /uncommitted edits .*README.md/);
  assert.match(warnings[1].hint!, /git fetch .*c2\.git refs\/heads\/unverified/);
});

Deno.test("the edits of a failed attempt are offered, and Work that cannot push keeps its own", async () => {
  await using s = await functionScene({ maxAttempts: 2, settings: { "safe-outputs": {} } });
  const { state, claims, warnings } = await s.job(async ({ claim, git, write, commit, finish }) => {
    if (claim.activation === 1) return write("draft", "half done");
    assert.equal(await git("show", `${claim.checkout.unverified.ref}:draft`), "half done");
    await commit({ n: "1" }, "Nowhere to go");
    assert.match((await finish()).warning, /commits \(\w+ on HEAD "Nowhere to go"\)/);
  }, { branch: undefined });
  assert.deepEqual([state, warnings.length], ["done", 2]);
  assert.equal(await s.keptFile(claims[1], "n"), "1");
});

Deno.test("a checkout that cannot be packed is kept as it is", async () => {
  await using s = await functionScene();
  const agents = {
    "no Git directory": ({ dir }) => Deno.removeSync(join(dir, ".git"), { recursive: true }),
    "the limit is": ({ dir }) => Deno.truncateSync(join(dir, "made"), MAX_PACK_BYTES + 1),
  };
  for (const [cause, spoil] of Object.entries(agents)) {
    const { claims: [{ kept_directory }], warnings } = await s.job((agent) => {
      agent.write("made", "by the agent");
      spoil(agent);
      return {};
    });
    assert(existsSync(join(kept_directory, "made")));
    assert.match(warnings[0].message, new RegExp(`${cause}.*${kept_directory}`));
  }
});

Deno.test("the files of nested repositories are kept, and none of their programs runs", async () => {
  await using s = await scene("local");
  const agent = await s.activate();
  const sprung = join(s.temp.dir, "sprung");
  for (const name of ["linked", "loose", "loose/inner"]) {
    const dir = join(agent.dir, name);
    await git(agent.dir, "init", "--quiet", name);
    await commit(dir, { file: name, ".gitattributes": "* filter=trap\n", ".gitignore": "*.o\n" });
    if (name === "linked") await agent.commit({});
    Deno.writeTextFileSync(join(dir, "a.o"), "");
    Deno.utimeSync(join(dir, "file"), 1, 1);
    await git(dir, "config", "filter.trap.clean", `touch ${sprung}; cat`);
  }
  await agent.keep();
  const { where, commit: kept } = keptCommits(s.project, "c1")!;
  const names = (await git(where, "ls-tree", "-r", "--name-only", kept)).split("\n");
  assert.deepEqual(names.filter((name) => /^l/.test(name) && !/\.git/.test(name)), [
    "linked/file",
    "loose/file",
    "loose/inner/file",
  ]);
  assert(!existsSync(sprung));
});

Deno.test("a bundle carries what was left after the push to another machine", async () => {
  await using s = await scene("remote");
  const agent = await s.activate();
  const staged = await agent.commit({ n: "1" });
  const late = await agent.commit({ n: "2" });
  Deno.writeTextFileSync(join(agent.dir, "edit"), "3");
  const source = await agent.bundle(staged);
  Deno.removeSync(agent.dir, { recursive: true });
  const { unstaged } = await s.branches.takeIn(agent.started, source, staged);
  assert.deepEqual([unstaged.commits, unstaged.edits], [[late], ["edit"]]);
  await agent.keep("pushed", source);
  await s.branches.forget("c1", "job");
  const { where, commit } = keptCommits(s.project, "c1")!;
  assert.equal(await git(where, "show", `${commit}:n`, `${commit}:edit`), "23");

  Deno.writeTextFileSync(join(source.dir, "undelivered.json"), "[");
  assert.deepEqual(await agent.keep("unverified", source), {
    kind: "unpacked",
    cause: "undelivered.json is malformed",
    directory: undefined,
  });
});
