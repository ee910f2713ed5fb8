/** Our object and pack code, isomorphic-git and Git must agree, whichever of them wrote. */

import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import fs from "node:fs";
import * as fc from "fast-check";
import * as isomorphic from "isomorphic-git";
import { listNames } from "../../lib/git/files.ts";
import { openDatabase } from "../../lib/git/objects/database.ts";
import { parseCommit, parseTree } from "../../lib/git/objects/format.ts";
import { ingestPack } from "../../lib/git/objects/store.ts";
import { runGit, tryGit } from "../../lib/git/program.ts";
import { openWithProgram } from "../../verify/git/store.ts";
import { git, GIT_ENV, tempDir, tempRepository } from "../support/git.ts";
import { BRANCH, handles } from "./subjects.ts";

// These sort differently as directories and as files, and as UTF-8 and as UTF-16.
const DIRECTORIES = ["", "a/", "a/a/", "a-/", "é 🎼/"];
const FILES = ["a.b", "a0", "a b", "z", "\uff5e", "🎼", ...Array.from("0123456789")];
const PATH = fc.tuple(fc.constantFrom(...DIRECTORIES), fc.constantFrom(...FILES))
  .map((parts) => parts.join(""));
/** The sizes straddle those at which the header of an entry, or a copy in a delta, gets longer. */
const CONTENT = fc.tuple(
  fc.uint8Array({ minLength: 1, maxLength: 40 }),
  fc.constantFrom(0, 1, 15, 16, 127, 128, 2047, 2048, 65_535, 65_537),
).map(([bytes, size]) => Buffer.alloc(size, bytes));
const EDIT = fc.tuple(PATH, fc.constantFrom("write", "append", "append", "delete"), CONTENT);

/** The changes of each commit of a seeded history, and the files that it then has. */
async function history(seed: number, commits: number, maxEdits: number) {
  const files = new Map<string, Buffer>();
  const edits = fc.array(EDIT, { minLength: 1, maxLength: maxEdits, size: "max" });
  return (await fc.sample(edits, { seed, numRuns: commits })).map((edits) => {
    const changes = new Map<string, Buffer | null>();
    for (const [path, verb, bytes] of edits) {
      const before = verb === "append" && files.get(path) || Buffer.alloc(0);
      if (verb === "delete") files.delete(path);
      else files.set(path, Buffer.concat([before, bytes]));
      changes.set(path, files.get(path) ?? null);
    }
    return { changes, files: new Map(files) };
  });
}

/** Has Git make the commits, with the author, time and message that Reprise gives them. */
async function importIntoGit(gitDir: string, steps: Awaited<ReturnType<typeof history>>) {
  const stdin = Buffer.concat(
    steps.flatMap(({ changes }, i) => [
      `commit refs/heads/${BRANCH}\ncommitter Reprise <reprise@localhost> ${i} +0000\n`,
      "data 4\né!\n",
      ...[...changes].flatMap(([path, bytes]) =>
        bytes === null ? [`D ${path}\n`] : [`M 644 inline ${path}\ndata ${bytes.length}\n`, bytes]
      ),
    ]).map((piece) => Buffer.from(piece)),
  );
  await runGit(["fast-import", "--quiet"], { gitDir, stdin, env: GIT_ENV });
}

/** Every object of a repository, as Git reads it. */
async function objectsByGit(gitDir: string) {
  const { stdout } = await tryGit(["cat-file", "--batch-all-objects", "--batch"], { gitDir });
  const objects = [];
  for (let at = 0; at < stdout.length;) {
    const start = stdout.indexOf("\n", at) + 1;
    const [oid, type, size] = stdout.toString("latin1", at, start).split(" ");
    objects.push({ oid, type, body: stdout.subarray(start, start + Number(size)) });
    at = start + Number(size) + 1;
  }
  return objects;
}

/** Reads and parses every object with each implementation. */
async function assertAllAgree(gitdir: string) {
  const objects = await objectsByGit(gitdir);
  const [ours, program] = [openDatabase(`${gitdir}/objects`), openWithProgram(gitdir)];
  const at = { fs, gitdir, cache: {} };
  for (const { oid, type, body } of objects) {
    const found = ours.read(oid);
    assert.deepEqual([found?.type, found?.body], [type, body], oid);
    const theirs = await isomorphic.readObject({ ...at, oid, format: "content" });
    assert.ok(theirs.type === type && body.equals(theirs.object), oid);
    if (type === "commit") {
      const { tree, parent, message } = (await isomorphic.readCommit({ ...at, oid })).commit;
      assert.deepEqual(parseCommit(oid, body), { oid, tree, parents: parent, message });
      assert.deepEqual(await program.read(type, oid), parseCommit(oid, body));
    }
    if (type === "tree") {
      const { tree } = await isomorphic.readTree({ ...at, oid });
      const parsed = [...parseTree(body, "sha1")].map(([name, { mode, oid }]) =>
        [Buffer.from(name, "latin1").toString(), `${Number(mode)} ${oid}`] as const
      );
      const expected = tree.map(({ path, mode, oid }) => [path, `${Number(mode)} ${oid}`] as const);
      assert.deepEqual(new Map(parsed), new Map(expected));
      const entries = new Map(tree.map(({ path, mode, oid }) => [path, { mode: `${+mode}`, oid }]));
      assert.deepEqual(await program.read(type, oid), entries);
    }
  }
  ours.close();
  await program.close();
  return objects.length;
}

/** Our index of each pack is, byte for byte, the one that Git and isomorphic-git make of it. */
async function assertSameIndexes(gitdir: string) {
  await using temp = await tempDir();
  const packs = listNames(`${gitdir}/objects/pack`).filter((name) => name.endsWith(".pack"));
  assert.ok(packs.length > 0);
  for (const name of packs) {
    const ours = fs.readFileSync(`${gitdir}/objects/pack/${name.replace(/pack$/, "idx")}`);
    fs.copyFileSync(`${gitdir}/objects/pack/${name}`, `${temp.dir}/p.pack`);
    await git(temp.dir, "index-pack", "-o", "git.idx", "p.pack");
    await isomorphic.indexPack({ fs, dir: temp.dir, gitdir, filepath: "p.pack" });
    for (const other of ["git.idx", "p.idx"]) {
      assert.ok(ours.equals(fs.readFileSync(`${temp.dir}/${other}`)), other);
      fs.rmSync(`${temp.dir}/${other}`);
    }
  }
}

for (const seed of [1, 2]) {
  Deno.test(`what we write, Git would have written, and both read it (seed ${seed})`, async () => {
    await using repo = await tempRepository({ bare: true });
    await using twin = await tempRepository({ bare: true });
    await using open = handles();
    // Small commits are stored loose, and large ones as packs.
    const steps = [...await history(seed, 30, 3), ...await history(seed, 24, 30)];
    // Tidying is due when a sample of the directories is this crowded.
    for (let i = 0; i < 16; i++) {
      const crowd = `${repo.gitDir}/objects/17/tmp_obj_${i}`;
      fs.mkdirSync(`${repo.gitDir}/objects/17`, { recursive: true });
      fs.writeFileSync(crowd, "");
    }
    const writer = await open.writer(repo.authority);
    let expected: string | undefined;
    for (const [i, { changes }] of steps.entries()) {
      const proposal = { branch: BRANCH, expected, changes, message: "é!\n", timeMs: i * 1000 };
      expected = (await writer.publish(proposal)).oid;
    }
    await importIntoGit(twin.gitDir, steps);
    assert.equal(await twin.git("rev-parse", BRANCH), expected);
    const count = await assertAllAgree(repo.gitDir);

    await writer.maintain(BRANCH);
    assert.match(await repo.git("count-objects", "-v"), /^count: 0\n[^]*\npacks: [1-3]\n/);
    assert.equal(await assertAllAgree(repo.gitDir), count);
    await assertSameIndexes(repo.gitDir);
    await repo.git("fsck", "--strict");
  });

  Deno.test(`what Git and isomorphic-git pack, we read and index (seed ${seed})`, async () => {
    await using repo = await tempRepository({ bare: true });
    await importIntoGit(repo.gitDir, await history(seed, 25, 8));
    const oids = (await objectsByGit(repo.gitDir)).map(({ oid }) => oid);
    const packDir = `${repo.gitDir}/objects/pack`;
    const packers = [
      () => repo.git("repack", "-adf", "--depth=50"),
      () => repo.git("-c", "repack.useDeltaBaseOffset=false", "repack", "-adf"),
      async () => {
        const { packfile } = await isomorphic.packObjects({ fs, gitdir: repo.gitDir, oids });
        for (const name of listNames(packDir)) fs.rmSync(`${packDir}/${name}`);
        fs.writeFileSync(`${packDir}/p.pack`, packfile!);
        await isomorphic.indexPack({ fs, dir: packDir, gitdir: repo.gitDir, filepath: "p.pack" });
      },
    ];
    for (const pack of packers) {
      await pack();
      assert.equal(await assertAllAgree(repo.gitDir), oids.length);
      await using copy = await tempRepository({ bare: true });
      const disk = { objectsDir: `${copy.gitDir}/objects`, stagingDir: `${copy.gitDir}/staging` };
      const name = listNames(packDir).find((name) => name.endsWith(".pack"));
      await ingestPack({ ...disk, format: "sha1" }, `${packDir}/${name}`, () => undefined);
      assert.deepEqual(await objectsByGit(copy.gitDir), await objectsByGit(repo.gitDir));
      await assertSameIndexes(copy.gitDir);
    }
  });
}
