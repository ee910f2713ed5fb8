/** Finds Git LFS pointers, and copies their contents from one store to another. @module */

import { createHash } from "node:crypto";
import { basename, dirname, join } from "node:path";
import { flush } from "../../git/disk.ts";
import { exists, listNames, onDisk } from "../../git/files.ts";
import type { Oid } from "../../git/port.ts";
import { remove } from "../../git/remove.ts";
import { isFileWithin } from "../../outputs/push/head.ts";
import {
  contentsPath,
  MAX_POINTER_BYTES,
  parsePointer,
  type Pointer,
} from "../../outputs/push/lfs.ts";
import type { Repository } from "../repository.ts";

/** No pointer is shorter, as it spells out a version and a digest. */
const MIN_POINTER_BYTES = 100;

/** The store of a Git directory, or of an export. */
export function storeIn(dir: string): string {
  return join(dir, "lfs");
}

/** The pointers among some objects, by the ids of their blobs. */
export async function pointersAmong(
  repository: Repository,
  objects: Oid[],
): Promise<Map<Oid, Pointer>> {
  const blobs = (await repository.describe([...new Set(objects)])).filter(({ type, bytes }) =>
    type === "blob" && bytes >= MIN_POINTER_BYTES && bytes <= MAX_POINTER_BYTES
  ).map(({ oid }) => oid);
  return new Map((await repository.readObjects(blobs)).flatMap((body, index) => {
    const pointer = parsePointer(body!);
    return pointer === undefined ? [] : [[blobs[index]!, pointer]];
  }));
}

/** Copies what the pointers in a range of commits stand for, as far as the stores in `from` have it. */
export async function copyNewContents(
  repository: Repository,
  commits: string[],
  from: string[],
  to: string,
): Promise<void> {
  const stores = from.map(storeIn).filter((store) => exists(join(store, "objects")));
  if (stores.length === 0) return;
  for (const pointer of await pointersIn(repository, commits)) {
    await copyContents(pointer, stores, storeIn(to));
  }
}

/** The pointers that a range of commits adds. */
export async function pointersIn(repository: Repository, commits: string[]): Promise<Pointer[]> {
  const args = ["rev-list", "--stdin", "--objects", "--no-object-names"];
  const objects = await repository.lines(args, commits);
  return [...(await pointersAmong(repository, objects)).values()];
}

/** Copies every file of the store in `from` that is what its name says. */
export async function copyAllContents(from: string, to: string): Promise<void> {
  const below = (dir: string): string[] => listNames(dir).map((name) => join(dir, name));
  for (const path of below(join(storeIn(from), "objects")).flatMap(below).flatMap(below)) {
    const pointer = { oid: basename(path), size: Deno.lstatSync(path).size };
    await copyContents(pointer, [storeIn(from)], storeIn(to));
  }
}

/** Whether a store has a plain file of the right size for the contents. */
export function hasContents(store: string, pointer: Pointer): boolean {
  const path = contentsPath(store, pointer);
  return isFileWithin(path, pointer.size) && Deno.statSync(path).size === pointer.size;
}

/**
 * Gives a store the contents, from the first of `from` whose copy hashes right. False means that none
 * does. A `durable` copy outlasts a power cut.
 */
export async function copyContents(
  pointer: Pointer,
  from: string[],
  to: string,
  durable = false,
): Promise<boolean> {
  if (hasContents(to, pointer)) return true;
  const target = contentsPath(to, pointer);
  for (const store of from.filter((store) => hasContents(store, pointer))) {
    const staged = join(to, "tmp", crypto.randomUUID());
    const isSound = await onDisk(to, async () => {
      Deno.mkdirSync(dirname(staged), { recursive: true });
      if (await copyHashing(contentsPath(store, pointer), staged) !== pointer.oid) return false;
      if (durable) await flush([staged]);
      Deno.mkdirSync(dirname(target), { recursive: true });
      Deno.renameSync(staged, target);
      const folders = [dirname(target), dirname(dirname(target)), join(to, "objects"), to];
      if (durable) await flush([...folders, dirname(to)]);
      return true;
    }).finally(() => remove(staged));
    if (isSound) return true;
  }
  return false;
}

async function copyHashing(from: string, to: string): Promise<string> {
  const hash = createHash("sha256");
  const hashing = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, output): void {
      hash.update(chunk);
      output.enqueue(chunk);
    },
  });
  using source = await Deno.open(from);
  await Deno.writeFile(to, source.readable.pipeThrough(hashing));
  return hash.digest("hex");
}
