/**
 * A landing brings a Work's own change: all of it, and nothing else. Git's merge of the pin would do
 * that only while the target just grows. It would bring back what the pin got from a base and the
 * target does not have, such as a commit that a person forced off. And it would leave out what the
 * Work has landed before, even if a person has reverted that since.
 *
 * @module
 */
import type { Oid } from "../../git/port.ts";
import type { CheckoutView, ClaimView, EarlierLanding } from "../../protocol/types/mod.ts";
import { range } from "../repository.ts";
import { type MergedTree, type Merger, plainSide, type Side, withPathsOf } from "./trees.ts";

/** A Work's pin, and what the ledger knows of its history. */
export interface OwnChange {
  pin: Oid;
  /** Nothing that these commits hold is the Work's own. */
  bases: Oid[];
  landings: EarlierLanding[];
  /** Whether the agent's merges of a base may have lost their second parent. */
  squash: boolean;
}

/** The target's files with a Work's own change. */
export interface OwnMerge extends MergedTree {
  /** The newest commits that the pin got from a base, and the target does not have. */
  foreign: Oid[];
  /** A commit whose history is all that does not land now. */
  excluded: Oid;
}

/** Merges the change onto a commit. Undefined if the two have no history in common. */
export async function mergeOwnChange(
  merger: Merger,
  onto: Oid,
  { pin, bases, landings, squash }: OwnChange,
): Promise<OwnMerge | undefined> {
  const target = await landedOn(merger, onto, pin, landings);
  // A base that has been pruned is not in the pin's history.
  const others = [...await merger.presentCommits(bases.filter((base) => base !== onto))];
  const given = await merger.havingMerged(target, others);
  const work = squash ? await workSide(merger, pin, given.standIn) : plainSide(pin);
  const shared = others.length === 0 ? [] : await merger.mergeBases(work.standIn, onto, ...others);
  const foreign = await lackedBy(merger, onto, shared);
  const { side, conflicts } = await restoreLandings(merger, given, work, landings);
  const about = { foreign, excluded: given.standIn };
  if (conflicts.length > 0) {
    const { tree } = await merger.readCommit(side.standIn);
    return { tree, conflicts, isClean: false, ...about };
  }
  const merged = await merger.merge(side, work);
  if (merged === undefined) return undefined;
  if (merged.isClean || foreign.length === 0) return { ...merged, ...about };
  return { ...await settleConflicts(merger, merged, target, work, foreign), ...about };
}

/**
 * Has the agent's own `git merge` of the target treat the Work's earlier landings as a landing would.
 * It does so by a replace ref in the new checkout, which only the agent's own Git follows. Returns
 * the landings that the target has undone, if there are any.
 */
export async function prepareAgentsMerge(
  cloned: Merger,
  { not_landed, landed_before: landings = [] }: ClaimView,
  checkout: CheckoutView,
): Promise<Oid[] | undefined> {
  if (not_landed === undefined && landings.length === 0) return undefined;
  const [onto, pin] = [checkout.base!.commit, checkout.commit!];
  const target = await landedOn(cloned, onto, pin, landings);
  const { side, undone } = await restoreLandings(cloned, target, plainSide(pin), landings);
  const merged = await lackedBy(cloned, onto, await cloned.mergeBases(side.standIn, pin));
  // With the pin as a parent, Git would fast-forward to a target that does not descend from it.
  const squashed = merged.filter((commit) => commit !== pin);
  if (undone.length + squashed.length === 0) return undefined;
  const parents = [...await cloned.lines(["rev-parse", `${onto}^@`]), ...squashed];
  const message = await cloned.run(["log", "-1", "--format=%B", onto, "--"]);
  const standIn = await cloned.writeCommit(side.standIn, parents, message);
  await cloned.run(["replace", "--force", onto, standIn]);
  return undone.length > 0 ? undone : undefined;
}

/** The target, which has merged each pin that was squashed into it. */
export async function landedOn(
  merger: Merger,
  onto: Oid,
  pin: Oid,
  landings: EarlierLanding[],
): Promise<Side> {
  const pins: Oid[] = [];
  for (const earlier of landings) {
    const isUnmerged = await merger.contains(onto, earlier.commit) &&
      await merger.contains(pin, earlier.pin) && !await merger.contains(pin, earlier.commit);
    if (isUnmerged) pins.push(earlier.pin);
  }
  return await merger.havingMerged(await targetSide(merger, onto, pin), pins);
}

/** Those of the commits that are not in the history of `head`. */
async function lackedBy(merger: Merger, head: Oid, commits: Oid[]): Promise<Oid[]> {
  const held = await Promise.all(commits.map((commit) => merger.contains(head, commit)));
  return commits.filter((_, index) => !held[index]);
}

/**
 * Makes again each earlier landing that the target has lost, if the merge would start from a commit
 * that has it. Git would take its loss for the target's change, and keep that.
 */
async function restoreLandings(
  merger: Merger,
  target: Side,
  work: Side,
  landings: EarlierLanding[],
): Promise<{ side: Side; undone: Oid[]; conflicts: string[] }> {
  let side = target;
  const undone: Oid[] = [];
  let conflicts: string[] = [];
  const present = await merger.presentCommits(landings.map(({ commit }) => commit));
  const known = landings.filter(({ commit }) => present.has(commit))
    .map(({ commit, pin, onto }) => ({ commit, pin, from: onto ?? `${commit}^` }));
  for (const [index, landing] of known.entries()) {
    const { commit, pin, from } = landing;
    const lacks = (other: Oid): Promise<boolean> => lacksLanding(merger, plainSide(other), landing);
    const has = async (start: Oid): Promise<boolean> =>
      (await merger.contains(start, pin) || await merger.contains(start, commit)) &&
      !await lacks(start);
    const isLost = await merger.contains(work.commit, pin) &&
      await lacksLanding(merger, side, landing) &&
      await isTrueOfAny(await merger.mergeBases(target.standIn, work.standIn), has) &&
      // A later landing that found it gone has brought it again, as part of its own change.
      !await isTrueOfAny(known.slice(index + 1).map((later) => later.from), lacks);
    if (!isLost) continue;
    const again = await merger.apply(side, { from, to: commit });
    side = await merger.rebuilt(side, [side.standIn], again.tree);
    undone.push(commit);
    conflicts = conflicts.concat(again.conflicts);
  }
  return { side, undone, conflicts };
}

async function isTrueOfAny(commits: Oid[], test: (one: Oid) => Promise<boolean>): Promise<boolean> {
  for (const commit of commits) if (await test(commit)) return true;
  return false;
}

/**
 * Whether a side is without a landing's change. Its files show that, however it came about. Once the
 * same lines have been edited again, only the message of a revert does.
 */
async function lacksLanding(
  merger: Merger,
  side: Side,
  { commit, from }: { commit: Oid; from: Oid },
): Promise<boolean> {
  const { tree, isClean } = await merger.apply(side, { from: commit, to: from });
  if (isClean && tree === await merger.resolve(`${side.standIn}^{tree}`)) return true;
  return await isReverted(merger, side.commit, commit);
}

/** Whether a commit has been reverted, by a commit that has not been reverted in its turn. */
async function isReverted(merger: Merger, head: Oid, commit: Oid): Promise<boolean> {
  const args = ["rev-list", `--grep=This reverts commit ${commit}`, "--stdin"];
  const reverts = await merger.lines(args, range([head], [commit]));
  return await isTrueOfAny(reverts, async (revert) => !await isReverted(merger, head, revert));
}

/**
 * Where the Work has edited next to a foreign change, taking that change out conflicts, and would go
 * on doing so whatever the agent did. So such a file lands as a plain merge leaves it, once that has
 * nothing of the foreign change.
 */
async function settleConflicts(
  merger: Merger,
  merged: MergedTree,
  target: Side,
  work: Side,
  foreign: Oid[],
): Promise<MergedTree> {
  const plain = await merger.merge(target, work);
  if (plain === undefined) return merged;
  const settled: string[] = [];
  for (const path of merged.conflicts.filter((path) => !plain.conflicts.includes(path))) {
    const linesOf = async (files: Oid): Promise<Set<string>> =>
      new Set((await merger.textAt(files, path))?.split("\n"));
    const result = await linesOf(plain.tree);
    const differing = result.symmetricDifference(await linesOf(target.commit));
    const hasTraceOf = async (commit: Oid): Promise<boolean> => {
      const [fork = target.commit] = await merger.mergeBases(commit, target.commit);
      const theirs = await linesOf(commit);
      return theirs.symmetricDifference(await linesOf(fork)).intersection(differing).values()
        .some((line) => /\w/.test(line) && result.has(line) === theirs.has(line));
    };
    if (!await isTrueOfAny(foreign, hasTraceOf)) settled.push(path);
  }
  const conflicts = merged.conflicts.filter((path) => !settled.includes(path));
  const tree = await withPathsOf(merger, merged.tree, plain.tree, settled);
  return { tree, isClean: settled.length > 0 && conflicts.length === 0, conflicts };
}

// A squash has a commit's changes and lacks it as a parent. A later merge would start from before
// that commit: an edit of its changes would conflict, and undoing them would be lost. So a squash
// names the commit in a trailer, and a landing merges as if it were a parent.
//
// Anyone can write that trailer, and a cherry-pick copies it. So it is believed only if the files of
// its commit bear it out.

/** The key of that trailer. */
export const SQUASHED = "Reprise-Squashed";

/** A commit that says it was made by merging `named` into its parent. */
interface Squash {
  commit: Oid;
  parent: Oid;
  named: Oid;
}

/** An agent's message, with a trailer for each of these commits and for no other. */
export function namingSquashed(message: string, commits: Oid[]): string {
  const own = message.replaceAll(new RegExp(`^[ \\t]*${SQUASHED}[ \\t]*:.*$`, "gim"), "").trim();
  const trailers = commits.map((commit) => `${SQUASHED}: ${commit}\n`).join("");
  return `${own}\n${trailers && `\n${trailers}`}`;
}

/** A target, with the commits of `pin` that landings have squashed into it. */
function targetSide(merger: Merger, target: Oid, pin: Oid): Promise<Side> {
  return sideOf(merger, target, pin, async ({ commit, parent, named }, before) => {
    const merged = await merger.merge(before, await workSide(merger, named, parent));
    if (!merged?.isClean) return false;
    const differing = new Set(await merger.changedPaths(merged.tree, commit));
    return !(await merger.changedPaths(parent, merged.tree)).some((path) => differing.has(path));
  });
}

/** A Work's pin, with the commits of `target` whose merges were squashed into it. */
function workSide(merger: Merger, pin: Oid, target: Oid): Promise<Side> {
  return sideOf(merger, pin, target, async ({ commit, parent, named }, before) => {
    const merged = await merger.merge(before, plainSide(named));
    if (merged === undefined) return false;
    // An agent may edit what it has merged, so the contents prove nothing. But a commit that changes
    // each file which the merge brings was allowed to change them, as a real merge would have been.
    const answered = new Set([...merged.conflicts, ...await merger.changedPaths(parent, commit)]);
    return (await merger.changedPaths(parent, merged.tree)).every((path) => answered.has(path));
  });
}

/** Judges each squash in turn, with its parent as the earlier squashes have left it. */
async function sideOf(
  merger: Merger,
  head: Oid,
  other: Oid,
  isTrue: (squash: Squash, before: Side) => Promise<boolean>,
): Promise<Side> {
  const believed: Oid[] = [];
  for (const squash of await squashesOf(merger, head, other)) {
    const before = await merger.havingMerged(plainSide(squash.parent), believed);
    if (await isTrue(squash, before)) believed.push(squash.named);
  }
  return await merger.havingMerged(plainSide(head), believed);
}

/** The first parents of `head` that name a commit which only `other` has, oldest first. */
async function squashesOf(merger: Merger, head: Oid, other: Oid): Promise<Squash[]> {
  const format = `--format=%H %P%x09%(trailers:key=${SQUASHED},valueonly,unfold,separator=%x09)`;
  const args = ["log", "--first-parent", "--reverse", format, `${other}..${head}`];
  const squashes = (await merger.lines(args)).flatMap((line) => {
    const [ids = "", ...names] = line.split("\t").filter(Boolean);
    const [commit = "", parent] = ids.split(" ");
    return parent ? names.map((named) => ({ commit, parent, named })) : [];
  });
  if (squashes.length === 0) return [];
  const unmerged = new Set(await merger.lines(["rev-list", `${head}..${other}`]));
  return squashes.filter(({ named }) => unmerged.has(named));
}
