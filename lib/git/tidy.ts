/**
 * Packs a branch's loose objects. A file is removed only after a durable pack holds its object, so
 * nothing is ever lost, reachable or not. Publishers take no part and never wait.
 *
 * @module
 */

import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import { type Disk, makeDirectory, share, tryGuard } from "./disk.ts";
import { errnoOf, exists, ifPresent, listNames, readText } from "./files.ts";
import { isOid } from "./locate.ts";
import { type Database, openDatabase } from "./objects/database.ts";
import { type GitObject, hashObject, parseCommit, parseTree, TREE_MODE } from "./objects/format.ts";
import { loosePath, readLoose } from "./objects/loose.ts";
import { free } from "./objects/zlib.ts";
import { makeDelta } from "./packs/delta.ts";
import { deltaEntry, wholeEntry } from "./packs/encode.ts";
import { releasePacks } from "./packs/install.ts";
import { mergePacks, packsToMerge } from "./packs/merge.ts";
import { takeTurns, writePack } from "./packs/write.ts";
import type { Oid } from "./port.ts";
import { remove } from "./remove.ts";

/** Ids are uniform, so a few of the 256 directories tell the number of loose objects. */
const SAMPLED_DIRECTORIES = ["17", "5b", "a0", "e4"];
const MAX_LOOSE_OBJECTS = 1024;
/** The user's own loose objects count in the sample, and must not cause a pack for each commit. */
const MIN_TIDIED_COMMITS = 32;
const ABANDONED_AFTER_MS = 60 * 60 * 1000;

/** Where to tidy. */
export interface TidySite {
  disk: Disk;
  /** Holds the guard, temporary files and the last head that was packed. */
  workDir: string;
  /** Given for a cache, where every object is ours and a damaged file can go. */
  discard?: (path: string) => void;
}

/** Packs what is due. It does nothing while another process is at it. */
export async function tidy(
  { disk: shared, workDir, discard }: TidySite,
  branch: string,
  head: () => Promise<Oid | undefined>,
): Promise<void> {
  const disk = { ...shared, stagingDir: `${workDir}/staging` };
  const sampled = SAMPLED_DIRECTORIES.flatMap((name) => listNames(`${disk.objectsDir}/${name}`));
  const crowded = sampled.length * 256 / SAMPLED_DIRECTORIES.length >= MAX_LOOSE_OBJECTS;
  if (!crowded && packsToMerge(disk).length === 0) return;
  using guard = tryGuard(disk, `${workDir}/guard`);
  if (guard === undefined) return;
  const database = openDatabase(disk.objectsDir, discard);
  try {
    releasePacks(disk);
    if (discard) removeAbandoned(shared.stagingDir);
    const tip = crowded ? await head() : undefined;
    if (tip !== undefined) {
      const marker = `${workDir}/${createHash("sha1").update(branch).digest("hex")}`;
      const { commits, loose } = await findLoose(disk, database, tip, readText(marker));
      if (discard) { for (const oid of allLoose(disk)) loose.set(oid, loose.get(oid) ?? ""); }
      if (discard || commits >= MIN_TIDIED_COMMITS) {
        await packLoose(disk, database, loose);
        releasePacks(disk);
        makeDirectory(disk, workDir);
        remove(marker);
        Deno.writeTextFileSync(marker, tip);
        share(disk, marker);
      }
    }
    const packs = packsToMerge(disk);
    if (packs.length > 1) await mergePacks(disk, packs, discard);
  } catch (error) {
    // Either `git gc` has taken the files over, or the cache has lost some and will fetch them.
    if (errnoOf(error) !== "ENOENT" && !(discard && errnoOf(error) === "")) throw error;
  } finally {
    database.close();
    releasePacks(disk);
  }
}

/** The loose objects of the commits after `packedHead`, newest first, each with its path. */
async function findLoose(
  { objectsDir, format }: Disk,
  database: Database,
  head: Oid,
  packedHead: string | undefined,
): Promise<{ commits: number; loose: Map<Oid, string> }> {
  const loose = new Map<Oid, string>();
  const seen = new Set<Oid>();
  const turn = takeTurns();

  function visit(oid: Oid, path: string, isTree: boolean): void {
    if (seen.has(oid)) return;
    seen.add(oid);
    if (!exists(loosePath(objectsDir, oid))) return;
    loose.set(oid, path);
    const tree = isTree ? database.read(oid) : undefined;
    for (const [name, entry] of tree ? parseTree(tree.body, format) : []) {
      visit(entry.oid, `${path}/${name}`, entry.mode === TREE_MODE);
    }
  }

  let commits = 0;
  for (let oid: Oid | undefined = head; oid !== undefined && oid !== packedHead; commits++) {
    const commit = database.read(oid);
    if (commit === undefined) break;
    const { tree, parents } = parseCommit(oid, commit.body);
    visit(oid, "commit", false);
    visit(tree, "tree", true);
    oid = parents[0];
    await turn();
  }
  return { commits, loose };
}

function allLoose({ objectsDir }: Disk): Oid[] {
  return listNames(objectsDir)
    .flatMap((prefix) => listNames(`${objectsDir}/${prefix}`).map((rest) => prefix + rest))
    .filter(isOid);
}

/** An older version of a log is a prefix of the newest, so each becomes a delta of a few bytes. */
async function packLoose(disk: Disk, database: Database, loose: Map<Oid, string>): Promise<void> {
  if (loose.size === 0) return;
  await writePack(disk, loose.size, async (sink) => {
    for (const versions of Map.groupBy(loose.keys(), (oid) => loose.get(oid)).values()) {
      let base: { object: GitObject; offset: number } | undefined;
      for (const oid of versions) {
        const object = readUnshared(disk, database, oid);
        const delta = base?.object.type === object.type && makeDelta(base.object.body, object.body);
        const offset = sink.offset();
        const entry = delta ? deltaEntry(delta, offset - base!.offset) : wholeEntry(object);
        await sink.add(oid, entry);
        const spent = delta ? object : base?.object;
        if (!delta) base = { object, offset };
        for (const bytes of spent ? [entry, spent.body] : [entry]) free(bytes);
      }
      free(base!.object.body);
    }
  });
  // Deleting is slow on some file systems, so it is left to another thread. A leftover harms nothing.
  for (const oid of loose.keys()) {
    await Deno.remove(loosePath(disk.objectsDir, oid)).catch(() => {});
  }
}

/** An object in a buffer that no cache holds. If its file is damaged, a pack may have a copy. */
function readUnshared({ objectsDir, format }: Disk, database: Database, oid: Oid): GitObject {
  try {
    const object = readLoose(objectsDir, oid);
    if (object !== undefined && hashObject(object, format) === oid) return object;
  } catch {
    // The database names the damage, if there is no sound copy.
  }
  const copy = database.read(oid);
  if (copy === undefined) throw Object.assign(new Error(`${oid} is gone`), { code: "ENOENT" });
  return { ...copy, body: Buffer.from(copy.body) };
}

function removeAbandoned(stagingDir: string): void {
  for (const name of listNames(stagingDir)) {
    const modified = ifPresent(() => Deno.statSync(`${stagingDir}/${name}`))?.mtime?.getTime();
    if (Date.now() - (modified ?? Infinity) > ABANDONED_AFTER_MS) remove(`${stagingDir}/${name}`);
  }
}
