/** What a process knows of the ledger, and what it leaves on disk for the next one. @module */
import type { GitReader, Oid } from "../git/port.ts";
import { utf8Bytes } from "../protocol/canonical.ts";
import { NEWEST_FORMAT } from "../protocol/formats.ts";
import type { CheckpointOp, Digest, Format, QueueCommit } from "../protocol/types/mod.ts";
import { type Chain, EMPTY_CHAIN } from "../queue/chain.ts";
import type { StoredCommit } from "../queue/line.ts";
import { EMPTY_STATE, type Entry, Layer } from "../queue/state/layer.ts";
import { type LoadShard, shardedState, type ShardRef } from "../queue/state/shards.ts";
import { type Files, readSealed, sealed, writeSealed } from "./files.ts";
import type { ShardCache } from "./shard_cache.ts";

/** Where a replica reads from. */
export interface Sources {
  git: GitReader;
  shards: ShardCache;
}

/** The verified state of the ledger at one Git commit. */
export interface Replica {
  /** Undefined while there is no queue. */
  head?: Oid;
  chain: Chain;
  /** The format of its last line. The state says the same, but may need a shard to tell. */
  format: Format;
  /** The shards of the last checkpoint. */
  root?: ShardRef;
  /** The lines since that checkpoint, on top of its shards. */
  state: Layer;
  /** The size of the live file with the parts that it names, and their digests. */
  liveBytes: number;
  parts: Digest[];
  /** The live file, once it has been read. */
  live?: Uint8Array;
}

/** The newest head that a clone has verified. A branch that lacks it was rewound. */
export interface Seen {
  head: Oid;
  commits: number;
}

type Saved = Omit<Replica, "state" | "live"> & { changes: Entry[] };

/** A release believes its cache without a replay, so none reads that of a newer one. */
const VERIFIED_FILE = `replica-${NEWEST_FORMAT}.json`;
export const SEEN_FILE = "seen";

export function emptyReplica(): Replica {
  const live = new Uint8Array();
  const state = new Layer(EMPTY_STATE);
  return { chain: EMPTY_CHAIN, format: NEWEST_FORMAT, state, liveBytes: 0, parts: [], live };
}

/** The replica whose live file has only the line of a checkpoint. It has no head yet. */
export function restartedAt(checkpoint: QueueCommit, live: Uint8Array, load: LoadShard): Replica {
  const { id: last, version: format, operations } = checkpoint;
  const { commits, history, state: root } = operations[0] as CheckpointOp;
  const chain = { commits, history, last };
  const state = layerOn(root, load);
  return { chain, format, root, state, liveBytes: live.length, parts: [], live };
}

/** The replica with a live file that has grown by some lines. The caller applies them. */
export function withLines(replica: Replica, lines: StoredCommit[], live: Uint8Array): Replica {
  const parts = lines.flatMap(({ parts }) => [...parts]);
  const partBytes = parts.reduce((sum, [, text]) => sum + utf8Bytes(text), 0);
  return {
    ...replica,
    format: lines.at(-1)?.commit.version ?? replica.format,
    live,
    liveBytes: replica.liveBytes + live.length - replica.live!.length + partBytes,
    parts: [...replica.parts, ...parts.map(([digest]) => digest)],
  };
}

/** Changes on top of a checkpoint, or of nothing. */
export function layerOn(
  root: ShardRef | undefined,
  load: LoadShard,
  changes?: Iterable<Entry>,
): Layer {
  return new Layer(root === undefined ? EMPTY_STATE : shardedState(root, load), changes);
}

/** The replica that this clone last saved, if the cache still has it. */
export function loadReplica(cache: Files, load: LoadShard): Replica | undefined {
  const saved = readSealed<Saved>(cache, VERIFIED_FILE);
  if (saved === undefined) return undefined;
  const { changes, ...rest } = saved;
  return { ...rest, state: layerOn(rest.root, load, changes) };
}

/** Saves a replica, so that the next process replays only what comes after it. */
export function saveReplica(cache: Files, { state, live: _live, ...rest }: Replica): void {
  writeSealed(cache, VERIFIED_FILE, { ...rest, changes: [...state.changes()] } satisfies Saved);
}

export function loadSeen(files: Files): Seen | undefined {
  return readSealed(files, SEEN_FILE);
}

/** Records a head, unless another process has recorded a newer one. */
export function saveSeen(files: Files, { head, commits }: Seen): void {
  if ((loadSeen(files)?.commits ?? 0) > commits) return;
  files.overwrite(SEEN_FILE, sealed({ head, commits }));
}
