/** Finds the objects of delivered commits, for a person who wants to look at them. @module */

import { join } from "node:path";
import { initBare } from "../../git/disk.ts";
import { readLayout } from "../../git/local/repository.ts";
import { formatOf, type ObjectFormat } from "../../git/objects/format.ts";
import type { Oid } from "../../git/port.ts";
import { remove } from "../../git/remove.ts";
import type { Project } from "../../project/project.ts";
import { expecting, isRepriseError, RepriseError } from "../../protocol/errors.ts";
import type { Destination } from "../destination.ts";
import { isPartial } from "../own.ts";
import { objectsOf, packFiles, type Repository, repositoryAt } from "../repository.ts";

/** Each download adds a pack. With more than these, the cache starts again. */
const MAX_CACHED_PACKS = 64;

/** A repository, and a way to bring commits into it. */
export interface Objects {
  repository: Repository;
  /** Whether the commit is there now, with its history. */
  obtain(commit: Oid): Promise<boolean>;
}

/** Runs `use` on objects that include `commit`. Throws `input_resolution` if it cannot be had. */
export async function withObjects<T>(
  destination: Destination,
  commit: Oid,
  use: (objects: Objects) => Promise<T>,
): Promise<T> {
  const { isLocal, project } = destination;
  const cacheDir = join(project.stateDir, "cache", "diff.git");
  const repository = repositoryAt(project, isLocal ? project.gitDir : cacheDir);

  async function obtain(wanted: Oid): Promise<boolean> {
    if (await repository.hasCommits(wanted)) return true;
    if (isLocal) return false;
    const lost = await destination.fetchInto(repository, [wanted])
      .catch(expecting("input_resolution"));
    // Git tells a server only of the commits that a ref names.
    if (!lost) repository.setRef(`refs/fetched/${wanted}`, wanted);
    return !lost;
  }

  async function attempt(): Promise<T> {
    if (!isLocal) prepareCache(project, repository, formatOf(commit));
    if (await obtain(commit)) return await use({ repository, obtain });
    throw new RepriseError("input_resolution", `The repository no longer has the commit ${commit}`);
  }

  return await attempt().catch((error) => {
    if (isLocal || !isRepriseError(error, "git_failed")) throw error;
    // The user's `git gc` may have removed something that the cache had borrowed.
    remove(cacheDir);
    return attempt();
  });
}

/** It borrows from the user's clone, so that only what that lacks is downloaded. */
function prepareCache(project: Project, cache: Repository, format: ObjectFormat): void {
  if (packFiles(objectsOf(cache), ".pack").length > MAX_CACHED_PACKS) remove(cache.gitDir);
  initBare(cache.gitDir, format);
  const own = objectsOf(project);
  const isWhole = !own.shallow && !isPartial(own);
  if (isWhole && readLayout(project.gitDir).format === format) cache.borrow(own);
}
