/** Drops the repositories that a verified push has made needless. @module */

import { join } from "node:path";
import { readText } from "../git/files.ts";
import { remove } from "../git/remove.ts";
import { readRefs } from "../outputs/push/head.ts";
import type { ClaimId } from "../protocol/types/mod.ts";
import type { Project } from "../project/project.ts";
import { claimRepoOf } from "./claim_repo.ts";
import {
  claimDir,
  claimsBefore,
  KEPT_REF,
  keptCommits,
  STAGED_REF,
  START_FILE,
  unlist,
} from "./kept.ts";
import { contains } from "./repository.ts";

/**
 * Removes a verified Claim's repository, and those of earlier Claims whose commits went with its
 * push. Commits that it passed over or left behind stay where `show` finds them, and are not offered again.
 */
export async function forget(project: Project, claim: ClaimId, work: string): Promise<void> {
  const claimRepo = claimRepoOf(project, claim);
  // The agent's own commit has the history that squashing or signing rewrote.
  const own = keptCommits(project, claim)?.commit;
  const staged = readText(join(claimRepo.gitDir, STAGED_REF))?.trim();
  const pushed = staged ?? own ?? readText(join(claimRepo.gitDir, START_FILE));
  for (const earlier of claimsBefore(project, work, claim)) {
    const kept = [...readRefs(claimDir(project, earlier), "refs/heads/").values()];
    const went = await Promise.all(
      kept.map((commit) => pushed && contains(claimRepo, pushed, commit)),
    );
    if (went.every(Boolean)) removeClaimRepo(project, earlier);
    unlist(project, work, earlier);
  }
  if (own === undefined || own === pushed) removeClaimRepo(project, claim);
  unlist(project, work, claim);
}

/** The ref goes first, so that a repository which is half removed offers nothing. */
function removeClaimRepo(project: Project, claim: ClaimId): void {
  remove(join(claimDir(project, claim), KEPT_REF));
  remove(claimDir(project, claim));
}
