import type { Buffer } from "node:buffer";
import { join } from "node:path";
import { constants, inflateSync } from "node:zlib";
import { ifPresent } from "../../../git/files.ts";
import { openDatabase } from "../../../git/objects/database.ts";
import { formatOf, parseCommit, parseTree, type Tree } from "../../../git/objects/format.ts";
import type { CommitInfo } from "../../../git/port.ts";
import { readSmall } from "../head.ts";

/** Enough of a loose object to inflate the header that gives its size. */
const LOOSE_HEADER_BYTES = 512;

/** The objects of a Git directory. Reading one that is not there throws. */
export interface Objects extends Disposable {
  has(oid: string): boolean;
  /** A commit at the edge of a shallow checkout has no parents. */
  commit(oid: string): CommitInfo;
  tree(oid: string): Tree;
  blob(oid: string): Buffer;
  blobBytes(oid: string): number;
}

/** Reads objects from a Git directory. */
export function openObjects(gitDir: string): Objects {
  const database = openDatabase(join(gitDir, "objects"));
  const shallow = new Set(readSmall(join(gitDir, "shallow"))?.split("\n"));
  const read = (oid: string): Buffer => database.read(oid)!.body;
  return {
    has: (oid) => database.read(oid) !== undefined,
    commit: (oid) => ({ ...parseCommit(oid, read(oid)), ...shallow.has(oid) && { parents: [] } }),
    tree: (oid) => parseTree(read(oid), formatOf(oid)),
    blob: read,
    blobBytes: (oid) => ifPresent(() => looseBytes(gitDir, oid)) ?? read(oid).length,
    [Symbol.dispose]: database.close,
  };
}

/** A blob that is too large must be refused without inflating it. */
function looseBytes(gitDir: string, oid: string): number {
  using file = Deno.openSync(join(gitDir, "objects", oid.slice(0, 2), oid.slice(2)));
  const start = new Uint8Array(LOOSE_HEADER_BYTES);
  const length = file.readSync(start) ?? 0;
  const header = inflateSync(start.subarray(0, length), { finishFlush: constants.Z_SYNC_FLUSH });
  return Number(header.toString("latin1", "blob ".length, header.indexOf(0)));
}
