/** Which branch a Work delivers to, and whether it may. @module */

import { branchRef } from "../git/branch_name.ts";
import { refusal } from "../outputs/push/limits.ts";
import type { ClaimView, PushDeclaration, RepositoryName } from "../protocol/types/mod.ts";
import { type Context, type Destination, forgeOf, type Listing } from "./destination.ts";

/** The branch of a Work. It comes from the ledger and the forge, and never from the agent. */
export interface Target {
  repository?: RepositoryName;
  branch?: string;
  /** The number of a pull request that is no longer open. */
  closed?: number;
  /** The branch that its pull request is to be merged into. */
  base?: string;
}

/** Finds the branch that a Claim's Work names, itself or through its pull request. */
export async function targetOf(context: Context, claim: ClaimView): Promise<Target> {
  const number = claim.pull_request;
  if (number === undefined) return { branch: claim.branch };
  const forge = forgeOf(context, `Work on pull request ${number}`);
  const { repository, branch, open, base } = await forge.pullRequest(number);
  return { repository, branch, base, closed: open ? undefined : number };
}

function refuse(
  branch: string,
  cause: string,
  hint = "Submit the Work with another branch",
): never {
  throw refusal(`Cannot deliver to "${branch}": ${cause}`, hint);
}

/** Throws `push_refused` if a worker that declares this push could never make it to the target. */
export function assertAllowed(
  { destination: { project, repository }, refs, defaults }: Listing,
  { branch, closed }: Target,
  declaration: PushDeclaration | undefined,
): void {
  if (declaration === undefined || branch === undefined) return;
  if (closed !== undefined) {
    refuse(branch, `pull request ${closed} is closed`, "Reopen the pull request");
  }
  if (repository === undefined && collide(branch, project.branch)) {
    refuse(branch, `the queue's own branch is "${project.branch}"`);
  }
  const isDefault = defaults.some((name) => name.toLowerCase() === branch.toLowerCase());
  if (isDefault && declaration.default_branch !== branch) {
    const hint =
      "Use another branch, or set safe-outputs.push-to-pull-request-branch.default-branch";
    refuse(branch, "it is the default branch, and the worker does not name it", hint);
  }
  const ref = branchRef(branch);
  const other = refs.has(ref) ? undefined : refs.keys().find((name) => collide(name, ref));
  if (other !== undefined) refuse(branch, `Git cannot have it beside ${other}`);
}

/** Throws `push_refused` if a push to the branch would move another, which no check has seen. */
export function assertNoLink({ links }: Listing, branch: string): void {
  const other = links.get(branchRef(branch));
  if (other !== undefined) refuse(branch, `it is another name for ${other}`);
}

/** Throws `push_refused` if nothing could land on a branch. The submitter chose it, so it may be the default. */
export function assertTarget(listing: Listing, branch: string): void {
  assertAllowed(listing, { branch }, { default_branch: branch });
  assertNoLink(listing, branch);
}

/** Throws `push_refused` if a Work's branch would hide a remote's, on which other Work may land. */
export async function assertOwnBranch(destination: Destination, branch: string): Promise<void> {
  const there = await destination.remoteBranchOf(branch);
  if (there === undefined) return;
  const hint = `to land there, use --land ${branch}`;
  refuse(branch, `that names a branch of the remote ${there.remote}`, hint);
}

/** Refs are files, so one cannot be inside another, and on some systems case does not count. */
export function collide(one: string, other: string): boolean {
  const [a, b] = [`${one.toLowerCase()}/`, `${other.toLowerCase()}/`];
  return a.startsWith(b) || b.startsWith(a);
}
