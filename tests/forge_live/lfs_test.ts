import assert from "node:assert/strict";
import { join } from "node:path";
import { authorityOf, openProject } from "../../lib/project/project.ts";
import { firstUnusableFile } from "../../verify/lfs.ts";
import { functionScene, gitLfs } from "../branches/function_scene.ts";
import { commit } from "../branches/scene.ts";
import { git } from "../support/git.ts";
import { startGitea } from "../support/gitea.ts";
import { giteaSubject } from "./subject.ts";

const TRACKING = { ".gitattributes": "*.png filter=lfs diff=lfs merge=lfs -text\n" };
const NOWHERE = `version https://git-lfs.github.com/spec/v1\noid sha256:${
  "1".repeat(64)
}\nsize 9\n`;

Deno.test("Git LFS with Gitea as its server", async () => {
  await using gitea = await startGitea();
  const { url, token, gitDir, settings } = await giteaSubject(gitea);
  await gitea.api("acme", "PATCH", `/repos/${settings.repository}`, { private: true });
  const env = Object.fromEntries(
    ["QUEUE", "PUBLISH", "CHECKOUT"].map((use) => [`REPRISE_${use}_TOKEN`, token]),
  );
  await using s = await functionScene({ remote: url, env });
  const personUrl = url.replace("://", `://acme:${token}@`);
  const person = join(s.temp.dir, "person");
  await git(s.temp.dir, "clone", "--quiet", personUrl, person);
  Deno.writeTextFileSync(join(person, "logo.png"), "the logo");
  Deno.writeTextFileSync(join(person, ".gitattributes"), TRACKING[".gitattributes"]);
  await gitLfs(person, "add", "--all");
  await gitLfs(person, "commit", "--quiet", "--message=Add the logo");
  await gitLfs(person, "lfs", "push", "origin", "main");
  await gitLfs(person, "push", "--quiet", "--no-verify");

  const { state, warnings } = await s.job(async ({ claim, read, commit, push }) => {
    assert.equal(read("logo.png"), "the logo");
    if (claim.activation === 2) assert.equal(read("new.png"), "image 1");
    await commit({ "new.png": `image ${claim.activation}` });
    await push();
    return { outcome: claim.activation === 1 ? "yielded" : "completed" };
  });
  assert.deepEqual([state, warnings], ["done", []]);
  assert.equal((await s.clone("job1", personUrl))("new.png"), "image 2");

  // A person pushes a pointer whose contents the server never got.
  const before = await git(gitDir, "rev-parse", "main");
  const broken = await commit(person, { "lost.png": NOWHERE });
  await git(person, "push", "--quiet", "--no-verify");
  const project = await openProject(s.repo.dir, { config: { remote: url }, env });
  const authority = authorityOf(project, "verify", "CHECKOUT");
  assert.equal(await firstUnusableFile(authority, broken, [before]), "lost.png");
  assert.equal(await firstUnusableFile(authority, before, []), undefined);
  await s.job(({ claim, read }) => {
    assert.deepEqual([claim.checkout.lfs_pointers, read("logo.png")], [1, "the logo"]);
    return {};
  });
});
