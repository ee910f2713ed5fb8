/** Git's objects as bytes. @module */

import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import { deflateSync } from "node:zlib";
import { type CommitInfo, type Oid, TREE_MODE, type TreeEntries } from "../port.ts";

export { TREE_MODE };

/** The hash that names a repository's objects. */
export type ObjectFormat = "sha1" | "sha256";

/** The length of a binary object id. */
export const OID_BYTES: Record<ObjectFormat, number> = { sha1: 20, sha256: 32 };

/** An object's content. */
export interface GitObject {
  type: "commit" | "tree" | "blob" | "tag";
  body: Buffer;
}

/** An object with its id. */
export interface NamedObject extends GitObject {
  oid: Oid;
  /** The object that this one replaces at its path, which makes a good base for a delta. */
  replaces?: Oid;
}

/** Reads an object that is on this machine. Undefined means that it is not there. */
export type ReadObject = (oid: Oid) => GitObject | undefined;

/** A tree's entries by name. Names are Latin-1, so that any bytes survive and sort as in Git. */
export type Tree = TreeEntries;

/** The mode of a tree entry that is a commit of another repository. */
export const SUBMODULE_MODE = "160000";

/** The format that an id belongs to. */
export function formatOf(oid: Oid): ObjectFormat {
  return oid.length === 2 * OID_BYTES.sha1 ? "sha1" : "sha256";
}

/** What precedes the body in a loose object, and in the hash. */
export function objectHeader({ type, body }: GitObject): Buffer {
  return Buffer.from(`${type} ${body.length}\0`);
}

/** The id of an object. */
export function hashObject(object: GitObject, format: ObjectFormat): Oid {
  return createHash(format).update(objectHeader(object)).update(object.body).digest("hex");
}

/** The names along a path, as a {@link Tree} spells them. */
export function pathNames(path: string): string[] {
  return Buffer.from(path).toString("latin1").split("/");
}

/** Reads the body of a commit. */
export function parseCommit(oid: Oid, body: Buffer): CommitInfo {
  const text = body.toString();
  const blank = text.indexOf("\n\n");
  const headers = (blank < 0 ? text : text.slice(0, blank)).split("\n");
  const values = (key: string): string[] =>
    headers.filter((line) => line.startsWith(key)).map((line) => line.slice(key.length));
  const message = blank < 0 ? "" : text.slice(blank + 2);
  return { oid, tree: values("tree ")[0] ?? "", parents: values("parent "), message };
}

/** Reads the body of a tree. */
export function parseTree(body: Buffer, format: ObjectFormat): Tree {
  const tree = new Map<string, { mode: string; oid: Oid }>();
  for (let at = 0; at < body.length;) {
    const space = body.indexOf(0x20, at);
    const nul = body.indexOf(0, space);
    if (space < 0 || nul < 0) throw new Error("a tree is malformed");
    const mode = body.toString("latin1", at, space).replace(/^0/, "");
    at = nul + 1 + OID_BYTES[format];
    const oid = body.toString("hex", nul + 1, at);
    tree.set(body.toString("latin1", space + 1, nul), { mode, oid });
  }
  return tree;
}

/** A path whose entry differs between two trees. It is spelled as the names of a {@link Tree} are. */
export interface TreeChange {
  path: string;
  before: ReturnType<Tree["get"]>;
  after: ReturnType<Tree["get"]>;
}

/** All that differs between two trees, each directory before its contents. The root's path is empty. */
export function diffTrees(
  read: (oid: Oid) => Tree,
  older: Oid | undefined,
  newer: Oid,
): Iterable<TreeChange> {
  const entriesOf = (entry: TreeChange["after"]): Tree =>
    entry?.mode === TREE_MODE ? read(entry.oid) : new Map();
  const differs = ({ before, after }: TreeChange): boolean =>
    before?.oid !== after?.oid || before?.mode !== after?.mode;
  function* within(change: TreeChange): Generator<TreeChange> {
    yield change;
    const [old, now] = [entriesOf(change.before), entriesOf(change.after)];
    const prefix = change.path && `${change.path}/`;
    for (const name of new Set([...old.keys(), ...now.keys()])) {
      const inner = { path: prefix + name, before: old.get(name), after: now.get(name) };
      if (differs(inner)) yield* within(inner);
    }
  }
  const [before, after] = [older, newer].map((oid) => oid ? { mode: TREE_MODE, oid } : undefined);
  return older === newer ? [] : within({ path: "", before, after });
}

/** How long the bytes will be kept, which says how much work they are worth. */
export type Lifetime = keyof typeof LEVELS;

const LEVELS = { seconds: 0, "until packed": 1, lasting: 6 };

/** Compresses, or for bytes that are about to go only wraps them. */
export function deflate(bytes: Uint8Array, lifetime: Lifetime = "until packed"): Buffer {
  return deflateSync(bytes, { level: LEVELS[lifetime] });
}
