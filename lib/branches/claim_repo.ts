/** A Claim's own repository: takes the agent's objects in, and holds them until delivery. @module */

import { dirname, join } from "node:path";
import { flush } from "../git/disk.ts";
import { listNames } from "../git/files.ts";
import { formatOf } from "../git/objects/format.ts";
import type { Oid } from "../git/port.ts";
import { tryGit } from "../git/program.ts";
import { isRepriseError, RepriseError } from "../protocol/errors.ts";
import type { CheckoutView, ClaimId, ClaimView, PushOutput } from "../protocol/types/mod.ts";
import type { Project } from "../project/project.ts";
import { type Destination, fetchShallow } from "./destination.ts";
import { areCommitsAtHand } from "./direct_read.ts";
import { withPack } from "./export.ts";
import { claimDir, enlist, KEPT_REF, STAGED_REF, START_FILE, workDir } from "./kept.ts";
import { isAtHand, wholeHistory } from "./remote_history.ts";
import { readPack } from "./packs.ts";
import { refusal } from "./refusal.ts";
import { DURABLE, gitEnv, initBare, presentCommits, range, replaceFile } from "./repository.ts";
import { borrow, type Repository, resolve } from "./repository.ts";

/** The repository of a Claim, whether or not it exists. */
export function claimRepoOf(project: Project, claim: ClaimId): Repository {
  return {
    gitDir: claimDir(project, claim),
    env: gitEnv(project),
    // Larger blobs are streamed, which bounds memory.
    config: [DURABLE, ["core.bigFileThreshold", "16m"]],
  };
}

/** The ref that marks exactly this push as checked. */
export function preparedRef({ commit, tree, expected }: PushOutput): string {
  return `refs/prepared/${commit ?? tree}-${expected ?? "new"}`;
}

/** Makes the Claim's repository. It is listed under its Work first, so that it cannot be lost. */
export function createClaimRepo(project: Project, claim: ClaimView, commit: Oid): Repository {
  enlist(project, claim.work_id, claim.claim_id);
  const claimRepo = claimRepoOf(project, claim.claim_id);
  initBare(claimRepo.gitDir, formatOf(commit));
  return claimRepo;
}

/**
 * Gives the repository the commits that the checkout started with, from the destination and not from
 * the checkout. A cold machine downloads no history unless `extent` asks for it.
 */
export async function addStartingCommits(
  claimRepo: Repository,
  destination: Destination,
  bases: Oid[],
  extent: "least" | "whole",
): Promise<void> {
  if (bases.length === 0) return;
  if (extent === "least" && !isAtHand(destination, bases)) {
    try {
      return await fetchShallow(claimRepo, destination, bases, 1);
    } catch (error) {
      // An older server gives a commit that is not a head only as part of a head's history.
      if (!isRepriseError(error, "input_resolution")) throw error;
    }
  }
  borrow(claimRepo, await wholeHistory(destination, bases.toReversed()));
  if (areCommitsAtHand(claimRepo.gitDir, bases)) return;
  const walk = await tryGit(["rev-list", "--no-walk", "--stdin"], {
    ...claimRepo,
    stdin: range(bases),
  });
  if (walk.code === 0) return;
  const present = await presentCommits(claimRepo, bases);
  const lost = bases.filter((commit) => !present.has(commit));
  const named = (lost.length > 0 ? lost : bases).join(", ");
  throw new RepriseError("input_resolution", `The repository no longer has ${named}`);
}

/** Takes in a commit, less `known`. Every object is hashed again and must pass Git's fsck. */
export async function receive(
  claimRepo: Repository,
  checkout: CheckoutView,
  commit: Oid,
  known: Oid[],
): Promise<void> {
  const args = ["index-pack", "--stdin", "--fsck-objects"];
  const fault = await withPack(checkout, commit, known, (pack) => readPack(claimRepo, args, pack));
  if (fault !== undefined) throw refusal(`The checkout's objects are not sound: ${fault}`);
  // A tag would lead to a commit too, but a branch cannot point at one.
  if (await resolve(claimRepo, `${commit}^{commit}`) !== commit) {
    throw refusal(`The checkout has no commit ${commit}`);
  }
}

/** Records the staged commit, to be offered to the next Claim unless this one is verified. */
export function markKept(claimRepo: Repository, checkout: CheckoutView, commit: Oid): void {
  replaceFile(claimRepo.gitDir, START_FILE, checkout.commit ?? "");
  replaceFile(claimRepo.gitDir, STAGED_REF, `${commit}\n`);
  if (commit === checkout.commit || commit === checkout.tip) return;
  replaceFile(claimRepo.gitDir, KEPT_REF, `${commit}\n`);
}

/** Makes all that a Claim's repository holds, and the way to it, outlast a power cut. */
export function flushClaimRepo(project: Project, claim: ClaimView): Promise<void> {
  const under = (path: string): string[] => [
    path,
    ...listNames(path).flatMap((name) => under(join(path, name))),
  ];
  const above = (path: string): string[] =>
    path.length > project.gitDir.length ? [dirname(path), ...above(dirname(path))] : [];
  const roots = [claimDir(project, claim.claim_id), workDir(project, claim.work_id)];
  return flush(roots.flatMap((root) => [...under(root), ...above(root)]));
}
