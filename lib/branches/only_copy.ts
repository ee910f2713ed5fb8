/** Whether what is kept for a Claim exists anywhere else, and how to let go of it. @module */

import { dirname, join } from "node:path";
import { exists, listNames, readText } from "../git/files.ts";
import { tryGit } from "../git/program.ts";
import { remove, removeLarge } from "../git/remove.ts";
import { readRefs } from "../outputs/push/head.ts";
import { isRepriseError } from "../protocol/errors.ts";
import type { ClaimId } from "../protocol/types/mod.ts";
import type { Project } from "../project/project.ts";
import { claimDir, KEPT_REF, STAGED_REF, workDir } from "./kept.ts";
import { distinct, ownRepository, range } from "./repository.ts";

/**
 * False only if a branch or tag of the user's own repository holds every commit of the Claim, and
 * that repository has its LFS files too. What a verified Claim pushed is known to have arrived.
 */
export async function isOnlyCopy(
  project: Project,
  claim: ClaimId,
  isVerified: boolean,
): Promise<boolean> {
  const dir = claimDir(project, claim);
  const staged = readText(join(dir, STAGED_REF))?.trim();
  const heads = distinct(...readRefs(dir, "refs/heads/").values(), staged)
    .filter((commit) => !isVerified || commit !== staged);
  if (heads.length === 0) return false;
  if (!hasAllOf(join(dir, "lfs", "objects"), join(project.gitDir, "lfs", "objects"))) return true;
  try {
    const args = ["rev-list", "--max-count=1", "--stdin", "--not", "--branches", "--tags"];
    const call = { ...ownRepository(project), stdin: range(heads) };
    const { code, stdout } = await tryGit([...args, "--remotes"], call);
    return code !== 0 || stdout.length > 0;
  } catch (error) {
    if (isRepriseError(error, "git_missing")) return true;
    throw error;
  }
}

/** Whether `other` has each name that is under `path`. LFS names a file by its content. */
function hasAllOf(path: string, other: string): boolean {
  return listNames(path).every((name) =>
    exists(join(other, name)) && hasAllOf(join(path, name), join(other, name))
  );
}

/** Removes a Claim's repository, and takes the Claim off the list of whichever Work has it. */
export async function removeKept(project: Project, claim: ClaimId): Promise<void> {
  // The ref goes first, so that a repository which is half removed offers nothing.
  remove(join(claimDir(project, claim), KEPT_REF));
  await removeLarge(claimDir(project, claim));
  const lists = dirname(workDir(project, ""));
  for (const list of listNames(lists).map((name) => join(lists, name))) {
    remove(join(list, claim));
    if (listNames(list).length === 0) await Deno.remove(list).catch(() => {});
  }
}
