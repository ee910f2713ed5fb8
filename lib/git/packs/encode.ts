/** The bytes of a pack. @module */

import { Buffer } from "node:buffer";
import { deflateSync } from "node:zlib";
import type { GitObject } from "../objects/format.ts";
import { ZLIB } from "../objects/loose.ts";
import type { Oid } from "../port.ts";
import { encodeSize } from "./delta.ts";
import { ID_DELTA, OFFSET_DELTA, PACK_HEADER_BYTES, PACK_TYPES } from "./entry.ts";

/** The start of a pack with `count` entries. */
export function packHeader(count: number): Buffer {
  const header = Buffer.alloc(PACK_HEADER_BYTES);
  header.write("PACK");
  header.writeUInt32BE(2, 4);
  header.writeUInt32BE(count, 8);
  return header;
}

/** An entry that holds a whole object. */
export function wholeEntry({ type, body }: GitObject): Buffer {
  return entry(PACK_TYPES.indexOf(type) + 1, Buffer.alloc(0), body);
}

/** An entry that holds a delta, on the base with that id or that many bytes before the entry. */
export function deltaEntry(delta: Buffer, base: Oid | number): Buffer {
  if (typeof base === "string") return entry(ID_DELTA, Buffer.from(base, "hex"), delta);
  const bytes = [base % 128];
  for (let rest = base; (rest = Math.floor(rest / 128)) > 0;) bytes.unshift(0x80 | --rest % 128);
  return entry(OFFSET_DELTA, Buffer.from(bytes), delta);
}

function entry(code: number, base: Buffer, data: Buffer): Buffer {
  const [low, high] = [code << 4 | data.length % 16, Math.floor(data.length / 16)];
  const size = high === 0 ? [Buffer.of(low)] : [Buffer.of(0x80 | low), encodeSize(high)];
  return Buffer.concat([...size, base, deflateSync(data, ZLIB)]);
}
