/**
 * Packs a stretch of a branch's history. What is newest is stored whole, and what a commit replaced
 * is stored as a delta against what replaced it. Git's own packer cannot find these deltas: it pairs
 * files by name and size, and cuts a log into short copies that compress badly.
 *
 * @module
 */

import { Buffer } from "node:buffer";
import {
  diffTrees,
  formatOf,
  type GitObject,
  type NamedObject,
  parseCommit,
  parseTree,
  type ReadObject,
  type Tree,
  TREE_MODE,
} from "../objects/format.ts";
import { Recent } from "../objects/recent.ts";
import type { PackEntry } from "../objects/store.ts";
import type { CommitInfo, Oid } from "../port.ts";
import { type LineDelta, lineDeltas, makeDelta } from "./deltas.ts";
import { deltaEntry, wholeEntry } from "./entries.ts";

/** Git would undo a chain of more than 50 when it serves a clone. */
const MAX_CHAIN_DELTAS = 40;
const MAX_LOADED_BYTES = 4 * 1024 * 1024;

/** A tree or blob, and where a commit has it. The root's path is empty. */
interface Placed {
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
export function* changesSince(read: ReadObject, head: Oid, base?: Oid): Generator<Change> {
  const commitAt = (oid: Oid | undefined): CommitInfo | undefined => {
    const object = oid === undefined ? undefined : read(oid);
    return object && parseCommit(oid!, object.body);
  };
  const treeAt = (oid: Oid): Tree => parseTree(read(oid)?.body ?? Buffer.alloc(0), formatOf(oid));
  for (let commit = commitAt(head); commit !== undefined && commit.oid !== base;) {
    const parent = commitAt(commit.parents[0]);
    const change: Change = { commit: commit.oid, added: [], removed: [] };
    for (const { path, before, after } of diffTrees(treeAt, parent?.tree, commit.tree)) {
      if (before?.oid === after?.oid) continue;
      if (before) change.removed.push({ oid: before.oid, path, isTree: before.mode === TREE_MODE });
      if (after) change.added.push({ oid: after.oid, path, isTree: after.mode === TREE_MODE });
    }
    yield change;
    commit = parent;
  }
}

/** The entries of a pack that holds exactly `wanted`. `changes` says which resemble each other. */
export function* packHistory(
  changes: Change[],
  wanted: Set<Oid>,
  read: (oid: Oid) => GitObject,
): Generator<PackEntry> {
  const stored = new Map<Oid, { offset: number; depth: number }>();
  let offset = 0;
  // What one commit added is a base, and is then stored itself as what the next commit removed.
  const loaded = new Recent<Oid, NamedObject>(MAX_LOADED_BYTES);
  /** For each path, the newer version that is stored whole. Every earlier state of a log is its start. */
  const anchors = new Map<string, NamedObject>();
  const canBear = (oid: Oid): boolean => (stored.get(oid)?.depth ?? Infinity) < MAX_CHAIN_DELTAS;

  function load(oid: Oid): NamedObject {
    const object = loaded.get(oid) ?? { ...read(oid), oid };
    return loaded.set(oid, object, object.body.length);
  }

  function store(
    object: NamedObject,
    { base, delta }: { base?: NamedObject; delta?: Buffer } = {},
  ): PackEntry {
    const to = delta && stored.get(base!.oid)!;
    const bytes = to
      ? deltaEntry(delta, offset - to.offset, "lasting")
      : wholeEntry(object, "lasting");
    stored.set(object.oid, { offset, depth: to ? to.depth + 1 : 0 });
    offset += bytes.length;
    return [object.oid, bytes];
  }

  /** The bases that a commit added, which it may have moved the lines of another file to. */
  function linesAddedBy({ added }: Change): LineDelta<NamedObject> {
    const bases: NamedObject[] = [];
    let bytes = 0;
    for (const { oid, isTree } of added) {
      if (isTree || !canBear(oid) || bytes > MAX_LOADED_BYTES) continue;
      bases.push(load(oid));
      bytes += bases.at(-1)!.body.length;
    }
    return lineDeltas(bases);
  }

  const replaced = new Set(changes.flatMap(({ removed }) => removed.map(({ oid }) => oid)));
  for (const oid of wanted.difference(replaced)) yield store(load(oid));

  for (const change of changes) {
    let byLines: LineDelta<NamedObject> | undefined;
    for (const { oid, path, isTree } of change.removed) {
      if (!wanted.has(oid) || stored.has(oid)) continue;
      const object = load(oid);
      const next = change.added.find((placed) => placed.path === path && canBear(placed.oid));
      const base = next && (anchors.get(path) ?? load(next.oid));
      const delta = base?.type === object.type ? makeDelta(base.body, object.body) : undefined;
      if (isTree || next !== undefined) yield store(object, { base, delta });
      else yield store(object, (byLines ??= linesAddedBy(change))(object.body));
      // Earlier states of logs are most of the bytes, and none of them is needed again.
      if (delta !== undefined && !isTree) loaded.delete(oid);
      if (next !== undefined) anchors.set(path, delta === undefined ? object : base!);
    }
  }
}
