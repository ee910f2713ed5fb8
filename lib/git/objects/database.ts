/** Reads an `objects` directory while other processes repack it. @module */

import { messageOf, RepriseError } from "../../protocol/errors.ts";
import { ifPresent, listNames } from "../files.ts";
import { openPack, type Pack, packCache } from "../packs/read.ts";
import type { Oid } from "../port.ts";
import { formatOf, type GitObject, hashObject } from "./format.ts";
import { loosePath, readLoose } from "./loose.ts";

/** An object can move from a file to a pack, and on to another pack, during one search. */
const SEARCHES = 4;

/** The objects of one repository. */
export interface Database {
  /** Reads an object and checks its hash. Undefined means that it is not there. */
  read(oid: Oid): GitObject | undefined;
  close(): void;
}

/**
 * Opens an `objects` directory. A damaged file is an error unless another copy is whole, or unless
 * `discard` is given: then that is told the file's path, and the object counts as absent.
 */
export function openDatabase(objectsDir: string, discard?: (path: string) => void): Database {
  const packs = new Map<string, Pack>();
  const cache = packCache();
  let listing = "";

  /** Follows the pack directory, and says whether it changed. */
  function rescan(): boolean {
    const paths = listNames(`${objectsDir}/pack`)
      .filter((name) => name.endsWith(".idx") && !name.startsWith("."))
      .map((name) => `${objectsDir}/pack/${name.slice(0, -".idx".length)}`);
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
    for (let search = 0; search < SEARCHES; search++) {
      // A miss in an open pack is cheaper than a miss in the file system.
      for (const [path, pack] of packs) {
        const packed = attempt(path, () => pack.read(oid));
        if (packed !== undefined) return packed;
      }
      const loose = attempt(loosePath(objectsDir, oid), () => readLoose(objectsDir, oid));
      if (loose !== undefined) return loose;
      if (!rescan() && search > 0) break;
    }
    if (damage !== undefined) throw new RepriseError("git_failed", damage, "git fsck");
    return undefined;
  }

  return { read, close: () => [...packs.keys()].forEach(forget) };
}
