import type { Branches } from "../ports/delivery.ts";
import type { Project } from "../project/project.ts";
import { checkout } from "./checkout.ts";
import { isInUse, openDestination } from "./destination.ts";
import type { BranchForge } from "../ports/branch_forge.ts";
import { forget } from "./forget.ts";
import { keep } from "./keep.ts";
import { prepareLanding } from "./landing/prepare.ts";
import { startLanding } from "./landing/start.ts";
import { checkoutForLandingCheck, landingCandidate } from "./landing/trial.ts";
import { prepare } from "./prepare.ts";
import { push } from "./push.ts";
import { checkoutForCheck } from "./trial.ts";
import { undeliveredCommits } from "./undelivered.ts";

/** The checkouts and branches of a project. Nothing is read or written until a method is called. */
export function openBranches(project: Project, options: { forge?: BranchForge } = {}): Branches {
  const context = { project, forge: options.forge };
  return {
    checkout: (path, claim, worker, options) =>
      claim.landing
        ? startLanding(context, path, claim)
        : checkout(context, path, claim, worker, options),
    checkoutForCheck: (path, commit, of) =>
      (of.claim.landing ? checkoutForLandingCheck : checkoutForCheck)(context, path, commit, of),
    landingCandidate: (claim, start) => landingCandidate(context, claim, start),
    prepare: (output, of) =>
      of.claim.landing ? prepareLanding(context, of) : prepare(context, output, of),
    pushAgain: (claim, item) => push(context, claim, item),
    undelivered: undeliveredCommits,
    keep: (claim, view, settled) =>
      claim.landing ? Promise.resolve(undefined) : keep(context, claim, view, settled),
    forget: (claim, work) => forget(project, claim, work),
    isFree: async (branch) =>
      !await isInUse(await openDestination(context, undefined, "CHECKOUT"), branch),
  };
}
