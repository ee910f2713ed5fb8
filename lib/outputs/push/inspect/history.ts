import { Buffer } from "node:buffer";
import { SUBMODULE_MODE, type Tree, TREE_MODE } from "../../../git/objects/format.ts";
import type { CommitInfo } from "../../../git/port.ts";
import type { CheckoutView } from "../../../protocol/types/mod.ts";
import { type History, knownCommits } from "../merges.ts";
import type { Objects } from "./objects.ts";

const MAX_WALKED_COMMITS = 2_000;
/** A short line of commits on top of the base is the usual case, and needs no wider search. */
const MAX_SIMPLE_COMMITS = 50;

/** A path whose entry differs between two trees, with the blob on each side. */
export interface Change {
  path: string;
  before?: string;
  after?: string;
}

/** The commits that the agent made, or undefined if they do not build on what they must. */
export function newCommits(
  objects: Objects,
  head: string,
  checkout: CheckoutView,
): CommitInfo[] | undefined {
  const known = knownCommits(checkout);
  let found = walk(objects, [head], new Set(known), MAX_SIMPLE_COMMITS);
  if (!found.complete || [...found.commits.values()].some((c) => c.parents.length !== 1)) {
    found = walkUntil(objects, head, ancestorsOf(objects, known));
  }
  const commits = [...found.commits.values()];
  // With nothing to merge, the commit that was checked out contains the tip.
  const anchors = [checkout.tip, checkout.merge === undefined ? checkout.commit : undefined]
    .filter((oid) => oid !== undefined);
  const edge = [head, ...commits.flatMap(({ parents }) => parents)];
  if (anchors.length === 0 || anchors.some((oid) => edge.includes(oid))) return commits;
  const start = anchors[0]!;
  return mergeBases(objects, start, head).includes(start) ? commits : undefined;
}

/** A checkout's answers to the rule that judges merges. */
export function historyOf(objects: Objects): History {
  return {
    mergeBases: (one, other) => Promise.resolve(mergeBases(objects, one, other)),
    changedPaths(before, after): Promise<string[]> {
      const changes = diffTrees(objects, objects.commit(before).tree, objects.commit(after).tree);
      return Promise.resolve(changes.map(({ path }) => path));
    },
  };
}

function mergeBases(objects: Objects, one: string, other: string): string[] {
  const ours = ancestorsOf(objects, [one]);
  const theirs = [...walkUntil(objects, other, ours).commits.values()];
  const common = new Set([other, ...theirs.flatMap(({ parents }) => parents)]).intersection(ours);
  const older = ancestorsOf(objects, [...common].flatMap((oid) => objects.commit(oid).parents));
  return [...common.difference(older)];
}

/** The commits and their history, or as much of it as is worth reading for advice. */
function ancestorsOf(objects: Objects, starts: string[]): Set<string> {
  const ancestors = new Set<string>();
  for (const start of starts) {
    const { commits } = walk(objects, [start], ancestors, MAX_WALKED_COMMITS);
    for (const oid of commits.keys()) ancestors.add(oid);
  }
  return ancestors;
}

function walkUntil(objects: Objects, start: string, stops: Set<string>): Walk {
  const found = walk(objects, [start], stops, MAX_WALKED_COMMITS);
  if (!found.complete) throw new RangeError("The history is too long to inspect");
  return found;
}

interface Walk {
  commits: Map<string, CommitInfo>;
  complete: boolean;
}

function walk(
  objects: Objects,
  starts: string[],
  stops: Set<string>,
  maxCommits: number,
): Walk {
  const commits = new Map<string, CommitInfo>();
  const reached = new Set(starts);
  for (const oid of reached) {
    if (stops.has(oid)) continue;
    if (commits.size === maxCommits) return { commits, complete: false };
    const commit = objects.commit(oid);
    commits.set(oid, commit);
    for (const parent of commit.parents) reached.add(parent);
  }
  return { commits, complete: true };
}

/** What a commit itself changed. A merge answers only for what it took from none of its parents. */
export function changesOf(objects: Objects, commit: CommitInfo): Change[] {
  const diffs = commit.parents.map((parent) =>
    diffTrees(objects, objects.commit(parent).tree, commit.tree)
  );
  const [first = diffTrees(objects, undefined, commit.tree), ...others] = diffs;
  const otherPaths = others.map((diff) => new Set(diff.map((change) => change.path)));
  return first.filter((change) => otherPaths.every((paths) => paths.has(change.path)));
}

/** The files that differ between two trees. Equal subtrees are not read. */
export function diffTrees(
  objects: Objects,
  before: string | undefined,
  after: string | undefined,
  prefix = "",
  changes: Change[] = [],
): Change[] {
  if (before === after) return changes;
  const entries = (oid?: string): Tree => oid === undefined ? new Map() : objects.tree(oid);
  const [older, newer] = [entries(before), entries(after)];
  for (const name of new Set([...older.keys(), ...newer.keys()])) {
    const [a, b] = [older.get(name), newer.get(name)];
    if (a?.oid === b?.oid && a?.mode === b?.mode) continue;
    const path = prefix + Buffer.from(name, "latin1").toString();
    diffTrees(objects, treeOf(a), treeOf(b), `${path}/`, changes);
    if ([a, b].every((entry) => entry === undefined || entry.mode === TREE_MODE)) continue;
    changes.push({ path, before: blobOf(a), after: blobOf(b) });
  }
  return changes;
}

type Entry = ReturnType<Tree["get"]>;

function treeOf(entry: Entry): string | undefined {
  return entry?.mode === TREE_MODE ? entry.oid : undefined;
}

function blobOf(entry: Entry): string | undefined {
  return [TREE_MODE, SUBMODULE_MODE].includes(entry?.mode ?? "") ? undefined : entry?.oid;
}
