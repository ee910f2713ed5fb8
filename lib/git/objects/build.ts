/** Turns a proposal into objects. Every adapter builds here, so all agree on the ids. @module */

import { Buffer } from "node:buffer";
import { RepriseError } from "../../protocol/errors.ts";
import type { GitReader, Oid, Proposal } from "../port.ts";
import {
  type GitObject,
  hashObject,
  type NamedObject,
  type ObjectFormat,
  pathNames,
  type Tree,
  TREE_MODE,
} from "./format.ts";
import { missing } from "./history.ts";

const IDENTITY = "Reprise <reprise@localhost>";
const FILE_MODE = "100644";
const EXECUTABLE_MODE = "100755";
/** Names that `git fsck` rejects in a tree. */
const FORBIDDEN_NAME = /^(\.{0,2}|\.git[. ]*|git~1)$|\0/i;

/** A commit that is not stored yet. */
export interface BuiltCommit {
  oid: Oid;
  /** What the parent lacks, each object before any that names it. */
  objects: NamedObject[];
}

/** A file to write or delete, with the names along its path. */
interface Edit {
  names: string[];
  bytes: Uint8Array | null;
}

/** Builds the commit that a proposal describes. */
export async function buildCommit(
  reader: GitReader,
  { expected, changes, message, timeMs }: Omit<Proposal, "branch">,
  format: ObjectFormat,
): Promise<BuiltCommit> {
  const objects = new Map<Oid, NamedObject>();

  function add(type: GitObject["type"], body: Buffer, replaces?: Oid): Oid {
    const oid = hashObject({ type, body }, format);
    if (oid !== replaces && !objects.has(oid)) objects.set(oid, { type, body, oid, replaces });
    return oid;
  }

  /** Applies the edits under one directory, which is `depth` below the root. */
  async function edit(base: Oid | undefined, edits: Edit[], depth: number): Promise<Tree> {
    const tree = new Map(base === undefined ? [] : await reader.tree(base));
    const deeper = edits.filter(({ names }) => names.length > depth + 1);
    for (const [name, inner] of Map.groupBy(deeper, ({ names }) => names[depth]!)) {
      const old = tree.get(name)?.mode === TREE_MODE ? tree.get(name)?.oid : undefined;
      const subtree = await edit(old, inner, depth + 1);
      if (subtree.size > 0) {
        tree.set(name, { mode: TREE_MODE, oid: add("tree", encodeTree(subtree), old) });
      } else if (old !== undefined) tree.delete(name);
    }
    for (const { names, bytes } of edits.filter(({ names }) => names.length === depth + 1)) {
      const name = names[depth]!;
      const old = tree.get(name);
      if (old?.mode === TREE_MODE) {
        if (bytes !== null) throw badPath(name, "it is a directory");
      } else if (bytes === null) tree.delete(name);
      else {
        const mode = old?.mode === EXECUTABLE_MODE ? EXECUTABLE_MODE : FILE_MODE;
        const body = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
        tree.set(name, { mode, oid: add("blob", body, old?.oid) });
      }
    }
    return tree;
  }

  const base = expected && (await reader.commit(expected) ?? missing("commit", expected)).tree;
  const tree = add("tree", encodeTree(await edit(base, Array.from(changes, toEdit), 0)), base);
  const stamp = `${IDENTITY} ${Math.max(0, Math.floor(timeMs / 1000))} +0000`;
  const parent = expected === undefined ? "" : `parent ${expected}\n`;
  const text = message.replaceAll("\0", "\uFFFD");
  const body = Buffer.from(`tree ${tree}\n${parent}author ${stamp}\ncommitter ${stamp}\n\n${text}`);
  return { oid: add("commit", body), objects: [...objects.values()] };
}

function toEdit([path, bytes]: [string, Uint8Array | null]): Edit {
  const names = pathNames(path);
  if (names.some((name) => FORBIDDEN_NAME.test(name))) throw badPath(path, "Git forbids it");
  return { names, bytes };
}

function badPath(path: string, reason: string): RepriseError {
  return new RepriseError("git_failed", `Cannot commit ${JSON.stringify(path)}: ${reason}`);
}

function encodeTree(tree: Tree): Buffer {
  // Git sorts a directory as if its name ended in a slash.
  const rows = Array.from(tree, ([name, { mode, oid }]) => ({
    key: mode === TREE_MODE ? `${name}/` : name,
    bytes: [Buffer.from(`${mode} ${name}\0`, "latin1"), Buffer.from(oid, "hex")],
  }));
  return Buffer.concat(rows.sort((a, b) => a.key < b.key ? -1 : 1).flatMap(({ bytes }) => bytes));
}
