/** Agents' checkouts, and the delivery of their commits to branches. @module */
import type { BranchForge } from "../ports/branch_forge.ts";
import type { Branches } from "../ports/delivery.ts";
import type { Project } from "../project/project.ts";
import { checkOut, checkOutForCheck } from "./checkout/checkout.ts";
import { findStart, treeOfStart } from "./checkout/start.ts";
import { takeIn } from "./deliver/intake.ts";
import { prepareLanding, preparePush } from "./deliver/prepare.ts";
import { push } from "./deliver/push.ts";
import { examine } from "./deliver/whole_change.ts";
import { openHome } from "./destination.ts";
import { forget, keep } from "./kept/keep.ts";
import { merge, mergeAhead } from "./land/merge.ts";

/** The checkouts and branches of a project. Nothing is read or written until a method is called. */
export function openBranches(project: Project, options: { forge?: BranchForge } = {}): Branches {
  const context = { project, forge: options.forge };
  return {
    findStart: (...args) => findStart(context, ...args),
    checkOut: (...args) => checkOut(context, ...args),
    takeIn: (...args) => takeIn(context, ...args),
    examine: (...args) => examine(context, ...args),
    merge: (...args) => merge(project, ...args),
    mergeAhead: (...args) => mergeAhead(project, ...args),
    checkOutForCheck: (...args) => checkOutForCheck(context, ...args),
    treeOfStart: (...args) => treeOfStart(context, ...args),
    preparePush: (...args) => preparePush(context, ...args),
    prepareLanding: (...args) => prepareLanding(context, ...args),
    pushAgain: (...args) => push(context, ...args),
    keep: (...args) => keep(context, ...args),
    forget: (...args) => forget(project, ...args),
    tipOf: async (branch) => (await openHome(project)).headOf(branch),
    isFree: async (branch) => !await (await openHome(project)).isInUse(branch),
  };
}
