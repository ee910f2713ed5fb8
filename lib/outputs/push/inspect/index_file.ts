/** Reads Git's index. isomorphic-git reads only version 2, and a sparse checkout has version 3. @module */

import type { Buffer } from "node:buffer";

/** Where the fields of an index entry start. Its flags follow the id. */
const AT = { seconds: 8, nanoseconds: 12, mode: 24, size: 36, oid: 40 };
const FLAG = { assumeValid: 0x8000, extended: 0x4000, skipWorktree: 0x4000 };
/** An extension starts with four letters and its length. */
const EXTENSION_HEADER_BYTES = 8;
/** The root's record in the cache of trees. Its count of entries is negative once it is out of date. */
const CACHED_ROOT = /^\0\d+ \d+\n/;
const MAX_CACHED_ROOT_BYTES = 32;

/** A tracked file as Git last saw it. */
export interface Indexed {
  path: string;
  mode: string;
  /** It is seldom needed, and slow to spell out for every file. */
  oid(): string;
  size: number;
  modifiedMs: number;
  /** Git does not look at the work tree for this entry. */
  isSkipped: boolean;
}

/** The entries of an index, and the tree that they make if Git has noted it. */
export function parseIndex(bytes: Buffer, oidBytes: number): { entries: Indexed[]; tree?: string } {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const entries: Indexed[] = [];
  let at = 12;
  for (let left = view.getUint32(8); left > 0; left--) {
    const oidAt = at + AT.oid;
    const flagsAt = oidAt + oidBytes;
    const flags = view.getUint16(flagsAt);
    const more = flags & FLAG.extended ? view.getUint16(flagsAt + 2) : undefined;
    const start = flagsAt + (more === undefined ? 2 : 4);
    const end = bytes.indexOf(0, start);
    entries.push({
      path: bytes.toString("utf8", start, end),
      mode: view.getUint32(at + AT.mode).toString(8),
      oid: () => bytes.toString("hex", oidAt, flagsAt),
      size: view.getUint32(at + AT.size),
      modifiedMs: view.getUint32(at + AT.seconds) * 1000 +
        Math.floor(view.getUint32(at + AT.nanoseconds) / 1e6),
      isSkipped: Boolean(flags & FLAG.assumeValid || (more ?? 0) & FLAG.skipWorktree),
    });
    // One to eight NULs pad an entry to a multiple of eight bytes.
    at += (end - at + 8) & ~7;
  }
  const extension = bytes.toString("latin1", at, at + 4);
  // A split or a sparse index does not list every file, and says so in an extension.
  const isWhole = !/link|sdir/.test(extension) && !bytes.includes("sdir\0", at);
  if (view.getUint32(4) > 3 || !isWhole) throw new RangeError("The index has an unknown form");
  const cache = bytes.subarray(at + EXTENSION_HEADER_BYTES);
  return { entries, tree: extension === "TREE" ? cachedRoot(cache, oidBytes) : undefined };
}

function cachedRoot(cache: Buffer, oidBytes: number): string | undefined {
  const record = CACHED_ROOT.exec(cache.toString("latin1", 0, MAX_CACHED_ROOT_BYTES))?.[0];
  return record && cache.toString("hex", record.length, record.length + oidBytes);
}
