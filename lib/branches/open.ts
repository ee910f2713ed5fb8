import type { Branches } from "../runtime/ports.ts";
import type { Project } from "../runtime/project.ts";
import { checkout } from "./checkout.ts";
import { isInUse, openDestination } from "./destination.ts";
import type { BranchForge } from "./forge.ts";
import { forget } from "./kept.ts";

/** The checkouts and branches of a project. Nothing is read or written until a method is called. */
export function openBranches(project: Project, options: { forge?: BranchForge } = {}): Branches {
  const context = { project, forge: options.forge };
  const unfinished = (): never => {
    throw new Error("Branch delivery is not built yet");
  };
  return {
    checkout: (path, claim, worker) => checkout(context, path, claim, worker),
    prepare: unfinished,
    pushAgain: unfinished,
    keep: () => Promise.resolve(),
    forget: (claim, work) => Promise.resolve(forget(project, claim, work)),
    isFree: async (branch) =>
      !await isInUse(await openDestination(context, undefined, "CHECKOUT"), branch),
  };
}
