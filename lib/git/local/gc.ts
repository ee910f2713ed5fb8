/**
 * Keeps a new commit from a `git gc` that is under way. With `--prune=now`, that deletes every loose
 * object and every earlier pack that the refs did not reach when it looked at them.
 *
 * @module
 */

import type { Disk } from "../disk.ts";
import { ifPresent } from "../files.ts";
import type { NamedObject } from "../objects/format.ts";
import { storePacked } from "../objects/store.ts";

/** The age at which Git itself takes `gc.pid` to be a leftover. */
const MAX_GC_MS = 12 * 60 * 60 * 1000;

/**
 * Stores a second copy of the objects if `git gc` is running, in a pack that it must keep. Returns
 * the file that says so, which the caller removes once a ref reaches them.
 */
export async function shieldFromGc(
  gitDir: string,
  disk: Disk,
  objects: NamedObject[],
): Promise<string | undefined> {
  const started = ifPresent(() => Deno.statSync(`${gitDir}/gc.pid`))?.mtime;
  if (!started || Date.now() - started.getTime() > MAX_GC_MS) return undefined;
  // In another order the pack gets another name than a first copy, which may be doomed already.
  return `${await storePacked(disk, objects.toReversed(), { keep: true })}.keep`;
}
