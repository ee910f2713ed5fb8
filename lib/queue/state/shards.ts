/**
 * The state at a checkpoint: a B+ tree whose nodes are files of JSON lines, each named by its parent
 * with a digest. Folding changes into it rewrites only the shards that they touch, and gives the
 * same bytes wherever it runs, which is how replay checks a checkpoint.
 *
 * @module
 */
import { canonical, sha256, utf8Bytes } from "../../protocol/canonical.ts";
import { RepriseError } from "../../protocol/errors.ts";
import type { Digest } from "../../protocol/types/mod.ts";
import type { Entry, State } from "./layer.ts";
import { partitionPoint } from "./sorted_keys.ts";

/** Part of the format: replay must split shards exactly as the writer did. */
const TARGET_SHARD_BYTES = 32_768;

/** Every operation reads the policy and its worker, which seldom change and so lie in a shard. */
const MAX_REMEMBERED_KEYS = 256;

/** Shards are numbered in the order in which they were written, and the root is always last. */
export interface ShardRef {
  shard: number;
  digest: Digest;
}

/** A line of a shard. Above the leaves, it holds a child's least key and its {@link ShardRef}. */
interface Row {
  key: string;
  value: unknown;
  line: string;
  bytes: number;
}

/** A node of the tree. Leaves have height zero. */
export interface Shard {
  height: number;
  rows: Row[];
}

/** Finds a shard whose digest has been checked. */
export type LoadShard = (ref: ShardRef) => Shard;

/** A new root, with the shards that it adds and those that it no longer needs. */
export interface Fold {
  root: ShardRef;
  written: { ref: ShardRef; text: string; shard: Shard }[];
  dropped: ShardRef[];
}

/** Where a shard lies in the branch. The nesting keeps every directory under 1,000 entries. */
export function shardPath({ shard }: ShardRef): string {
  return `state/${Math.floor(shard / 1e6)}/${Math.floor(shard / 1e3) % 1e3}/${shard % 1e3}.jsonl`;
}

/** Reads the text of a shard. */
export function parseShard(text: string): Shard {
  try {
    const [header, ...lines] = text.slice(0, -1).split("\n");
    const rows = lines.map((line): Row => {
      const [key, value] = JSON.parse(line);
      return { key, value, line, bytes: utf8Bytes(line) };
    });
    const { height } = JSON.parse(header!);
    if (Number.isInteger(height) && rows.every(({ key }) => typeof key === "string")) {
      return { height, rows };
    }
  } catch {
    // Text that is not JSON gets the same refusal as JSON of another shape.
  }
  throw new RepriseError("checkpoint_invalid", "A shard of the checkpoint is malformed");
}

/** Writes the text of a shard. */
export function shardText({ height, rows }: Shard): string {
  return [`{"height":${height}}`, ...rows.map((row) => row.line), ""].join("\n");
}

/** The shards that a shard points to. */
export function childrenOf(shard: Shard): ShardRef[] {
  return shard.height === 0 ? [] : shard.rows.map((row) => row.value as ShardRef);
}

/** The state that a root stands for. */
export function shardedState(root: ShardRef, load: LoadShard): State {
  const first = (ref: ShardRef, from: string, to: string): Entry | undefined => {
    const { height, rows } = load(ref);
    if (height === 0) {
      const row = rows[partitionPoint(rows, ({ key }) => key < from)];
      return row !== undefined && row.key < to ? [row.key, row.value] : undefined;
    }
    for (let index = childIndex(rows, from); index < rows.length; index++) {
      if (rows[index]!.key >= to) break;
      const found = first(rows[index]!.value as ShardRef, from, to);
      if (found !== undefined) return found;
    }
  };
  const find = (ref: ShardRef, key: string): unknown => {
    const { height, rows } = load(ref);
    const row = rows[childIndex(rows, key)];
    if (height > 0) return find(row!.value as ShardRef, key);
    return row?.key === key ? row.value : undefined;
  };
  const found = new Map<string, unknown>();
  return {
    get(key): unknown {
      if (found.has(key)) return found.get(key);
      if (found.size === MAX_REMEMBERED_KEYS) found.clear();
      const value = find(root, key);
      found.set(key, value);
      return value;
    },
    first: (from, to) => first(root, from, to),
  };
}

function childIndex(rows: Row[], key: string): number {
  return Math.max(0, partitionPoint(rows, (row) => row.key <= key) - 1);
}

/** Applies changes, of which a null value is a deletion, to the tree under `root`. */
export function fold(root: ShardRef | undefined, changes: Iterable<Entry>, load: LoadShard): Fold {
  const written: Fold["written"] = [];
  const dropped: ShardRef[] = [];
  const firstNumber = root === undefined ? 0 : root.shard + 1;

  const writeShard = (rows: Row[], height: number): ShardRef => {
    const text = shardText({ height, rows });
    const ref = { shard: firstNumber + written.length, digest: sha256(text) };
    written.push({ ref, text, shard: { height, rows } });
    return ref;
  };

  /** Writes rows as shards of one height, and returns the rows that point to them. */
  const write = (rows: Row[], height: number): Row[] =>
    split(rows).map((part) => toRow(part[0]!.key, writeShard(part, height)));

  /** The rows of a shard after the changes. */
  const rewrite = (ref: ShardRef, entries: Entry[]): Row[] => {
    const { height, rows } = load(ref);
    dropped.push(ref);
    if (height === 0) return merge(rows, entries);
    const byChild = Map.groupBy(entries, ([key]) => childIndex(rows, key));
    const result: Row[][] = [];
    // Changed neighbours are split afresh together, which also merges those that shrank.
    let loose: Row[][] = [];
    const flush = (): void => {
      result.push(write(loose.flat(), height - 1));
      loose = [];
    };
    for (const [index, row] of rows.entries()) {
      const own = byChild.get(index);
      if (own === undefined) {
        flush();
        result.push([row]);
      } else {
        loose.push(rewrite(row.value as ShardRef, own));
      }
    }
    flush();
    return result.flat();
  };

  const sorted = [...changes].sort(([a], [b]) => a < b ? -1 : 1);
  let height = root === undefined ? 0 : load(root).height;
  let rows = root === undefined ? merge([], sorted) : rewrite(root, sorted);
  if (rows.length === 0) writeShard([], 0);
  do rows = write(rows, height++); while (rows.length > 1);
  return { root: written.at(-1)!.ref, written, dropped };
}

function toRow(key: string, value: unknown): Row {
  const line = canonical([key, value]);
  // Measuring it at once also frees the many small strings that it was joined from.
  return { key, value, line, bytes: utf8Bytes(line) };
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
