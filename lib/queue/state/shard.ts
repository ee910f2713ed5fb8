/** One node of the tree that holds the state at a checkpoint, and the text of its file. @module */

import { Buffer } from "node:buffer";
import { canonical, utf8Bytes } from "../../protocol/canonical.ts";
import { RepriseError } from "../../protocol/errors.ts";
import type { Digest } from "../../protocol/types/mod.ts";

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
export class Row {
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

/** The row of an entry. */
export function toRow(key: string, value: unknown): Row {
  return new Row(key, canonical([key, value]));
}

/** Makes a shard of rows that are in order. */
export function shardOf(height: number, rows: Row[], values: unknown[] = []): Shard {
  let text = `{"height":${height}}\n`;
  const offsets = [text.length];
  for (const { line, bytes } of rows) {
    text += `${line}\n`;
    offsets.push(offsets.at(-1)! + bytes + 1);
  }
  const file = Buffer.from(text);
  return { height, keys: rows.map(({ key }) => key), file, offsets, values };
}

/** Reads the text of a shard. */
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

/** The text of a shard's file. */
export function shardText({ file }: Shard): string {
  return file.toString();
}

/** All the rows of a shard. */
export function rowsOf(shard: Shard): Row[] {
  const { keys, offsets } = shard;
  const lines = shardText(shard).split("\n");
  return keys.map((key, index) =>
    new Row(key, lines[index + 1]!, offsets[index + 1]! - offsets[index]! - 1)
  );
}

/** The value of a shard's row. */
export function valueAt({ file, offsets, values }: Shard, index: number): unknown {
  return values[index] ??= JSON.parse(file.toString("utf8", offsets[index], offsets[index + 1]))[1];
}

/** The shard that a row above the leaves points to. */
export function childAt(shard: Shard, index: number): ShardRef {
  return valueAt(shard, index) as ShardRef;
}

/** The shards that a shard points to. */
export function childrenOf(shard: Shard): ShardRef[] {
  return shard.height === 0 ? [] : shard.keys.map((_, index) => childAt(shard, index));
}
