/**
 * A remote's objects in a private cache. The cache holds only files that are named by their content
 * or are mere hints, so processes share it without locks, and whatever is lost is fetched again.
 *
 * @module
 */

import { hash } from "node:crypto";
import { resolve } from "node:path";
import { RepriseError } from "../../protocol/errors.ts";
import { branchRef } from "../branch_name.ts";
import type { Disk } from "../disk.ts";
import { listNames, onDisk, readText, storageError } from "../files.ts";
import { isOid } from "../locate.ts";
import { openDatabase } from "../objects/database.ts";
import {
  formatOf,
  type GitObject,
  type NamedObject,
  parseCommit,
  type ReadObject,
} from "../objects/format.ts";
import type { Source } from "../objects/history.ts";
import { discard, ingestPack, storeObjects } from "../objects/store.ts";
import { tidy } from "../packs/tidy.ts";
import type { Oid, OpenOptions, RemoteAuthority } from "../port.ts";
import { remove } from "../remove.ts";
import { oneAtATime } from "../turns.ts";
import { openTransport, type Picker, type Transport } from "./transport.ts";
import { unreachable } from "./url.ts";

/** The branch can be rewound between the listing and the fetch, or the cache deleted. */
const FETCH_ATTEMPTS = 3;
const MAX_HAVES = 32;
const NOTABLE_SILENCE_MS = 5_000;

/** Holds the commit behind which the cache fetches an object only when that is read. */
export const BOUNDARY_FILE = "boundary";

/** A remote that reads like a local repository. */
export interface RemoteCache extends Source {
  client: Transport["client"];
  /** Asks for the branch's head, and fetches nothing. */
  list(branch: string): Promise<Oid | undefined>;
  /** Reads from the cache alone. */
  cached: ReadObject;
  /** Makes a head of the branch readable. False means that the branch is seen to be elsewhere. */
  startFrom(branch: string, head: Oid | undefined): Promise<boolean>;
  /** Fetches the branch's whole history, whatever the cache seems to hold. */
  refetch(branch: string): Promise<unknown>;
  /** Keeps what a push sent, so that it is not fetched back. */
  pushed(branch: string, head: Oid, objects: NamedObject[]): Promise<void>;
  /** Runs `use` with an empty directory, and removes that afterwards. */
  withScratch<T>(use: (dir: string) => Promise<T>): Promise<T>;
  tidy(branch: string): Promise<void>;
}

/** Opens the cache of a remote. */
export async function openCache(
  remote: RemoteAuthority,
  options: OpenOptions,
): Promise<RemoteCache> {
  const transport = await openTransport(remote, options);
  const dir = resolve(remote.cacheDir);
  const diskFor = (oid: Oid): Disk => ({
    objectsDir: `${dir}/objects`,
    stagingDir: `${dir}/staging`,
    format: formatOf(oid),
  });
  const { read: cached, close } = openDatabase(`${dir}/objects`, discard);
  /** The heads whose history this handle has promised to keep readable. */
  const heads = new Map<string, Oid | undefined>();
  const tidied = new Map<string, Oid>();
  /** Overlapping calls must not download the same objects. */
  const inTurn = oneAtATime();
  let isSilenceTold = false;

  /** Every read begins with a listing, which is small, so a slow one means a remote that is silent. */
  async function list(branch: string): Promise<Oid | undefined> {
    const ref = branchRef(branch);
    const timer = setTimeout(() => {
      const seconds = NOTABLE_SILENCE_MS / 1000;
      const message = `Waiting for ${remote.url}, which has not answered for ${seconds} s`;
      if (!isSilenceTold) options.onWait?.(new RepriseError("remote_unreachable", message));
      isSilenceTold = true;
    }, NOTABLE_SILENCE_MS);
    const head = await transport.list(ref).finally(() => clearTimeout(timer));
    isSilenceTold = false;
    return head;
  }

  async function withScratch<T>(use: (dir: string) => Promise<T>): Promise<T> {
    const scratch = `${dir}/staging/${crypto.randomUUID()}`;
    Deno.mkdirSync(scratch, { recursive: true });
    return await use(scratch).finally(() => remove(scratch));
  }

  function noteHead(branch: string, head: Oid | undefined): void {
    const changed = heads.get(branch) !== head;
    heads.set(branch, head);
    if (head === undefined || !changed) return;
    Deno.mkdirSync(`${dir}/tips`, { recursive: true });
    Deno.writeTextFileSync(`${dir}/tips/${hash("sha1", branch)}`, head);
  }

  function haves(branch: string): Oid[] {
    const names = [hash("sha1", branch), ...listNames(`${dir}/tips`).slice(0, MAX_HAVES)];
    const tips = [heads.get(branch) ?? "", ...names.map((n) => readText(`${dir}/tips/${n}`) ?? "")];
    return [...new Set(tips)].filter((oid) => isOid(oid) && cached(oid) !== undefined);
  }

  /** Undefined unless the cache has a boundary, and the remote can serve such a cache. */
  async function partial(): Promise<{ boundary: Oid; pick: Picker } | undefined> {
    const boundary = readText(`${dir}/${BOUNDARY_FILE}`) ?? "";
    const pick = isOid(boundary) ? await transport.picker?.() : undefined;
    return pick && { boundary, pick };
  }

  function take(oid: Oid, fetch: Picker): Promise<void> {
    return withScratch(async (scratch) => {
      for (const pack of await fetch(oid, scratch)) await ingestPack(diskFor(oid), pack, cached);
    });
  }

  async function download(branch: string, want: Oid, whole: boolean): Promise<void> {
    const { boundary, pick } = !whole && await partial() || {};
    const known = whole ? [] : [...haves(branch), ...boundary ? [boundary] : []];
    const request = { ref: branchRef(branch), want, haves: known, boundary };
    if (want !== boundary) await take(want, (_, scratch) => transport.fetch(request, scratch));
    if (pick && !cached(want)) await take(want, pick);
    if (cached(want)?.type === "commit") return;
    throw unreachable(remote.url, `it listed the commit ${want} and did not send it`);
  }

  async function update(branch: string, whole = false): Promise<Oid | undefined> {
    for (let attempt = 1;; attempt++) {
      const head = await list(branch);
      try {
        const needed = (): boolean => head !== undefined && (whole || !cached(head));
        const fetch = (): Promise<void> => download(branch, head!, whole || attempt > 1);
        if (needed()) await inTurn(async () => needed() && await fetch());
        noteHead(branch, head);
        return head;
      } catch (cause) {
        const error = storageError(cause, dir);
        // An outage is the caller's to wait out. Anything else may be the cache's own fault.
        const passing = error.code === "remote_unreachable" && await list(branch) === head;
        if (passing || error.code === "storage_full" || attempt === FETCH_ATTEMPTS) throw error;
      }
    }
  }

  function hasEveryCommit(head: Oid | undefined): boolean {
    const reached = new Set(head === undefined ? [] : [head]);
    for (const oid of reached) {
      const commit = cached(oid);
      if (commit === undefined) return false;
      for (const parent of parseCommit(oid, commit.body).parents) reached.add(parent);
    }
    return true;
  }

  /** Fetches an object that the cache lacks. */
  async function obtain(oid: Oid, type: GitObject["type"]): Promise<GitObject | undefined> {
    const { pick } = await partial() ?? {};
    if (pick !== undefined) {
      await inTurn(async () => cached(oid) ?? await take(oid, pick));
      if (type === "commit") return cached(oid);
    }
    for (const [branch, head] of [...heads]) {
      // Callers may ask for a commit that never was, and that must not cost a download.
      if (cached(oid) || type === "commit" && hasEveryCommit(head)) continue;
      await update(branch, true);
    }
    return cached(oid);
  }

  return {
    client: transport.client,
    list,
    cached,
    withScratch,
    head: (branch) => onDisk(dir, () => update(branch)),
    read: (oid, type) => onDisk(dir, () => cached(oid) ?? obtain(oid, type)),
    refetch: (branch) => update(branch, true),
    async startFrom(branch, head): Promise<boolean> {
      // From now on, a missing object is also fetched from this branch.
      heads.set(branch, heads.get(branch));
      return head === undefined || cached(head) !== undefined || await update(branch) === head;
    },
    async pushed(branch, head, objects): Promise<void> {
      try {
        await storeObjects(diskFor(head), objects);
        noteHead(branch, head);
      } catch {
        // The push has landed, and a cache that cannot be written must not say otherwise.
        heads.set(branch, head);
      }
    },
    async tidy(branch): Promise<void> {
      const head = heads.get(branch);
      if (head === undefined || tidied.get(branch) === head) return;
      tidied.set(branch, head);
      await onDisk(dir, () => tidy(diskFor(head), branch, () => Promise.resolve(head)));
    },
    close: () => inTurn(close),
  };
}
