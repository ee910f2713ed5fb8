/** Deltas between files that share whole lines in any order, as shards of a sorted table do. @module */

import type { Buffer } from "node:buffer";
import { encodeDelta, type Piece } from "./delta.ts";

/** A shorter line costs less to compress than to copy, and may be in any file by chance. */
const MIN_COPIED_BYTES = 16;
/** A delta that copies a smaller share of its target is not worth a link in a chain. */
const MIN_COPIED_SHARE = 0.25;

/** A line is looked up by its length and this much of its start, which in a shard holds its key. */
const HASHED_BYTES = 64;
const LINE_FEED = 0x0a;

/** A file that others may be encoded against. */
export interface Base {
  body: Buffer;
}

/** Finds the base that shares the most with a target. Undefined means that none shares enough. */
export type LineDelta<B> = (target: Buffer) => { base: B; delta: Buffer } | undefined;

/**
 * Indexes the lines of `bases`. It makes no string or object for a line, since the lines of a long
 * run would leave the collector tens of megabytes.
 */
export function lineDeltas<B extends Base>(bases: B[]): LineDelta<B> {
  /** From a line's hash to the index of a base that has it, and to where it starts there. */
  const [owners, starts] = [new Map<number, number>(), new Map<number, number>()];
  for (const [index, { body }] of bases.entries()) {
    forEachLine(body, (start, end, hash) => {
      if (end - start < MIN_COPIED_BYTES) return;
      owners.set(hash, index);
      starts.set(hash, start);
    });
  }
  return (target) => {
    const shared = bases.map(() => 0);
    forEachLine(target, (start, end, hash) => {
      if (owners.has(hash)) shared[owners.get(hash)!]! += end - start;
    });
    const best = shared.reduce((best, bytes, index) => bytes > shared[best]! ? index : best, 0);
    const base = bases[best];
    if (base === undefined || shared[best]! < MIN_COPIED_SHARE * target.length) return undefined;

    const pieces: Piece[] = [];
    forEachLine(target, (start, end, hash) => {
      const length = end - start;
      const at = owners.get(hash) === best ? starts.get(hash)! : -1;
      // A hash only suggests a line, and the bytes decide.
      const isCopied = at >= 0 &&
        target.subarray(start, end).equals(base.body.subarray(at, at + length));
      const [from, first] = isCopied ? ["base" as const, at] : ["target" as const, start];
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
