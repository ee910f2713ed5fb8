import assert from "node:assert/strict";
import { isBranchName } from "../../lib/git/branch_name.ts";
import { localHead, locateRepository } from "../../lib/git/locate.ts";
import { resolveRemote } from "../../lib/git/remote.ts";
import { tempDir, tempRepository } from "../support/git.ts";

Deno.test("finds a repository from a subdirectory, a worktree, a submodule and inside", async () => {
  await using repo = await tempRepository({ files: { "sub/a": "" } });
  await using other = await tempRepository({ files: { b: "" } });
  await using bare = await tempRepository({ bare: true });
  const { dir, gitDir } = repo;
  await repo.git("worktree", "add", "linked");
  await repo.git("-c", "protocol.file.allow=always", "submodule", "add", other.dir, "module");
  assert.deepEqual(locateRepository(`${dir}/sub`), { gitDir, workTree: dir });
  assert.deepEqual(locateRepository(`${dir}/linked/sub`), { gitDir, workTree: `${dir}/linked` });
  assert.deepEqual(locateRepository(`${dir}/module`), {
    gitDir: `${gitDir}/modules/module`,
    workTree: `${dir}/module`,
  });
  assert.deepEqual(locateRepository(`${bare.dir}/refs`), { gitDir: bare.dir, workTree: undefined });

  await Deno.writeTextFile(`${dir}/linked/.git`, `\uFEFFgitdir: ../.git/worktrees/linked\r\n\r\n`);
  assert.equal(locateRepository(`${dir}/linked`).gitDir, gitDir);
  await Deno.writeTextFile(`${dir}/linked/.git`, "gitdir: /moved/away\n");
  assert.throws(() => locateRepository(`${dir}/linked`), { code: "not_a_repository" });
});

Deno.test("a plain or missing directory is no repository", async () => {
  await using temp = await tempDir();
  assert.throws(() => locateRepository(temp.dir), { code: "not_a_repository" });
  assert.throws(() => locateRepository(`${temp.dir}/no`), { code: "not_a_repository" });
  assert.throws(() => localHead(temp.dir, "main"), { code: "not_a_repository" });
});

Deno.test("localHead reads loose and packed refs, and never falls back from an empty one", async () => {
  await using repo = await tempRepository();
  const first = await repo.commit({ a: "1" });
  await repo.git("pack-refs", "--all");
  assert.equal(localHead(repo.gitDir, "main"), first);
  assert.equal(localHead(repo.gitDir, "mai"), undefined);
  const second = await repo.commit({ a: "2" });
  assert.equal(localHead(repo.gitDir, "main"), second);
  await Deno.writeTextFile(`${repo.gitDir}/refs/heads/main`, "");
  assert.throws(() => localHead(repo.gitDir, "main"), { code: "git_failed", message: /is empty/ });
  await Deno.mkdir(`${repo.gitDir}/reftable`);
  assert.equal(localHead(repo.gitDir, "other"), null);
});

Deno.test("branch names are judged as git judges them", async () => {
  await using repo = await tempRepository();
  const names = "a a/b é a.b a@b -a a..b a/ /a a//b .a a/.b a. a.lock a.lock/b a~ a: a* a\\b HEAD";
  for (const name of [...names.split(" "), "a b", ""]) {
    const valid = await repo.git("check-ref-format", "--branch", name).then(Boolean, () => false);
    assert.equal(isBranchName(name), valid, name);
  }
});

Deno.test("resolves a remote's name, a URL and a path", async () => {
  await using repo = await tempRepository();
  await repo.git("remote", "add", "origin", "https://example.com/a.git");
  await repo.git("remote", "set-url", "--add", "origin", "https://example.com/mirror.git");
  await repo.git("remote", "add", "my.disk", "queues/a.git");
  const cases = {
    "origin": "https://example.com/a.git",
    "my.disk": `${repo.dir}/queues/a.git`,
    "./b.git": `${repo.dir}/b.git`,
    "git@example.com:a/b.git": "git@example.com:a/b.git",
    "ssh://git@example.com:22/a": "ssh://git@example.com:22/a",
  };
  const config = await Deno.readTextFile(`${repo.gitDir}/config`);
  for (const saved of [config, `\uFEFF${config.replaceAll("\n", "\r\n\r\n").trimEnd()}`]) {
    await Deno.writeTextFile(`${repo.gitDir}/config`, saved);
    for (const [given, url] of Object.entries(cases)) {
      assert.equal(await resolveRemote(repo.gitDir, given), url);
    }
  }
});

Deno.test("refuses a remote that is unknown, holds a secret or reads as an option", async () => {
  await using repo = await tempRepository();
  await repo.git("remote", "add", "leaky", "https://me:hunter2@example.com/a.git");
  const bad = [
    ...["leaky", "nowhere", "", "--upload-pack=x", "ssh://-oX/a", "ext::sh", "https://", "a\nb"],
    "https://hunter2@example.com/a",
    "https://me:hunter2/@example.com/a",
    "https://example.com/a?token=hunter2",
    "ssh://me:hunter2@example.com/a",
  ];
  for (const given of bad) {
    const error = await resolveRemote(repo.gitDir, given).catch((error) => error);
    assert.equal(error.code, "remote_invalid", given);
    assert.doesNotMatch(error.message, /hunter2/);
  }
});
