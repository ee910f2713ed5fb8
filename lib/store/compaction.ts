import type { Replica } from "./replica.ts";

/** Whether the next Git commit starts the live file afresh: in any case, only if it has lines, or not. */
export type Compaction = "always" | "with_lines" | "never";

const MIN_THRESHOLD_BYTES = 196_608;
const MAX_THRESHOLD_BYTES = 524_288;
const COMMITS_PER_CHECKPOINT = 6;

/**
 * The size at which to compact. Every commit rewrites the live file, which argues for a small one,
 * but a checkpoint costs as much as several commits, so a busy writer lets the file grow further.
 */
export function compactionThreshold(appendedBytes: number): number {
  return Math.min(
    MAX_THRESHOLD_BYTES,
    Math.max(MIN_THRESHOLD_BYTES, COMMITS_PER_CHECKPOINT * appendedBytes),
  );
}

/** Decides about a checkpoint. There is never one directly after another. */
export function compactionOf(
  { head, root, live, liveBytes }: Replica & { live: Uint8Array },
  requested: boolean,
  thresholdBytes: number,
): Compaction {
  const onlyCheckpoint = root !== undefined && live.indexOf(0x0a) + 1 === live.length;
  if (head === undefined || onlyCheckpoint) return "never";
  if (requested) return "always";
  return liveBytes >= thresholdBytes ? "with_lines" : "never";
}
