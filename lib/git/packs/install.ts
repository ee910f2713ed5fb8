/**
 * The one way by which a pack enters an `objects` directory.
 *
 * `git repack -ad` deletes the packs that it found when it started, and copies from them only what
 * a ref reaches. It spares a pack that has a `.keep` file. So in a repository a new pack has one
 * from before it is visible until its writer has finished, which for a commit means that the ref
 * has moved.
 *
 * @module
 */

import { randomBytes } from "node:crypto";
import { createAt, type Disk, flush, moveInto, writeNew } from "../disk.ts";
import { listNames } from "../files.ts";
import { remove } from "../remove.ts";

/** Marks the packs that Reprise made, which are the only ones that it ever removes. */
export const OWN_PACK_PREFIX = "pack-reprise-";

const NAME_BYTES = 20;

/**
 * Durably moves `from.pack` and `from.idx` into place, and returns their new path, less extension.
 * In a repository the pack is kept until {@link releasePacks} is called for the same disk.
 */
export async function installPack(disk: Disk, from: string): Promise<string> {
  await flush([`${from}.pack`, `${from}.idx`]);
  // A name made from the content could be that of a pack which Git has already resolved to delete.
  const name = OWN_PACK_PREFIX + randomBytes(NAME_BYTES).toString("hex");
  const path = `${disk.objectsDir}/pack/${name}`;
  const changed: string[] = [];
  if (disk.isRepository) {
    // The note comes first, so that the next writer can release what a dead one kept.
    writeNew(disk, `${disk.stagingDir}/${name}`, new Uint8Array()).close();
    changed.push(...createAt(disk, path, () => Deno.writeTextFileSync(`${path}.keep`, "")));
  }
  // Readers find a pack by its index, so that comes last.
  changed.push(...moveInto(disk, `${from}.pack`, `${path}.pack`));
  changed.push(...moveInto(disk, `${from}.idx`, `${path}.idx`));
  await flush(changed);
  return path;
}

/** Hands Git the packs that were installed through this staging directory, and empties that. */
export function releasePacks({ objectsDir, stagingDir }: Disk): void {
  for (const name of listNames(stagingDir)) {
    if (name.startsWith(OWN_PACK_PREFIX)) remove(`${objectsDir}/pack/${name}.keep`);
    remove(`${stagingDir}/${name}`);
  }
}
