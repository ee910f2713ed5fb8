/** Reads an `objects` directory while other processes repack it. @module */

import { inflateSync } from "node:zlib";
import { messageOf, RepriseError } from "../../protocol/errors.ts";
import { ifPresent, listNames } from "../files.ts";
import { packCache, type PackSource, rebuild } from "../packs/entries.ts";
import { readIndex } from "../packs/index_file.ts";
import type { Oid } from "../port.ts";
import { formatOf, type GitObject, hashObject, type ReadObject } from "./format.ts";

/** An object can move from a file to a pack, and on to another pack, during one search. */
const SEARCHES = 4;

/** Objects, and the files that are held open to read them. */
export interface Database {
  read: ReadObject;
  close(): void;
}

/**
 * Opens an `objects` directory, and checks the hash of all that is read. A damaged file is an error
 * unless another copy is whole, or unless `discard` is given: then that is told the file's path, and
 * the object counts as absent.
 */
export function openDatabase(objectsDir: string, discard?: (path: string) => void): Database {
  const packs = new Map<string, Database>();
  const cache = packCache();
  let listing = "";

  /** Follows the pack directory, and says whether it changed. */
  function rescan(): boolean {
    const paths = packPaths(objectsDir);
    for (const path of packs.keys()) if (!paths.includes(path)) forget(path);
    for (const path of paths) {
      const pack = packs.get(path) ?? ifPresent(() => openPack(path, cache));
      if (pack !== undefined) packs.set(path, pack);
    }
    const before = listing;
    listing = `${paths.sort()} ${packs.size}`;
    return listing !== before;
  }

  function forget(path: string): void {
    packs.get(path)?.close();
    packs.delete(path);
    listing = "";
  }

  function read(oid: Oid): GitObject | undefined {
    let damage: string | undefined;
    function attempt(path: string, source: () => GitObject | undefined): GitObject | undefined {
      try {
        const object = source();
        if (object === undefined || hashObject(object, formatOf(oid)) === oid) return object;
        throw new Error("its hash does not match");
      } catch (error) {
        if (discard === undefined) {
          damage = `Cannot read object ${oid} from ${path}: ${messageOf(error)}`;
        } else {
          forget(path);
          discard(path);
        }
      }
    }
    const file = loosePath(objectsDir, oid);
    for (let search = 0; search < SEARCHES; search++) {
      // A miss in an open pack is cheaper than a miss in the file system.
      for (const [path, pack] of packs) {
        const packed = attempt(path, () => pack.read(oid));
        if (packed !== undefined) return packed;
      }
      const loose = attempt(file, () => ifPresent(() => readLoose(file)));
      if (loose !== undefined) return loose;
      if (!rescan() && search > 0) break;
    }
    if (damage !== undefined) throw new RepriseError("git_failed", damage, "git fsck");
    return undefined;
  }

  return { read, close: () => [...packs.keys()].forEach(forget) };
}

/** The file of a loose object. */
export function loosePath(objectsDir: string, oid: Oid): string {
  return `${objectsDir}/${oid.slice(0, 2)}/${oid.slice(2)}`;
}

/** The paths of the packs that have an index, less extension. */
export function packPaths(objectsDir: string): string[] {
  return listNames(`${objectsDir}/pack`)
    .filter((name) => name.endsWith(".idx") && !name.startsWith("."))
    .map((name) => `${objectsDir}/pack/${name.slice(0, -".idx".length)}`);
}

function readLoose(path: string): GitObject {
  const bytes = inflateSync(Deno.readFileSync(path));
  const type = bytes.toString("latin1", 0, bytes.indexOf(0x20)) as GitObject["type"];
  return { type, body: bytes.subarray(bytes.indexOf(0) + 1) };
}

/** An open pack stays readable after `git gc` has removed its files. */
function openPack(path: string, cache: PackSource["cache"]): Database {
  using undo = new DisposableStack();
  const file = undo.use(Deno.openSync(`${path}.pack`));
  const { find } = readIndex(undo.use(Deno.openSync(`${path}.idx`)));
  const files = undo.move();
  return {
    read(oid): GitObject | undefined {
      const offset = find(oid);
      if (offset === undefined) return undefined;
      const object = rebuild({ path, file, cache, base: find }, offset, formatOf(oid));
      if (object === undefined) throw new Error("a delta has no base");
      return object;
    },
    close: () => files.dispose(),
  };
}
