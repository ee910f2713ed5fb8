/** What each commit of a branch changed, as far as the objects are at hand. @module */

import type { Oid } from "../port.ts";
import type { Database } from "./database.ts";
import { formatOf, parseCommit, parseTree, type Tree, TREE_MODE } from "./format.ts";

/** A tree or blob, and where a commit has it. The root's path is empty. */
export interface Placed {
  oid: Oid;
  path: string;
  isTree: boolean;
}

/** How a commit differs from its parent. */
export interface Change {
  commit: Oid;
  added: Placed[];
  removed: Placed[];
}

/** The commits after `base`, newest first. A tree that is not at hand counts as empty. */
export function* changesSince(database: Database, head: Oid, base?: Oid): Generator<Change> {
  const commitAt = (oid: Oid | undefined): ReturnType<typeof parseCommit> | undefined => {
    const object = oid === undefined ? undefined : database.read(oid);
    return object && parseCommit(oid!, object.body);
  };
  const entriesOf = (placed: Placed | undefined): Tree => {
    const object = placed?.isTree ? database.read(placed.oid) : undefined;
    return object === undefined ? new Map() : parseTree(object.body, formatOf(placed!.oid));
  };

  function compare(change: Change, before: Placed | undefined, after: Placed | undefined): void {
    if (before !== undefined) change.removed.push(before);
    if (after !== undefined) change.added.push(after);
    const [old, now] = [entriesOf(before), entriesOf(after)];
    const { path } = (before ?? after)!;
    for (const name of new Set([...old.keys(), ...now.keys()])) {
      if (old.get(name)?.oid === now.get(name)?.oid) continue;
      const [was, is] = [old.get(name), now.get(name)].map((entry) =>
        entry && { oid: entry.oid, path: `${path}/${name}`, isTree: entry.mode === TREE_MODE }
      );
      compare(change, was, is);
    }
  }

  const root = (oid: Oid): Placed => ({ oid, path: "", isTree: true });
  for (let commit = commitAt(head); commit !== undefined && commit.oid !== base;) {
    const parent = commitAt(commit.parents[0]);
    const change: Change = { commit: commit.oid, added: [], removed: [] };
    if (parent?.tree !== commit.tree) {
      compare(change, parent && root(parent.tree), root(commit.tree));
    }
    yield change;
    commit = parent;
  }
}
