/** Deltas between files that share whole lines in any order, as shards of a sorted table do. @module */

import type { Buffer } from "node:buffer";
import { encodeDelta, type Piece } from "./delta.ts";

/** A shorter line costs less to compress than to copy, and may be in any file by chance. */
const MIN_COPIED_BYTES = 16;
/** A delta that copies a smaller share of its target is not worth a link in a chain. */
const MIN_COPIED_SHARE = 0.25;

/** A file that others may be encoded against. */
export interface Base {
  body: Buffer;
}

/** Finds the base that shares the most with a target. Undefined means that none shares enough. */
export type LineDelta<B> = (target: Buffer) => { base: B; delta: Buffer } | undefined;

/** Indexes the lines of `bases`. */
export function lineDeltas<B extends Base>(bases: B[]): LineDelta<B> {
  const places = new Map<string, { base: B; start: number }>();
  for (const base of bases) {
    for (const [line, start] of linesOf(base.body)) {
      if (line.length >= MIN_COPIED_BYTES) places.set(line, { base, start });
    }
  }
  return (target) => {
    const lines = Array.from(
      linesOf(target),
      ([line, start]) => ({ start, length: line.length, place: places.get(line) }),
    );
    const shared = new Map<B, number>();
    for (const { place, length } of lines) {
      if (place !== undefined) shared.set(place.base, (shared.get(place.base) ?? 0) + length);
    }
    const [base, bytes = 0] = [...shared].sort(([, a], [, b]) => b - a)[0] ?? [];
    if (base === undefined || bytes < MIN_COPIED_SHARE * target.length) return undefined;

    const pieces: Piece[] = [];
    for (const line of lines) {
      const from = line.place?.base === base ? "base" : "target";
      const start = from === "base" ? line.place!.start : line.start;
      const last = pieces.at(-1);
      if (last?.from === from && last.end === start) last.end += line.length;
      else pieces.push({ from, start, end: start + line.length });
    }
    return { base, delta: encodeDelta(base.body, target, pieces) };
  };
}

/** Each line with its end, and where it starts. In Latin-1, a character is a byte. */
function* linesOf(bytes: Buffer): Generator<[line: string, start: number]> {
  const text = bytes.toString("latin1");
  for (let start = 0; start < text.length;) {
    const end = text.indexOf("\n", start) + 1 || text.length;
    yield [text.slice(start, end), start];
    start = end;
  }
}
