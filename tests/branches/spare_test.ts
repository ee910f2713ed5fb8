import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { dropSpare } from "../../lib/branches/spare.ts";
import { listNames } from "../../lib/git/files.ts";
import type { Branches } from "../../lib/ports/delivery.ts";
import { testProject, until } from "../support/project.ts";
import { FILES, onBoth, type Scene, scene } from "./scene.ts";

/** Long names make an index that is large enough out of few files. */
const nameOf = (n: number) => `many/${"long".repeat(50)}/${"name".repeat(50)}${n}`;
const files = {
  ...FILES,
  ...Object.fromEntries(Array.from({ length: 400 }, (_, n) => [nameOf(n), `${n}\n`])),
};

/** Starts a Claim as a run does. `spare` resolves to its spare's directory, once that is written. */
async function activate(s: Scene) {
  const spareDir = join(s.temp.dir, crypto.randomUUID());
  const checkout: Branches["checkout"] = (path, claim, worker) =>
    s.branches.checkout(path, claim, worker, { spareDir });
  const agent = await s.activate({}, { ...s.branches, checkout });
  const spare = () => until(() => existsSync(join(spareDir, ".git/refs/heads/topic")) && spareDir);
  return { ...agent, spareDir, spare, [Symbol.asyncDispose]: () => dropSpare(spareDir) };
}

const inode = (dir: string, path: string) => Deno.lstatSync(join(dir, path)).ino;
const read = (dir: string, path: string) => Deno.readTextFileSync(join(dir, path));

onBoth("a checkout takes a spare's files, and holds just its own commit", { files }, async (s) => {
  await using first = await activate(s);
  const spare = await first.spare();
  const written = inode(spare, nameOf(0));
  assert.notEqual(written, inode(first.dir, nameOf(0)));
  await first.git("rm", "--quiet", "-r", "docs");
  await first.commit({ "src/a.txt": "b\n", "new/c.txt": "c\n" });
  const { pin } = await first.deliver();
  // Neither what an agent leaves, nor what a stray program does to the spare, reaches the next Claim.
  Deno.writeTextFileSync(join(first.dir, nameOf(1)), "left\n");
  Deno.writeTextFileSync(join(spare, nameOf(2)), "stray\n");
  Deno.writeTextFileSync(join(spare, "src/stray.txt"), "stray\n");
  Deno.removeSync(join(spare, nameOf(3)));

  await using second = await activate(s);
  assert.equal(inode(second.dir, nameOf(0)), written);
  assert.equal(await second.git("rev-parse", "HEAD"), pin);
  assert.equal(await second.git("status", "--short", "--ignored"), "");
  assert.deepEqual([1, 2, 3].map((n) => read(second.dir, nameOf(n))), ["1\n", "2\n", "3\n"]);
  assert.equal(read(second.dir, "src/a.txt"), "b\n");
  assert.deepEqual(listNames(second.dir).sort(), [".git", "README.md", "many", "new", "src"]);
  await second.git("fsck", "--no-dangling");
});

Deno.test("a spare is passed over if the attributes have changed, or it is gone", async () => {
  await using s = await scene("local", { files });
  await using first = await activate(s);
  await first.commit({ "many/.gitattributes": "* text eol=crlf\n" });
  await first.deliver();
  await using second = await activate(s);
  assert.equal(read(second.dir, nameOf(0)), "0\r\n");

  Deno.removeSync(await second.spare(), { recursive: true });
  await using third = await activate(s);
  assert.equal(read(third.dir, nameOf(0)), "0\r\n");
});

Deno.test("a small or a sparse checkout makes no spare", async () => {
  for (const options of [{}, { files, checkout: { sparse: ["src"] } }]) {
    await using s = await scene("local", options);
    await using agent = await activate(s);
    await agent.commit({ "src/a.txt": "b\n" });
    assert.ok(!existsSync(agent.spareDir));
  }
});

Deno.test("a run in a large repository leaves no spare behind", async () => {
  await using p = await testProject({ files });
  p.worker(
    "w",
    `const { activation } = await read();
    while (!Deno.readDirSync("../..").some(({ name }) => name.endsWith(".spare"))) {
      await new Promise((resolve) => setTimeout(resolve, 25));
    }
    await finish(activation < 2 ? "yielded" : "completed");`,
    { checkout: true },
  );
  await p.json("submit", "w", "--id", "a");
  await p.json("run");
  assert.equal((await p.json("show", "a")).state, "done");
  const workspaces = p.env.REPRISE_WORKSPACES;
  assert.deepEqual(listNames(workspaces).flatMap((dir) => listNames(join(workspaces, dir))), []);
});
