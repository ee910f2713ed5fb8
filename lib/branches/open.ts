import type { Branches } from "../ports/delivery.ts";
import type { Project } from "../project/project.ts";
import { checkout } from "./checkout.ts";
import { isInUse, openDestination } from "./destination.ts";
import type { BranchForge } from "../ports/branch_forge.ts";
import { forget } from "./forget.ts";
import { keep } from "./keep.ts";
import { prepare } from "./prepare.ts";
import { push } from "./push.ts";
import { checkoutForCheck } from "./trial.ts";
import { undeliveredCommits } from "./undelivered.ts";

/** The checkouts and branches of a project. Nothing is read or written until a method is called. */
export function openBranches(project: Project, options: { forge?: BranchForge } = {}): Branches {
  const context = { project, forge: options.forge };
  return {
    checkout: (path, claim, worker, chosen) => checkout(context, path, claim, worker, chosen),
    checkoutForCheck: (path, commit, of) => checkoutForCheck(context, path, commit, of),
    prepare: (output, of) => prepare(context, output, of),
    pushAgain: (claim, item) => push(context, claim, item),
    undelivered: undeliveredCommits,
    keep: (claim, view, settled) => keep(context, claim, view, settled),
    forget: (claim, work) => forget(project, claim, work),
    isFree: async (branch) =>
      !await isInUse(await openDestination(context, undefined, "CHECKOUT"), branch),
  };
}
