/** A partial clone lacks the files of commits that its user has never checked out. @module */

import { join } from "node:path";
import { listNames } from "../git/files.ts";
import type { Oid } from "../git/port.ts";
import { runGit, tryGit } from "../git/program.ts";
import type { Project } from "../project/project.ts";
import { distinct, gitLines, objectsOf, type ObjectSource, ownRepository } from "./repository.ts";
import { range, withScratch } from "./repository.ts";

/** Whether objects may be absent because a remote has promised them. */
export function isPartial({ objectsDir }: ObjectSource): boolean {
  return listNames(join(objectsDir, "pack")).some((name) => name.endsWith(".promisor"));
}

/**
 * Has Git download what it takes to check the first commit out and to merge the others into it, as
 * it would for the user. A checkout has no remote, so it could not ask for them later.
 */
export async function completeCommits(project: Project, [first, ...others]: Oid[]): Promise<void> {
  if (first === undefined || !isPartial(objectsOf(project.gitDir))) return;
  const own = ownRepository(project);
  const commits = [first, ...others];
  for (const other of others) {
    const { stdout } = await tryGit(["merge-base", "--all", first, other], own);
    commits.push(...stdout.toString().split("\n").filter(Boolean));
  }
  const walk = ["rev-list", "--stdin", "--no-walk", "--objects", "--quiet", "--missing=print"];
  const asked = new Set<Oid>();
  // A tree that arrives may name more that is missing.
  while (true) {
    const lines = await gitLines(walk, { ...own, stdin: range(distinct(...commits)) });
    const missing = lines.map((line) => line.slice("?".length)).filter((oid) => !asked.has(oid));
    if (missing.length === 0) return;
    for (const oid of missing) asked.add(oid);
    // This command asks for all that it lacks at once, where most would ask object by object.
    await withScratch((dir) =>
      runGit(["pack-objects", "--quiet", "--window=0", join(dir, "unused")], {
        ...own,
        stdin: range(missing),
      })
    );
  }
}
