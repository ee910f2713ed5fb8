/**
 * Decides where a Claim starts, without writing a file: the commit, the tip that its push must
 * replace, and the base, which is the line of history that the Work comes from and merges later.
 *
 * @module
 */
import { join } from "node:path";
import { replaceFile } from "../../git/disk.ts";
import { readText } from "../../git/files.ts";
import { checkedOutError } from "../../git/local/repository.ts";
import { isOid } from "../../git/locate.ts";
import { formatOf } from "../../git/objects/format.ts";
import type { Oid } from "../../git/port.ts";
import { remove } from "../../git/remove.ts";
import type { Started } from "../../ports/delivery.ts";
import { sha256 } from "../../protocol/canonical.ts";
import { isRepriseError, RepriseError } from "../../protocol/errors.ts";
import type { CheckoutRef, CheckoutView, ClaimView, Contract } from "../../protocol/types/mod.ts";
import { type Context, type Listing, openDestination, openHome, tipOf } from "../destination.ts";
import { addStartingCommits } from "../history.ts";
import { ownCommit, ownHeadRef } from "../own.ts";
import { scratchRepository } from "../repository.ts";
import { assertAllowed, assertNoLink, assertOwnBranch, type Target, targetOf } from "../target.ts";
import { afterRef, BASE_REF } from "./offers.ts";

/** A base, as it is now. */
interface Base {
  name: string;
  commit: Oid;
}

/** How far the base is ahead is counted when the checkout is made. */
const OFFERED = { ref: BASE_REF, ahead: 0 };

/** Fixes the start of a Claim. Its `path` is empty until a checkout is made. */
export async function findStart(
  context: Context,
  claim: ClaimView,
  contract: Contract,
): Promise<CheckoutView> {
  try {
    const { landing } = claim;
    const start = landing ? startOfLanding(context, claim) : startOfAgent(context, claim, contract);
    return asSnapshot(await start);
  } catch (error) {
    throw unreadable(error, "the repository");
  }
}

/** A snapshot is strict JSON, which has no undefined. */
export function asSnapshot(view: CheckoutView): CheckoutView {
  return JSON.parse(JSON.stringify(view));
}

/** The error to throw when a Claim's start could not be read. Its cause tells whether that is bad luck. */
export function unreadable(error: unknown, subject: string, hint?: string): unknown {
  const codes = ["git_failed", "remote_refused", "remote_unreachable", "input_resolution"] as const;
  if (!isRepriseError(error, ...codes)) return error;
  const message = `Cannot check out ${subject}: ${error.message}`;
  return new RepriseError("input_resolution", message, error.hint ?? hint, { cause: error });
}

/** The last verified commit of a Claim's Work, or of the Work that it replaces. */
export function pinOf({ checkout_ref, replaces }: ClaimView): CheckoutRef | undefined {
  return checkout_ref ?? replaces?.checkout_ref;
}

/** The tree of the commit that a Claim starts from. */
export async function treeOfStart(context: Context, { claim, start }: Started): Promise<Oid> {
  const commit = start.commit!;
  if (claim.checkout_ref?.commit === commit) return claim.checkout_ref.tree;
  using scratch = scratchRepository(context.project, formatOf(commit));
  const destination = await openDestination(context, start.repository, "either");
  await addStartingCommits(scratch, destination, [commit], "least");
  return (await scratch.readCommit(commit)).tree;
}

/** An agent starts at its Work's pin, or else at its branch's tip, or else at its base. */
async function startOfAgent(
  context: Context,
  claim: ClaimView,
  { outputs: { push_to_pull_request_branch: declaration } }: Contract,
): Promise<CheckoutView> {
  const target = await targetOf(context, claim);
  const { repository, branch } = target;
  const destination = await openDestination(context, repository);
  const listing = await destination.list(targetsOf(claim));
  assertAllowed(listing, target, declaration);
  if (declaration !== undefined && branch !== undefined) {
    assertNoLink(listing, branch);
    await assertOwnBranch(destination, branch);
    if (await destination.isInUse(branch)) throw checkedOutError(branch);
  }
  const tip = branch === undefined ? undefined : tipOf(listing, branch);
  const own = pinOf(claim)?.commit ?? tip;
  const base = await baseOf(await homeListing(listing), claim, target, own === undefined);
  const after = claim.result_refs.flatMap(({ work_id, pin }) =>
    pin ? [{ work_id, ref: afterRef(work_id), commit: pin.commit, repository: pin.repository }] : []
  );
  const offers = { base: base && { ...base, ...OFFERED }, ...after.length > 0 && { after } };
  return { path: "", commit: own ?? base?.commit, repository, branch, tip, ...offers };
}

/** A landing starts at its target's tip, or at the Work's base if it is to create the target. */
async function startOfLanding({ project }: Context, claim: ClaimView): Promise<CheckoutView> {
  const { branch } = claim.landing!;
  const home = await openHome(project);
  if (await home.isInUse(branch)) throw checkedOutError(branch);
  const listing = await home.list([branch]);
  const tip = tipOf(listing, branch);
  const base = tip
    ? { name: branch, commit: tip }
    : await baseNow(listing, claim.base, claim.branch);
  if (base === undefined) {
    const message = `The branch "${branch}" does not exist, and there is no base to create it from`;
    throw new RepriseError("input_resolution", message);
  }
  return { path: "", commit: base.commit, branch, tip, base: { ...base, ...OFFERED } };
}

/** The queue's own repository has the base and the tags, even for a pull request from a fork. */
export async function homeListing(listing: Listing): Promise<Listing> {
  const { repository, project } = listing.destination;
  return repository === undefined ? listing : await (await openHome(project)).list();
}

/** Work that `isFresh`, with neither a pin nor a branch yet, starts at its base and must have it. */
async function baseOf(
  home: Listing,
  claim: ClaimView,
  target: Target,
  isFresh: boolean,
): Promise<Base | undefined> {
  const { base: name = target.base, pull_request } = claim;
  if (isFresh && pull_request !== undefined) {
    const message = `The branch of pull request ${pull_request} no longer exists`;
    throw new RepriseError("input_resolution", message);
  }
  const landedOn = landingBase(claim, home);
  if (landedOn !== undefined && pull_request === undefined) return landedOn;
  if (isFresh && name === undefined) return await startingBase(home, target.branch);
  const base = await baseNow(home, name, target.branch);
  if (base !== undefined || !isFresh) return base;
  throw new RepriseError("input_resolution", `The base "${name}" names no commit`);
}

/** The base of Work whose branch exists: the one that it names, or else the one that it started from. */
export async function baseNow(
  home: Listing,
  name: string | undefined,
  branch: string | undefined,
): Promise<Base | undefined> {
  if (name !== undefined) return await namedBase(home, name);
  const recorded = branch && readText(join(home.destination.project.stateDir, recordOf(branch)));
  return recorded && await namedBase(home, recorded) || (defaultBase(home) ?? await headBase(home));
}

/** Undefined if the name stands for no commit now. */
export async function namedBase(home: Listing, name: string): Promise<Base | undefined> {
  const { destination: { isLocal, project }, refs } = home;
  const tracked = name.replace(`${project.config.remote}/`, "");
  const names = [`refs/heads/${name}`, `refs/tags/${name}`, name, `refs/heads/${tracked}`];
  const listed = isOid(name) ? name : names.map((ref) => refs.get(ref)).find(Boolean);
  const commit = isLocal ? await ownCommit(project, name) : listed;
  return commit === undefined ? undefined : { name, commit };
}

/**
 * The base of Work that names none, when it starts: HEAD. Undefined in an empty repository. The HEAD
 * of a work tree follows its user around, so the choice is recorded for the branch's later Claims.
 */
async function startingBase(home: Listing, branch: string | undefined): Promise<Base | undefined> {
  const { isLocal, project: { stateDir } } = home.destination;
  const usual = defaultBase(home);
  const base = await headBase(home) ?? usual;
  if (!isLocal || branch === undefined) return base;
  if (base === undefined || base.name === usual?.name) remove(join(stateDir, recordOf(branch)));
  else replaceFile(stateDir, recordOf(branch), base.name);
  return base;
}

function recordOf(branch: string): string {
  return join("branches", "bases", sha256(branch));
}

/**
 * The base that landings give a Work which names none: its own target, that of a fork's original or
 * of the Work that it reviews, or the branch that its predecessors have landed on. Once the Work or a
 * predecessor has landed there, or the Work has been handed back, its target is its base anyway.
 */
function landingBase(claim: ClaimView, home: Listing): Base | undefined {
  const { base, land, not_landed, landed_before, result_refs } = claim;
  const hasLanded = landed_before || result_refs.some(({ landed }) => landed?.branch === land);
  if (base !== undefined && !not_landed && !(land && hasLanded)) return undefined;
  for (const name of targetsOf(claim)) {
    const commit = name && tipOf(home, name);
    if (commit) return { name, commit };
  }
}

function targetsOf({ land, replaces, reviewing, result_refs }: ClaimView): (string | undefined)[] {
  const landedOn = result_refs.map(({ landed }) => landed?.branch);
  return [land, replaces?.land, reviewing?.land, ...landedOn];
}

/** A detached HEAD is named by its commit. */
async function headBase(home: Listing): Promise<Base | undefined> {
  const { isLocal, project } = home.destination;
  const [commit, ref] = isLocal
    ? await Promise.all([ownCommit(project, "HEAD"), ownHeadRef(project)])
    : [home.refs.get("HEAD"), home.links.get("HEAD")];
  if (commit === undefined || isLedger(home, commit)) return undefined;
  return { name: ref?.replace(/^refs\/heads\//, "") ?? commit, commit };
}

function defaultBase(home: Listing): Base | undefined {
  for (const name of home.defaults) {
    const commit = home.refs.get(`refs/heads/${name}`);
    if (commit !== undefined && !isLedger(home, commit)) return { name, commit };
  }
}

/** A forge makes the first branch that it is given the default, even if that is the ledger. */
function isLedger(home: Listing, commit: Oid): boolean {
  return commit === tipOf(home, home.destination.project.branch);
}
