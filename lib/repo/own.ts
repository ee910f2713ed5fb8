/** Reads the user's own repository, and its settings. @module */

import { join } from "node:path";
import type { Oid } from "../git/port.ts";
import { readSettings, type Setting } from "../git/program.ts";
import type { Project } from "../project/project.ts";
import {
  identity,
  objectsOf,
  type ObjectSource,
  PACK_OBJECTS,
  packFiles,
  type Repository,
  repositoryAt,
  REPRISE,
  scratchDir,
} from "./repository.ts";

/** The remote's default branch, as a clone records it. */
export const ORIGIN_HEAD = "refs/remotes/origin/HEAD";

/** The user's own repository. */
export function ownRepository(project: Project): Repository {
  return repositoryAt(project, project.gitDir);
}

/** Each work tree has its own HEAD. */
function workTreeRepository(project: Project): Repository {
  const { root, gitDir } = project;
  return repositoryAt(project, root === gitDir ? gitDir : join(root, ".git"));
}

/** The commit that a revision names in the work tree where Reprise runs. */
export function ownCommit(project: Project, revision: string): Promise<Oid | undefined> {
  return workTreeRepository(project).resolve(`${revision}^{commit}`);
}

/** The branch that is checked out in the work tree where Reprise runs, by its full name. */
export async function ownHeadRef(project: Project): Promise<string | undefined> {
  return (await workTreeRepository(project).query(["symbolic-ref", "--quiet", "HEAD"]))[0];
}

/** The default branch of `origin`, named as a target is, such as `origin/main`. */
export async function originsDefault(project: Project): Promise<string | undefined> {
  return (await ownRepository(project).query(["symbolic-ref", "--quiet", "--short", ORIGIN_HEAD]))[
    0
  ];
}

/** One of the user's settings. `options` may say which type it has. */
export async function ownSetting(
  project: Project,
  key: string,
  ...options: string[]
): Promise<string | undefined> {
  return (await ownRepository(project).answer(["config", ...options, "--get", key]))?.trim();
}

/** The user's settings whose keys match a pattern. */
export function ownSettings(project: Project, pattern: string): Promise<Setting[]> {
  return readSettings(["--get-regexp", pattern], ownRepository(project).call);
}

/** The repository, made to commit as the user, if Git has been told who that is. */
export async function asUser(project: Project, repository: Repository): Promise<Repository> {
  const user = new Map(await ownSettings(project, "^user\\.(name|email)$"));
  const [NAME, EMAIL] = [user.get("user.name") || REPRISE.NAME, user.get("user.email")];
  return EMAIL ? repository.with({ env: identity({ NAME, EMAIL }) }) : repository;
}

/** Whether the source is a partial clone, which lacks the files of commits that it never checked out. */
export function isPartial(source: ObjectSource): boolean {
  return packFiles(source, ".promisor").length > 0;
}

/**
 * Has Git download what it takes to check the first commit out and to merge the others into it, as
 * it would for the user. A checkout has no remote, so it could not ask for them later.
 */
export async function completeCommits(project: Project, [first, ...others]: Oid[]): Promise<void> {
  if (first === undefined || !isPartial(objectsOf(project))) return;
  const own = ownRepository(project);
  const commits = [first, ...others];
  for (const other of others) {
    const bases = await own.answer(["merge-base", "--all", first, other]);
    commits.push(...bases?.trim().split("\n") ?? []);
  }
  const walk = ["rev-list", "--stdin", "--no-walk", "--objects", "--quiet", "--missing=print"];
  const asked = new Set<Oid>();
  // A tree that arrives may name more that is missing.
  while (true) {
    const lines = await own.lines(walk, commits);
    const missing = lines.map((line) => line.slice("?".length)).filter((oid) => !asked.has(oid));
    if (missing.length === 0) return;
    for (const oid of missing) asked.add(oid);
    // This command asks for all that it lacks at once, where most would ask object by object.
    using scratch = scratchDir();
    await own.run([...PACK_OBJECTS, join(scratch.path, "unused")], missing);
  }
}
