/** Fixes the commit that a landing builds on. @module */

import { branchRef } from "../../git/branch_name.ts";
import { checkedOutError } from "../../git/local/checked_out.ts";
import { RepriseError } from "../../protocol/errors.ts";
import type { CheckoutView, ClaimView } from "../../protocol/types/mod.ts";
import { type Context, isInUse, list, openDestination } from "../destination.ts";
import { continuingBase, namedBase } from "../find_base.ts";
import { BASE_REF } from "../offers.ts";

/**
 * Describes where a landing starts: at its target's tip, or at the Work's base if the landing is to
 * create the target. No agent runs, so nothing is made at `path`.
 */
export async function startLanding(
  context: Context,
  path: string,
  claim: ClaimView,
): Promise<CheckoutView> {
  const { branch } = claim.landing!;
  const destination = await openDestination(context, undefined, "CHECKOUT");
  if (await isInUse(destination, branch)) throw checkedOutError(branch);
  const listing = await list(destination);
  const tip = listing.refs.get(branchRef(branch));
  const base = tip !== undefined
    ? { name: branch, commit: tip }
    : claim.base === undefined
    ? await continuingBase(destination, listing, claim.branch)
    : await namedBase(destination, listing, claim.base);
  if (base === undefined) {
    const message = `The branch "${branch}" does not exist, and there is no base to create it from`;
    throw new RepriseError("input_resolution", message);
  }
  const { commit } = base;
  return { path, commit, branch, ...tip && { tip }, base: { ...base, ref: BASE_REF, ahead: 0 } };
}
