/** Decides where a Claim's checkout starts, and what the agent is told about it. @module */

import { resolve as absolute } from "node:path";
import { branchRef } from "../git/branch_name.ts";
import { listNames } from "../git/files.ts";
import { checkedOutError } from "../git/local/checked_out.ts";
import { formatOf } from "../git/objects/format.ts";
import type { Oid } from "../git/port.ts";
import { remove } from "../git/remove.ts";
import { knownCommits } from "../outputs/push/merges.ts";
import type { CheckoutOptions } from "../ports/delivery.ts";
import { isRepriseError, RepriseError } from "../protocol/errors.ts";
import type { CheckoutRef, CheckoutView, ClaimView } from "../protocol/types/mod.ts";
import type { Worker } from "../workers/worker.ts";
import { copyCommit } from "./copy.ts";
import { create, type Home, homeOf } from "./create.ts";
import { type Context, type Destination, fetchInto, isInUse } from "./destination.ts";
import { assertNoLink, list, openDestination } from "./destination.ts";
import { type Base, continuingBase, landingBase, namedBase, startingBase } from "./find_base.ts";
import { readCommit } from "./history.ts";
import { inherit, lastKept, unlist } from "./kept.ts";
import { graftSquashes } from "./landing/grafts.ts";
import { fillLfs } from "./lfs/checkout.ts";
import { ownCommit } from "./own.ts";
import { contains, distinct, initBare, objectsOf, replaceFile } from "./repository.ts";
import { type Repository, withScratch } from "./repository.ts";
import { assertAllowed, type Target, targetOf } from "./target.ts";

const TIP_REF = "refs/reprise/tip";
const UNVERIFIED_REF = "refs/reprise/unverified";
const UNREADABLE = [
  "git_failed",
  "remote_refused",
  "remote_unreachable",
  "input_resolution",
] as const;

/**
 * Creates the Claim's checkout. A failure leaves nothing at `path`. If another machine has `chosen`
 * its start and its base already, it gets those, since publication will judge by them.
 */
export async function checkout(
  context: Context,
  path: string,
  claim: ClaimView,
  worker: Worker,
  { chosen, spareDir }: CheckoutOptions = {},
): Promise<CheckoutView> {
  if (listNames(path).length > 0) {
    throw new RepriseError("usage", `Cannot make a checkout in ${path}: it is not empty`);
  }
  const pin = claim.checkout_ref ?? claim.replaces?.checkout_ref;
  try {
    return await build(context, absolute(path), claim, worker, { pin, chosen, spareDir });
  } catch (error) {
    remove(path);
    if (!isRepriseError(error, ...UNREADABLE)) throw error;
    const subject = pin ? `the pinned commit ${pin.commit} of "${pin.branch}"` : "the repository";
    const restore = pin && "Push that commit to the branch again, or submit the Work anew";
    const message = `Cannot check out ${subject}: ${error.message}`;
    throw new RepriseError("input_resolution", message, error.hint ?? restore, { cause: error });
  }
}

async function build(
  context: Context,
  path: string,
  claim: ClaimView,
  worker: Worker,
  { pin, chosen, spareDir }: CheckoutOptions & { pin?: CheckoutRef },
): Promise<CheckoutView> {
  const { project } = context;
  const { contract } = worker.deployment;
  const target = await targetOf(context, claim);
  const { repository, branch } = target;
  const destination = await openDestination(context, repository, "CHECKOUT");
  const listing = await list(destination);
  assertAllowed(destination, listing, target, contract);
  const pushes = contract.outputs.push_to_pull_request_branch !== undefined;
  if (pushes && branch !== undefined) {
    assertNoLink(listing, branch);
    if (await isInUse(destination, branch)) throw checkedOutError(branch);
  }

  const tip = branch === undefined ? undefined : listing.refs.get(branchRef(branch));
  const isFresh = pin === undefined && tip === undefined;
  const home = await homeOf(context, destination, listing);
  const base = chosen ? chosen.base : await baseOf(home, claim, target, isFresh);
  const commit = pin?.commit ?? tip ?? chosen?.commit ?? base?.commit;
  // A rewind or a fork starts from an earlier Claim, so undelivered commits are not meant for it.
  const { replaces } = claim;
  if (replaces && replaces.claim_id === undefined) {
    inherit(project, claim.work_id, replaces.work_id);
  }
  // A delivery may have been verified only after its checkout was kept.
  for (const { yield_result } of [claim.resume, claim.replaces?.resume ?? claim.resume]) {
    if (yield_result) unlist(project, claim.work_id, yield_result.claim_id);
  }
  const kept = lastKept(project, claim.work_id, claim.claim_id);
  const start: CheckoutView = { path, commit, repository, branch, tip };
  const plan = { start, base, claim, worker, earlier: kept?.start, spareDir };
  const { cloned, view } = await create(context, destination, home, plan).catch(async (error) => {
    if (destination.kind !== "local" || !pin || await ownCommit(project, pin.commit)) throw error;
    throw new RepriseError("input_resolution", "The repository no longer has it");
  });
  if (pin !== undefined) await assertPin(cloned, destination, pin, tip);
  if (pin && claim.not_landed && view.base) {
    await graftSquashes(cloned, destination, view.base.commit, pin.commit);
  }

  if (tip !== undefined && !await contains(cloned, commit!, tip)) {
    replaceFile(cloned.gitDir, TIP_REF, `${tip}\n`);
    view.merge = TIP_REF;
  }
  const known = distinct(commit, tip);
  if (kept && await copyCommit(cloned, objectsOf(kept.where), kept.commit, known)) {
    replaceFile(cloned.gitDir, UNVERIFIED_REF, `${kept.commit}\n`);
    view.unverified = { claim_id: kept.claim, commit: kept.commit, ref: UNVERIFIED_REF };
  }
  const mergeable = distinct(...knownCommits(view), view.unverified?.commit);
  view.lfs_pointers = await fillLfs(cloned, destination, mergeable, kept ? [kept.where] : []) ||
    undefined;
  // A snapshot is strict JSON, which has no undefined.
  return JSON.parse(JSON.stringify(view));
}

/** Work that `isFresh`, with neither a pin nor a branch yet, starts at its base and must have it. */
async function baseOf(
  { destination: home, listing }: Home,
  claim: ClaimView,
  target: Target,
  isFresh: boolean,
): Promise<Base | undefined> {
  const { base, pull_request } = claim;
  if (isFresh && pull_request !== undefined) {
    const message = `The branch of pull request ${pull_request} no longer exists`;
    throw new RepriseError("input_resolution", message);
  }
  const landedOn = landingBase(claim, listing);
  if (landedOn !== undefined && pull_request === undefined) return landedOn;
  const name = base ?? target.base;
  if (name === undefined) {
    return await (isFresh ? startingBase : continuingBase)(home, listing, target.branch);
  }
  const named = await namedBase(home, listing, name);
  if (named !== undefined || !isFresh) return named;
  throw new RepriseError("input_resolution", `The base "${name}" names no commit`);
}

async function assertPin(
  cloned: Repository,
  destination: Destination,
  { commit, tree }: CheckoutRef,
  tip: Oid | undefined,
): Promise<void> {
  if ((await readCommit(cloned, commit)).tree !== tree) {
    throw new RepriseError("input_resolution", `It does not have the verified tree ${tree}`);
  }
  if (destination.kind === "local" || tip && await contains(cloned, tip, commit)) return;
  // The downloaded history outlives a deletion, and the answer must not depend on which machine asks.
  await withScratch((gitDir) => {
    initBare(gitDir, formatOf(commit));
    return fetchInto({ gitDir }, destination, [commit], 1);
  });
}
