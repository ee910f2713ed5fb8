/** Makes a checkout whose start has been decided, with its base, tags and predecessors. @module */

import { branchRef } from "../git/branch_name.ts";
import { finishAll } from "../git/disk.ts";
import { formatOf } from "../git/objects/format.ts";
import type { Oid } from "../git/port.ts";
import type { CheckoutView, ClaimView } from "../protocol/types/mod.ts";
import type { Worker } from "../workers/worker.ts";
import { clone } from "./clone.ts";
import { type Context, type Destination, list, type Listing } from "./destination.ts";
import { openDestination } from "./destination.ts";
import { type Base, ownRefOf } from "./find_base.ts";
import { locate, nameOffers } from "./offers.ts";
import { ownTags, type Tag } from "./own.ts";
import type { Repository } from "./repository.ts";
import { copyTags } from "./tags.ts";
import { collide } from "./target.ts";

/** The local branch of Work that names none. */
export const UNNAMED_BRANCH = "reprise";

/** The queue's own repository, which has the base and the tags even for a pull request from a fork. */
export interface Home {
  destination: Destination;
  listing: Listing;
}

/** What to make. */
export interface CheckoutPlan {
  start: CheckoutView;
  base: Base | undefined;
  claim: ClaimView;
  worker: Pick<Worker, "name" | "checkout">;
  /** Where the checkout of an earlier Claim started, if that one's commits are to be offered. */
  earlier?: Oid;
  spareDir?: string;
}

/** Finds the queue's own repository. `listing` is that of `destination`, if it has been listed. */
export async function homeOf(
  context: Context,
  destination: Destination,
  listing?: Listing,
): Promise<Home> {
  if (destination.repository === undefined) {
    return { destination, listing: listing ?? await list(destination) };
  }
  return await homeOf(context, await openDestination(context, undefined, "CHECKOUT"));
}

/** Creates the checkout, and says what it was given. */
export async function create(
  context: Context,
  destination: Destination,
  home: Home,
  { start, base, claim, worker, earlier, spareDir }: CheckoutPlan,
): Promise<{ cloned: Repository; view: CheckoutView }> {
  const { path, commit, tip, branch = UNNAMED_BRANCH } = start;
  const pins = claim.result_refs.flatMap(({ work_id, pin }) => pin ? [{ work_id, ...pin }] : []);
  const offers = await locate(context, destination, base ? [base, ...pins] : pins, "CHECKOUT");
  const cloning = clone(destination, {
    ...worker.checkout || {},
    path,
    format: commit === undefined ? home.listing.format : formatOf(commit),
    branch,
    author: worker.name,
    commit,
    tip,
    earlier,
    spareDir,
    offers,
  });
  const getsTags = commit !== undefined && home.destination.kind === destination.kind;
  const listingTags = Promise.try(() =>
    getsTags ? home.listing.tags ?? ownTags(context.project) : new Map<string, Tag>()
  );
  await finishAll([cloning, listingTags]);
  const cloned = await cloning;
  if (commit === undefined) return { cloned, view: start };
  const tags = await copyTags(cloned, home.destination, await listingTags);
  const ownRef = base && ownRefOf(home.listing, base);
  const isFree = ownRef && !collide(ownRef, branchRef(branch));
  const given = { base, ownRef: isFree ? ownRef : undefined, pins, tags };
  return { cloned, view: { ...start, ...await nameOffers(cloned, commit, given) } };
}
