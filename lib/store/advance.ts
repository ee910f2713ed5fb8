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
import { sha256 } from "../protocol/canonical.ts";
import { isRepriseError, RepriseError } from "../protocol/errors.ts";
import { LEDGER_FILE, partPath } from "../protocol/names.ts";
import type { Digest, QueueCommit } from "../protocol/types/mod.ts";
import { assertCheckpoint, type Chain } from "../queue/chain.ts";
import { asCheckpoint } from "../queue/line.ts";
import { replayCommit } from "../queue/rules.ts";
import { type Fold, fold, shardPath, shardsUnder } from "../queue/state/shards.ts";
import { firstCommit, firstLine, isReadFailure, readCommits, readLive } from "./live_file.ts";
import { emptyReplica, type Replica, restartedAt, type Sources, withLines } from "./replica.ts";

/**
 * The replica at the next Git commit. If that is refused, the given one is as it was. `onward` gives
 * that commit and those that follow, and is asked only if it has touched a file that it should not.
 */
export async function advance(
  sources: Sources,
  replica: Replica,
  oid: Oid,
  onward: () => Oid[],
): Promise<Replica> {
  const { git, shards } = sources;
  const before = replica.live ??= await readLive(git, replica.head!);
  const live = await readLive(git, oid);
  const touched = new Set(replica.head && await touchedFiles(git, replica.head, oid));
  return inCommit(oid, async () => {
    const appends = Buffer.compare(live.subarray(0, before.length), before) === 0;
    const folded = appends ? undefined : await verifyFold(sources, replica, oid, firstCommit(live));
    const spent = folded ? spentFiles(replica, folded) : [];
    await assertSpared(sources, replica, touched.difference(new Set(spent)), onward);
    if (folded === undefined) return append(sources, replica, oid, live);
    shards.adopt(folded);
    return append(sources, startOf(sources, oid, live), oid, live);
  });
}

/** The replica at a commit that trusted code has verified before, with no look at its history. */
export async function fromAnchor(sources: Sources, anchor: Oid): Promise<Replica> {
  const live = await readLive(sources.git, anchor);
  return append(sources, startOf(sources, anchor, live), anchor, live);
}

/** Refuses another program's ledger by its newest file, before a long history is walked. */
export async function assertOwnFormat(git: GitReader, head: Oid): Promise<void> {
  const live = await readLive(git, head);
  await inCommit(head, () => firstCommit(live));
}

/** The files that a checkpoint leaves no need for. */
export function spentFiles({ parts }: Replica, { dropped }: Fold): string[] {
  return [...dropped.map(shardPath), ...parts.map(partPath)];
}

/** The replica before the queue commits of a live file. */
function startOf({ shards }: Sources, head: Oid, live: Uint8Array): Replica {
  const first = firstCommit(live);
  const start = asCheckpoint(first) && restartedAt(first, firstLine(live), shards.load);
  return { ...start ?? emptyReplica(), head };
}

/** Folds the state, and refuses a checkpoint or a shard that differs from the outcome. */
async function verifyFold(
  { git, shards }: Sources,
  replica: Replica,
  oid: Oid,
  checkpoint: QueueCommit,
): Promise<Fold> {
  if (asCheckpoint(checkpoint) === undefined) {
    throw new RepriseError("ledger_forked", "it changes or removes lines that its parent had");
  }
  const { head, chain, format } = replica;
  const folded = await foldOf(shards, replica);
  assertCheckpoint(checkpoint, { parent: head!, chain, root: folded.root, format });
  for (const { ref } of folded.written) {
    if (await hasFile(git, oid, shardPath(ref), ref.digest)) continue;
    throw new RepriseError("checkpoint_invalid", `${shardPath(ref)} is missing or altered`);
  }
  return folded;
}

/** The shards of a checkpoint that would follow the replica. */
export function foldOf(shards: Sources["shards"], replica: Replica): Promise<Fold> {
  const { root, state } = replica;
  return shards.withShards(() => replica, () => fold(root, state.changes(), shards.load));
}

/** Replays the lines of a commit's live file that a replica lacks. */
async function append(
  { git, shards }: Sources,
  replica: Replica,
  head: Oid,
  live: Uint8Array,
): Promise<Replica> {
  const added = live.subarray(replica.live!.length);
  const lines = await Array.fromAsync(readCommits(git, head, added));
  const { state } = replica;
  const replay = (): Chain =>
    lines.reduce((chain, next) => replayCommit(state, chain, next), replica.chain);
  const chain = await shards.withShards(() => replica, () => state.attempt(replay));
  return withLines({ ...replica, head, chain }, lines, live);
}

/** A broken rule means something else in a stored line than in a request, so it gets another code. */
async function inCommit<T>(oid: Oid, verify: () => T | Promise<T>): Promise<T> {
  try {
    return await verify();
  } catch (error) {
    if (!isRepriseError(error) || isReadFailure(error)) throw error;
    const named = /^(ledger|checkpoint|version)_/.test(error.code);
    throw new RepriseError(
      named ? error.code : "ledger_malformed",
      `${LEDGER_FILE} in commit ${oid}: ${named ? "" : `${error.code}: `}${error.message}`,
      named && error.hint || "nothing was changed; point the branch at its last sound commit",
      { cause: error },
    );
  }
}

/** The files of a parent, other than the live file, that a commit changes or removes. */
async function touchedFiles(git: GitReader, parent: Oid, commit: Oid): Promise<string[]> {
  async function* under(prefix: string, before: Oid, after?: Oid): AsyncGenerator<string> {
    const now = after === undefined ? undefined : await git.tree(after);
    for (const [name, old] of await git.tree(before)) {
      const entry = now?.get(name);
      const path = prefix + name;
      if (entry?.oid === old.oid || path === LEDGER_FILE) continue;
      if (old.mode !== TREE_MODE) yield path;
      else yield* under(`${path}/`, old.oid, entry?.mode === TREE_MODE ? entry.oid : undefined);
    }
  }
  const [before, after] = [(await git.commit(parent))!.tree, (await git.commit(commit))!.tree];
  return Array.fromAsync(under("", before, after));
}

/**
 * Refuses a commit that has touched a file which the state needs, unless it or a later one has the
 * file as it must be. So a person can mend a slip without dropping what was written since.
 */
async function assertSpared(
  { git, shards }: Sources,
  replica: Replica,
  touched: Set<string>,
  onward: () => Oid[],
): Promise<void> {
  if (touched.size === 0) return;
  const { root, parts } = replica;
  const tree = root && await shards.withShards(() => replica, () => shardsUnder(root, shards.load));
  const needed = new Map(parts.map((digest) => [partPath(digest), digest]));
  for (const ref of tree ?? []) needed.set(shardPath(ref), ref.digest);
  for (const path of touched.intersection(needed)) {
    let isThere = false;
    for (const oid of onward()) isThere ||= await hasFile(git, oid, path, needed.get(path)!);
    if (isThere) continue;
    const message = `it removes or alters ${path}, and no later commit puts that file back`;
    throw new RepriseError("checkpoint_invalid", message);
  }
}

async function hasFile(git: GitReader, oid: Oid, path: string, digest: Digest): Promise<boolean> {
  return sha256(await git.file(oid, path) ?? "") === digest;
}
