/** Removes a checkout, whose files can be many. @module */

import { join } from "node:path";
import { removeLarge } from "../git/remove.ts";

/** A disk that is told of each freed block makes each removal wait, and serves several as fast as one. */
const LANES = 8;
/** The search for directories to share among the lanes ends once it has this many, or is this deep. */
const ENOUGH_DIRECTORIES = 64;
const MAX_DEPTH_LEVELS = 4;

/** Removes a tree in which no program is still at work. No link is followed. */
export async function removeTree(root: string): Promise<void> {
  const stat = await Deno.lstat(root).catch(() => undefined);
  let parts = stat?.isDirectory ? [root] : [];
  for (let depth = 0; depth < MAX_DEPTH_LEVELS && parts.length < ENOUGH_DIRECTORIES; depth++) {
    parts = (await Promise.all(parts.map(divide))).flat();
  }
  const queue = parts.values();
  await Promise.all(Array.from({ length: LANES }, async () => {
    for (const part of queue) await Deno.remove(part, { recursive: true }).catch(() => {});
  }));
  // This takes the rest, and reports what cannot be removed.
  await removeLarge(root);
}

/** The directories in a directory, or else the directory itself. */
async function divide(dir: string): Promise<string[]> {
  const entries = await Array.fromAsync(Deno.readDir(dir)).catch(() => []);
  const inner = entries.filter(({ isDirectory }) => isDirectory).map(({ name }) => join(dir, name));
  return inner.length > 0 ? inner : [dir];
}
