/** Catches a mistyped `base` at submission. Work never changes, so later it would cost its id. @module */

import { branchRef } from "../git/branch_name.ts";
import { RepriseError } from "../protocol/errors.ts";
import type { WorkDefinition } from "../protocol/types/mod.ts";
import type { Project } from "../project/project.ts";
import { findBase, list, openDestination } from "./destination.ts";

/** Each may take a process. A file with more was generated, and its first ones show any fault. */
const MAX_CHECKED_BASES = 32;

/**
 * Throws `input_resolution` if Work would start from a base that is not there. Work with edges is
 * let through, since what it waits for may make its base. So is everything from a producer that
 * cannot list the repository.
 */
export async function assertBases(project: Project, work: WorkDefinition[]): Promise<void> {
  const destination = await openDestination({ project }, undefined, "CHECKOUT");
  const listing = await list(destination).catch(() => undefined);
  if (listing === undefined) return;
  const checked = new Set<string>();
  for (const { id, base, branch, pull_request, after } of work) {
    if (base === undefined || checked.has(base) || after.length > 0) continue;
    if (pull_request !== undefined || branch && listing.refs.has(branchRef(branch))) continue;
    if (await findBase(destination, listing, base) === undefined) {
      const where = destination.kind === "local" ? "this repository" : "the remote";
      throw new RepriseError(
        "input_resolution",
        `The base "${base}" of Work ${JSON.stringify(id)} names no commit of ${where}`,
        "if other Work is to make it, wait for that with --after",
      );
    }
    if (checked.add(base).size === MAX_CHECKED_BASES) return;
  }
}
