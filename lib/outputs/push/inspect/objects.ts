import type { Buffer } from "node:buffer";
import fs from "node:fs";
import { join, resolve } from "node:path";
import { constants, inflateSync } from "node:zlib";
import { openDatabase } from "../../../git/objects/database.ts";
import { formatOf, parseCommit, parseTree, type Tree } from "../../../git/objects/format.ts";
import type { CommitInfo } from "../../../git/port.ts";

/** Enough of a loose object to inflate the header that gives its size. */
const LOOSE_HEADER_BYTES = 512;

/** The objects of a checkout, with those that it borrows from other repositories. */
export interface Objects extends Disposable {
  /** A commit at the edge of a shallow checkout has no parents. */
  commit(oid: string): CommitInfo;
  tree(oid: string): Tree;
  blobBytes(oid: string): number;
}

/** Reads objects from a Git directory. */
export function openObjects(gitdir: string): Objects {
  const own = join(gitdir, "objects");
  const borrowed = lines(join(own, "info", "alternates")).map((dir) => resolve(own, dir));
  const databases = [own, ...borrowed].map((dir) => openDatabase(dir));
  const shallow = new Set(lines(join(gitdir, "shallow")));

  function read(oid: string): Buffer {
    for (const database of databases) {
      const object = database.read(oid);
      if (object !== undefined) return object.body;
    }
    throw new RangeError(`The object ${oid} is missing`);
  }

  return {
    commit(oid): CommitInfo {
      const commit = parseCommit(oid, read(oid));
      return shallow.has(oid) ? { ...commit, parents: [] } : commit;
    },
    tree: (oid) => parseTree(read(oid), formatOf(oid)),
    blobBytes: (oid) => looseBytes(own, oid) ?? read(oid).length,
    [Symbol.dispose]: () => databases.forEach((database) => database.close()),
  };
}

/** A blob that is too large must be refused without inflating it. */
function looseBytes(objects: string, oid: string): number | undefined {
  const path = join(objects, oid.slice(0, 2), oid.slice(2));
  if (!fs.existsSync(path)) return undefined;
  using file = Deno.openSync(path);
  const start = new Uint8Array(LOOSE_HEADER_BYTES);
  const length = file.readSync(start) ?? 0;
  const header = inflateSync(start.subarray(0, length), { finishFlush: constants.Z_SYNC_FLUSH });
  return Number(header.toString("latin1", "blob ".length, header.indexOf(0)));
}

function lines(path: string): string[] {
  return fs.existsSync(path) ? fs.readFileSync(path, "utf8").split("\n").filter(Boolean) : [];
}
