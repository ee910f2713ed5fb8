/**
 * What can be said of a Work's base, branch and target as soon as they are named. A producer may have
 * no right to list the repository, and is then refused only what needs no listing.
 *
 * @module
 */
import type { Project } from "../project/project.ts";
import type { Warning } from "../project/sharing.ts";
import { isRepriseError, RepriseError } from "../protocol/errors.ts";
import { shellWord } from "../protocol/text.ts";
import type { Contract, WorkDefinition } from "../protocol/types/mod.ts";
import { namedBase } from "./checkout/start.ts";
import { type Destination, type Listing, openHome, parseRefs, tipOf } from "./destination.ts";
import { ownRepository, ownSetting } from "./own.ts";
import { assertAllowed, assertOwnBranch, assertTarget } from "./target.ts";

/** Each may take a process. A file with more was generated, and its first ones show any fault. */
const MAX_CHECKED_BASES = 32;

/** What stands in for a listing that could not be had. */
function blind(destination: Destination): Listing {
  return { destination, ...parseRefs([]), defaults: [] };
}

/**
 * Throws `input_resolution` if Work would start from a base that is not there. Work with edges is
 * let through, since what it waits for may make its base.
 */
export async function assertBases(project: Project, work: WorkDefinition[]): Promise<void> {
  const home = await openHome(project);
  const listing = await home.list().catch(() => undefined);
  if (listing === undefined) return;
  const checked = new Set<string>();
  for (const { id, base, branch, pull_request, after } of work) {
    if (base === undefined || checked.has(base) || after.length > 0) continue;
    if (pull_request !== undefined || branch && tipOf(listing, branch)) continue;
    if (await namedBase(listing, base) === undefined) {
      const where = home.isLocal ? "this repository" : "the remote";
      throw new RepriseError(
        "input_resolution",
        `The base "${base}" of Work ${JSON.stringify(id)} names no commit of ${where}`,
        "if other Work is to make it, wait for that with --after",
      );
    }
    if (checked.add(base).size === MAX_CHECKED_BASES) return;
  }
}

/** Throws `push_refused` if any of this Work could never be delivered to its branch. */
export async function assertDeliverable(
  project: Project,
  work: Iterable<{ branch?: string; contract: Contract }>,
): Promise<void> {
  const pushing = [...work].flatMap(({ branch, contract }) => {
    const declaration = contract.outputs.push_to_pull_request_branch;
    return branch !== undefined && declaration ? [{ branch, declaration }] : [];
  });
  if (pushing.length === 0) return;
  const home = await openHome(project);
  const listing = await home.list().catch(() => undefined);
  const seen = new Set<string | undefined>();
  for (const { branch, declaration } of pushing) {
    assertAllowed(listing ?? blind(home), { branch }, declaration);
    // A backlog may have thousands of branches, and few first parts.
    const [first] = branch.split("/");
    if (listing !== undefined && !seen.has(first)) await assertOwnBranch(home, branch);
    seen.add(first);
  }
}

/**
 * Catches a mistyped target. One that does not exist is created by the first landing, so it is
 * refused only if it looks like a mistake. It is none if the Work has a base to create it from, or
 * waits for Work that may create it.
 */
export async function assertTargets(
  project: Project,
  work: Pick<WorkDefinition, "id" | "land" | "via" | "base" | "after">[],
): Promise<void> {
  const home = await openHome(project);
  const listing = await home.list([...new Set(work.map(({ land }) => land))]).catch((error) => {
    // The producer of a local queue may be offline for now.
    if (home.isLocal && !isRepriseError(error, "remote_unreachable")) throw error;
  });
  const fresh = new Set<string>();
  for (const { id, land, via, base, after } of work) {
    if (land === undefined) continue;
    assertTarget(listing ?? blind(home), land);
    if (listing === undefined || tipOf(listing, land)) continue;
    if (base !== undefined || after.length > 0 || fresh.has(land) && !via) continue;
    const meant = await meantBy(listing, land);
    // A new branch there would publish whatever the current one has not pushed.
    const isElsewhere = via !== undefined || await home.remoteBranchOf(land) !== undefined;
    fresh.add(land);
    if (meant === undefined && !isElsewhere) continue;
    const isLocal = home.isLocal && !isElsewhere;
    throw new RepriseError(
      "input_resolution",
      `Work ${JSON.stringify(id)} cannot land on "${land}": ` +
        `${isLocal ? "this repository" : "the remote"} has no such branch`,
      `${meant ? `use ${meant}` : "check the name"}, or create the branch first` +
        (isLocal ? `: git branch ${shellWord(land)}` : ""),
    );
  }
}

/** The branch that was probably meant by the name of one that does not exist. */
async function meantBy(listing: Listing, name: string): Promise<string | undefined> {
  const { destination: { isLocal, project }, refs, defaults } = listing;
  const branches = refs.keys().flatMap((ref) => /^refs\/heads\/(.+)/.exec(ref)?.slice(1) ?? []);
  const args = ["for-each-ref", "--format=%(refname:lstrip=2)", "refs/remotes/"];
  const tracked = isLocal ? await ownRepository(project).lines(args) : [];
  const [, origin, usual] = /^(origin\/)?(main|master|trunk)$/.exec(name) ?? [];
  return tracked.find((other) => other.slice(other.indexOf("/") + 1) === name) ??
    [...branches, ...tracked].find((other) =>
      usual && defaults.some((branch) => other === (origin ?? "") + branch) ||
      isOneSlipFrom(name, other)
    );
}

/** Whether one letter is wrong, missing or extra, or two are swapped. A new number is no slip. */
function isOneSlipFrom(one: string, other: string): boolean {
  const [a, b] = [[...one], [...other]];
  while (a.length > 0 && a[0] === b[0]) [a, b].forEach((letters) => letters.shift());
  while (a.length > 0 && a.at(-1) === b.at(-1)) [a, b].forEach((letters) => letters.pop());
  if (/^\d*$/.test([...a, ...b].join(""))) return false;
  return Math.max(a.length, b.length) === 1 || a.length === 2 && a.join() === b.toReversed().join();
}

/** Warns of a target that does not exist, in case that is not what the user meant. */
export async function newTarget(project: Project, branch: string): Promise<Warning | undefined> {
  const home = await openHome(project);
  if (await home.headOf(branch).catch(() => null) !== undefined) return undefined;
  const usual = home.isLocal ? "the current branch" : "the default branch";
  return {
    message: `"${branch}" is a new branch, which the first landing will create`,
    hint: `it starts where that Work does: from its base, or else from ${usual}`,
  };
}

/** Warns of a target on this machine that someone has checked out. */
export async function checkedOutTarget(
  project: Project,
  branch: string,
): Promise<Warning | undefined> {
  if (!await (await openHome(project)).isInUse(branch)) return undefined;
  const upstream = await upstreamOf(project, branch);
  return {
    message: `Nothing can land on "${branch}" for as long as it is checked out`,
    hint: "switch to another branch, or " +
      (upstream ? `use --land ${upstream}` : "land on a new one, as with --land night"),
  };
}

/** Warns of a local target that lacks what others have pushed to the branch that it tracks. */
export async function staleTarget(project: Project, branch: string): Promise<Warning | undefined> {
  const upstream = await upstreamOf(project, branch);
  if (upstream === undefined) return undefined;
  const home = await openHome(project);
  // Someone who is offline can still land on a local branch.
  const theirs = await home.headOf(upstream).catch(() => undefined);
  const ours = theirs && await home.headOf(branch);
  if (!ours || await ownRepository(project).contains(ours, theirs)) return undefined;
  return {
    message: `"${branch}" is behind ${upstream}, so what lands there is not checked with ` +
      "what others have pushed",
    hint: `use --land ${upstream}`,
  };
}

async function upstreamOf(project: Project, branch: string): Promise<string | undefined> {
  if (project.url !== undefined) return undefined;
  const remote = await ownSetting(project, `branch.${branch}.remote`);
  const ref = remote && remote !== "." && await ownSetting(project, `branch.${branch}.merge`);
  return ref ? `${remote}/${ref.replace(/^refs\/heads\//, "")}` : undefined;
}
