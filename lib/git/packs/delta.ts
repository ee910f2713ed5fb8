/** Git's delta encoding: copy ranges of a base, and insert what is new. @module */

import { Buffer } from "node:buffer";

const MAX_INSERT_BYTES = 0x7f;
const MAX_COPY_BYTES = 0xffff;
/** It announces four bytes of offset and two of length. */
const COPY_OPCODE = 0b1011_1111;
const COPY_STEP_BYTES = 7;
const COMPARED_BLOCK_BYTES = 1024;

/** A range of bytes that a delta copies from its base, or takes from the target and holds itself. */
export interface Piece {
  from: "base" | "target";
  start: number;
  end: number;
}

/** Rebuilds an object from its base. */
export function applyDelta(base: Buffer, delta: Buffer): Buffer {
  let at = 0;
  function size(): number {
    for (let value = 0, scale = 1;; scale *= 128) {
      const byte = delta.readUInt8(at++);
      value += (byte & 0x7f) * scale;
      if (byte < 0x80) return value;
    }
  }
  function operand(present: number, width: number): number {
    let value = 0;
    for (let i = 0; i < width; i++) if (present & (1 << i)) value += delta[at++]! * 256 ** i;
    return value;
  }
  if (size() !== base.length) throw new Error("a delta does not fit its base");
  const result = Buffer.allocUnsafe(size());
  let filled = 0;
  while (at < delta.length) {
    const opcode = delta[at++]!;
    if (opcode < 0x80) filled += delta.copy(result, filled, at, at += opcode);
    else {
      const start = operand(opcode, 4);
      filled += base.copy(result, filled, start, start + (operand(opcode >> 4, 3) || 0x10000));
    }
  }
  if (filled !== result.length) throw new Error("a delta is cut short");
  return result;
}

/**
 * Encodes `target` as the start and the end that it shares with `base`, which is all that a growing
 * log or a tree with one changed entry needs. Undefined means that under half is shared.
 */
export function makeDelta(base: Buffer, target: Buffer): Buffer | undefined {
  const limit = Math.min(base.length, target.length);
  let start = 0;
  for (let next = COMPARED_BLOCK_BYTES; next <= limit; next += COMPARED_BLOCK_BYTES) {
    if (base.compare(target, start, next, start, next) !== 0) break;
    start = next;
  }
  while (start < limit && base[start] === target[start]) start++;
  let end = 0;
  while (end < limit - start && base[base.length - 1 - end] === target[target.length - 1 - end]) {
    end++;
  }
  if (2 * (start + end) <= target.length) return undefined;
  return encodeDelta(base, target, [
    { from: "base", start: 0, end: start },
    { from: "target", start, end: target.length - end },
    { from: "base", start: base.length - end, end: base.length },
  ]);
}

/** The delta that builds `target` from its pieces, in order. */
export function encodeDelta(base: Buffer, target: Buffer, pieces: Piece[]): Buffer {
  const header = Buffer.concat([encodeSize(base.length), encodeSize(target.length)]);
  const sizeOf = ({ from, start, end }: Piece): number =>
    from === "base"
      ? COPY_STEP_BYTES * Math.ceil((end - start) / MAX_COPY_BYTES)
      : end - start + Math.ceil((end - start) / MAX_INSERT_BYTES);
  const delta = Buffer.alloc(pieces.reduce((sum, piece) => sum + sizeOf(piece), header.length));
  let at = header.copy(delta);
  for (const { from, start, end } of pieces) {
    const most = from === "base" ? MAX_COPY_BYTES : MAX_INSERT_BYTES;
    for (let next = start; next < end; next += most) {
      const length = Math.min(most, end - next);
      if (from === "base") {
        at = delta.writeUInt8(COPY_OPCODE, at);
        at = delta.writeUInt32LE(next, at);
        at = delta.writeUInt16LE(length, at);
      } else {
        at = delta.writeUInt8(length, at);
        at += target.copy(delta, at, next, next + length);
      }
    }
  }
  return delta;
}

/** A size in groups of seven bits, lowest first. */
export function encodeSize(size: number): Buffer {
  const bytes = [];
  for (; size >= 0x80; size = Math.floor(size / 128)) bytes.push(0x80 | size % 128);
  return Buffer.of(...bytes, size);
}
