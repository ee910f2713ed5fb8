/**
 * Git's index. isomorphic-git reads only version 2, and a sparse checkout has version 3.
 *
 * @module
 */
import { Buffer } from "node:buffer";
import { hashObject, type ObjectFormat, OID_BYTES } from "../../../git/objects/format.ts";

const HEADER_BYTES = 12;
/** Where the fields of an entry start. Its flags follow the id. */
const AT = { seconds: 8, nanoseconds: 12, mode: 24, size: 36, oid: 40 };
const ASSUME_VALID = 0x8000;
const EXTENDED = 0x4000;
const SKIP_WORKTREE = 0x4000;
const TREE_MODE = 0o40000;

/** A tracked file as Git last saw it. */
export interface IndexEntry {
  /** The bytes of the path, one to a character, as it need not be UTF-8. */
  rawPath: string;
  mode: number;
  size: number;
  modifiedMs: number;
  oid: string;
  /** Git does not look at the work tree for this entry. */
  skipped: boolean;
}

/** The entries of an index, in its order. It throws on a form that it does not know. */
export function parseIndex(bytes: Buffer, format: ObjectFormat): IndexEntry[] {
  if (![2, 3].includes(bytes.readUInt32BE(4))) throw new RangeError("Unknown index version");
  const entries: IndexEntry[] = [];
  let at = HEADER_BYTES;
  for (let left = bytes.readUInt32BE(8); left > 0; left--) {
    const field = (offset: number): number => bytes.readUInt32BE(at + offset);
    const flagsAt = at + AT.oid + OID_BYTES[format];
    const flags = bytes.readUInt16BE(flagsAt);
    const extended = flags & EXTENDED ? bytes.readUInt16BE(flagsAt + 2) : undefined;
    const start = flagsAt + (extended === undefined ? 2 : 4);
    const end = bytes.indexOf(0, start);
    if (end === -1) throw new RangeError("The index is cut short");
    entries.push({
      rawPath: bytes.toString("latin1", start, end),
      mode: field(AT.mode),
      size: field(AT.size),
      modifiedMs: field(AT.seconds) * 1000 + Math.floor(field(AT.nanoseconds) / 1e6),
      oid: bytes.toString("hex", at + AT.oid, flagsAt),
      skipped: (flags & ASSUME_VALID) !== 0 || ((extended ?? 0) & SKIP_WORKTREE) !== 0,
    });
    // One to eight NULs pad an entry to a multiple of eight bytes.
    at += (end - at + 8) & ~7;
  }
  for (; at < bytes.length - OID_BYTES[format]; at += 8 + bytes.readUInt32BE(at + 4)) {
    if (bytes.toString("latin1", at, at + 4) === "link") throw new RangeError("A split index");
  }
  return entries;
}

/** The id of the tree that committing the index would write. It needs no object to be read. */
export function treeOfIndex(entries: IndexEntry[], format: ObjectFormat): string {
  let next = 0;
  const build = (prefix: string): string => {
    const rows: Buffer[] = [];
    while (entries[next]?.rawPath.startsWith(prefix)) {
      const entry = entries[next]!;
      const [name, below] = entry.rawPath.slice(prefix.length).split("/", 2);
      // A sparse index lists an absent directory as one entry, whose path ends in a slash.
      const [mode, oid] = below
        ? [TREE_MODE, build(`${prefix}${name}/`)]
        : [entry.mode, entries[next++]!.oid];
      rows.push(Buffer.from(`${mode.toString(8)} ${name}\0`, "latin1"), Buffer.from(oid, "hex"));
    }
    return hashObject({ type: "tree", body: Buffer.concat(rows) }, format);
  };
  return build("");
}
