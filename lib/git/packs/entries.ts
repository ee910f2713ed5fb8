/**
 * The entries of a pack as bytes. Each is read where it lies, so a pack of any size costs little
 * memory.
 *
 * @module
 */

import { Buffer } from "node:buffer";
import { inflateSync } from "node:zlib";
import {
  deflate,
  type GitObject,
  type Lifetime,
  type ObjectFormat,
  OID_BYTES,
} from "../objects/format.ts";
import { Recent } from "../objects/recent.ts";
import type { Oid } from "../port.ts";
import { applyDelta, encodeSize } from "./deltas.ts";

/** The signature, the version and the number of entries. */
export const PACK_HEADER_BYTES = 12;
/** Object types, in the order of their codes from 1. */
const PACK_TYPES: readonly GitObject["type"][] = ["commit", "tree", "blob", "tag"];
/** The code of a delta whose base is named by its distance. */
const OFFSET_DELTA = 6;
/** The code of a delta whose base is named by its id. */
const ID_DELTA = 7;

const MAX_ENTRY_HEADER_BYTES = 64;
const CACHED_BASE_BYTES = 8 * 1024 * 1024;
const CACHE_OVERHEAD_BYTES = 512;
/** Git makes no chain longer than 4,095, so a longer one is a cycle. */
const MAX_CHAIN_DELTAS = 10_000;

/** What precedes an entry's compressed data. */
interface EntryHeader {
  /** Undefined for a delta, which has a base instead: at an offset, or with an id. */
  type: GitObject["type"] | undefined;
  base: number | Oid | undefined;
  /** The inflated size of the data. */
  size: number;
  length: number;
}

/** What it takes to rebuild an object from a pack's entries. */
export interface PackSource {
  path: string;
  file: Deno.FsFile;
  cache: Recent<string, GitObject>;
  /** A delta's base: its offset in this pack, or the object itself. */
  base(oid: Oid): number | GitObject | undefined;
}

/** Recently rebuilt objects, which keep a walk along a chain of deltas linear. Packs can share it. */
export function packCache(): PackSource["cache"] {
  return new Recent(CACHED_BASE_BYTES);
}

/** Reads `length` bytes at an offset, or fewer at the end of the file. */
export function readAt(file: Deno.FsFile, offset: number, length: number): Buffer {
  const bytes = Buffer.allocUnsafe(length);
  let filled = 0;
  file.seekSync(offset, Deno.SeekMode.Start);
  while (filled < length) {
    const count = file.readSync(bytes.subarray(filled));
    if (count === null) break;
    filled += count;
  }
  return bytes.subarray(0, filled);
}

/** Reads the header of the entry that starts with these bytes, at `offset` in its pack. */
export function parseEntryHeader(
  header: Buffer,
  offset: number,
  format: ObjectFormat,
): EntryHeader {
  let at = 0;
  let byte = header.readUInt8(at++);
  const code = (byte >> 4) & 7;
  let size = byte & 0x0f;
  for (let scale = 16; byte >= 0x80; scale *= 128) {
    size += ((byte = header.readUInt8(at++)) & 0x7f) * scale;
  }
  let base: number | Oid | undefined;
  if (code === ID_DELTA) base = header.toString("hex", at, at += OID_BYTES[format]);
  if (code === OFFSET_DELTA) {
    let distance = -1;
    do {
      byte = header.readUInt8(at++);
      distance = (distance + 1) * 128 + (byte & 0x7f);
    } while (byte >= 0x80);
    base = offset - distance;
  }
  return { type: PACK_TYPES[code - 1], base, size, length: at };
}

/** Reads and inflates the entry at an offset. Its `length` is that of all that is stored. */
export function readEntry(
  file: Deno.FsFile,
  offset: number,
  format: ObjectFormat,
): EntryHeader & { data: Buffer } {
  const header = parseEntryHeader(readAt(file, offset, MAX_ENTRY_HEADER_BYTES), offset, format);
  const { type, base, size, length } = header;
  // The stored length is not recorded, so read the most that deflate can make of this size.
  const window = readAt(file, offset + length, size + Math.ceil(size / 7) + 128);
  const options = { info: true, chunkSize: size + 64, maxOutputLength: size + 1 };
  const { buffer: data, engine } = inflateSync(window, options) as unknown as {
    buffer: Buffer;
    engine: { bytesWritten: number };
  };
  if (data.length !== size || (type ?? base) === undefined) {
    throw new Error("a pack entry is malformed");
  }
  return { ...header, data, length: length + engine.bytesWritten };
}

/** The object at an offset. Undefined means that a base in its chain is unknown. */
export function rebuild(
  source: PackSource,
  offset: number,
  format: ObjectFormat,
): GitObject | undefined {
  const { path, file, cache } = source;
  const keep = (at: number, object: GitObject): GitObject =>
    cache.set(`${at} ${path}`, object, object.body.length + CACHE_OVERHEAD_BYTES);
  const chain: { at: number; delta: Buffer }[] = [];
  let next: number | GitObject | undefined = offset;
  while (typeof next === "number") {
    if (chain.length > MAX_CHAIN_DELTAS) throw new Error("a chain of deltas does not end");
    const at: number = next;
    next = cache.get(`${at} ${path}`);
    if (next !== undefined) break;
    const { type, base, data } = readEntry(file, at, format);
    // A whole blob is kept only once it has served as a base.
    if (type === "blob" && chain.length === 0) return { type, body: data };
    if (type !== undefined) next = keep(at, { type, body: data });
    else {
      chain.push({ at, delta: data });
      next = typeof base === "string" ? source.base(base) : base;
    }
  }
  return next && chain.reduceRight(
    ({ type, body }, { at, delta }) => keep(at, { type, body: applyDelta(body, delta) }),
    next,
  );
}

/** The start of a pack with `count` entries. */
export function packHeader(count: number): Buffer {
  const header = Buffer.alloc(PACK_HEADER_BYTES);
  header.write("PACK");
  header.writeUInt32BE(2, 4);
  header.writeUInt32BE(count, 8);
  return header;
}

/** An entry that holds a whole object. */
export function wholeEntry({ type, body }: GitObject, lifetime?: Lifetime): Buffer {
  const header = codeAndSize(PACK_TYPES.indexOf(type) + 1, body.length);
  return Buffer.concat([header, deflate(body, lifetime)]);
}

/** An entry that holds a delta. */
export function deltaEntry(delta: Buffer, base: Oid | number, lifetime?: Lifetime): Buffer {
  return Buffer.concat([deltaHeader(delta.length, base), deflate(delta, lifetime)]);
}

/** The header of a delta on the base with that id, or that many bytes before the entry. */
export function deltaHeader(size: number, base: Oid | number): Buffer {
  if (typeof base === "string") {
    return Buffer.concat([codeAndSize(ID_DELTA, size), Buffer.from(base, "hex")]);
  }
  const bytes = [base % 128];
  for (let rest = base; (rest = Math.floor(rest / 128)) > 0;) bytes.unshift(0x80 | --rest % 128);
  return Buffer.concat([codeAndSize(OFFSET_DELTA, size), Buffer.from(bytes)]);
}

function codeAndSize(code: number, size: number): Buffer {
  const [low, high] = [code << 4 | size % 16, Math.floor(size / 16)];
  return high === 0 ? Buffer.of(low) : Buffer.concat([Buffer.of(0x80 | low), encodeSize(high)]);
}
