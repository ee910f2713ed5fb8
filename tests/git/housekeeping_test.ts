/** Git's own housekeeping runs at the worst moment: the objects are stored, and no ref has them. */

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { exists, listNames } from "../../lib/git/files.ts";
import { scene } from "../branches/scene.ts";
import { git, HOUSEKEEPING, tempRepository } from "../support/git.ts";
import { BRANCH, handles, proposal, put } from "./subjects.ts";

const packFiles = (gitDir: string, extension: string) =>
  listNames(`${gitDir}/objects/pack`).filter((name) => name.endsWith(extension));
const objectCount = async (gitDir: string) =>
  (await git(gitDir, "cat-file", "--batch-all-objects", "--batch-check")).split("\n").length;
const files = (count: number, text: string) =>
  Object.fromEntries(Array.from({ length: count }, (_, i) => [`f${i}`, `${text} ${i}`]));

/** Holds the branch's lock until `write` has stored its objects and Git has done its worst. */
async function duringHousekeeping<T>(gitDir: string, branch: string, write: () => Promise<T>) {
  const lock = `${gitDir}/refs/heads/${branch}.lock`;
  const before = await objectCount(gitDir);
  await git(gitDir, "config", "gc.packRefs", "false");
  await Deno.writeTextFile(lock, "");
  const writing = write();
  while (await objectCount(gitDir) === before) await sleep(5);
  for (const args of HOUSEKEEPING) await git(gitDir, ...args);
  await Deno.remove(lock);
  const outcome = await writing;
  assert.deepEqual(packFiles(gitDir, ".keep"), []);
  await git(gitDir, "fsck", "--strict");
  await git(gitDir, "repack", "-ad");
  await git(gitDir, "rev-list", "--objects", branch);
  return outcome;
}

for (const [form, count] of [["loose objects", 1], ["a pack", 20]] as const) {
  Deno.test(`a commit stored as ${form} outlives git repack, gc and maintenance`, async () => {
    await using repo = await tempRepository({ files: { a: "" } });
    await using open = handles();
    const writer = await open.writer(repo.authority);
    const first = await put(writer, undefined, { log: "" });
    const publish = () => writer.publish(proposal(first, files(count, "new")));
    const outcome = await duringHousekeeping(repo.gitDir, BRANCH, publish);
    assert.deepEqual(outcome, { kind: "published", oid: await repo.git("rev-parse", BRANCH) });
    assert.equal(await repo.git("show", `${BRANCH}:f0`), "new 0");
  });
}

Deno.test("a delivered branch outlives git repack, gc and maintenance", async () => {
  await using s = await scene("local");
  const agent = await s.activate();
  const commit = await agent.commit(files(3, "by the agent"));
  const prepared = await agent.prepare();
  assert(prepared.kind === "ready");
  assert.deepEqual(await duringHousekeeping(s.gitDir, "topic", prepared.perform), { kind: "done" });
  assert.equal(await s.there("rev-parse", "topic"), commit);
});

Deno.test("the next writer releases the pack that a dead one kept, and no other", async () => {
  await using repo = await tempRepository();
  await using open = handles();
  const writer = await open.writer(repo.authority);
  const first = await put(writer, undefined, files(20, "a"));
  const name = packFiles(repo.gitDir, ".idx")[0]!.replace(".idx", "");
  const keeps = [name, "pack-users"].map((pack) => `${repo.gitDir}/objects/pack/${pack}.keep`);
  for (const path of [...keeps, `${repo.gitDir}/reprise-writer/publish/${name}`]) {
    await Deno.writeTextFile(path, "");
  }
  await put(writer, first, { log: "" });
  assert.deepEqual(keeps.map(exists), [false, true]);
});

Deno.test("a multi-pack-index written during a merge does not make Git drop the merged pack", async () => {
  await using repo = await tempRepository();
  await using open = handles();
  const writer = await open.writer(repo.authority);
  let head;
  for (let round = 0; round < 12; round++) head = await put(writer, head, files(12, `${round}`));
  const dir = `${repo.gitDir}/objects/pack`;
  const old = listNames(dir);
  for (const name of old) await Deno.link(`${dir}/${name}`, `${repo.gitDir}/${name}`);
  await writer.maintain(BRANCH);
  assert.equal(listNames(dir).length, 2);
  // Git sees the old packs and the merged one together, and then the old ones go.
  for (const name of old) await Deno.rename(`${repo.gitDir}/${name}`, `${dir}/${name}`);
  await repo.git("multi-pack-index", "write");
  await repo.git("multi-pack-index", "expire");
  for (const name of old) await Deno.remove(`${dir}/${name}`).catch(() => {});
  await repo.git("rev-list", "--objects", BRANCH);
});
