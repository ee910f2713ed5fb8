/**
 * Reads a few small objects without starting `git`, which takes some milliseconds each time. This is
 * only a short cut: whatever is not found here, the caller asks of `git`, whose answer stands.
 *
 * @module
 */

import { join, resolve } from "node:path";
import { readText } from "../git/files.ts";
import { openDatabase } from "../git/objects/database.ts";
import type { GitObject } from "../git/objects/format.ts";
import type { Oid } from "../git/port.ts";

/** One run of `git` reads more than this many sooner. */
const MAX_OBJECTS = 8;

/** The objects, if the repository or one that it borrows from has a sound copy of them all. */
export function readDirectly(gitDir: string, oids: Oid[]): GitObject[] | undefined {
  if (oids.length > MAX_OBJECTS) return undefined;
  const own = join(gitDir, "objects");
  const borrowed = readText(join(own, "info", "alternates"))?.split("\n").filter(Boolean) ?? [];
  const databases = [own, ...borrowed].map((dir) => openDatabase(resolve(own, dir)));
  try {
    const objects = oids.map((oid) =>
      databases.values().map((database) => database.read(oid)).find(Boolean)
    );
    return objects.every((object) => object !== undefined) ? objects : undefined;
  } catch {
    return undefined;
  } finally {
    for (const database of databases) database.close();
  }
}

/**
 * Whether each id is seen to name a commit. False proves nothing. It loads each object whole, so it
 * must not get an id that an agent chose, which could name a blob of any size.
 */
export function areCommitsAtHand(gitDir: string, oids: Oid[]): boolean {
  return readDirectly(gitDir, oids)?.every(({ type }) => type === "commit") ?? false;
}
