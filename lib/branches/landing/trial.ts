/** What the checks of a landing run on. @module */

import type { Oid } from "../../git/port.ts";
import type { CheckedClaim } from "../../ports/delivery.ts";
import type { CheckoutView, ClaimView } from "../../protocol/types/mod.ts";
import { claimDir } from "../kept.ts";
import { copyCommits } from "../copy.ts";
import { type Context, openDestination } from "../destination.ts";
import { objectsOf } from "../repository.ts";
import { checkoutOf } from "../trial.ts";
import { mergeForLanding } from "./merge.ts";

/** The commit that the landing would move its target to. Undefined if it would not move it. */
export async function landingCandidate(
  context: Context,
  claim: ClaimView,
  start: CheckoutView,
): Promise<Oid | undefined> {
  const merge = await mergeForLanding(
    await openDestination(context, undefined, "CHECKOUT"),
    claim,
    start,
  );
  return merge.kind === "clean" && merge.commit !== start.tip ? merge.commit : undefined;
}

/**
 * A checkout of the candidate, or of the landing's start. As in the checks of the agent's own commits,
 * it is on the Work's branch, and has the target under its own name.
 */
export function checkoutForLandingCheck(
  context: Context,
  path: string,
  commit: Oid,
  of: CheckedClaim,
): Promise<Oid> {
  const { claim, checkout: start } = of;
  const { commit: pin } = claim.landing!;
  const checkout = { ...start, branch: claim.branch, tip: pin };
  const merged = objectsOf(claimDir(context.project, claim.claim_id));
  return checkoutOf(context, path, commit, { ...of, checkout }, {
    takeIn: (repository) => copyCommits(repository, merged, [commit], [start.commit!, pin]),
    lfsDirs: [],
  });
}
