/** Finds the base of a Work: the line of history that it starts from, and merges later. @module */

import { join } from "node:path";
import { branchRef, isBranchName } from "../git/branch_name.ts";
import { readText } from "../git/files.ts";
import type { Oid } from "../git/port.ts";
import { remove } from "../git/remove.ts";
import { sha256 } from "../protocol/canonical.ts";
import type { Project } from "../project/project.ts";
import type { ClaimView } from "../protocol/types/mod.ts";
import { type Destination, findBase, type Listing } from "./destination.ts";
import { ownCommit, ownHeadRef } from "./own.ts";
import { replaceFile } from "./repository.ts";

/** A base, as it is now. */
export interface Base {
  name: string;
  commit: Oid;
}

/** The base that the Work or its pull request names. Undefined if that names no commit now. */
export async function namedBase(
  destination: Destination,
  listing: Listing,
  name: string,
): Promise<Base | undefined> {
  const commit = await findBase(destination, listing, name);
  return commit === undefined ? undefined : { name, commit };
}

/**
 * The base of Work that names none, when it starts: HEAD. Undefined in an empty repository. The HEAD
 * of a work tree follows its user around, so the choice is recorded for the branch's later Claims.
 */
export async function startingBase(
  destination: Destination,
  listing: Listing,
  branch: string | undefined,
): Promise<Base | undefined> {
  const usual = defaultBase(destination, listing);
  const base = await headBase(destination, listing) ?? usual;
  if (destination.kind === "remote" || branch === undefined) return base;
  const { stateDir } = destination.project;
  if (base === undefined || base.name === usual?.name) remove(join(stateDir, recordOf(branch)));
  else replaceFile(stateDir, recordOf(branch), base.name);
  return base;
}

/** The base of Work that names none, once its branch exists. */
export async function continuingBase(
  destination: Destination,
  listing: Listing,
  branch: string | undefined,
): Promise<Base | undefined> {
  const recorded = branch && recordedBase(destination.project, branch);
  return recorded && await namedBase(destination, listing, recorded) ||
    (defaultBase(destination, listing) ?? await headBase(destination, listing));
}

/**
 * The base that landings give a Work which names none: its own target, that of a fork's original, or
 * the branch that its predecessors have landed on. Once a landing has handed the Work back, its target
 * is its base anyway.
 */
export function landingBase(
  { base, land, not_landed, replaces, result_refs }: ClaimView,
  { refs }: Listing,
): Base | undefined {
  if (base !== undefined && not_landed === undefined) return undefined;
  for (const name of [land, replaces?.land, ...result_refs.map(({ landed }) => landed?.branch)]) {
    const commit = name && refs.get(branchRef(name));
    if (commit) return { name, commit };
  }
}

/** The ref that lets the agent use the base's own name. A tag or a commit id needs none. */
export function ownRefOf({ refs }: Listing, { name }: Base): string | undefined {
  if (!isBranchName(name)) return undefined;
  if (refs.has(branchRef(name))) return branchRef(name);
  if (name.startsWith("refs/")) return /^refs\/(heads|remotes)\//.test(name) ? name : undefined;
  return name.includes("/") ? `refs/remotes/${name}` : undefined;
}

/** A detached HEAD is named by its commit. */
async function headBase(destination: Destination, listing: Listing): Promise<Base | undefined> {
  const { kind, project } = destination;
  const [commit, ref] = kind === "local"
    ? await Promise.all([ownCommit(project, "HEAD"), ownHeadRef(project)])
    : [listing.refs.get("HEAD"), listing.links?.get("HEAD")];
  if (commit === undefined || isLedger(project, listing, commit)) return undefined;
  return { name: ref?.replace(/^refs\/heads\//, "") ?? commit, commit };
}

function defaultBase({ project }: Destination, listing: Listing): Base | undefined {
  for (const name of listing.defaults) {
    const commit = listing.refs.get(`refs/heads/${name}`);
    if (commit !== undefined && !isLedger(project, listing, commit)) return { name, commit };
  }
}

/** A forge makes the first branch that it is given the default, even if that is the ledger. */
function isLedger(project: Project, { refs }: Listing, commit: Oid): boolean {
  return commit === refs.get(branchRef(project.branch));
}

function recordedBase({ stateDir }: Project, branch: string): string | undefined {
  return readText(join(stateDir, recordOf(branch)));
}

function recordOf(branch: string): string {
  return join("branches", "bases", sha256(branch));
}
