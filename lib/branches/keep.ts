/** Keeps the commits that a Claim made and did not deliver. @module */

import { join } from "node:path";
import { exists } from "../git/files.ts";
import { remove } from "../git/remove.ts";
import { isRepriseError } from "../protocol/errors.ts";
import type { CheckoutView, ClaimView } from "../protocol/types/mod.ts";
import type { Project } from "../project/project.ts";
import { type Context, openDestination } from "./destination.ts";
import { headOfCheckout } from "./export.ts";
import {
  addStartingCommits,
  claimRepoOf,
  createClaimRepo,
  flushClaimRepo,
  markKept,
  receive,
} from "./claim_repo.ts";
import { claimDir, keptCommits } from "./kept.ts";
import { MAX_PACK_BYTES } from "./limits.ts";
import { countObjects, readPack, writePack } from "./packs.ts";
import { contains, distinct, gitLines, ownRepository, range, withScratch } from "./repository.ts";

/** Keeps the commits of a checkout that is about to be deleted. What is not sound is dropped. */
export async function keep(
  context: Context,
  claim: ClaimView,
  checkout: CheckoutView,
): Promise<void> {
  const { project } = context;
  await takeHead(context, claim, checkout);
  if (keptCommits(project, claim.claim_id) === undefined) return;
  const isLocal = project.url === undefined && checkout.repository === undefined;
  if (isLocal) await copyBranch(project, claim, checkout);
  await flushClaimRepo(project, claim);
}

async function takeHead(
  context: Context,
  claim: ClaimView,
  checkout: CheckoutView,
): Promise<void> {
  const { project } = context;
  const head = headOfCheckout(checkout);
  const bases = distinct(checkout.commit, checkout.tip);
  const already = keptCommits(project, claim.claim_id)?.commit;
  if (head === undefined || head === already || bases.includes(head)) return;
  const isNew = !exists(claimDir(project, claim.claim_id));
  const claimRepo = createClaimRepo(project, claim, head);
  const hasStart = await openDestination(context, checkout.repository, "CHECKOUT")
    .then((destination) => addStartingCommits(claimRepo, destination, bases, "least"))
    .then(() => true, (error) => isRepriseError(error) ? false : Promise.reject(error));
  // If the destination cannot supply the history, the checkout's own copy is better than none.
  for (const known of hasStart ? [bases] : [[], bases]) {
    try {
      await receive(claimRepo, checkout, head, known);
      // An agent that only looked at an older commit must not hide what earlier Claims left.
      const isOld = await Promise.all(bases.map((base) => contains(claimRepo, base, head)));
      if (isOld.includes(true)) break;
      return markKept(claimRepo, checkout, head);
    } catch (error) {
      if (!isRepriseError(error, "push_refused")) throw error;
    }
  }
  if (isNew) remove(claimRepo.gitDir);
}

/**
 * Kept commits borrow their history from the user's repository. The part that only the Work's branch
 * holds is copied, or a forced push or a deletion would let `git gc` take it from under them. A
 * part that is too large to copy for every Claim stays borrowed.
 */
async function copyBranch(
  project: Project,
  claim: ClaimView,
  { branch, commit, tip }: CheckoutView,
): Promise<void> {
  const except = (prefix: string): string[] => branch ? [`--exclude=${prefix}${branch}`] : [];
  const others = await gitLines(
    ["rev-parse", ...except(""), "--branches", ...except("*/"), "--remotes"],
    ownRepository(project),
  );
  const claimRepo = claimRepoOf(project, claim.claim_id);
  await withScratch(async (dir) => {
    const pack = join(dir, "branch.pack");
    const fault = await writePack(
      claimRepo,
      range(distinct(commit, tip), others),
      pack,
      MAX_PACK_BYTES,
    );
    if (fault !== undefined || countObjects(pack) === 0) return;
    await readPack(claimRepo, ["index-pack", "--stdin"], pack);
  });
}
