/** Git's delta encoding: copy ranges of a base, and insert what is new. @module */

import { Buffer } from "node:buffer";

const MAX_INSERT_BYTES = 0x7f;
const MAX_COPY_BYTES = 0xffff;
/** It announces four bytes of offset and two of length. */
const COPY_OPCODE = 0b1011_1111;
const COPY_STEP_BYTES = 7;
const COMPARED_BLOCK_BYTES = 1024;

/** A shorter line costs less to compress than to copy, and may be in any file by chance. */
const MIN_COPIED_BYTES = 16;
/** A delta that copies a smaller share of its target is not worth a link in a chain. */
const MIN_COPIED_SHARE = 0.25;
/** A line is looked up by its length and this much of its start, which in a shard holds its key. */
const HASHED_BYTES = 64;
const LINE_FEED = 0x0a;

/** A range of bytes that a delta copies from its base, or takes from the target and holds itself. */
interface Piece {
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

/** Finds the base that shares the most with a target. Undefined means that none shares enough. */
export type LineDelta<Base> = (target: Buffer) => { base: Base; delta: Buffer } | undefined;

/** Indexes the lines of `bases`, so that other files can be encoded against them. */
export function lineDeltas<Base extends { body: Buffer }>(bases: Base[]): LineDelta<Base> {
  /** By a line's hash: a base that has the line, and where it starts there. */
  const lines = new Map<number, { base: Base; start: number }>();
  for (const base of bases) {
    forEachLine(base.body, (start, end, hash) => {
      if (end - start >= MIN_COPIED_BYTES) lines.set(hash, { base, start });
    });
  }
  return (target) => {
    const shared = new Map(bases.map((base) => [base, 0]));
    forEachLine(target, (start, end, hash) => {
      const base = lines.get(hash)?.base;
      if (base) shared.set(base, shared.get(base)! + end - start);
    });
    const [base, bytes = 0] = [...shared].sort(([, a], [, b]) => b - a)[0] ?? [];
    if (base === undefined || bytes < MIN_COPIED_SHARE * target.length) return undefined;

    const pieces: Piece[] = [];
    forEachLine(target, (start, end, hash) => {
      const [line, length] = [lines.get(hash), end - start];
      // A hash only suggests a line, and the bytes decide.
      const isCopied = line?.base === base &&
        target.subarray(start, end).equals(base.body.subarray(line.start, line.start + length));
      const [from, first] = isCopied ? ["base" as const, line.start] : ["target" as const, start];
      const last = pieces.at(-1);
      if (last?.from === from && last.end === first) last.end += length;
      else pieces.push({ from, start: first, end: first + length });
    });
    return { base, delta: encodeDelta(base.body, target, pieces) };
  };
}

/** Visits each line, with its line end. */
function forEachLine(
  bytes: Buffer,
  visit: (start: number, end: number, hash: number) => void,
): void {
  for (let start = 0; start < bytes.length;) {
    const end = Uint8Array.prototype.indexOf.call(bytes, LINE_FEED, start) + 1 || bytes.length;
    let hash = end - start;
    for (let at = Math.min(end, start + HASHED_BYTES) - 1; at >= start; at--) {
      hash = Math.imul(hash, 31) + bytes[at]! | 0;
    }
    visit(start, end, hash);
    start = end;
  }
}

/** The delta that builds `target` from its pieces, in order. */
function encodeDelta(base: Buffer, target: Buffer, pieces: Piece[]): Buffer {
  const parts = [encodeSize(base.length), encodeSize(target.length)];
  for (const { from, start, end } of pieces) {
    const most = from === "base" ? MAX_COPY_BYTES : MAX_INSERT_BYTES;
    for (let at = start; at < end; at += most) {
      const length = Math.min(most, end - at);
      if (from === "target") parts.push(Buffer.of(length), target.subarray(at, at + length));
      else {
        const step = Buffer.alloc(COPY_STEP_BYTES, COPY_OPCODE);
        step.writeUInt16LE(length, step.writeUInt32LE(at, 1));
        parts.push(step);
      }
    }
  }
  return Buffer.concat(parts);
}

/** A size in groups of seven bits, lowest first. */
export function encodeSize(size: number): Buffer {
  const bytes = [];
  for (; size >= 0x80; size = Math.floor(size / 128)) bytes.push(0x80 | size % 128);
  return Buffer.of(...bytes, size);
}
