/** Commits and files, over any source of objects. @module */

import { RepriseError } from "../../protocol/errors.ts";
import { isOid } from "../locate.ts";
import type { CommitInfo, GitReader, Oid } from "../port.ts";
import {
  formatOf,
  type GitObject,
  parseCommit,
  parseTree,
  pathNames,
  SUBMODULE_MODE,
  type Tree,
  TREE_MODE,
} from "./format.ts";
import { Recent } from "./recent.ts";

const CACHED_TREE_ENTRIES = 32_768;

/** The heads and objects of a repository, local or remote. */
export interface Source extends Pick<GitReader, "head" | "close"> {
  /** Undefined means that the object is not there. `type` is what the caller expects. */
  read(oid: Oid, type: GitObject["type"]): Promise<GitObject | undefined>;
}

/** The reading half of every adapter. It keeps the latest trees parsed. */
export function readerOf({ head, read, close }: Source): GitReader {
  const trees = new Recent<Oid, Tree>(CACHED_TREE_ENTRIES);

  async function body(type: GitObject["type"], oid: Oid): Promise<GitObject["body"] | undefined> {
    const object = isOid(oid) ? await read(oid, type) : undefined;
    return object?.type === type ? object.body : undefined;
  }

  async function commit(oid: Oid): Promise<CommitInfo | undefined> {
    const bytes = await body("commit", oid);
    return bytes && parseCommit(oid, bytes);
  }

  async function tree(oid: Oid): Promise<Tree> {
    const entries = trees.get(oid) ??
      parseTree(await body("tree", oid) ?? missing("tree", oid), formatOf(oid));
    return trees.set(oid, entries, entries.size + 1);
  }

  async function file(oid: Oid, path: string): Promise<Uint8Array | undefined> {
    let entry = { mode: TREE_MODE, oid: (await commit(oid) ?? missing("commit", oid)).tree };
    for (const name of pathNames(path)) {
      const next = entry.mode === TREE_MODE ? (await tree(entry.oid)).get(name) : undefined;
      if (next === undefined) return undefined;
      entry = next;
    }
    if (entry.mode === TREE_MODE || entry.mode === SUBMODULE_MODE) return undefined;
    // The copy keeps a caller from changing bytes that a cache still holds.
    return new Uint8Array(await body("blob", entry.oid) ?? missing("blob", entry.oid));
  }

  return { head, commit, tree, file, close };
}

/** Throws for an object that had to be there. */
export function missing(type: GitObject["type"], oid: Oid): never {
  throw new RepriseError("git_failed", `The repository has no ${type} ${oid}`, "git fsck");
}
