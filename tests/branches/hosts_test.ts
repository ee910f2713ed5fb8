/** The repositories and Git settings that people have, through the real command line. @module */

import assert from "node:assert/strict";
import { join } from "node:path";
import { git, tempRepository } from "../support/git.ts";
import { type TestProject, testProject } from "../support/project.ts";
import { commit, FILES, onBoth } from "./scene.ts";

/** Notes what the push tool refuses in `fault`, and then delivers a commit. */
function worker(p: TestProject, { checkout = true as unknown, before = "", fault = "" } = {}) {
  const script = `
    const { checkout, activation } = await read();
    const push = () => call("push_to_pull_request_branch");
    const write = Deno.writeTextFileSync;
    if (checkout.merge) git("merge", "--no-edit", checkout.merge);
    write("n", String(activation));
    git("add", "n");
    git("commit", "--message", "Count");
    ${before}
    await push();
    ${fault && `${fault}; await push().catch((error) => note(error.message));`}
    const outcome = activation < 2 ? "yielded" : "completed";
    await call("work_queue_claim_finish", { outcome, discard: ${fault !== ""} });`;
  p.worker("w", script, { checkout, "safe-outputs": { "push-to-pull-request-branch": null } });
}

async function succeeds(p: TestProject, args: string[], dir = p.dir) {
  const { code, stdout, stderr } = await p.start(args, { dir }).done;
  assert.equal(code, 0, stdout + stderr);
  assert.doesNotMatch(stdout, /cancelled/);
}

/** Runs one Work to its end from `dir`, with the project's workers. */
async function delivers(p: TestProject, dir = p.dir, ...flags: string[]) {
  if (dir !== p.dir) Deno.renameSync(join(p.dir, ".reprise"), join(dir, ".reprise"));
  await succeeds(p, ["submit", "w", "--branch", "topic", ...flags], dir);
  await succeeds(p, ["run"], dir);
  assert.equal(await git(dir, "show", "topic:n"), "2");
}

/** Gives Reprise and its agents a user's global configuration. */
function configure(p: TestProject, text: string) {
  p.env.DENO_DIR ??= JSON.parse(new TextDecoder().decode(
    new Deno.Command(Deno.execPath(), { args: ["info", "--json"] }).outputSync().stdout,
  )).denoDir;
  p.env.HOME = p.outside;
  p.env.GIT_CONFIG_GLOBAL = join(p.outside, ".gitconfig");
  Deno.writeTextFileSync(p.env.GIT_CONFIG_GLOBAL, text);
}

Deno.test("a SHA-256 repository is delivered to, and its agent is told of faults", async () => {
  await using p = await testProject();
  await using host = await tempRepository({ files: FILES, initArgs: ["--object-format=sha256"] });
  const fault = `Deno.mkdirSync(".github"); write(".github/x", "");
    if (activation === 2) git("add", "."), git("commit", "--message", "Stray")`;
  worker(p, { fault });
  await delivers(p, host.dir);
  assert.match(p.notes()[0], /".github\/x" \(untracked\)/);
  assert.match(p.notes()[1], /changes ".github\/x"/);
});

Deno.test("what the user's global files ignore is not an uncommitted change", async () => {
  for (const file of [".config/git/ignore", "named"]) {
    await using p = await testProject();
    configure(p, file === "named" ? "[core]\nexcludesFile = ~/named" : "");
    Deno.mkdirSync(join(p.outside, ".config/git"), { recursive: true });
    Deno.writeTextFileSync(join(p.outside, file), "*.swp");
    worker(p, { before: 'write("n.swp", "");', fault: 'write("new", "")' });
    await delivers(p);
    assert.match(p.notes()[0], /such as "new" \(untracked\)\n/);
  }
});

Deno.test("a file that Git converts is not taken for an uncommitted change", async () => {
  const attributes = "id ident\nfiltered filter=wrap\ncrlf eol=crlf\n";
  const files = { ".gitattributes": attributes, id: "$Id$\n", filtered: "a\n", crlf: "a\n" };
  await using p = await testProject({ files });
  Deno.symlinkSync("id", join(p.dir, "link"));
  await p.git("add", "link");
  await p.git("commit", "--quiet", "--message", "Link");
  configure(
    p,
    '[core]\nsymlinks = false\n[filter "wrap"]\nsmudge = sed s/^/wrap/\nclean = sed s/^wrap//',
  );
  const before = 'for (const path of ["id", "filtered", "crlf"]) Deno.utimeSync(path, 1, 1);';
  worker(p, { before, fault: 'write("crlf", "b\\r\\n"); write("filtered", "longer now")' });
  await delivers(p);
  assert.match(p.notes()[0], /such as "crlf" \(changed\), "filtered" \(changed\)\n/);
});

Deno.test("the user's settings stop neither a checkout nor a merge with the tip", async () => {
  await using p = await testProject();
  configure(
    p,
    `[protocol "file"]\nallow = never\n[transfer]\nhideRefs = refs/heads\n[safe]\nbareRepository = explicit
    [merge]\nff = only\nverifySignatures = true\n[commit]\ngpgSign = true\n[core]\nautocrlf = true`,
  );
  worker(p, { checkout: { depth: 1 } });
  await succeeds(p, ["submit", "w", "--branch", "topic"]);
  await succeeds(p, ["run", "--max-activations", "1"]);
  const rewritten = await p.git("commit-tree", "-p", "main", "-m", "Reworded", "topic^{tree}");
  await p.git("branch", "--force", "topic", rewritten);
  await succeeds(p, ["run"]);
  assert.equal(await p.git("rev-parse", "topic~^2"), rewritten);
});

Deno.test("Work starts at the HEAD of the linked work tree that runs it", async () => {
  await using p = await testProject();
  const linked = join(p.outside, "a linked tree");
  await p.git("worktree", "add", "--quiet", "--detach", linked);
  const head = await commit(linked, { own: "1" });
  worker(p);
  await delivers(p, linked);
  assert.equal(await p.git("rev-parse", "topic~2"), head);
});

for (const [filter, checkout] of [["blob:none", { depth: 2 }], ["tree:0", true]]) {
  Deno.test(`a clone with --filter=${filter} downloads only what a checkout needs`, async () => {
    await using p = await testProject();
    await using origin = await tempRepository({ files: { "src/old": "old" } });
    await origin.git("config", "uploadpack.allowFilter", "true");
    await origin.git("rm", "--quiet", "src/old");
    await origin.commit(FILES);
    await origin.git("switch", "--quiet", "--create", "other");
    await origin.commit({ "deep/er/file": "never checked out" });
    await origin.git("switch", "--quiet", "main");
    const dir = join(p.outside, "partial");
    await git(p.outside, "clone", "--quiet", `--filter=${filter}`, `file://${origin.dir}`, dir);
    worker(p, { checkout, before: 'note(Deno.readTextFileSync("deep/er/file"));' });
    await delivers(p, dir, "--base", "origin/other");
    assert.deepEqual(p.notes(), ["never checked out", "never checked out"]);
    assert.match(await git(dir, "rev-list", "--objects", "--missing=print", "topic"), /^\?/m);
  });
}

Deno.test("the branch that `init.defaultBranch` names counts as the default", async () => {
  await using p = await testProject();
  configure(p, "[init]\ndefaultBranch = develop");
  worker(p);
  await p.refused("push_refused", "submit", "w", "--branch", "develop");
});

onBoth("a branch that is another name for the default one is refused", {}, async (s) => {
  await s.there("branch", "topic", "main");
  const agent = await s.activate();
  await agent.commit({ n: "1" });
  await s.there("symbolic-ref", "refs/heads/topic", "refs/heads/main");
  await agent.refused(/another name for refs\/heads\/main/);
  await assert.rejects(s.activate(), { code: "push_refused" });
});
