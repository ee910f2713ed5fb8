/** Compression with few and small buffers, since a busy writer makes thousands a second. @module */

import { Buffer } from "node:buffer";
import { deflateSync, inflateSync } from "node:zlib";

const MIN_CHUNK_BYTES = 64;
const MAX_CHUNK_BYTES = 1024 * 1024;
/** A ledger shrinks to between these fractions of its size. */
const [BEST_RATIO, WORST_RATIO] = [5, 2];

/** Compresses at the fastest level. */
export function deflate(bytes: Uint8Array): Buffer {
  return deflateSync(bytes, { level: 1, chunkSize: chunkFor(bytes.length / WORST_RATIO) });
}

/** Undoes {@link deflate}. */
export function inflate(bytes: Uint8Array): Buffer {
  return inflateSync(bytes, { chunkSize: chunkFor(bytes.length * BEST_RATIO) });
}

/**
 * Frees a buffer that nothing else refers to. The collector lets 64 MB of them pile up in a loop
 * that allocates little else. Small ones share their memory, and are left to it.
 */
export function free(bytes: Uint8Array): void {
  if (bytes.length > Buffer.poolSize) (bytes.buffer as ArrayBuffer).transfer(0);
}

function chunkFor(expectedBytes: number): number {
  return Math.min(MAX_CHUNK_BYTES, MIN_CHUNK_BYTES + Math.ceil(expectedBytes));
}
