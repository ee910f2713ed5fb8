/**
 * The state at a checkpoint: a B+ tree whose nodes are files of JSON lines, each named by its parent
 * with a digest. Folding changes into it rewrites only the shards that they touch, and gives the
 * same bytes wherever it runs, which is how replay checks a checkpoint.
 *
 * @module
 */
import { Buffer } from "node:buffer";
import { canonical, sha256, utf8Bytes } from "../../protocol/canonical.ts";
import { RepriseError } from "../../protocol/errors.ts";
import type { Digest } from "../../protocol/types/mod.ts";
import { countBelow, type Entry, type State } from "./layer.ts";

/** Shards are numbered in the order in which they were written, and the root is always last. */
export interface ShardRef {
  shard: number;
  digest: Digest;
}

/**
 * A line of a shard. Above the leaves, it holds a child's least key and its {@link ShardRef}.
 *
 * It is a class because V8 sees the rows of one large checkpoint survive, and from then on would
 * allocate every such literal, with its text, where only a full collection frees it.
 */
class Row {
  constructor(readonly key: string, readonly line: string, readonly bytes = utf8Bytes(line)) {}
}

/**
 * A node of the tree. Leaves have height zero. A busy queue writes megabytes of shards a second and
 * seldom reads them again, so a shard is kept as the bytes of its file, which can be freed at once.
 */
export interface Shard {
  height: number;
  keys: string[];
  file: Buffer;
  /** Where each row starts in the file, and last the file's length. */
  offsets: number[];
  /** The values that have been parsed. Read them with {@link valueAt}. */
  values: unknown[];
}

function toRow(key: string, value: unknown): Row {
  return new Row(key, canonical([key, value]));
}

/** Makes a shard of rows that are in order. */
function shardOf(height: number, rows: Row[], values: unknown[] = []): Shard {
  let text = `{"height":${height}}\n`;
  const offsets = [text.length];
  for (const { line, bytes } of rows) {
    text += `${line}\n`;
    offsets.push(offsets.at(-1)! + bytes + 1);
  }
  const file = Buffer.from(text);
  return { height, keys: rows.map(({ key }) => key), file, offsets, values };
}

export function parseShard(text: string): Shard {
  try {
    const [header, ...lines] = text.slice(0, -1).split("\n");
    const values: unknown[] = [];
    const rows = lines.map((line): Row => {
      const [key, value] = JSON.parse(line);
      values.push(value);
      return new Row(key, line);
    });
    const { height } = JSON.parse(header!);
    if (Number.isInteger(height) && rows.every(({ key }) => typeof key === "string")) {
      return shardOf(height, rows, values);
    }
  } catch {
    // Text that is not JSON gets the same refusal as JSON of another shape.
  }
  throw new RepriseError("checkpoint_invalid", "A shard of the checkpoint is malformed");
}

export function shardText({ file }: Shard): string {
  return file.toString();
}

function rowsOf(shard: Shard): Row[] {
  const { keys, offsets } = shard;
  const lines = shardText(shard).split("\n");
  return keys.map((key, index) =>
    new Row(key, lines[index + 1]!, offsets[index + 1]! - offsets[index]! - 1)
  );
}

function valueAt({ file, offsets, values }: Shard, index: number): unknown {
  return values[index] ??= JSON.parse(file.toString("utf8", offsets[index], offsets[index + 1]))[1];
}

/** The shard that a row above the leaves points to. */
function childAt(shard: Shard, index: number): ShardRef {
  return valueAt(shard, index) as ShardRef;
}

export function childrenOf(shard: Shard): ShardRef[] {
  return shard.height === 0 ? [] : shard.keys.map((_, index) => childAt(shard, index));
}

/** Every shard of the tree under a root. Only those above the leaves are loaded. */
export function shardsUnder(root: ShardRef, load: LoadShard): ShardRef[] {
  const shard = load(root);
  const below = childrenOf(shard);
  return [root, ...shard.height > 1 ? below.flatMap((child) => shardsUnder(child, load)) : below];
}

/** Part of the format: replay must split shards exactly as the writer did. */
const TARGET_SHARD_BYTES = 32_768;

/** Every operation reads the policy and its worker, which seldom change and so lie in a shard. */
const MAX_REMEMBERED_KEYS = 256;

/** Finds a shard whose digest has been checked. */
export type LoadShard = (ref: ShardRef) => Shard;

/** A new root, with the shards that it adds and those that it no longer needs. */
export interface Fold {
  root: ShardRef;
  written: { ref: ShardRef; shard: Shard }[];
  dropped: ShardRef[];
}

/** Where a shard lies in the branch. The nesting keeps every directory under 1,000 entries. */
export function shardPath({ shard }: ShardRef): string {
  return `state/${Math.floor(shard / 1e6)}/${Math.floor(shard / 1e3) % 1e3}/${shard % 1e3}.jsonl`;
}

export function shardedState(root: ShardRef, load: LoadShard): State {
  const first = (ref: ShardRef, from: string, to: string): Entry | undefined => {
    const shard = load(ref);
    const { height, keys } = shard;
    if (height === 0) {
      const index = countBelow(keys, from);
      const key = keys[index];
      return key !== undefined && key < to ? [key, valueAt(shard, index)] : undefined;
    }
    for (let index = childIndex(keys, from); index < keys.length && keys[index]! < to; index++) {
      const found = first(childAt(shard, index), from, to);
      if (found !== undefined) return found;
    }
  };
  const found = new Map<string, unknown>();
  /** By the start of a range: how far it has been searched, and what was found. */
  const searched = new Map<string, { to: string; entry: Entry | undefined }>();
  return {
    get(key): unknown {
      if (found.has(key)) return found.get(key);
      if (found.size === MAX_REMEMBERED_KEYS) found.clear();
      const value = first(root, key, `${key}\0`)?.[1];
      found.set(key, value);
      return value;
    },
    first(from, to): Entry | undefined {
      let known = searched.get(from);
      if (known === undefined || known.entry === undefined && known.to < to) {
        if (searched.size === MAX_REMEMBERED_KEYS) searched.clear();
        searched.set(from, known = { to, entry: first(root, from, to) });
      }
      return known.entry !== undefined && known.entry[0] < to ? known.entry : undefined;
    },
  };
}

/** The last row whose key is not above `key`, or else the first. */
function childIndex(keys: string[], key: string): number {
  const index = countBelow(keys, key);
  return keys[index] === key ? index : Math.max(0, index - 1);
}

/** Applies changes, of which a null value is a deletion, to the tree under `root`. */
export function fold(root: ShardRef | undefined, changes: Iterable<Entry>, load: LoadShard): Fold {
  const written: Fold["written"] = [];
  const dropped: ShardRef[] = [];
  const firstNumber = root === undefined ? 0 : root.shard + 1;

  const writeShard = (rows: Row[], height: number): ShardRef => {
    const shard = shardOf(height, rows);
    const ref = { shard: firstNumber + written.length, digest: sha256(shard.file) };
    written.push({ ref, shard });
    return ref;
  };

  /** Writes rows as shards of one height, and returns the rows that point to them. */
  const write = (rows: Row[], height: number): Row[] =>
    split(rows).map((part) => toRow(part[0]!.key, writeShard(part, height)));

  /** The rows of a shard after the changes. */
  const rewrite = (ref: ShardRef, entries: Entry[]): Row[] => {
    const shard = load(ref);
    const { height, keys } = shard;
    const rows = rowsOf(shard);
    dropped.push(ref);
    if (height === 0) return merge(rows, entries);
    const byChild = Map.groupBy(entries, ([key]) => childIndex(keys, key));
    // Changed neighbours are split afresh together, which also merges those that shrank.
    const loose: Row[][] = [];
    const flush = (): Row[] => write(loose.splice(0).flat(), height - 1);
    return rows.flatMap((row, index) => {
      const own = byChild.get(index);
      if (own === undefined) return [...flush(), row];
      loose.push(rewrite(childAt(shard, index), own));
      return [];
    }).concat(flush());
  };

  const sorted = [...changes].sort(([a], [b]) => a < b ? -1 : 1);
  let height = root === undefined ? 0 : load(root).height;
  let rows = root === undefined ? merge([], sorted) : rewrite(root, sorted);
  if (rows.length === 0) writeShard([], 0);
  do rows = write(rows, height++); while (rows.length > 1);
  return { root: written.at(-1)!.ref, written, dropped };
}

function merge(rows: Row[], entries: Entry[]): Row[] {
  const merged: Row[] = [];
  let index = 0;
  for (const [key, value] of entries) {
    while (index < rows.length && rows[index]!.key < key) merged.push(rows[index++]!);
    if (rows[index]?.key === key) index++;
    if (value !== null) merged.push(toRow(key, value));
  }
  return merged.concat(rows.slice(index));
}

/** Cuts rows into the fewest parts of about equal size that average at most the target. */
function split(rows: Row[]): Row[][] {
  const sizes = rows.map((row) => row.bytes + 1);
  const total = sizes.reduce((sum, size) => sum + size, 0);
  const partBytes = Math.ceil(total / Math.ceil(total / TARGET_SHARD_BYTES));
  const parts: Row[][] = [];
  let filled = Infinity;
  for (const [index, row] of rows.entries()) {
    if (filled >= partBytes) {
      parts.push([]);
      filled = 0;
    }
    parts.at(-1)!.push(row);
    filled += sizes[index]!;
  }
  return parts;
}
