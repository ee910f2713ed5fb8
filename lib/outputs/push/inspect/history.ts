import type { CommitObject, TreeEntry } from "isomorphic-git";
import type { CheckoutView } from "../../../protocol/types/mod.ts";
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
export async function newCommits(
  objects: Objects,
  head: string,
  { commit, tip, merge }: CheckoutView,
): Promise<CommitObject[] | undefined> {
  const bases = [commit, tip].filter((oid) => oid !== undefined);
  // With nothing to merge, the commit that was checked out contains the tip.
  const anchors = merge === undefined ? bases : bases.slice(-1);
  const buildsOnAnchor = ({ commits }: Walk): boolean =>
    anchors.length === 0 ||
    [head, ...[...commits.values()].flatMap((c) => c.parent)].some((oid) => anchors.includes(oid));

  let found = await walk(objects, [head], new Set(bases), MAX_SIMPLE_COMMITS);
  if (!found.complete || [...found.commits.values()].some((c) => c.parent.length !== 1)) {
    const known = await walk(objects, bases, new Set(), MAX_WALKED_COMMITS);
    found = await walk(objects, [head], new Set(known.commits.keys()), MAX_WALKED_COMMITS);
    if (!found.complete) throw new RangeError("The history is too long to inspect");
  }
  return buildsOnAnchor(found) ? [...found.commits.values()] : undefined;
}

interface Walk {
  commits: Map<string, CommitObject>;
  complete: boolean;
}

async function walk(
  objects: Objects,
  starts: string[],
  stops: Set<string>,
  maxCommits: number,
): Promise<Walk> {
  const commits = new Map<string, CommitObject>();
  const reached = new Set(starts);
  for (const oid of reached) {
    if (stops.has(oid)) continue;
    if (commits.size === maxCommits) return { commits, complete: false };
    const commit = await objects.commit(oid);
    commits.set(oid, commit);
    for (const parent of commit.parent) reached.add(parent);
  }
  return { commits, complete: true };
}

/** What a commit itself changed. A merge answers only for what it took from none of its parents. */
export async function changesOf(objects: Objects, commit: CommitObject): Promise<Change[]> {
  const diffs: Change[][] = [];
  for (const parent of commit.parent) {
    diffs.push(await diffTrees(objects, (await objects.commit(parent)).tree, commit.tree));
  }
  const [first = await diffTrees(objects, undefined, commit.tree), ...others] = diffs;
  const otherPaths = others.map((diff) => new Set(diff.map((change) => change.path)));
  return first.filter((change) => otherPaths.every((paths) => paths.has(change.path)));
}

/** The files that differ between two trees. Equal subtrees are not read. */
export async function diffTrees(
  objects: Objects,
  before: string | undefined,
  after: string | undefined,
  prefix = "",
  changes: Change[] = [],
): Promise<Change[]> {
  if (before === after) return changes;
  const entries = async (oid?: string): Promise<Map<string, TreeEntry>> =>
    new Map((oid === undefined ? [] : await objects.tree(oid)).map((entry) => [entry.path, entry]));
  const [older, newer] = [await entries(before), await entries(after)];
  for (const name of new Set([...older.keys(), ...newer.keys()])) {
    const [a, b] = [older.get(name), newer.get(name)];
    if (a?.oid === b?.oid && a?.mode === b?.mode) continue;
    const path = prefix + name;
    await diffTrees(objects, oidIf(a, "tree"), oidIf(b, "tree"), `${path}/`, changes);
    if ([a, b].every((entry) => entry === undefined || entry.type === "tree")) continue;
    changes.push({ path, before: oidIf(a, "blob"), after: oidIf(b, "blob") });
  }
  return changes;
}

function oidIf(entry: TreeEntry | undefined, type: TreeEntry["type"]): string | undefined {
  return entry?.type === type ? entry.oid : undefined;
}
