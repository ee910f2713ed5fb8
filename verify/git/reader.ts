/**
 * The verifier's own way into a repository. Publication writes objects and packs with Reprise's
 * code, and this reads them with isomorphic-git, or with the `git` program where that cannot. So a
 * second implementation confirms what the first one wrote.
 *
 * @module
 */

import { branchRef } from "../../lib/git/branch_name.ts";
import { exists } from "../../lib/git/files.ts";
import {
  type Authority,
  type Download,
  type GitReader,
  type Oid,
  type RemoteAuthority,
  TREE_MODE,
  type TreeEntries,
} from "../../lib/git/port.ts";
import { isRepriseError, messageOf, RepriseError } from "../../lib/protocol/errors.ts";
import type { MemoryBound } from "./isomorphic.ts";
import { type Contents, hashOf, isObjectId, openWithProgram, type Store } from "./store.ts";

const MIB = 1024 * 1024;
/** Commits and tree entries. That is enough for a large ledger, which is read a shard at a time. */
const MAX_KEPT_RECORDS = 16_384;
/** The modes of a file and of a symbolic link. */
const BLOB_MODE = /^1[02]0/;

/** The memory that isomorphic-git may use for one repository. */
const MEMORY_BOUND: MemoryBound = { packBytes: 32 * MIB, totalBytes: 64 * MIB };

/** Makes the copy in which a remote is read. The verifier itself writes no object. */
export type Downloader = (remote: RemoteAuthority) => Promise<Download>;

/** Opens an authority for reading. A remote is read in the copy that `download` makes of it. */
export async function openIndependentReader(
  authority: Authority,
  download: Downloader,
): Promise<GitReader> {
  if (authority.kind === "local") return readRepository(authority.gitDir);
  const copy = await download(authority);
  const store = openStore(copy.gitDir, MEMORY_BOUND);
  const read: Store["read"] = async (type, oid) =>
    // What the copy lacks, or has damaged, is downloaded again.
    await store.read(type, oid).catch(() => undefined) ??
      (await copy.obtain(oid, type) ? await store.read(type, oid) : undefined);
  return { ...historyIn(read), head: copy.head, close: () => store.close().finally(copy.close) };
}

/** Opens a repository on this machine for reading. */
export function readRepository(gitDir: string, bound = MEMORY_BOUND): GitReader {
  const { resolve, read, close } = openStore(gitDir, bound);
  return { ...historyIn(read), head: async (branch) => await resolve(branchRef(branch)), close };
}

/** Asks isomorphic-git first, and `git` for whatever that does not find. */
function openStore(gitDir: string, bound: MemoryBound): Store {
  const program = openWithProgram(gitDir);
  const isReftable = exists(`${gitDir}/reftable`);
  const open = async (bound: MemoryBound): Promise<Store> =>
    (await import("./isomorphic.ts")).openIsomorphic(gitDir, bound);
  let library: Promise<Store> | undefined;
  let hasProgram = true;

  const read: Store["read"] = async (type, oid) => {
    if (hashOf(oid) !== "sha1") return await program.read(type, oid);
    const found = (library ??= open(bound)).then((store) => store.read(type, oid));
    if (!hasProgram) return await found;
    let damage: unknown;
    try {
      const content = await found.catch((error) => void (damage = error)) ??
        await program.read(type, oid);
      if (content === undefined && damage !== undefined) throw damage;
      return content;
    } catch (error) {
      if (!isRepriseError(error, "git_missing")) throw error;
      // With no `git`, a large pack can be read only by loading it.
      hasProgram = false;
      library = open({ ...bound, packBytes: Infinity });
      return await read(type, oid);
    }
  };

  function named(what: string): (error: unknown) => never {
    return (error) => {
      if (isRepriseError(error)) throw error;
      const message = `Cannot read ${what} in ${gitDir}: ${messageOf(error)}`;
      throw new RepriseError("git_failed", message, "git fsck", { cause: error });
    };
  }

  return {
    async resolve(ref): Promise<Oid | undefined> {
      const store = isReftable ? program : await (library ??= open(bound));
      return await store.resolve(ref).catch(named(ref));
    },
    read: (type, oid) => read(type, oid).catch(named(`the ${type} ${oid}`)),
    close: program.close,
  };
}

function historyIn(read: Store["read"]): Pick<GitReader, "commit" | "tree" | "file"> {
  const kept = new Map<string, Contents["commit" | "tree"]>();
  let records = 0;

  async function recall<Type extends "commit" | "tree">(
    type: Type,
    oid: Oid,
  ): Promise<Contents[Type] | undefined> {
    const key = `${type} ${oid}`;
    const known = kept.get(key) as Contents[Type] | undefined;
    if (known !== undefined || !isObjectId(oid)) return known;
    const content = await read(type, oid);
    if (content === undefined) return undefined;
    if (records >= MAX_KEPT_RECORDS) {
      kept.clear();
      records = 0;
    }
    records += "size" in content ? content.size : 1;
    kept.set(key, content);
    return content;
  }

  function missing(type: string, oid: Oid): never {
    throw new RepriseError("git_failed", `The repository has no ${type} ${oid}`, "git fsck");
  }

  async function tree(oid: Oid): Promise<TreeEntries> {
    return await recall("tree", oid) ?? missing("tree", oid);
  }

  return {
    commit: async (oid) => structuredClone(await recall("commit", oid)),
    tree,
    async file(commit, path): Promise<Uint8Array | undefined> {
      const { tree: root } = await recall("commit", commit) ?? missing("commit", commit);
      let entry: { mode: string; oid: Oid } | undefined = { mode: TREE_MODE, oid: root };
      for (const name of path.split("/")) {
        entry = entry?.mode === TREE_MODE ? (await tree(entry.oid)).get(name) : undefined;
      }
      if (entry === undefined || !BLOB_MODE.test(entry.mode)) return undefined;
      return await read("blob", entry.oid) ?? missing("blob", entry.oid);
    },
  };
}
