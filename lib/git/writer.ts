/** Opens an authority for reading and writing. @module */

import type { Disk } from "./disk.ts";
import { exists, isLiveLock, onDisk } from "./files.ts";
import { checkedOutError, openLocalSource, readLayout } from "./local/repository.ts";
import { type NewCommit, openSwap } from "./local/swap.ts";
import { writerDirsOf } from "./local/writer_dirs.ts";
import { buildCommit } from "./objects/build.ts";
import { loosePath } from "./objects/database.ts";
import { formatOf, type NamedObject, type ObjectFormat } from "./objects/format.ts";
import { readerOf } from "./objects/history.ts";
import { makesPack, storeObjects, storePacked } from "./objects/store.ts";
import { tidy } from "./packs/tidy.ts";
import type {
  Authority,
  GitWriter,
  OpenOptions,
  Proposal,
  Publication,
  RemoteAuthority,
} from "./port.ts";
import { resetCommand } from "./reader.ts";
import { openCache } from "./remote/cache.ts";
import { pushCommit } from "./remote/push.ts";
import { refused, unreachable } from "./remote/url.ts";

/**
 * A writer whose commits follow each other this closely leaves its loose objects uncompressed. Each
 * holds the whole log again, and is about to be packed as a few bytes.
 */
const BUSY_GAP_MS = 100;
const MAX_UNCOMPRESSED_BYTES = 2 * 1024 * 1024;

/** How Git's versions say that the ref did not have the expected value. */
const MOVED = /but expected|reference already exists|incorrect old value|stale info/;
const LOCKED = /\.lock': File exists/;
const OTHER_HASH = /does not support this repository's hash algorithm/;

/** Opens an authority for reading and writing. */
export async function openWriter(
  authority: Authority,
  options: OpenOptions = {},
): Promise<GitWriter> {
  const writer = authority.kind === "local"
    ? await openLocalWriter(authority.gitDir, options)
    : await openRemoteWriter(authority, options);
  return { ...writer, resetCommand: (branch, commit) => resetCommand(authority, branch, commit) };
}

async function openLocalWriter(gitDir: string, options: OpenOptions): Promise<GitWriter> {
  const layout = readLayout(gitDir);
  const reader = readerOf(await openLocalSource(layout, options));
  const swap = openSwap(layout, options);
  let lastPublishedMs = -Infinity;
  let uncompressedBytes = 0;

  /**
   * A pack is safe from Git's housekeeping, because it is kept. Loose objects are cheaper to write,
   * but they can be lost in two ways. `git gc --prune=now` deletes those that no ref reached when it
   * looked. And `git maintenance` or `git gc --cruft` moves them into a pack, which a later repack drops.
   */
  async function prepare(disk: Disk, proposal: Proposal): Promise<NewCommit> {
    const { oid, objects } = await buildCommit(reader, proposal, layout.format);
    const isBusy = performance.now() - lastPublishedMs < BUSY_GAP_MS;
    if (isBusy) uncompressedBytes += objects.reduce((sum, { body }) => sum + body.length, 0);
    const isLoose = ({ oid }: NamedObject): boolean => exists(loosePath(disk.objectsDir, oid));
    let isPacked = makesPack(disk, objects.length);
    return {
      oid,
      store: () => storeObjects(disk, objects, isBusy ? "seconds" : "until packed"),
      async secure(): Promise<void> {
        // In this order, a gc that ends between the two looks has already done its harm.
        if (isPacked || !isLiveLock(`${gitDir}/gc.pid`) && objects.every(isLoose)) return;
        await storePacked(disk, objects);
        isPacked = true;
      },
    };
  }

  return {
    ...reader,
    async publish(proposal): Promise<Publication> {
      const outcome = await swap(proposal, (disk) => prepare(disk, proposal));
      if (outcome.kind !== "lost") lastPublishedMs = performance.now();
      return outcome;
    },
    async maintain(branch): Promise<void> {
      const isBulky = uncompressedBytes > MAX_UNCOMPRESSED_BYTES;
      if (isBulky) uncompressedBytes = 0;
      const disk = writerDirsOf(layout)[0]!;
      await onDisk(gitDir, () => tidy(disk, branch, () => reader.head(branch), isBulky));
    },
    clockSkewMs: () => undefined,
  };
}

/** On a remote, the remote's own ref update is the compare-and-swap. */
async function openRemoteWriter(remote: RemoteAuthority, options: OpenOptions): Promise<GitWriter> {
  const cache = await openCache(remote, options);
  const { client, list } = cache;
  const reader = readerOf(cache);

  async function publish(proposal: Proposal, format: ObjectFormat): Promise<Publication> {
    const { branch, expected } = proposal;
    if (!await cache.startFrom(branch, expected)) return { kind: "lost" };
    const commit = await buildCommit(reader, proposal, format);
    const outcome = await pushCommit(cache, proposal, commit);
    if (outcome.kind === "published") await cache.pushed(branch, commit.oid, commit.objects);
    if (outcome.kind !== "rejected") return outcome;

    const { reason } = outcome;
    // Nothing but this answer tells the hash of a remote that has no refs yet.
    if (OTHER_HASH.test(reason) && expected === undefined && format === "sha1") {
      return await publish(proposal, "sha256");
    }
    if (MOVED.test(reason) || await list(branch) !== expected) return { kind: "lost" };
    if (/currently checked out/.test(reason)) throw checkedOutError(branch);
    throw (LOCKED.test(reason) ? unreachable : refused)(remote.url, reason);
  }

  return {
    ...reader,
    publish(proposal): Promise<Publication> {
      const format = proposal.expected ? formatOf(proposal.expected) : "sha1";
      return onDisk(remote.cacheDir, () => publish(proposal, format));
    },
    maintain: cache.tidy,
    clockSkewMs: () => client.kind === "http" ? client.clockSkewMs() : undefined,
  };
}
