/**
 * Keeps the objects of a commit safe from Git's housekeeping until a ref reaches them.
 *
 * A pack is safe because it is kept. Loose objects are cheaper to write, but they can be lost in
 * two ways. `git gc --prune=now` deletes those that no ref reached when it looked. And
 * `git maintenance` or `git gc --cruft` moves them into a pack, which a later repack drops.
 *
 * @module
 */

import type { Disk } from "../disk.ts";
import { exists, isLiveLock } from "../files.ts";
import type { NamedObject } from "../objects/format.ts";
import { loosePath } from "../objects/loose.ts";
import { storeLoose, storePacked } from "../objects/store.ts";
import type { Lifetime } from "../objects/zlib.ts";

/** From this many objects on, one pack costs less than flushing a file for each. */
const MIN_PACKED_OBJECTS = 12;

/** The objects that a ref is about to reach. */
export interface NewObjects {
  /** Makes them durable. */
  store(): Promise<void>;
  /** Stores them again if Git may have taken them. Call it just before and after the ref moves. */
  secure(): Promise<void>;
}

/** Prepares to store objects. The caller releases the packs once the ref has moved. */
export function newObjects(
  gitDir: string,
  disk: Disk,
  objects: NamedObject[],
  lifetime: Lifetime,
): NewObjects {
  let isPacked = objects.length >= MIN_PACKED_OBJECTS;
  const isLoose = ({ oid }: NamedObject): boolean => exists(loosePath(disk.objectsDir, oid));
  return {
    store: () => isPacked ? storePacked(disk, objects) : storeLoose(disk, objects, lifetime),
    async secure(): Promise<void> {
      // In this order, a gc that ends between the two looks has already done its harm.
      if (isPacked || !isLiveLock(`${gitDir}/gc.pid`) && objects.every(isLoose)) return;
      await storePacked(disk, objects);
      isPacked = true;
    },
  };
}
