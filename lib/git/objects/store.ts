/** Puts objects on disk. Nothing here moves a ref. @module */

import { type Disk, finishAll, flush, moveInto, writeNew, writeNewDurably } from "../disk.ts";
import { wholeEntry } from "../packs/encode.ts";
import { type PackOptions, writePack } from "../packs/write.ts";
import type { NamedObject } from "./format.ts";
import { encodeLoose, loosePath } from "./loose.ts";

/** From this many objects on, one pack costs less than a file for each. */
export const MIN_PACKED_OBJECTS = 100;
/** That point comes sooner when each file must be flushed. */
const MIN_DURABLY_PACKED_OBJECTS = 12;

/** Stores objects so that they survive a power cut. The caller clears the staging directory. */
export async function storeDurably(disk: Disk, objects: NamedObject[]): Promise<void> {
  if (objects.length >= MIN_DURABLY_PACKED_OBJECTS) return void await storePacked(disk, objects);
  const staged = (object: NamedObject): string => `${disk.stagingDir}/${object.oid}`;
  await finishAll(
    objects.map((object) => writeNewDurably(disk, staged(object), () => encodeLoose(object))),
  );
  // An existing copy is replaced: it may be damaged, or old enough for `git gc` to prune.
  await flush(objects.flatMap((o) => moveInto(disk, staged(o), loosePath(disk.objectsDir, o.oid))));
}

/** Stores objects in a cache, where a torn file costs only a fetch. */
export async function storeDisposably(disk: Disk, objects: NamedObject[]): Promise<void> {
  if (objects.length >= MIN_PACKED_OBJECTS) return void await storePacked(disk, objects);
  for (const object of objects) {
    const staged = `${disk.stagingDir}/${crypto.randomUUID()}`;
    writeNew(disk, staged, encodeLoose(object)).close();
    moveInto(disk, staged, loosePath(disk.objectsDir, object.oid));
  }
}

/** Durably stores objects as one pack. Returns its path, less extension. */
export function storePacked(
  disk: Disk,
  objects: NamedObject[],
  options?: PackOptions,
): Promise<string> {
  return writePack(disk, objects.length, async (sink) => {
    for (const object of objects) await sink.add(object.oid, wholeEntry(object));
  }, options);
}
