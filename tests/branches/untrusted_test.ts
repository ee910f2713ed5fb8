import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { chmodSync, copyFileSync, existsSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { deflateSync } from "node:zlib";
import { hashObject, objectHeader } from "../../lib/git/objects/format.ts";
import { MAX_PUSH_BYTES } from "../../lib/outputs/push/limits.ts";
import { onBoth, scene } from "./scene.ts";

const loose = (dir: string, oid: string) =>
  join(dir, ".git/objects", oid.slice(0, 2), oid.slice(2));

function plant(dir: string, path: string, text: string | Uint8Array) {
  mkdirSync(dirname(join(dir, path)), { recursive: true });
  writeFileSync(join(dir, path), text, { mode: 0o755 });
}

/** Stores an object that Git would refuse to make. */
function store(dir: string, type: "tree" | "commit", body: Buffer) {
  const oid = hashObject({ type, body }, "sha1");
  plant("/", loose(dir, oid), deflateSync(Buffer.concat([objectHeader({ type, body }), body])));
  return oid;
}

Deno.test("an id that is not a commit of the checkout is refused", async () => {
  await using s = await scene("local");
  const agent = await s.activate();
  const secret = await s.personPushes({ secret: "1" }, "private", "main");
  await agent.commit({ n: "1" });
  await agent.git("tag", "--annotate", "--message=Tag", "v1");
  await agent.refused(/cannot be taken/, { commit: "1".repeat(40) });
  await agent.refused(/cannot be taken/, { commit: "1".repeat(64) });
  await agent.refused(/not a commit id/, { commit: "--all" });
  await agent.refused(/has no commit/, { commit: await agent.git("rev-parse", "HEAD^{tree}") });
  await agent.refused(/has no commit/, { commit: await agent.git("rev-parse", "v1") });
  plant(agent.dir, ".git/objects/info/alternates", join(s.gitDir, "objects"));
  await agent.git("cat-file", "-e", secret);
  await agent.refused(/cannot be taken/, { commit: secret });
  await agent.refused(/not made for "topic"/, {}, { start: { ...agent.view, branch: "other" } });
});

onBoth("history that does not build on the tip is refused, however disguised", {}, async (s) => {
  const pin = await s.step({ n: "1" });
  const agent = await s.activate();
  await agent.git("reset", "--quiet", "--hard", "HEAD~");
  await agent.refused(/does not descend/);
  const head = await agent.commit({ n: "2" });
  await agent.git("replace", "--graft", head, pin);
  plant(agent.dir, ".git/info/grafts", `${head} ${pin}\n`);
  await agent.git("merge-base", "--is-ancestor", pin, head);
  await agent.refused(/does not descend/);
});

Deno.test("a forbidden path is refused in any new commit", async () => {
  await using s = await scene("local", { push: { paths: ["src/**"] } });
  const changes = [
    (a: Agent) => a.commit({ "docs/é.txt": "1" }),
    (a: Agent) => a.commit({ ".github/x": "1" }).then(() => a.git("revert", "--no-edit", "HEAD")),
    (a: Agent) => a.git("rm", "README.md").then(() => a.commit({})),
    (a: Agent) => a.git("mv", "docs/b.txt", "src/b.txt").then(() => a.commit({})),
    (a: Agent) => (chmodSync(join(a.dir, "README.md"), 0o755), a.commit({})),
    async (a: Agent) => {
      await a.git("update-index", "--add", "--cacheinfo", `160000,${"a".repeat(40)},lib`);
      await a.git("commit", "--message=Add a submodule");
    },
    async (a: Agent) => {
      await a.git("switch", "--orphan", "root");
      const root = await a.commit({ hidden: "1" });
      await a.git("switch", "topic");
      await a.git("merge", "--no-edit", "--strategy=ours", "--allow-unrelated-histories", root);
      plant(a.dir, ".git/shallow", `${await a.git("rev-parse", "HEAD")}\n`);
    },
  ];
  type Agent = Awaited<ReturnType<typeof s.activate>>;
  for (const change of changes) {
    const agent = await s.activate();
    await change(agent);
    await agent.refused(/A new commit changes/);
  }
});

Deno.test("what a merge takes from the tip is not the agent's, but undoing it is", async () => {
  await using s = await scene("local");
  await s.step({ n: "1" });
  await s.personPushes({ ".github/ci.yml": "by a person" });
  const agent = await s.activate();
  const own = await agent.commit({ n: "2" });
  await agent.git("merge", "--no-edit", "--strategy=ours", agent.view.merge!);
  await agent.refused(/\.github\/ci\.yml/);
  await agent.git("reset", "--hard", own);
  await agent.git("merge", "--no-commit", agent.view.merge!);
  await agent.commit({ ".github/ci.yml": "slipped into the merge" });
  await agent.refused(/\.github\/ci\.yml/);
  await agent.git("reset", "--hard", own);
  await agent.git("merge", "--no-edit", agent.view.merge!);
  await agent.deliver();
});

Deno.test("a file whose object is a tree is refused", async () => {
  await using s = await scene("local");
  const agent = await s.activate();
  const head = await agent.commit({ a: "first" });
  const treeWith = (name: string, oid: string) =>
    store(
      agent.dir,
      "tree",
      Buffer.concat([Buffer.from(`100644 ${name}\0`), Buffer.from(oid, "hex")]),
    );
  const tree = treeWith("outer", treeWith("inner", await agent.git("rev-parse", "HEAD:a")));
  const commit = await agent.git("commit-tree", "-p", head, "-m", "Odd", tree);
  await agent.refused(/"outer" is not sound/, { commit });
});

Deno.test("objects that are malformed, missing or under a false name are refused", async () => {
  await using s = await scene("local");
  const agent = await s.activate();
  const head = await agent.commit({ a: "first", b: "other" });
  const [a, b] = (await agent.git("rev-parse", "HEAD:a", "HEAD:b")).split("\n") as [string, string];
  const entry = (name: string) => [Buffer.from(`100644 ${name}\0`), Buffer.from(a, "hex")];
  for (const names of [[".git"], [".."], ["x", "x"], ["z", "a"]]) {
    const tree = store(agent.dir, "tree", Buffer.concat(names.flatMap(entry)));
    const commit = await agent.git("commit-tree", "-p", head, "-m", "Odd", tree);
    await agent.refused(/not sound/, { commit });
  }
  const tree = await agent.git("rev-parse", "HEAD^{tree}");
  const headless = store(agent.dir, "commit", Buffer.from(`tree ${tree}\nparent ${head}\n\nOdd\n`));
  await agent.refused(/not sound/, { commit: headless });
  Deno.removeSync(loose(agent.dir, a));
  await agent.refused(/cannot be taken/, { commit: head });
  copyFileSync(loose(agent.dir, b), loose(agent.dir, a));
  await agent.refused(/missing|not sound/, { commit: head });
});

Deno.test("more data than the limit is refused, however well it compresses", async () => {
  await using s = await scene("local");
  const agent = await s.activate();
  Deno.writeTextFileSync(join(agent.dir, "zeros"), "");
  Deno.truncateSync(join(agent.dir, "zeros"), MAX_PUSH_BYTES + 1);
  await agent.commit({});
  await agent.refused(new RegExp(`the limit is ${MAX_PUSH_BYTES}`));
});

onBoth("no hook, filter or setting of the checkout has any effect", {}, async (s) => {
  const agent = await s.activate();
  const commit = await agent.commit({ ".gitattributes": "* filter=x diff=x\n", n: "1" });
  const [trap, sprung] = [join(s.temp.dir, "trap"), join(s.temp.dir, "sprung")];
  const script = `#!/bin/sh\ntouch ${sprung}\n`;
  plant("/", trap, script);
  const hooks = ["pre-push", "post-checkout", "reference-transaction", "pre-auto-gc", "update"];
  for (const hook of hooks) plant(agent.dir, `.git/hooks/${hook}`, script);
  const keys = [
    ...["core.fsmonitor", "core.sshCommand", "core.alternateRefsCommand", "credential.helper"],
    ...["filter.x.clean", "filter.x.smudge", "diff.x.textconv", "uploadpack.packObjectsHook"],
  ];
  for (const key of keys) await agent.git("config", key, trap);
  await agent.git("config", `url.${s.temp.dir}/elsewhere.pushInsteadOf`, s.remote?.url ?? s.gitDir);
  await agent.git("status");
  Deno.removeSync(sprung);
  // Any git that read this file would stop.
  Deno.writeTextFileSync(join(agent.dir, ".git/config"), "[broken", { append: true });
  plant(agent.dir, ".git/objects/info/commit-graph", "broken");
  plant(agent.dir, ".git/objects/pack/multi-pack-index", "broken");
  plant(s.user.gitDir, "hooks/reference-transaction", script);

  await agent.keep();
  assert.equal((await agent.deliver({ commit })).pin, commit);
  await s.activate();
  assert(!existsSync(sprung));
});

Deno.test("a checkout whose Git directory points elsewhere is refused", async () => {
  await using s = await scene("local");
  const agent = await s.activate();
  const commit = await s.personPushes({ secret: "1" }, "private", "main");
  Deno.removeSync(join(agent.dir, ".git"), { recursive: true });
  Deno.symlinkSync(s.gitDir, join(agent.dir, ".git"));
  await agent.refused(/no Git directory/, { commit });
});

Deno.test("an agent that overwrites its object files damages nothing else", async () => {
  await using s = await scene("local");
  await s.there("gc", "--quiet");
  const agent = await s.activate();
  const packs = join(agent.dir, ".git/objects/pack");
  for (const { name } of Deno.readDirSync(packs)) {
    chmodSync(join(packs, name), 0o644);
    writeFileSync(join(packs, name), "ruined");
  }
  await agent.refused(/cannot be taken/, { commit: agent.view.commit });
  await s.there("fsck", "--full");
});
