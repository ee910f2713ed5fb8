/** Drops the repositories that a verified push has made needless. @module */

import { join } from "node:path";
import { readText } from "../git/files.ts";
import { remove } from "../git/remove.ts";
import type { ClaimId } from "../protocol/types/mod.ts";
import type { Project } from "../project/project.ts";
import { claimRepoOf } from "./claim_repo.ts";
import { claimDir, claimsBefore, KEPT_REF, keptCommits, START_FILE, unlist } from "./kept.ts";
import { contains } from "./repository.ts";

/**
 * Removes a verified Claim's repository, and those of earlier Claims whose commits went with its
 * push. Commits that it passed over stay where `show` finds them, and are not offered again.
 */
export async function forget(project: Project, claim: ClaimId, work: string): Promise<void> {
  const claimRepo = claimRepoOf(project, claim);
  // The agent's own commit has the history that squashing or signing rewrote.
  const pushed = keptCommits(project, claim)?.commit ??
    readText(join(claimRepo.gitDir, START_FILE));
  for (const earlier of claimsBefore(project, work, claim)) {
    const kept = keptCommits(project, earlier);
    if (kept === undefined || pushed && await contains(claimRepo, pushed, kept.commit)) {
      removeClaimRepo(project, earlier);
    }
    unlist(project, work, earlier);
  }
  removeClaimRepo(project, claim);
  unlist(project, work, claim);
}

/** The ref goes first, so that a repository which is half removed offers nothing. */
function removeClaimRepo(project: Project, claim: ClaimId): void {
  remove(join(claimDir(project, claim), KEPT_REF));
  remove(claimDir(project, claim));
}
