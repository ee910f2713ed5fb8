/** What a landing has changed on its target, or would change if it were made now. @module */

import { formatOf } from "../../git/objects/format.ts";
import type { Oid } from "../../git/port.ts";
import type { Project } from "../../project/project.ts";
import { openHome } from "../destination.ts";
import { mergeOwnChange, type OwnChange } from "../land/own_change.ts";
import { Merger } from "../land/trees.ts";
import { objectsOf, type Repository, scratchRepository } from "../repository.ts";
import { withObjects } from "./objects.ts";
import type { OwnChanges } from "./own_changes.ts";
import { readFiles, readSubjects } from "./read.ts";

/** A Work's change and its target. */
export interface Landing {
  branch: string;
  change: OwnChange;
  /** The landing commit, once there is one. */
  commit?: Oid;
}

/**
 * Runs `use` on the files that the landing changes. Undefined if there is no landing to show: the
 * target is not there, has the change already, or conflicts with it.
 */
export async function withLandingChanges<T>(
  project: Project,
  { branch, change, commit }: Landing,
  use: (changes: OwnChanges, repository: Repository) => Promise<T>,
): Promise<T | undefined> {
  const home = await openHome(project);
  return await withObjects(home, change.pin, async ({ repository, obtain }) => {
    const head = commit ?? await home.headOf(branch);
    if (head === undefined || !await obtain(head)) return undefined;
    for (const earlier of change.landings) await obtain(earlier.commit);
    // A merge writes objects, and the user's repository is only to be read.
    using scratch = scratchRepository(project, formatOf(head), objectsOf(repository));
    const merger = new Merger(scratch, home);
    const from = commit === undefined ? head : await merger.resolve(`${commit}^`);
    const merged = from && await mergeOwnChange(merger, from, change);
    if (!merged || !merged.isClean) return undefined;
    const comparison = { from, to: commit ?? merged.tree };
    const { files, isCut } = await readFiles(merger, comparison);
    if (files.length === 0) return undefined;
    const commits = await readSubjects(merger, change.pin, [merged.excluded]);
    return await use({ comparison, commits, files, isCut }, merger);
  });
}
