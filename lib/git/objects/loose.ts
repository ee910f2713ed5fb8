/** Objects that are one compressed file each. @module */

import { Buffer } from "node:buffer";
import { deflateSync, inflateSync } from "node:zlib";
import { ifPresent } from "../files.ts";
import type { Oid } from "../port.ts";
import { type GitObject, objectHeader } from "./format.ts";

/** Options for zlib: the fastest level, and few output buffers for a typical file. */
export const ZLIB = { level: 1, chunkSize: 64 * 1024 } as const;

/** The file of a loose object. */
export function loosePath(objectsDir: string, oid: Oid): string {
  return `${objectsDir}/${oid.slice(0, 2)}/${oid.slice(2)}`;
}

/** The content of a loose object's file. */
export function encodeLoose(object: GitObject): Buffer {
  const bytes = Buffer.concat([objectHeader(object), object.body]);
  return deflateSync(bytes, { ...ZLIB, chunkSize: Math.min(ZLIB.chunkSize, bytes.length + 64) });
}

/** Reads a loose object, if it is there. The caller checks its hash. */
export function readLoose(objectsDir: string, oid: Oid): GitObject | undefined {
  const stored = ifPresent(() => Deno.readFileSync(loosePath(objectsDir, oid)));
  if (stored === undefined) return undefined;
  const bytes = inflateSync(stored);
  const type = bytes.toString("latin1", 0, bytes.indexOf(0x20)) as GitObject["type"];
  return { type, body: bytes.subarray(bytes.indexOf(0) + 1) };
}
