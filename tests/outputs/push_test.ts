import assert from "node:assert/strict";
import { join } from "node:path";
import { MAX_PUSH_BYTES } from "../../lib/outputs/push/limits.ts";
import { forbiddenPath } from "../../lib/outputs/push/paths.ts";
import { git, tempRepository } from "../support/git.ts";
import { testSession, testSnapshot, testWorker } from "../support/snapshot.ts";
import { PUSH, refuses } from "./support.ts";

const FILES = { "src/a.txt": "a\n", "src/é b.txt": "b\n", "src.txt": "c\n", "docs/d.md": "d\n" };

function open(path, checkout, declaration = null) {
  const worker = testWorker({ "safe-outputs": { "push-to-pull-request-branch": declaration } });
  const session = testSession(
    testSnapshot({ worker, checkout: { path, branch: "job", ...checkout } }),
  );
  return { ...session, push: (args?) => session.call(PUSH, args) };
}

Deno.test("the path rule", () => {
  for (
    const [paths, allowed, forbidden] of [
      [undefined, ["a", "x/.github/y", ".githubx", ".gitignore"], [
        ".github/workflows/a.yml",
        ".GitHub/a",
        ".github",
        ".github./a",
        ".git\u200chub/a",
        ".reprise\\workers\\a.md",
        "a/.GIT/config",
        "git~1/hooks/x",
        ".git::$INDEX_ALLOCATION/x",
        "a/../.github/x",
      ]],
      [["**"], ["a/.env", "a\nb"], [".github/a", ".reprise/a"]],
      [[".github/*.md", ".git/**"], [".github/a.md"], [".github/x/a.md", ".git/config"]],
      [["src/", "**/*.{md,txt}", "[id].?s"], ["src/.a/b", "a.md", "x/y.txt", "[id].ts"], [
        "srcs/a",
        "amd",
        "x.ts",
        ".github/a.md",
      ]],
      [[], [], ["a"]],
      [["src/*.[jt]s", "[!a-c]?"], ["src/a.js", "src/.b.ts", "dx"], [
        "src/a.cs",
        "src/a/b.ts",
        "bx",
      ]],
      [["{a,{b,c}/{d,e}}/**"], ["a/x", "c/e/x/y"], ["b/x", "a"]],
      [["src/a**/b"], ["src/a/b", "src/ax/b"], ["src/ab"]],
      [["**.md", "lib/x**"], ["a.md", "a/b/c.md", "lib/x", "lib/xy/z/a"], ["a.txt", "lib/y"]],
      [["app/(auth)/[...slug]/*", "a+b|c", "@(x)"], ["app/(auth)/[...slug]/p", "a+b|c", "@(x)"], [
        "app/auth/[...slug]/p",
        "c",
        "x",
      ]],
      [["!**/*.test.ts", "src/**", "!src/gen"], ["src/a.ts", "src/generic"], [
        "src/a.test.ts",
        "src/gen/a/b",
        "src/GEN/a",
        "lib/a",
      ]],
      [["!tests/"], ["a", "src/tests/a"], ["tests/a", ".github/a"]],
    ]
  ) {
    for (const path of allowed) assert.equal(forbiddenPath({ paths }, path), undefined, path);
    for (const path of forbidden) assert.ok(forbiddenPath({ paths }, path), path);
  }
});

Deno.test("a push stages HEAD, pins again with no new commit, and replaces the last", async () => {
  await using repo = await tempRepository({ files: FILES });
  const commit = await repo.git("rev-parse", "HEAD");
  const { push, claim } = open(repo.dir, { commit, tip: commit });
  assert.deepEqual(await push(), { staged: PUSH, branch: "job", commit });
  await Deno.symlink("a.txt", join(repo.dir, "src/link"));
  await Deno.chmod(join(repo.dir, "src/a.txt"), 0o755);
  const next = await repo.commit({
    "src/new.txt": "",
    ".gitattributes": "*.bat eol=crlf\n",
    "x.bat": "a\r\n",
  });
  await Deno.utime(join(repo.dir, "x.bat"), 1, 1);
  await push({ message: "Edit" });
  assert.deepEqual(claim().outputs, [{ type: PUSH, commit: next, message: "Edit" }]);
  await refuses(open(repo.dir, { commit, branch: undefined }).push(), "push_refused", /no branch/);
});

for (const flags of [[], ["--depth=1"], ["--sparse"]]) {
  Deno.test(`each kind of uncommitted change is named, in a clone ${flags}`, async () => {
    await using origin = await tempRepository({
      files: { ...FILES, ".gitignore": "out/\n*.log\n" },
    });
    const commit = await origin.commit({ "src.txt": "cc\n" });
    const dir = join(origin.dir, "out");
    const source = flags[0] === "--depth=1" ? `file://${origin.dir}` : origin.dir;
    await origin.git("clone", "--quiet", ...flags, source, dir);
    if (flags[0] === "--sparse") await git(dir, "sparse-checkout", "set", "src");
    const write = (path, text) => Deno.writeTextFile(join(dir, path), text);
    const { push, intents } = open(dir, { commit, tip: commit }, { paths: ["src/**"] });
    for (const folder of ["out", "empty"]) await Deno.mkdir(join(dir, folder));
    for (const ignored of ["out/x", "src/x.log"]) await write(ignored, "");

    for (
      const [change, text] of [
        [() => write("src/é b.txt", "B\n"), /"src\/é b.txt" \(changed\)/],
        [() => Deno.remove(join(dir, "src/a.txt")), /"src\/a.txt" \(changed\)/],
        [() => Deno.chmod(join(dir, "src.txt"), 0o755), /"src.txt" \(changed\)/],
        [() => write("src/new", ""), /"src\/new" \(untracked\)/],
        [() => git(dir, "add", "src/new"), /"src\/new" \(added to the index\)/],
        [() => git(dir, "rm", "--quiet", "src.txt"), /"src.txt" \(removed\)/],
        // The index then knows its tree, which is not that of HEAD.
        [() => git(dir, "rm", "-q", "src.txt").then(() => git(dir, "write-tree")), /\(removed\)/],
      ]
    ) {
      await change();
      await refuses(push(), "push_refused", /uncommitted/, text);
      await git(dir, "reset", "--quiet", "--hard");
    }
    assert.deepEqual(intents, []);
    await write("src/a.txt", "new\n");
    await git(dir, "commit", "--quiet", "-am", "Edit");
    assert.equal((await push()).commit, await git(dir, "rev-parse", "HEAD"));
    await write("src.txt", "new\n");
    await git(dir, "commit", "--quiet", "-am", "Stray");
    await refuses(push(), "push_refused", /"src.txt", which is outside the worker's paths/);
  });
}

Deno.test("a forbidden path in any new commit is refused, even once reverted", async () => {
  await using repo = await tempRepository({ files: FILES });
  const commit = await repo.git("rev-parse", "HEAD");
  await repo.commit({ ".github/workflows/x.yml": "" });
  await repo.git("revert", "--no-edit", "HEAD");
  await refuses(open(repo.dir, { commit }).push(), "push_refused", /\.github\/workflows\/x\.yml/);
  await open(repo.dir, { commit }, { paths: [".github/**"] }).push();
});

Deno.test("a moved tip must be merged, and its changes are not the agent's", async () => {
  await using repo = await tempRepository({ files: FILES });
  const commit = await repo.commit({ "src/a.txt": "pinned" });
  const tip = await repo.commit({ ".github/by_a_person.yml": "" });
  await repo.git("branch", "tip");
  await repo.git("reset", "--hard", commit);
  const { push } = open(repo.dir, { commit, tip, merge: "tip" }, { paths: ["src/**"] });
  await refuses(push(), "push_refused", /does not descend/, /git merge tip/);
  const own = await repo.commit({ "src/a.txt": "own" });
  await refuses(push(), "push_refused", /does not descend/);
  await repo.git("merge", "--no-edit", "--strategy=ours", "tip");
  await refuses(push(), "push_refused", /by_a_person/);
  await repo.git("reset", "--hard", own);
  await repo.git("merge", "--no-edit", "tip");
  await push();

  await repo.git("reset", "--hard", commit);
  await repo.git("commit", "--amend", "--message=Rewritten");
  await refuses(open(repo.dir, { commit }).push(), "push_refused", /where the checkout started/);
});

Deno.test("too much new data is refused with the limit, but a moved file is not new", async () => {
  await using repo = await tempRepository({ files: { ...FILES, big: "" } });
  const commit = await repo.git("rev-parse", "HEAD");
  await Deno.truncate(join(repo.dir, "big"), MAX_PUSH_BYTES + 1);
  await Deno.utime(join(repo.dir, "big"), 1, 1);
  const big = await repo.commit({});
  await refuses(open(repo.dir, { commit }).push(), "push_refused", /limit is 100000000/);
  await repo.git("mv", "big", "moved");
  await repo.commit({});
  await open(repo.dir, { commit: big }).push();
});

Deno.test("a checkout that cannot be inspected is left to publication", async () => {
  await using repo = await tempRepository();
  await refuses(open(repo.dir, {}).push(), "push_refused", /commit your changes/);
  const head = await repo.commit(FILES);
  assert.equal((await open(repo.dir, {}).push()).commit, head);
  await Deno.remove(join(repo.gitDir, "objects"), { recursive: true });
  assert.equal((await open(repo.dir, { commit: "a".repeat(40) }).push()).commit, head);
});
