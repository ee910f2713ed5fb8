/**
 * Tells an agent's own changes from those that it merged. The push tool's advice and trusted
 * publication both decide by this rule, each with its own reader of the history.
 *
 * @module
 */

import type { CheckoutView, GitOid, PushDeclaration } from "../../protocol/types/mod.ts";
import { refusal } from "./limits.ts";
import { forbiddenPath } from "./paths.ts";

/** The questions that the rule asks of a repository. */
export interface History {
  /** The best common ancestors of two commits. */
  mergeBases(one: GitOid, other: GitOid): GitOid[] | Promise<GitOid[]>;
  /** The paths whose entries differ between two commits. */
  changedPaths(before: GitOid, after: GitOid): string[] | Promise<string[]>;
}

/** The base and the predecessors' pins that a checkout was given to merge. */
function offeredCommits({ base, after = [] }: CheckoutView): GitOid[] {
  const offers = [base, ...after].filter((offer) => offer?.ref !== undefined);
  return [...new Set(offers.map((offer) => offer!.commit))];
}

/** The commits that a checkout was given. Nothing that they contain is the agent's work. */
export function knownCommits(checkout: CheckoutView): GitOid[] {
  const all = [checkout.commit, checkout.tip, ...offeredCommits(checkout)];
  return [...new Set(all)].filter((commit) => commit !== undefined);
}

/** The newest commits of `sources` that `head` has merged, and `start` had not. */
export async function mergedCommits(
  history: History,
  start: GitOid,
  head: GitOid,
  sources: GitOid[],
): Promise<GitOid[]> {
  const merged = new Set<GitOid>();
  for (const source of sources.filter((source) => source !== start)) {
    for (const commit of await history.mergeBases(head, source)) {
      if (!await contains(history, start, commit)) merged.add(commit);
    }
  }
  return [...merged];
}

/**
 * Throws `push_refused` if the agent has changed a path that the worker may not. `commits` are the new
 * ones, with the head last, and `changes` is what they themselves changed.
 */
export async function assertPaths(
  history: History,
  checkout: CheckoutView,
  declaration: PushDeclaration,
  commits: { oid: GitOid; parents: GitOid[] }[],
  changes: { path: string }[],
): Promise<void> {
  const isForbidden = (path: string): boolean => forbiddenPath(declaration, path) !== undefined;
  const refuse = (path: string | undefined, hint: string): void => {
    if (path === undefined) return;
    const cause = forbiddenPath(declaration, path);
    throw refusal(`A new commit changes ${JSON.stringify(path)}, which ${cause}`, hint);
  };
  const changed = changes.map(({ path }) => path).find(isForbidden);
  refuse(changed, "rewrite your new commits so that none touches it; a later revert is not enough");
  if (commits.every(({ parents }) => parents.length < 2)) return;
  const merged = await pathChangedByMerging(history, checkout, commits.at(-1)!.oid, isForbidden);
  refuse(merged, "merge again, and keep what the other side did to that file");
}

/**
 * A path among those that `matter` whose change is the agent's, judged over the whole push. A single
 * merge shows no change when it keeps either side of a file, and that can undo the other side's.
 */
async function pathChangedByMerging(
  history: History,
  checkout: CheckoutView,
  head: GitOid,
  matters: (path: string) => boolean,
): Promise<string | undefined> {
  const start = checkout.tip ?? checkout.commit;
  if (start === undefined) return undefined;
  const changes = async (befores: GitOid[], after: GitOid): Promise<Set<string>> => {
    const lists = await Promise.all(befores.map((before) => history.changedPaths(before, after)));
    return new Set(lists.flat().filter(matters));
  };
  const merged = await mergedCommits(history, start, head, offeredCommits(checkout));
  const changed = await changes([start], head);
  const taken = new Set<string>();
  const dropped: [path: string, from: GitOid][] = [];
  for (const commit of merged) {
    const forks = await history.mergeBases(start, commit);
    const theirs = await changes(forks.length > 0 ? forks : [start], commit);
    if (theirs.size === 0) continue;
    const [ours, differing] = await Promise.all([changes(forks, start), changes([commit], head)]);
    for (const path of theirs) {
      if (!differing.has(path)) taken.add(path);
      // Where both sides changed a path, either side's version will do.
      else if (forks.length > 0 && !ours.has(path)) dropped.push([path, commit]);
    }
  }
  const [own] = changed.difference(taken);
  if (own !== undefined) return own;
  const lost = Map.groupBy(dropped.filter(([path]) => !taken.has(path)), ([, from]) => from);
  for (const [from, [first]] of lost) {
    if (!await isSuperseded(history, from, merged)) return first![0];
  }
}

/** A later commit that was merged too has had the last word on this one's changes. */
async function isSuperseded(history: History, commit: GitOid, merged: GitOid[]): Promise<boolean> {
  for (const other of merged) {
    if (other !== commit && await contains(history, other, commit)) return true;
  }
  return false;
}

async function contains(history: History, commit: GitOid, ancestor: GitOid): Promise<boolean> {
  return commit === ancestor || (await history.mergeBases(commit, ancestor)).includes(ancestor);
}
