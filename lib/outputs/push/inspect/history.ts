/** Reads a checkout's commits and their changes without running Git, which the server may not do. @module */

import { Buffer } from "node:buffer";
import { join } from "node:path";
import { constants, inflateSync } from "node:zlib";
import { ifPresent } from "../../../git/files.ts";
import { type Database, loosePath, openDatabase } from "../../../git/objects/database.ts";
import {
  diffTrees,
  formatOf,
  parseCommit,
  parseTree,
  pathNames,
  type TreeChange,
} from "../../../git/objects/format.ts";
import { type CommitInfo, type Oid, TREE_MODE, type TreeEntries } from "../../../git/port.ts";
import { readSmall } from "../head.ts";
import type { History } from "../merges.ts";

/** Enough of a loose object to inflate the header that gives its size. */
const LOOSE_HEADER_BYTES = 512;
const MAX_WALKED_COMMITS = 2_000;

/** The objects of a Git directory. Reading one that is not there throws. */
export class Objects implements History, Disposable {
  readonly #dir: string;
  readonly #database: Database;
  readonly #shallow: Set<Oid>;

  constructor(gitDir: string) {
    this.#dir = join(gitDir, "objects");
    this.#database = openDatabase(this.#dir);
    this.#shallow = new Set(readSmall(join(gitDir, "shallow"))?.split("\n"));
  }

  [Symbol.dispose](): void {
    this.#database.close();
  }

  has(oid: Oid): boolean {
    return this.#database.read(oid) !== undefined;
  }

  body(oid: Oid): Buffer {
    return this.#database.read(oid)!.body;
  }

  /** A commit at the edge of a shallow checkout has no parents. */
  commit(oid: Oid): CommitInfo {
    return { ...parseCommit(oid, this.body(oid)), ...this.#shallow.has(oid) && { parents: [] } };
  }

  #tree = (oid: Oid): TreeEntries => parseTree(this.body(oid), formatOf(oid));

  /** A blob that is too large must be refused without inflating it. */
  blobBytes(oid: Oid): number {
    using file = ifPresent(() => Deno.openSync(loosePath(this.#dir, oid)));
    if (file === undefined) return this.body(oid).length;
    const start = new Uint8Array(LOOSE_HEADER_BYTES);
    const length = file.readSync(start) ?? 0;
    const header = inflateSync(start.subarray(0, length), { finishFlush: constants.Z_SYNC_FLUSH });
    return Number(header.toString("latin1", "blob ".length, header.indexOf(0)));
  }

  /** The id of what a commit has at a path. */
  oidAt(commit: Oid, path: string): Oid | undefined {
    let entry: TreeChange["after"] = { mode: TREE_MODE, oid: this.commit(commit).tree };
    for (const name of pathNames(path)) {
      entry = entry?.mode === TREE_MODE ? this.#tree(entry.oid).get(name) : undefined;
    }
    return entry?.oid;
  }

  /** A file that is not there is empty. */
  textAt(commit: Oid, path: string): string {
    const oid = this.oidAt(commit, path);
    return oid === undefined ? "" : this.body(oid).toString();
  }

  /** The commits and as much of their history as is worth reading for advice. */
  ancestorsOf(starts: Oid[]): Set<Oid> {
    const ancestors = new Set<Oid>();
    for (const start of starts) {
      for (const { oid } of this.#walk([start], ancestors)) ancestors.add(oid);
    }
    return ancestors;
  }

  /** What `heads` have and `known` lack, newest first. It throws if that is too much to read. */
  commitsBeyond(heads: Oid[], known: Oid[]): CommitInfo[] {
    if (heads.every((head) => known.includes(head))) return [];
    const old = this.ancestorsOf(known);
    const found = this.#walk(heads, old);
    // A walk that comes to a first commit may only have passed the end of what was read of the rest.
    const isUnsure = old.size >= MAX_WALKED_COMMITS &&
      found.some(({ parents }) => parents.length === 0);
    if (found.length < MAX_WALKED_COMMITS && !isUnsure) return found;
    throw new RangeError("The history is too long");
  }

  #walk(starts: Oid[], stops: Set<Oid>): CommitInfo[] {
    const found: CommitInfo[] = [];
    const reached = new Set(starts);
    for (const oid of reached.values().filter((oid) => !stops.has(oid))) {
      if (found.push(this.commit(oid)) === MAX_WALKED_COMMITS) break;
      for (const parent of found.at(-1)!.parents) reached.add(parent);
    }
    return found;
  }

  mergeBases(one: Oid, other: Oid): Oid[] {
    const theirs = this.commitsBeyond([other], [one]);
    const common = new Set([other, ...theirs.flatMap(({ parents }) => parents)])
      .difference(new Set(theirs.map(({ oid }) => oid)));
    if (common.size < 2) return [...common];
    const parents = [...common].flatMap((oid) => this.commit(oid).parents);
    return [...common.difference(this.ancestorsOf(parents))];
  }

  /** The files and submodules that differ between two commits. With nothing `before`, all do. */
  changesBetween(before: Oid | undefined, after: Oid): TreeChange[] {
    const from = before && this.commit(before).tree;
    return [...diffTrees(this.#tree, from, this.commit(after).tree)].flatMap((change) => {
      const [before, after] = [change.before, change.after]
        .map((entry) => entry?.mode === TREE_MODE ? undefined : entry);
      const path = Buffer.from(change.path, "latin1").toString();
      return before ?? after ? [{ path, before, after }] : [];
    });
  }

  changedPaths(before: Oid, after: Oid): string[] {
    return this.changesBetween(before, after).map(({ path }) => path);
  }

  /** What a commit itself changed. A merge answers only for what it took from none of its parents. */
  changesOf({ oid, parents: [first, ...rest] }: CommitInfo): TreeChange[] {
    const others = rest.map((parent) => new Set(this.changedPaths(parent, oid)));
    return this.changesBetween(first, oid).filter(({ path }) => others.every((o) => o.has(path)));
  }
}
