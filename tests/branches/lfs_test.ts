/** Real Git LFS, in a local repository and on a remote that is a path. @module */

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { join } from "node:path";
import { diagnose } from "../../lib/api/doctor.ts";
import { openContext } from "../../lib/api/context.ts";
import { findProgram } from "../../lib/host/environment.ts";
import { contentsPath } from "../../lib/outputs/push/lfs.ts";
import { removeKept } from "../../lib/repo/kept/keep.ts";
import { openBranches } from "../../lib/repo/open.ts";
import { refuses } from "../outputs/support.ts";
import { tempDir } from "../support/git.ts";
import { functionScene, gitLfs } from "./function_scene.ts";
import { scene } from "./scene.ts";

const TRACKING = { ".gitattributes": "*.png filter=lfs diff=lfs merge=lfs -text\n" };
const FILES = { ...TRACKING, "art/logo.png": "the logo", "docs/shot.png": "a screenshot" };

const pointerTo = (text: string) => ({
  oid: createHash("sha256").update(text).digest("hex"),
  size: text.length,
});
const pointerText = (text: string) =>
  `version https://git-lfs.github.com/spec/v1\noid sha256:${
    pointerTo(text).oid
  }\nsize ${text.length}\n`;

/** A PATH on which there is Git, and no git-lfs. */
async function pathWithoutLfs() {
  const temp = await tempDir();
  Deno.symlinkSync(findProgram("git", Deno.env.toObject())!, join(temp.dir, "git"));
  return temp;
}

for (const remote of [undefined, "path"]) {
  Deno.test(`files are in the checkout, the check and a fresh clone (${remote ?? "local"})`, async () => {
    const checks = { images: ["grep", "-q", "^version 1$", "art/new.png"] };
    const settings = { checks: { images: { command: checks.images, when: "complete" } } };
    await using s = await functionScene({ files: FILES, remote, settings });
    const { state, warnings } = await s.job(async ({ claim, read, git, commit, push }) => {
      assert.deepEqual([read("art/logo.png"), await git("status", "--short")], ["the logo", ""]);
      if (claim.activation === 1) {
        await commit({ "art/new.png": "version 0" });
        await commit({ "art/new.png": "version 2", "manual.md": pointerText("an example") });
      } else {
        assert.equal(read("art/new.png"), "version 2");
        await commit({ "art/new.png": "version 1" });
        await git("mv", "docs/shot.png", "art/");
        await commit({});
      }
      await push();
      return { outcome: claim.activation === 1 ? "yielded" : "completed" };
    });
    assert.deepEqual([state, warnings], ["done", []]);
    const cloned = await s.clone("job1");
    assert.deepEqual([cloned("art/new.png"), cloned("art/shot.png")], [
      "version 1",
      "a screenshot",
    ]);
    const store = join(s.url ?? s.repo.gitDir, "lfs");
    assert.equal(Deno.readTextFileSync(contentsPath(store, pointerTo("version 0"))), "version 0");
  });
}

Deno.test("an image that was not delivered is kept, and offered with its contents", async () => {
  const settings = { checkout: { sparse: ["art"] } };
  await using s = await functionScene({ files: FILES, settings, maxAttempts: 2 });
  const { claims } = await s.job(async ({ claim, dir, write, read, git, commit }) => {
    assert.throws(() =>
      Deno.statSync(contentsPath(join(dir, ".git/lfs"), pointerTo("a screenshot")))
    );
    if (claim.activation === 2) {
      await git("merge", "--quiet", claim.checkout.unverified.ref);
      assert.deepEqual([read("art/a.png"), read("art/b.png")], ["committed", "uncommitted"]);
      return { discard: true };
    }
    await commit({ "art/a.png": "committed" });
    write("art/b.png", "uncommitted");
  });
  const { where, ref } = claims[0].kept;
  await s.repo.git("fetch", "--quiet", where, `${ref}:rescued`);
  await gitLfs(s.repo.dir, "lfs", "fetch", `file://${where}`, "rescued");
  await gitLfs(s.repo.dir, "switch", "--quiet", "rescued");
  assert.equal(Deno.readTextFileSync(join(s.repo.dir, "art/b.png")), "uncommitted");
});

Deno.test("the tool refuses a pointer that a clone could not follow", async () => {
  await using s = await functionScene();
  await s.job(async ({ dir, write, git, commit, push }) => {
    await commit({ ...TRACKING, "a.png": pointerText("nowhere") });
    await refuses(
      push(),
      "push_refused",
      /"a.png" points to Git LFS contents that the checkout does not/,
    );
    await git("reset", "--quiet", "--hard", "HEAD~");
    write(".git/info/attributes", TRACKING[".gitattributes"]);
    await commit({ "a.png": "an image" });
    await refuses(push(), "push_refused", /no committed .gitattributes tracks it/);
    await commit(TRACKING);
    await push();
    await commit({ ".lfsconfig": `[lfs]\nurl = file://${dir}\n` });
    await refuses(push(), "push_refused", /".lfsconfig", which redirects Git LFS/);
    return { discard: true };
  });
  assert.equal((await s.clone("job1"))("a.png"), "an image");
});

Deno.test("without git-lfs, the agent is told, its image is refused, and the rest goes on", async () => {
  await using bin = await pathWithoutLfs();
  await using s = await functionScene({ files: FILES, env: { PATH: bin.dir } });
  const { state } = await s.job(async ({ claim, read, git, commit, push }) => {
    assert.equal(claim.checkout.lfs_pointers, 2);
    assert.equal(read("art/logo.png"), pointerText("the logo"));
    await commit({ "art/new.png": "an image" });
    await refuses(push(), "push_refused", /"art\/new.png" .* git-lfs is not installed/);
    await git("reset", "--quiet", "--hard", "HEAD~");
    await git("mv", "art/logo.png", "logo.png");
    await commit({ "notes.txt": "text" });
    await push();
    return {};
  });
  assert.equal(state, "done");
  assert.equal((await s.clone("job1"))("logo.png"), "the logo");
  const env = { PATH: bin.dir, REPRISE_WORKSPACES: bin.dir };
  const context = await openContext({ dir: s.repo.dir, env });
  const checks = await diagnose(() => Promise.resolve(context)).finally(() =>
    context.ledger.close()
  );
  assert.equal(checks.find(({ name }) => name === "git-lfs")?.status, "warning");
});

Deno.test("publication and readback take nothing on trust", async () => {
  await using s = await scene("local", { files: TRACKING });
  await using bin = await pathWithoutLfs();
  const agent = await s.activate();
  const commit = await agent.commit({ "a.png": "an image" });
  const by = openBranches({ ...s.project, env: { ...s.project.env, PATH: bin.dir } });
  await agent.refused(/git-lfs is not installed/, {}, { by });

  const source = await agent.bundle(commit);
  // The true contents were taken in above, and would make up for a forgery.
  await removeKept(s.project, "c1");
  const copyIn = (gitDir: string) => contentsPath(join(gitDir, "lfs"), pointerTo("an image"));
  Deno.writeTextFileSync(copyIn(join(agent.dir, ".git")), "a forgery");
  await agent.refused(/contents that the checkout does not have/);
  Deno.writeTextFileSync(copyIn(join(agent.dir, ".git")), "an IMAGE");
  await agent.refused(/contents that the checkout does not have/);
  Deno.writeTextFileSync(copyIn(join(agent.dir, ".git")), "an image");
  await agent.git("rm", "--quiet", ".gitattributes");
  await agent.git("commit", "--quiet", "--message=Untrack");
  await agent.refused(/no committed .gitattributes/);

  const { item } = await agent.deliver({ commit }, { source });
  for (const spoil of [(path) => Deno.writeTextFileSync(path, "an IMAGE"), Deno.removeSync]) {
    spoil(copyIn(s.gitDir));
    const finding = await s.verify(item);
    assert.equal(finding.kind, "refuted");
    assert.match(finding.detail, /Git LFS does not have the contents of "a.png"/);
  }
});

Deno.test("an image lands, and the checks of its landing see it", async () => {
  const settings = { checks: { images: ["grep", "-q", "^new$", "art/new.png"] } };
  await using s = await functionScene({ files: FILES, remote: "path", settings });
  await gitLfs(s.url!, "branch", "release", "main");
  const { state, warnings } = await s.job(async ({ commit, push }) => {
    await commit({ "art/new.png": "new" });
    await push();
    return {};
  }, { land: "release" });
  assert.deepEqual([state, warnings], ["done", []]);
  assert.equal((await s.clone("release"))("art/new.png"), "new");
});
