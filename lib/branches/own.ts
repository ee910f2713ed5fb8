/**
 * Reads the user's own repository. Git's transport is never pointed at it, because `safe.directory`
 * and the settings for serving others would then refuse or hide what the user can plainly see.
 *
 * @module
 */

import { join } from "node:path";
import { readLayout } from "../git/local/layout.ts";
import type { Oid } from "../git/port.ts";
import { tryGit } from "../git/program.ts";
import type { Project } from "../project/project.ts";
import { borrow, gitEnv, gitLines, initBare, objectsOf, ownRepository } from "./repository.ts";
import { resolve, withScratch } from "./repository.ts";

/** Refs by their full names. */
export interface Refs {
  ids: Map<string, Oid>;
  /** What each symbolic ref stands for. */
  links: Map<string, string>;
}

/** The remote's default branch, as a clone records it. */
export const ORIGIN_HEAD = "refs/remotes/origin/HEAD";

/** The branches, {@link ORIGIN_HEAD}, and the link from HEAD. */
export async function ownRefs(project: Project): Promise<Refs> {
  const format = "--format=%(objectname)\t%(refname)\t%(symref)\t%(HEAD)";
  const args = ["for-each-ref", format, "refs/heads/", ORIGIN_HEAD];
  const { ids, links }: Refs = { ids: new Map(), links: new Map() };
  for (const line of await gitLines(args, ownRepository(project))) {
    const [oid = "", name = "", link, mark] = line.split("\t");
    ids.set(name, oid);
    if (link) links.set(name, link);
    if (mark === "*") links.set("HEAD", name);
  }
  return { ids, links };
}

/** The commit that a revision names in the work tree where Reprise runs, which has its own HEAD. */
export function ownCommit(project: Project, revision: string): Promise<Oid | undefined> {
  const { root, gitDir } = project;
  const repository = {
    gitDir: root === gitDir ? gitDir : join(root, ".git"),
    env: gitEnv(project),
  };
  return resolve(repository, `${revision}^{commit}`);
}

/** One of the user's settings, read as a path if `type` says so. */
export async function ownSetting(
  project: Project,
  key: string,
  type?: "path",
): Promise<string | undefined> {
  const args = ["config", ...type ? [`--type=${type}`] : [], "--get", key];
  const { code, stdout } = await tryGit(args, ownRepository(project));
  return code === 0 ? stdout.toString().trim() : undefined;
}

/** Runs `use` with the path of a repository that can serve all of the user's objects. */
export function withStandIn<T>(project: Project, use: (path: string) => Promise<T>): Promise<T> {
  return withScratch((gitDir) => {
    initBare(gitDir, readLayout(project.gitDir).format);
    borrow({ gitDir }, objectsOf(project.gitDir));
    return use(gitDir);
  });
}
