/**
 * Verification of the ledger, one Git commit at a time. Each must either append to its parent's live
 * file, or restart it with the checkpoint that this reader computes for itself. Neither may take
 * away a shard or a part that the state still needs. A reader that has such a file cached would not
 * miss it, so each commit is checked for what it removes.
 *
 * @module
 */
import { Buffer } from "node:buffer";
import { type GitReader, type Oid, TREE_MODE } from "../git/port.ts";
import { sha256, utf8Bytes } from "../protocol/canonical.ts";
import { isRepriseError, RepriseError } from "../protocol/errors.ts";
import { LEDGER_FILE, partPath } from "../protocol/names.ts";
import type { Digest, QueueCommit } from "../protocol/types/mod.ts";
import { assertCheckpoint } from "../queue/chain.ts";
import { asCheckpoint, decodeLine } from "../queue/line.ts";
import { replayCommit } from "../queue/rules.ts";
import { Layer } from "../queue/state/layer.ts";
import {
  childrenOf,
  type Fold,
  fold,
  type LoadShard,
  shardPath,
  type ShardRef,
} from "../queue/state/shards.ts";
import { isReadFailure, linesOf, readLive, readParts } from "./live_file.ts";
import { layerOn, type Replica } from "./replica.ts";
import type { ShardCache } from "./shard_cache.ts";

/** Where a replica reads from. */
export interface Sources {
  git: GitReader;
  shards: ShardCache;
}

/**
 * The replica at the next Git commit. If that is refused, the given one is as it was. `later` gives
 * the commits that follow it, and is asked only if this one has touched a file that it should not.
 */
export async function advance(
  sources: Sources,
  replica: Replica,
  oid: Oid,
  later: () => Oid[],
): Promise<Replica> {
  const { git } = sources;
  const before = replica.live ??= await readLive(git, replica.head!);
  const live = await readLive(git, oid);
  const touched = replica.head === undefined ? [] : await touchedFiles(git, replica.head, oid);

  async function assertSpared(paths: string[]): Promise<void> {
    if (paths.length === 0) return;
    const { shards } = sources;
    const needed = await shards.withShards(() => replica, () => neededFiles(replica, shards.load));
    for (const path of paths.filter((path) => needed.has(path))) {
      await assertRestored(git, [oid, ...later()], path, needed.get(path)!);
    }
  }

  try {
    if (Buffer.compare(live.subarray(0, before.length), before) === 0) {
      await assertSpared(touched);
      return await append(sources, replica, oid, live, before.length);
    }
    const { checkpoint, bytes } = firstLine(live);
    const folded = await verifyCheckpoint(sources, replica, oid, checkpoint);
    const spent = new Set([...folded.dropped.map(shardPath), ...replica.parts.map(partPath)]);
    await assertSpared(touched.filter((path) => !spent.has(path)));
    sources.shards.adopt(folded);
    return await append(sources, restart(sources, oid, checkpoint, bytes), oid, live, bytes);
  } catch (error) {
    throw inCommit(error, oid);
  }
}

/** The replica at a commit that trusted code has verified before, with no look at its history. */
export async function fromAnchor(sources: Sources, anchor: Oid, empty: Replica): Promise<Replica> {
  const live = await readLive(sources.git, anchor);
  const { checkpoint, bytes } = firstLine(live);
  if (asCheckpoint(checkpoint) === undefined) return append(sources, empty, anchor, live, 0);
  return append(sources, restart(sources, anchor, checkpoint, bytes), anchor, live, bytes);
}

/** Refuses another program's ledger by its newest file, before a long history is walked. */
export async function assertOwnFormat(git: GitReader, head: Oid): Promise<void> {
  const live = await readLive(git, head);
  try {
    firstLine(live);
  } catch (error) {
    throw inCommit(error, head);
  }
}

function firstLine(live: Uint8Array): { checkpoint: QueueCommit; bytes: number } {
  const bytes = live.indexOf(0x0a) + 1 || live.length;
  return {
    checkpoint: decodeLine(new TextDecoder().decode(live.subarray(0, bytes)).trimEnd()),
    bytes,
  };
}

function restart({ shards }: Sources, head: Oid, checkpoint: QueueCommit, bytes: number): Replica {
  const { commits, history, state: root } = asCheckpoint(checkpoint)!;
  const chain = { commits, history, last: checkpoint.id };
  const state = layerOn(root, shards.load);
  return { head, chain, format: checkpoint.version, root, state, liveBytes: bytes, parts: [] };
}

async function verifyCheckpoint(
  { git, shards }: Sources,
  replica: Replica,
  oid: Oid,
  checkpoint: QueueCommit,
): Promise<Fold> {
  if (asCheckpoint(checkpoint) === undefined) {
    throw new RepriseError("ledger_forked", "it changes or removes lines that its parent had");
  }
  const { head, chain, format, root, state } = replica;
  const folded = await shards.withShards(
    () => replica,
    () => fold(root, state.changes(), shards.load),
  );
  assertCheckpoint(checkpoint, { parent: head!, chain, root: folded.root, format });
  for (const { ref } of folded.written) {
    if (sha256(await git.file(oid, shardPath(ref)) ?? "") === ref.digest) continue;
    throw new RepriseError("checkpoint_invalid", `${shardPath(ref)} is missing or altered`);
  }
  return folded;
}

async function append(
  { git, shards }: Sources,
  replica: Replica,
  head: Oid,
  live: Uint8Array,
  from: number,
): Promise<Replica> {
  const stored: Parameters<typeof replayCommit>[2][] = [];
  for (const line of linesOf(live.subarray(from))) {
    const commit = decodeLine(line);
    stored.push({ commit, line, parts: await readParts(git, head, commit) });
  }
  const chain = await shards.withShards(() => replica, () => {
    const layer = new Layer(replica.state);
    const end = stored.reduce((chain, next) => replayCommit(layer, chain, next), replica.chain);
    replica.state.absorb(layer);
    return end;
  });
  const parts = stored.flatMap((next) => [...next.parts]);
  const partBytes = parts.reduce((sum, [, text]) => sum + utf8Bytes(text), 0);
  return {
    ...replica,
    head,
    chain,
    format: stored.at(-1)?.commit.version ?? replica.format,
    live,
    liveBytes: replica.liveBytes + live.length - from + partBytes,
    parts: [...replica.parts, ...parts.map(([digest]) => digest)],
  };
}

/** A broken rule means something else in a stored line than in a request, so it gets another code. */
function inCommit(error: unknown, oid: Oid): unknown {
  if (!isRepriseError(error) || isReadFailure(error)) return error;
  const named = /^(ledger|checkpoint|version)_/.test(error.code);
  return new RepriseError(
    named ? error.code : "ledger_malformed",
    `${LEDGER_FILE} in commit ${oid}: ${named ? "" : `${error.code}: `}${error.message}`,
    named && error.hint || "nothing was changed; point the branch at its last sound commit",
    { cause: error },
  );
}

/** The files of a parent, other than the live file, that a commit changes or removes. */
async function touchedFiles(git: GitReader, parent: Oid, commit: Oid): Promise<string[]> {
  async function under(prefix: string, before: Oid, after: Oid | undefined): Promise<string[]> {
    const now = after === undefined ? undefined : await git.tree(after);
    const paths: string[][] = [];
    for (const [name, old] of await git.tree(before)) {
      const entry = now?.get(name);
      if (entry?.oid === old.oid) continue;
      const subtree = entry?.mode === TREE_MODE ? entry.oid : undefined;
      const path = prefix + name;
      paths.push(old.mode === TREE_MODE ? await under(`${path}/`, old.oid, subtree) : [path]);
    }
    return paths.flat();
  }
  const [before, after] = [(await git.commit(parent))!.tree, (await git.commit(commit))!.tree];
  return (await under("", before, after)).filter((path) => path !== LEDGER_FILE);
}

/** The digest of each file that a state needs, by path. Only the inner shards are loaded. */
function neededFiles(
  { root, parts }: { root?: ShardRef; parts: Digest[] },
  load: LoadShard,
): Map<string, Digest> {
  const needed = new Map(parts.map((digest) => [partPath(digest), digest]));
  function visit(ref: ShardRef, isLeaf: boolean): void {
    needed.set(shardPath(ref), ref.digest);
    if (isLeaf) return;
    const shard = load(ref);
    for (const child of childrenOf(shard)) visit(child, shard.height === 1);
  }
  if (root !== undefined) visit(root, false);
  return needed;
}

/**
 * Throws unless one of `commits` has the file as it must be. They start with the commit that touched
 * it. A later one counts, so that a person can mend a slip without dropping what was written since.
 */
async function assertRestored(
  git: GitReader,
  commits: Iterable<Oid>,
  path: string,
  digest: Digest,
): Promise<void> {
  for (const oid of commits) {
    if (sha256(await git.file(oid, path) ?? "") === digest) return;
  }
  const message = `it removes or alters ${path}, and no later commit puts that file back`;
  throw new RepriseError("checkpoint_invalid", message);
}
