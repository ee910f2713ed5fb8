/** Puts objects on disk. Nothing here moves a ref. @module */

import { Buffer } from "node:buffer";
import { createHash, randomBytes } from "node:crypto";
import { closeSync, openSync, writeFileSync } from "node:fs";
import { crc32 } from "node:zlib";
import { createAt, type Disk, finishAll, flush, moveInto, writeNew, writeStaged } from "../disk.ts";
import { listNames } from "../files.ts";
import {
  PACK_HEADER_BYTES,
  packCache,
  packHeader,
  readAt,
  readEntry,
  rebuild,
  wholeEntry,
} from "../packs/entries.ts";
import { encodeIndex, type IndexRow } from "../packs/index_file.ts";
import type { Oid } from "../port.ts";
import { remove } from "../remove.ts";
import { takingTurns } from "../turns.ts";
import { loosePath } from "./database.ts";
import {
  deflate,
  type GitObject,
  hashObject,
  type Lifetime,
  type NamedObject,
  objectHeader,
  type ReadObject,
} from "./format.ts";

/** Marks the packs that Reprise made, which are the only ones that it ever removes. */
export const OWN_PACK_PREFIX = "pack-reprise-";

const NAME_BYTES = 20;
/** From this many objects on, one pack costs less than a file for each, or than flushing each. */
const MIN_PACKED_OBJECTS = { cache: 100, repository: 12 };

/** An object as a pack holds it. */
export type PackEntry = [oid: Oid, bytes: Buffer];

/** Whether so many objects are stored as a pack. */
export function makesPack({ isRepository }: Disk, count: number): boolean {
  return count >= MIN_PACKED_OBJECTS[isRepository ? "repository" : "cache"];
}

/** Stores objects: durably in a repository, but not in a cache, where a torn file costs only a fetch. */
export async function storeObjects(
  disk: Disk,
  objects: NamedObject[],
  lifetime?: Lifetime,
): Promise<void> {
  if (makesPack(disk, objects.length)) return await storePacked(disk, objects);
  // Processes share a cache's staging directory, and may store the same object at once.
  const prefix = `${disk.stagingDir}/${crypto.randomUUID()}-`;
  await finishAll(objects.map((object) => {
    const bytes = deflate(Buffer.concat([objectHeader(object), object.body]), lifetime);
    return writeStaged(disk, prefix + object.oid, bytes);
  }));
  // An existing copy is replaced: it may be damaged, or old enough for `git gc` to prune.
  const changed = objects.flatMap(({ oid }) =>
    moveInto(disk, prefix + oid, loosePath(disk.objectsDir, oid))
  );
  if (disk.isRepository) await flush(changed);
}

/** Durably stores objects as one pack. */
export async function storePacked(disk: Disk, objects: NamedObject[]): Promise<void> {
  await writePack(disk, objects.length, objects.values().map((one) => [one.oid, wholeEntry(one)]));
}

/** Durably adds a pack of `count` entries. Returns its path, less extension. */
export async function writePack(
  disk: Disk,
  count: number,
  entries: Iterable<PackEntry>,
): Promise<string> {
  const temporary = `${disk.stagingDir}/${crypto.randomUUID()}`;
  const hash = createHash(disk.format).update(packHeader(count));
  const rows: IndexRow[] = [];
  let offset = PACK_HEADER_BYTES;
  writeNew(disk, `${temporary}.pack`, packHeader(count)).close();
  const fd = openSync(`${temporary}.pack`, "a");
  try {
    for await (const [oid, bytes] of takingTurns(entries)) {
      rows.push({ oid, offset, crc: crc32(bytes) });
      writeFileSync(fd, bytes);
      hash.update(bytes);
      offset += bytes.length;
    }
    if (rows.length !== count) throw new Error(`a pack has ${rows.length} of ${count} entries`);
    const checksum = hash.digest();
    writeFileSync(fd, checksum);
    writeNew(disk, `${temporary}.idx`, encodeIndex(rows, checksum, disk.format)).close();
    return await installPack(disk, temporary);
  } finally {
    closeSync(fd);
    removePack(temporary);
  }
}

/**
 * Durably moves `from.pack` and `from.idx` into place, and returns their new path, less extension.
 * This is the one way by which a pack enters an `objects` directory.
 *
 * `git repack -ad` deletes the packs that it found when it started, and copies from them only what
 * a ref reaches. It spares a pack that has a `.keep` file. So in a repository a new pack has one
 * from before it is visible until its writer has finished, and calls {@link releasePacks}.
 */
export async function installPack(disk: Disk, from: string): Promise<string> {
  await flush([`${from}.pack`, `${from}.idx`]);
  // A name made from the content could be that of a pack which Git has already resolved to delete.
  const name = OWN_PACK_PREFIX + randomBytes(NAME_BYTES).toString("hex");
  const path = `${disk.objectsDir}/pack/${name}`;
  const changed: string[] = [];
  if (disk.isRepository) {
    // The note comes first, so that the next writer can release what a dead one kept.
    writeNew(disk, `${disk.stagingDir}/${name}`, new Uint8Array()).close();
    changed.push(...createAt(disk, path, () => Deno.writeTextFileSync(`${path}.keep`, "")));
  }
  // Readers find a pack by its index, so that comes last.
  changed.push(...moveInto(disk, `${from}.pack`, `${path}.pack`));
  changed.push(...moveInto(disk, `${from}.idx`, `${path}.idx`));
  await flush(changed);
  return path;
}

/** Hands Git the packs that were installed through this staging directory, and empties that. */
export function releasePacks({ objectsDir, stagingDir }: Disk): void {
  for (const name of listNames(stagingDir)) {
    if (name.startsWith(OWN_PACK_PREFIX)) remove(`${objectsDir}/pack/${name}.keep`);
    remove(`${stagingDir}/${name}`);
  }
}

/** Removes a pack by its path less extension, the index first. */
export function removePack(path: string): void {
  for (const extension of ["idx", "pack", "rev"]) remove(`${path}.${extension}`);
}

/** Removes a loose object or a pack from a cache, which will fetch its objects again. */
export function discard(path: string): void {
  remove(path);
  removePack(path);
}

/** Stores a pack's objects under ids computed here. `cached` gives the bases that it leaves out. */
export async function ingestPack(disk: Disk, path: string, cached: ReadObject): Promise<void> {
  using file = Deno.openSync(path);
  const offsets = new Map<Oid, number>();
  const borrowed = new Set<Oid>();
  function base(oid: Oid): number | GitObject | undefined {
    const found = offsets.get(oid) ?? cached(oid);
    if (typeof found === "object") borrowed.add(oid);
    return found;
  }
  const source = { path, file, cache: packCache(), base };

  const count = readAt(file, 0, PACK_HEADER_BYTES).readUInt32BE(8);
  /** Each entry's place in the pack, and its id once its base is known. */
  function* findSlots(): Generator<{ offset: number; length: number; oid: Oid }> {
    for (let index = 0, offset = PACK_HEADER_BYTES; index < count; index++) {
      const { length } = readEntry(file, offset, disk.format);
      yield { offset, length, oid: "" };
      offset += length;
    }
  }
  const slots = await Array.fromAsync(takingTurns(findSlots()));
  // A delta may come before its base, so it can take several passes to name every entry.
  for (let waiting = slots; waiting.length > 0;) {
    for await (const slot of takingTurns(waiting)) {
      const object = rebuild(source, slot.offset, disk.format);
      if (object) offsets.set(slot.oid = hashObject(object, disk.format), slot.offset);
    }
    const rest = waiting.filter(({ oid }) => oid === "");
    if (rest.length === waiting.length) throw new Error("a fetched delta has no base");
    waiting = rest;
  }

  if (!makesPack(disk, count)) {
    // Packs start with the newest commit. Storing it last hides it until its history is there.
    for (const { oid, offset } of slots.reverse()) {
      await storeObjects(disk, [{ ...rebuild(source, offset, disk.format)!, oid }]);
    }
    return;
  }
  const bases = borrowed.difference(offsets);
  function* entries(): Generator<PackEntry> {
    for (const { oid, offset, length } of slots) yield [oid, readAt(file, offset, length)];
    for (const oid of bases) yield [oid, wholeEntry(cached(oid)!)];
  }
  await writePack(disk, count + bases.size, entries());
}
