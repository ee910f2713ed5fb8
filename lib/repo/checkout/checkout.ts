/** Writes the files of a checkout whose start has been decided: an agent's, or a check's. @module */

import { join, resolve } from "node:path";
import { listNames } from "../../git/files.ts";
import { readLayout } from "../../git/local/repository.ts";
import { formatOf } from "../../git/objects/format.ts";
import type { Oid } from "../../git/port.ts";
import { remove } from "../../git/remove.ts";
import { knownCommits } from "../../outputs/push/merges.ts";
import type { Started } from "../../ports/delivery.ts";
import { ignoring, RepriseError } from "../../protocol/errors.ts";
import type { CheckoutRef, CheckoutView, ClaimView } from "../../protocol/types/mod.ts";
import type { Worker } from "../../workers/worker.ts";
import { locateSubmodules } from "../deliver/submodules.ts";
import {
  type Context,
  type Destination,
  type Listing,
  openDestination,
  openHome,
  tipOf,
} from "../destination.ts";
import { locate } from "../history.ts";
import { claimRepoOf, keptToOffer } from "../kept/places.ts";
import { prepareAgentsMerge } from "../land/own_change.ts";
import { Merger } from "../land/trees.ts";
import { copyContents, pointersAmong, storeIn } from "../lfs/contents.ts";
import { download, hasLfs, usesLfs } from "../lfs/transfer.ts";
import { ownCommit } from "../own.ts";
import { distinct, objectsOf, type Repository, scratchRepository } from "../repository.ts";
import { clone, fillWorkTree } from "./clone.ts";
import { copyCommits } from "./copy.ts";
import { nameOffers } from "./offers.ts";
import { asSnapshot, homeListing, pinOf, unreadable } from "./start.ts";

const TIP_REF = "refs/reprise/tip";
const UNVERIFIED_REF = "refs/reprise/unverified";
/** The local branch of Work that names none. */
const UNNAMED_BRANCH = "reprise";

/**
 * Makes an agent's checkout, and says what it was given. Undefined means that its branch has moved
 * since the start was fixed, so that nothing could be delivered. A failure leaves nothing at `path`.
 */
export async function checkOut(
  context: Context,
  { claim, start }: Started,
  worker: Worker,
  path: string,
): Promise<CheckoutView | undefined> {
  if (listNames(path).length > 0) {
    throw new RepriseError("usage", `Cannot make a checkout in ${path}: it is not empty`);
  }
  try {
    return await makeForAgent(context, claim, { ...start, path: resolve(path) }, worker);
  } catch (error) {
    remove(path);
    const pin = pinOf(claim);
    if (pin === undefined) throw unreadable(error, "the repository");
    const restore = "Push that commit to the branch again, or submit the Work anew";
    throw unreadable(error, `the pinned commit ${pin.commit} of "${pin.branch}"`, restore);
  }
}

async function makeForAgent(
  context: Context,
  claim: ClaimView,
  start: CheckoutView,
  worker: Worker,
): Promise<CheckoutView | undefined> {
  const { project } = context;
  const { commit, branch, tip } = start;
  const destination = await openDestination(context, start.repository);
  const listing = await destination.list();
  if (branch !== undefined && tipOf(listing, branch) !== tip) return undefined;
  const [pin, kept] = [pinOf(claim), keptToOffer(project, claim)];
  const home = await homeListing(listing);
  const { cloned, view } = await create(context, destination, home, start, worker, kept?.start)
    .catch(async (error) => {
      if (!destination.isLocal || !pin || await ownCommit(project, pin.commit)) throw error;
      throw new RepriseError("input_resolution", "The repository no longer has it");
    });
  if (pin !== undefined) await assertPin(cloned, destination, pin, tip);
  if (pin && view.base) {
    view.reverted = await prepareAgentsMerge(new Merger(cloned, destination), claim, view)
      // The checkout of a partial clone may lack old files.
      .catch(ignoring("git_failed"));
  }
  if (tip !== undefined && !await cloned.contains(commit!, tip)) {
    cloned.setRef(TIP_REF, tip);
    view.merge = TIP_REF;
  }
  const nearby = kept ? [kept.where] : [];
  const isOffered = kept &&
    await copyCommits(
      cloned,
      objectsOf({ gitDir: kept.where }),
      [kept.commit],
      distinct([commit, tip]),
    )
      .catch(ignoring("git_failed"));
  if (isOffered) {
    cloned.setRef(UNVERIFIED_REF, kept.commit);
    view.unverified = { claim_id: kept.claim, commit: kept.commit, ref: UNVERIFIED_REF };
  }
  await locateSubmodules(cloned, destination);
  const mergeable = distinct([...knownCommits(view), view.unverified?.commit]);
  view.lfs_pointers = await fillLfs(cloned, destination, mergeable, nearby) || undefined;
  return asSnapshot(view);
}

async function assertPin(
  cloned: Repository,
  destination: Destination,
  { commit, tree }: CheckoutRef,
  tip: Oid | undefined,
): Promise<void> {
  if ((await cloned.readCommit(commit)).tree !== tree) {
    throw new RepriseError("input_resolution", `It does not have the verified tree ${tree}`);
  }
  if (destination.isLocal || tip && await cloned.contains(tip, commit)) return;
  // The downloaded history outlives a deletion, and the answer must not depend on which machine asks.
  using empty = scratchRepository(destination.project, formatOf(commit));
  await destination.fetchInto(empty, [commit], 1);
}

/**
 * Makes a checkout of `commit` for a check. The history comes from the destination and what is new
 * from the Claim's repository, so it has nothing else of the agent's. A landing's is on the Work's
 * branch too, and has the target under its own name.
 */
export async function checkOutForCheck(
  context: Context,
  { claim, start }: Started,
  { name, checkout }: Worker,
  path: string,
  commit: Oid,
): Promise<void> {
  const destination = await openDestination(context, start.repository);
  const home = await (start.repository ? await openHome(context.project) : destination).list();
  const onOwnBranch = claim.landing && { branch: claim.branch, tip: claim.landing.commit };
  // The whole tree is delivered, however little of it the agent was shown.
  const whole = { name, checkout: { ...checkout, sparse: undefined } };
  const planned = { ...start, ...onOwnBranch, path };
  const { cloned, view } = await create(context, destination, home, planned, whole);
  const claimRepo = claimRepoOf(context.project, claim.claim_id);
  if (commit !== start.commit) {
    await copyCommits(cloned, objectsOf(claimRepo), [commit], knownCommits(view));
    await fillWorkTree(cloned, view.branch ?? UNNAMED_BRANCH, commit);
  }
  await fillLfs(cloned, destination, [commit], [claimRepo.gitDir]);
  await locateSubmodules(cloned, destination);
}

/**
 * Clones the start with its base, tags and predecessors. `earlier` is where the checkout of an
 * earlier Claim started, if that one's commits are to be offered.
 */
async function create(
  context: Context,
  destination: Destination,
  home: Listing,
  planned: CheckoutView,
  { name: author, checkout }: Pick<Worker, "name" | "checkout">,
  earlier?: Oid,
): Promise<{ cloned: Repository; view: CheckoutView }> {
  const { base, after = [], ...start } = planned;
  const { path, commit, tip, branch = UNNAMED_BRANCH } = start;
  const offers = await locate(context, destination, [base, ...after], "CHECKOUT");
  const [anyOid] = distinct([commit, home.refs.values().next().value]);
  const format = anyOid ? formatOf(anyOid) : readLayout(context.project.gitDir).format;
  const plan = { path, format, branch, author, commit, tip, earlier, offers };
  const cloned = await clone(destination, { ...checkout || {}, ...plan });
  return {
    cloned,
    view: { ...start, ...commit && await nameOffers(cloned, home, planned, branch) },
  };
}

/**
 * Replaces the pointers in a work tree at `start` with their contents, and stores those that a merge
 * with `others` would need. The Git directories in `nearby` are tried before the destination. It
 * returns how many files remain pointers.
 */
async function fillLfs(
  cloned: Repository,
  destination: Destination,
  [start, ...others]: Oid[],
  nearby: string[],
): Promise<number> {
  if (start === undefined || !await usesLfs(cloned, [start, ...others])) return 0;
  const files = await trackedFiles(cloned);
  const changes = await Promise.all(others.map((other) => cloned.changesBetween(start, other)));
  const pointers = await pointersAmong(
    cloned,
    [...files, ...changes.flat()].map(({ blob }) => blob),
  );
  const pointing = files.filter(({ blob }) => pointers.has(blob));
  if (!await hasLfs(cloned.call.env)) return pointing.length;

  const store = storeIn(cloned.gitDir);
  for (const pointer of pointers.values()) await copyContents(pointer, nearby.map(storeIn), store);
  const lacking = await download(destination, [...pointers.values()], store);
  const filled = pointing.filter(({ blob }) => !lacking.includes(pointers.get(blob)!));
  // Git does not write a file again that it believes to be up to date.
  for (const { path } of filled) remove(join(cloned.call.cwd!, path));
  await cloned.with({ env: { GIT_LFS_SKIP_SMUDGE: "0" } })
    .run(["checkout-index", "--index", "-z", "--stdin"], filled.map(({ path }) => path).join("\0"));
  return pointing.length - filled.length;
}

/** The files of the work tree that Git LFS tracks. A sparse checkout leaves some out. */
async function trackedFiles(cloned: Repository): Promise<{ path: string; blob: Oid }[]> {
  const listing = await cloned.run(["ls-files", "-z", "-t", "--stage", ":(attr:filter=lfs)"]);
  // A name that is not UTF-8 cannot be given to the file system.
  const rows = listing.matchAll(/(?<=^|\0)H 100\d+ (\w+) 0\t([^\0\ufffd]*)\0/g);
  return Array.from(rows, ([, blob, path]) => ({ blob: blob!, path: path! }));
}
