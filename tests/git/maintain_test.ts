import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { hash } from "node:crypto";
import * as fc from "fast-check";
import { listNames } from "../../lib/git/files.ts";
import { applyDelta, lineDeltas, makeDelta } from "../../lib/git/packs/deltas.ts";
import { encodeIndex, readIndex } from "../../lib/git/packs/index_file.ts";
import { tempDir, tempRepository } from "../support/git.ts";
import { httpRemote } from "../support/http_remote.ts";
import { assertGrown, BRANCH, grow, handles, put, text } from "./subjects.ts";

const looseCount = (dir: string) =>
  listNames(`${dir}/objects`).filter((name) => name.length === 2)
    .flatMap((name) => listNames(`${dir}/objects/${name}`)).length;
const indexes = (dir: string) => listNames(`${dir}/objects/pack`).filter((n) => n.endsWith(".idx"));
const shards = (round: number, count: number) =>
  Object.fromEntries(Array.from({ length: count }, (_, i) => [`s/${i}`, `${round} ${i}`]));

Deno.test("maintain packs the branch, merges its packs, and leaves the user's objects", async () => {
  await using repo = await tempRepository({ files: { mine: "committed" } });
  await using open = handles();
  await repo.git("gc");
  const [usersPack] = indexes(repo.gitDir);
  await Deno.writeTextFile(`${repo.dir}/loose`, "unreachable");
  const unreachable = await repo.git("hash-object", "-w", "loose");
  const [writer, reader] = [await open.writer(repo.authority), await open.reader(repo.authority)];
  const oids = await grow(writer, [], 500);
  await assertGrown(reader, oids);
  await writer.maintain(BRANCH);
  assert.equal(looseCount(repo.gitDir), 1);

  // Large commits are packs from the start. These share objects with one another.
  let head;
  for (let round = 0; round < 14; round++) {
    head = await put(writer, head, { ...shards(round % 3, 400), round: `${round}` }, "bulk");
  }
  await Promise.all([writer.maintain("bulk"), writer.maintain(BRANCH)]);
  assert.ok(indexes(repo.gitDir).length <= 3, `${indexes(repo.gitDir)}`);
  assert.ok(indexes(repo.gitDir).includes(usersPack!));
  await assertGrown(reader, oids);
  await assertGrown(await open.reader(repo.authority), oids);
  assert.equal(await repo.git("cat-file", "blob", unreachable), "unreachable");
  await repo.git("fsck", "--strict");
  for (const name of indexes(repo.gitDir)) {
    await repo.git("verify-pack", `${repo.gitDir}/objects/pack/${name}`);
  }
  await repo.git("gc");
});

Deno.test("lines that move between files are packed once, and Git reads every version", async () => {
  await using repo = await tempRepository();
  await using open = handles();
  const writer = await open.writer(repo.authority);
  const line = (n: number) => `${hash("sha256", `${n}`)}\n`;
  const lines = (from: number, count: number) =>
    Array.from({ length: count }, (_, i) => line(from + i)).join("");
  // As at a checkpoint, each file is replaced by one of another name that has most of its lines.
  const oids: string[] = [];
  for (let round = 0; round < 90; round++) {
    const files = { [`t/${round}`]: lines(round, 500), [`t/${round - 1}`]: null };
    oids.push(await put(writer, oids.at(-1), { ...files, ...shards(round, 12) }));
  }
  await writer.maintain(BRANCH);
  await repo.git("fsck", "--strict");
  for (const [round, oid] of oids.entries()) {
    assert.equal(await repo.git("show", `${oid}:t/${round}`), lines(round, 500).trimEnd());
  }
  const [index, ...others] = indexes(repo.gitDir);
  assert.deepEqual(others, []);
  const pack = `${repo.gitDir}/objects/pack/${index}`;
  assert.doesNotMatch(await repo.git("verify-pack", "-s", pack), /length = 5\d/);
  // Whole, the 90 versions would take over 1,400,000 bytes.
  assert.ok(Deno.statSync(pack.replace(/idx$/, "pack")).size < 200_000);
});

Deno.test("lines that differ only past their start are not taken for each other", () => {
  const file = (end: string) => Buffer.from(`${"a".repeat(200)}\n${"b".repeat(100)}${end}\n`);
  const { base, delta } = lineDeltas([{ body: file("old") }])(file("new"));
  assert.deepEqual(applyDelta(base.body, delta), file("new"));
});

Deno.test("a delta by lines rebuilds its target", () => {
  const line = fc.nat(30).map((n) => `${n} é`.repeat(n));
  const file = fc.array(line, { maxLength: 20 }).map((lines) => Buffer.from(lines.join("\n")));
  let made = 0;
  const property = fc.property(fc.array(file, { maxLength: 4 }), file, (bases, target) => {
    const found = lineDeltas(bases.map((body) => ({ body })))(target);
    if (found === undefined) return;
    made++;
    assert.deepEqual(applyDelta(found.base.body, found.delta), target);
  });
  fc.assert(property, { seed: 18, numRuns: 500 });
  assert.ok(made > 50);
});

Deno.test("the caches of a writer and of a reader stay bounded", async () => {
  await using remote = await httpRemote({ token: "t" });
  await using open = handles();
  const [mine, theirs] = [remote.authority(), remote.authority()];
  const [writer, reader] = [await open.writer(mine), await open.reader(theirs)];
  const oids: string[] = [];
  for (let round = 0; round < 20; round++) {
    oids.push(await put(writer, oids.at(-1), shards(round, 90)));
    await writer.maintain(BRANCH);
    await reader.head(BRANCH);
  }
  for (const { cacheDir } of [mine, theirs]) assert.ok(looseCount(cacheDir) < 1200);
  await remote.down();
  for (const [round, oid] of oids.entries()) {
    for (const side of [writer, reader]) {
      assert.equal(text(await side.file(oid, "s/7")), `${round} 7`);
    }
  }
});

Deno.test("a delta rebuilds its target", async () => {
  const piece = fc.tuple(fc.uint8Array({ maxLength: 8 }), fc.constantFrom(1, 50, 20_000))
    .map(([bytes, times]) => Buffer.alloc(bytes.length * times, bytes.length ? bytes : 0));
  let made = 0;
  const property = fc.property(piece, piece, piece, piece, (start, old, added, end) => {
    const [base, target] = [Buffer.concat([start, old, end]), Buffer.concat([start, added, end])];
    const delta = makeDelta(base, target);
    made += Number(delta !== undefined);
    return delta === undefined || applyDelta(base, delta).equals(target);
  });
  await fc.assert(property, { seed: 1, numRuns: 200 });
  assert.ok(made > 50);
});

Deno.test("an index holds offsets past 4 GiB", async () => {
  await using temp = await tempDir();
  const rows = [12, 2 ** 31, 2 ** 40].map((offset, i) => ({
    oid: `${i}`.repeat(40),
    offset,
    crc: i,
  }));
  await Deno.writeFile(`${temp.dir}/idx`, encodeIndex(rows, Buffer.alloc(20), "sha1"));
  using file = Deno.openSync(`${temp.dir}/idx`);
  assert.deepEqual(readIndex(file).rows("sha1"), rows);
  assert.equal(readIndex(file).find("2".repeat(40)), 2 ** 40);
});
