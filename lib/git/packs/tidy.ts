/**
 * Packs what a branch has gained since the last time. A file is removed only after a durable pack
 * holds its objects, so nothing is ever lost, reachable or not. Publishers take no part and never wait.
 *
 * @module
 */

import { Buffer } from "node:buffer";
import { hash } from "node:crypto";
import { basename, dirname } from "node:path";
import { crc32 } from "node:zlib";
import { type Disk, tryGuard, writeNew } from "../disk.ts";
import { errnoOf, exists, ifPresent, isLiveLock, listNames, readText } from "../files.ts";
import { isOid } from "../locate.ts";
import { loosePath, openDatabase, packPaths } from "../objects/database.ts";
import { OID_BYTES, type ReadObject } from "../objects/format.ts";
import {
  discard,
  OWN_PACK_PREFIX,
  type PackEntry,
  releasePacks,
  removePack,
  writePack,
} from "../objects/store.ts";
import type { Oid } from "../port.ts";
import { remove } from "../remove.ts";
import { takingTurns } from "../turns.ts";
import { deltaHeader, parseEntryHeader, readAt } from "./entries.ts";
import { type Change, changesSince, packHistory } from "./history.ts";
import { readIndex } from "./index_file.ts";

/** Ids are uniform, so a few of the 256 directories tell the number of loose objects. */
const SAMPLED_DIRECTORIES = ["17", "5b", "a0", "e4"];
const MAX_LOOSE_OBJECTS = 1024;
/** The user's own loose objects count in the sample, and must not cause a pack for each commit. */
const MIN_TIDIED_COMMITS = 32;
const ABANDONED_AFTER_MS = 60 * 60 * 1000;
/** Fewer packs than this are left alone. */
const MIN_MERGED_PACKS = 12;
/** A pack this large is never copied again. */
const MAX_MERGED_PACK_BYTES = 256 * 1024 * 1024;

/**
 * Packs what is due, unless another process is at it. `isBulky` says that the loose objects take
 * much room, however few they are. In a cache every object is ours, and a damaged file can go.
 */
export async function tidy(
  site: Disk,
  branch: string,
  readHead: () => Promise<Oid | undefined>,
  isBulky = false,
): Promise<void> {
  const workDir = `${dirname(site.stagingDir)}/tidy`;
  const disk = { ...site, stagingDir: `${workDir}/staging` };
  const isCache = !disk.isRepository;
  const sampled = SAMPLED_DIRECTORIES.flatMap((name) => listNames(`${disk.objectsDir}/${name}`));
  const isCrowded = sampled.length * 256 / SAMPLED_DIRECTORIES.length >= MAX_LOOSE_OBJECTS;
  if (!isCrowded && !isBulky && packsToMerge(disk).length === 0) return;
  using guard = tryGuard(disk, `${workDir}/guard`);
  if (guard === undefined) return;
  const { read, close } = openDatabase(disk.objectsDir, isCache ? discard : undefined);
  try {
    releasePacks(disk);
    if (isCache) removeAbandoned(site.stagingDir);
    const lastPacked = `${workDir}/${hash("sha1", branch)}`;
    // Read under the guard, the head is no older than the one that was packed last.
    const head = await readHead();
    const gained = head ? changesSince(read, head, readText(lastPacked)) : [];
    const changes = await Array.fromAsync(takingTurns(gained));
    if (head && (isBulky || isCache && isCrowded || changes.length >= MIN_TIDIED_COMMITS)) {
      await repack(disk, read, changes);
      releasePacks(disk);
      remove(lastPacked);
      writeNew(disk, lastPacked, Buffer.from(head)).close();
    }
    const packs = packsToMerge(disk);
    if (packs.length > 1) await mergePacks(disk, packs);
  } catch (error) {
    // Either `git gc` has taken the files over, or the cache has lost some and will fetch them.
    if (errnoOf(error) !== "ENOENT" && !(isCache && errnoOf(error) === "")) throw error;
  } finally {
    close();
    releasePacks(disk);
  }
}

/** Replaces the loose files and the small packs that hold `changes` with one pack. */
async function repack(disk: Disk, read: ReadObject, changes: Change[]): Promise<void> {
  const { objectsDir } = disk;
  const gained = new Set(
    changes.flatMap(({ commit, added }) => [commit, ...added.map(({ oid }) => oid)]),
  );
  const loose = disk.isRepository
    ? [...gained].filter((oid) => exists(loosePath(objectsDir, oid)))
    : listNames(objectsDir)
      .flatMap((prefix) => listNames(`${objectsDir}/${prefix}`).map((rest) => prefix + rest))
      .filter(isOid);
  const packs = packsWithin(disk, gained);
  const wanted = new Set([...loose, ...[...packs.values()].flat()]);
  if (wanted.size === 0) return;
  const entries = packHistory(changes, wanted, (oid) => read(oid) ?? gone(oid));
  retirePacks(disk, [...packs.keys()], await writePack(disk, wanted.size, entries));
  // Deleting is slow on some file systems, so it is left to another thread. A leftover harms nothing.
  for (const oid of loose) await Deno.remove(loosePath(objectsDir, oid)).catch(() => {});
}

function gone(oid: Oid): never {
  throw Object.assign(new Error(`${oid} is gone`), { code: "ENOENT" });
}

function removeAbandoned(stagingDir: string): void {
  for (const name of listNames(stagingDir)) {
    const modified = ifPresent(() => Deno.statSync(`${stagingDir}/${name}`))?.mtime?.getTime();
    if (Date.now() - (modified ?? Infinity) > ABANDONED_AFTER_MS) remove(`${stagingDir}/${name}`);
  }
}

/** The packs that Reprise may replace, smallest first, by their paths less extension. */
function ownPacks({ objectsDir }: Disk): { path: string; size: number }[] {
  if (isMaintainedByGit(objectsDir)) return [];
  return packPaths(objectsDir)
    // A listing can show a new pack and miss the `.keep` that was made before it.
    .filter((path) => basename(path).startsWith(OWN_PACK_PREFIX) && !exists(`${path}.keep`))
    .map((path) => ({ path, size: ifPresent(() => Deno.statSync(`${path}.pack`))?.size ?? 0 }))
    .filter(({ size }) => size > 0 && size < MAX_MERGED_PACK_BYTES)
    .sort((a, b) => a.size - b.size);
}

/** Those of Reprise's packs that hold nothing but some of `objects`, each with what it holds. */
function packsWithin(disk: Disk, objects: Set<Oid>): Map<string, Oid[]> {
  const packs = new Map<string, Oid[]>();
  for (const { path } of ownPacks(disk)) {
    using file = Deno.openSync(`${path}.idx`);
    try {
      const index = readIndex(file);
      if (index.count() > objects.size) continue;
      const held = index.rows(disk.format).map(({ oid }) => oid);
      if (held.every((oid) => objects.has(oid))) packs.set(path, held);
    } catch {
      // A damaged index is for a merge to name, and must not keep the loose objects from a pack.
    }
  }
  return packs;
}

/** The packs that are due to become one. */
function packsToMerge(disk: Disk): string[] {
  const packs = ownPacks(disk);
  if (packs.length < MIN_MERGED_PACKS) return [];
  // Afterwards each pack is at least twice the size of all smaller ones together.
  let [count, smaller] = [0, 0];
  packs.forEach(({ size }, i) => {
    if (size < 2 * smaller) count = i + 1;
    smaller += size;
  });
  return packs.slice(0, count).map(({ path }) => path);
}

/** Replaces packs with one that holds all their objects, copying entries without inflating them. */
async function mergePacks(disk: Disk, paths: string[]): Promise<void> {
  function damaged(path: string, cause: unknown): never {
    if (!disk.isRepository) discard(path);
    throw cause;
  }
  const packs = paths.map((path) => {
    using file = Deno.openSync(`${path}.idx`);
    try {
      return { path, rows: readIndex(file).rows(disk.format).sort((a, b) => a.offset - b.offset) };
    } catch (error) {
      return damaged(path, error);
    }
  });

  function* entries(): Generator<PackEntry> {
    const placed = new Map<Oid, number>();
    let position = 0;
    for (const { path, rows } of packs) {
      using file = Deno.openSync(`${path}.pack`);
      const end = file.statSync().size - OID_BYTES[disk.format];
      const oids = new Map(rows.map((row) => [row.offset, row.oid]));
      for (const [i, { oid, offset, crc }] of rows.entries()) {
        if (placed.has(oid)) continue;
        let bytes = readAt(file, offset, Math.max(0, (rows[i + 1]?.offset ?? end) - offset));
        if (crc32(bytes) !== crc) damaged(path, new Error(`${path}.pack is damaged`));
        const { base, size, length } = parseEntryHeader(bytes, offset, disk.format);
        if (typeof base === "number") {
          const distance = position - placed.get(oids.get(base)!)!;
          bytes = Buffer.concat([deltaHeader(size, distance), bytes.subarray(length)]);
        }
        placed.set(oid, position);
        position += bytes.length;
        yield [oid, bytes];
      }
    }
  }

  const count = new Set(packs.flatMap(({ rows }) => rows.map((row) => row.oid))).size;
  retirePacks(disk, paths, await writePack(disk, count, entries()));
}

/** Removes packs whose objects are all in the durable pack `merged`. */
function retirePacks({ objectsDir }: Disk, paths: string[], merged: string): void {
  // A `multi-pack-index` assigns each object to its newest pack, in whole seconds, and Git deletes
  // a pack that gets none. So the merged pack is made newer than those that it replaces.
  const times = paths.map((path) => Number(Deno.statSync(`${path}.pack`).mtime));
  const time = new Date(Math.max(Date.now(), Math.max(...times) + 1000));
  Deno.utimeSync(`${merged}.pack`, time, time);
  if (!isMaintainedByGit(objectsDir)) paths.forEach(removePack);
}

/** A `multi-pack-index` names packs, and `git maintenance`, which writes it, merges them itself. */
function isMaintainedByGit(objectsDir: string): boolean {
  return isLiveLock(`${objectsDir}/maintenance.lock`) ||
    ["", ".d"].some((suffix) => exists(`${objectsDir}/pack/multi-pack-index${suffix}`));
}
