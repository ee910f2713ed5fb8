/** Decides where a Claim's checkout starts, and what the agent is told about it. @module */

import { resolve as absolute } from "node:path";
import { branchRef } from "../git/branch_name.ts";
import { listNames } from "../git/files.ts";
import { checkedOutError } from "../git/local/checked_out.ts";
import { formatOf } from "../git/objects/format.ts";
import type { Oid } from "../git/port.ts";
import { remove } from "../git/remove.ts";
import { isRepriseError, RepriseError } from "../protocol/errors.ts";
import type { CheckoutRef, CheckoutView, ClaimView } from "../protocol/types/mod.ts";
import type { Worker } from "../workers/worker.ts";
import { clone } from "./clone.ts";
import { copyCommit } from "./copy.ts";
import { type Context, type Destination, fetchInto, findBase, isInUse } from "./destination.ts";
import { assertNoLink, list, type Listing, openDestination } from "./destination.ts";
import { inherit, lastKept } from "./kept.ts";
import { ownCommit } from "./own.ts";
import { completeCommits } from "./partial.ts";
import { contains, distinct, initBare, objectsOf, replaceFile, resolve } from "./repository.ts";
import { type Repository, withScratch } from "./repository.ts";
import { assertAllowed, targetOf } from "./target.ts";

const TIP_REF = "refs/reprise/tip";
const UNVERIFIED_REF = "refs/reprise/unverified";
/** The local branch of Work that names none. */
const UNNAMED_BRANCH = "reprise";
const UNREADABLE = [
  "git_failed",
  "remote_refused",
  "remote_unreachable",
  "input_resolution",
] as const;

/** Creates the Claim's checkout. A failure leaves nothing at `path`. */
export async function checkout(
  context: Context,
  path: string,
  claim: ClaimView,
  worker: Worker,
): Promise<CheckoutView> {
  if (listNames(path).length > 0) {
    throw new RepriseError("usage", `Cannot make a checkout in ${path}: it is not empty`);
  }
  const pin = claim.checkout_ref ?? claim.replaces?.checkout_ref;
  try {
    return await build(context, absolute(path), claim, worker, pin);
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
  pin: CheckoutRef | undefined,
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
  const commit = pin?.commit ?? tip ?? await firstCommit(destination, listing, claim);
  if (claim.replaces) inherit(project, claim.work_id, claim.replaces.work_id);
  const kept = lastKept(project, claim.work_id, claim.claim_id);
  if (destination.kind === "local") await completeCommits(project, distinct(commit, tip));
  const cloned = await clone(destination, {
    ...worker.checkout || {},
    path,
    format: commit === undefined ? listing.format : formatOf(commit),
    branch: branch ?? UNNAMED_BRANCH,
    author: worker.name,
    commit,
    tip,
    earlier: kept?.start,
  }).catch(async (error) => {
    if (destination.kind !== "local" || !pin || await ownCommit(project, pin.commit)) throw error;
    throw new RepriseError("input_resolution", "The repository no longer has it");
  });
  if (pin !== undefined) await assertPin(cloned, destination, pin, tip);

  const view: CheckoutView = { path, commit, repository, branch, tip };
  if (tip !== undefined && !await contains(cloned, commit!, tip)) {
    replaceFile(cloned.gitDir, TIP_REF, `${tip}\n`);
    view.merge = TIP_REF;
  }
  const known = distinct(commit, tip);
  if (kept && await copyCommit(cloned, objectsOf(kept.where), kept.commit, known)) {
    replaceFile(cloned.gitDir, UNVERIFIED_REF, `${kept.commit}\n`);
    view.unverified = { claim_id: kept.claim, commit: kept.commit, ref: UNVERIFIED_REF };
  }
  // A snapshot is strict JSON, which has no undefined.
  return JSON.parse(JSON.stringify(view));
}

/** Where Work starts that has neither a pin nor a branch yet. Undefined in an empty repository. */
async function firstCommit(
  destination: Destination,
  listing: Listing,
  { base, pull_request }: ClaimView,
): Promise<Oid | undefined> {
  if (pull_request !== undefined) {
    const message = `The branch of pull request ${pull_request} no longer exists`;
    throw new RepriseError("input_resolution", message);
  }
  if (base !== undefined) {
    const commit = await findBase(destination, listing, base);
    if (commit !== undefined) return commit;
    throw new RepriseError("input_resolution", `The base "${base}" names no commit`);
  }
  // A forge makes the first branch that it is given the default, even if that is the ledger.
  const ledger = listing.refs.get(branchRef(destination.project.branch));
  const { kind, project } = destination;
  const head = kind === "local" ? await ownCommit(project, "HEAD") : listing.refs.get("HEAD");
  const defaults = listing.defaults.map((name) => listing.refs.get(`refs/heads/${name}`));
  return [head, ...defaults].find((oid) => oid && oid !== ledger);
}

async function assertPin(
  cloned: Repository,
  destination: Destination,
  { commit, tree }: CheckoutRef,
  tip: Oid | undefined,
): Promise<void> {
  if (await resolve(cloned, `${commit}^{tree}`) !== tree) {
    throw new RepriseError("input_resolution", `It does not have the verified tree ${tree}`);
  }
  if (destination.kind === "local" || tip && await contains(cloned, tip, commit)) return;
  // The mirror outlives a deletion, and the answer must not depend on which machine asks.
  await withScratch((gitDir) => {
    initBare(gitDir, formatOf(commit));
    return fetchInto({ gitDir }, destination, [commit], 1);
  });
}
