/**
 * Where the commits of undelivered Claims are. Each Claim has a bare repository of its own, so that
 * activations share no lock, and forgetting one is removing a directory. It holds the agent's objects,
 * or a landing's, until they are delivered.
 *
 * @module
 */

import { dirname, join } from "node:path";
import { flush, initBare } from "../../git/disk.ts";
import { exists, listNames, readText } from "../../git/files.ts";
import { isOid } from "../../git/locate.ts";
import { formatOf } from "../../git/objects/format.ts";
import type { Oid } from "../../git/port.ts";
import { remove } from "../../git/remove.ts";
import { readRefs } from "../../outputs/push/head.ts";
import type { Project } from "../../project/project.ts";
import { sha256 } from "../../protocol/canonical.ts";
import type { ClaimId, ClaimView, PushOutput } from "../../protocol/types/mod.ts";
import { DURABLE, type Repository, repositoryAt } from "../repository.ts";

type Place = Pick<Project, "stateDir">;

/** Commits that a Claim made, which nothing has verified. `git fetch WHERE REF` gets them. */
export interface KeptCommits {
  commit: Oid;
  /** The path of the repository that holds them. */
  where: string;
  ref: string;
  /** The refs of what the agent left elsewhere: on other branches, or in its stash. */
  other_refs?: string[];
}

/** In a Claim's repository: the branch with the agent's last commit, or its edits on top of that. */
export const KEPT_BRANCH = "unverified";
export const KEPT_REF = `refs/heads/${KEPT_BRANCH}`;
/** In a Claim's repository: the commit that it asked to push, if the branch above lacks that. */
export const STAGED_BRANCH = "staged";
/** In a Claim's repository: the agent's own commit that it asked to push. */
export const STAGED_REF = "refs/staged";
/** In a Claim's repository: the commit at which its checkout started. */
export const START_FILE = "started-at";

/** In a Claim's repository: the ref that marks exactly this push as checked. */
export function preparedRef({ commit, tree, expected }: PushOutput): string {
  return `refs/prepared/${commit ?? tree}-${expected ?? "new"}`;
}

/** The directory of a Claim's repository. */
export function claimDir({ stateDir }: Place, claim: ClaimId): string {
  return join(stateDir, "branches", "claims", `${claim}.git`);
}

/** The repository of a Claim, whether or not it exists. */
export function claimRepoOf(project: Project, claim: ClaimId): Repository {
  // Larger blobs are streamed, which bounds memory.
  const config = [DURABLE, ["core.bigFileThreshold", "16m"] as const];
  return repositoryAt(project, claimDir(project, claim)).with({ config });
}

/** Makes the Claim's repository. It is listed under its Work first, so that it cannot be lost. */
export function createClaimRepo(project: Project, claim: ClaimView, commit: Oid): Repository {
  enlist(project, claim.work_id, claim.claim_id);
  const claimRepo = claimRepoOf(project, claim.claim_id);
  initBare(claimRepo.gitDir, formatOf(commit));
  return claimRepo;
}

/** Makes all that a Claim's repository holds, and the way to it, outlast a power cut. */
export function flushClaimRepo(project: Project, claim: ClaimView): Promise<void> {
  const under = (
    path: string,
  ): string[] => [path, ...listNames(path).flatMap((name) => under(join(path, name)))];
  const above = (path: string): string[] =>
    path.length > project.gitDir.length ? [dirname(path), ...above(dirname(path))] : [];
  const roots = [claimDir(project, claim.claim_id), workDir(project, claim.work_id)];
  return flush(roots.flatMap((root) => [...under(root), ...above(root)]));
}

/** The commit that a ref or a file of a Claim's repository names. */
export function readMark(project: Place, claim: ClaimId, name: string): Oid | undefined {
  return readText(join(claimDir(project, claim), name))?.trim() || undefined;
}

/** The commits that are kept for a Claim, if any are. */
export function keptCommits(project: Place, claim: ClaimId): KeptCommits | undefined {
  const commit = readMark(project, claim, KEPT_REF) ?? "";
  if (!isOid(commit)) return undefined;
  const where = claimDir(project, claim);
  const others = [...readRefs(where, "refs/heads/").keys()].filter((name) => name !== KEPT_BRANCH);
  const other_refs = others.sort().map((name) => `refs/heads/${name}`);
  return { commit, where, ref: KEPT_REF, ...others.length > 0 && { other_refs } };
}

/** The file that names the place of a Claim's checkout, if that had to be kept as it was. */
export function keptDirectoryFile({ stateDir }: Place, claim: ClaimId): string {
  return join(stateDir, "branches", "directories", claim);
}

/** The checkout of a Claim whose work could not be kept as commits, if it is still there. */
export function keptDirectory(project: Place, claim: ClaimId): string | undefined {
  const path = readText(keptDirectoryFile(project, claim));
  return path !== undefined && exists(path) ? path : undefined;
}

/** The newest commits that a failed Claim left undelivered, if this one is to be offered any. */
export function keptToOffer(
  project: Place,
  { work_id, claim_id, replaces, resume }: ClaimView,
): KeptCommits & { claim: ClaimId; start: Oid | undefined } | undefined {
  // A rewind or a fork starts from an earlier Claim, so undelivered commits are not meant for it.
  if (replaces && replaces.claim_id === undefined) {
    for (const claim of listNames(workDir(project, replaces.work_id))) {
      enlist(project, work_id, claim);
      unlist(project, replaces.work_id, claim);
    }
  }
  // A delivery may have been verified only after its checkout was kept.
  for (const { yield_result } of [resume, replaces?.resume ?? resume]) {
    if (yield_result) unlist(project, work_id, yield_result.claim_id);
  }
  for (const claim of claimsBefore(project, work_id, claim_id)) {
    const kept = keptCommits(project, claim);
    if (kept) return { ...kept, claim, start: readMark(project, claim, START_FILE) };
  }
}

/** A directory with an empty file for each failed Claim, whose commits the next is offered. */
export function workDir({ stateDir }: Place, work: string): string {
  return join(stateDir, "branches", "work", sha256(work));
}

function enlist(project: Place, work: string, claim: ClaimId): void {
  Deno.mkdirSync(workDir(project, work), { recursive: true });
  Deno.writeTextFileSync(join(workDir(project, work), claim), "");
}

/** Takes a Claim off a Work's list, so that its commits are offered no more. */
export function unlist(project: Place, work: string, claim: ClaimId): void {
  strikeOff(workDir(project, work), claim);
}

/** Takes a Claim off the list in a directory, and removes a list that is then empty. */
export function strikeOff(list: string, claim: ClaimId): void {
  remove(join(list, claim));
  try {
    Deno.removeSync(list);
  } catch {
    // There never was a directory, or another Claim has something in it.
  }
}

/** The Claims on a Work's list that came before this one, newest first. */
export function claimsBefore(project: Place, work: string, claim: ClaimId): ClaimId[] {
  const order = (id: ClaimId): number => Number(id.slice(1));
  return listNames(workDir(project, work)).filter((id) => order(id) < order(claim))
    .sort((a, b) => order(b) - order(a));
}
