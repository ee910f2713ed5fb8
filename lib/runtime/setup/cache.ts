/**
 * Keeps what `setup` made, so that it need not run again. Setup may run any file of its tree, and the
 * key names only some, so an entry is given only to those who already trust the tree that made it.
 *
 * @module
 */

import { once } from "node:events";
import { join } from "node:path";
import { ifPresent, listNames } from "../../git/files.ts";
import { remove } from "../../git/remove.ts";
import { digestOf } from "../../protocol/canonical.ts";
import { messageOf } from "../../protocol/errors.ts";
import type { Digest, SetupCacheSettings } from "../../protocol/types/mod.ts";
import { readIndex, restoreArchive, walk, writeArchive } from "./archive.ts";
import { isPlainPath, keyOf, matches } from "./key.ts";

/** The most that a clone keeps for one queue. The entries that were used longest ago go first. */
export const MAX_SETUP_CACHE_BYTES = 4 * 2 ** 30;

/** Whose tree a directory holds. That decides which entries it is given, and which it may fill. */
export type TreeOwner =
  /** The base's own commit. Its entry serves all Work on that base, and their checks. */
  | { kind: "base"; base: string; work: string }
  /** Commits on top of the base. Their entry serves only later Claims of the same Work. */
  | { kind: "work"; base: string; work: string }
  /** A tree that is being judged. It is given only what the base filled, and fills nothing. */
  | { kind: "check"; base: string };

/** One run of `setup` that has a cache. */
export interface CachedSetup {
  /** The directory of the entries. */
  cacheDir: string;
  maxBytes?: number;
  /** Where setup runs. No agent has had it. */
  dir: string;
  owner: TreeOwner;
  command: string[];
  /** The file that the command runs, unless that is in the checkout. */
  program?: string;
  settings: SetupCacheSettings;
  signal: AbortSignal;
  /** Tells whoever reads the log what the cache did. */
  note(text: string): void;
  /** Whether setup has left something running, which no restored file would start. */
  hasLeftProcesses?(): boolean;
}

/** The file of each entry that a run may read, by whom it serves. */
interface Entries {
  base: string;
  work?: string;
}

/** A file that is still being written has this ending. */
const UNFINISHED = ".tmp";
/** One that nothing has written to for this long was left by a process that died. */
const ABANDONED_AFTER_MS = 3_600_000;

/** The entries that this process is filling, so that Claims which start together install once. */
const filling = new Map<string, Promise<unknown>>();

/**
 * Restores what `run` made before, or else calls it and keeps what it made. `run` returns its failure,
 * if it has one. A fault of the cache costs only time.
 */
export async function withSetupCache<Failure>(
  given: CachedSetup,
  run: () => Promise<Failure | undefined>,
): Promise<Failure | undefined> {
  const setup = { ...given, dir: Deno.realPathSync(given.dir) };
  const { dir, command, program, settings, owner, signal, note } = setup;
  const keyed = await keyOf(dir, command, program, settings)
    .catch((error) => ({ obstacle: messageOf(error) }));
  if ("obstacle" in keyed) {
    note(`The setup cache is not used: ${keyed.obstacle}`);
    return await run();
  }
  for (const pattern of keyed.unmatched) note(`setup.cache.key: ${pattern} matches no file`);
  const entries = entriesOf(setup, keyed.key);
  const first = filling.get(entries.base);
  if (first !== undefined) await waitFor(first, signal);

  const restoreOrRun = async (): Promise<Failure | undefined> => {
    for (const entry of Object.values(entries)) if (await restore(setup, entry)) return undefined;
    const failure = await run();
    if (failure !== undefined || signal.aborted || owner.kind === "check") return failure;
    await fill(setup, entries).catch((error) => note(`Setup is not cached: ${messageOf(error)}`));
  };
  const turn = restoreOrRun();
  if (first !== undefined || owner.kind !== "base") return await turn;
  filling.set(entries.base, turn);
  return await turn.finally(() => filling.delete(entries.base));
}

function entriesOf({ cacheDir, owner }: CachedSetup, key: Digest): Entries {
  const path = (...scope: string[]): string => join(cacheDir, digestOf([key, ...scope]));
  const base = path("base", owner.base);
  return owner.kind === "check" ? { base } : { base, work: path("work", owner.work) };
}

async function waitFor(turn: Promise<unknown>, signal: AbortSignal): Promise<void> {
  if (signal.aborted) return;
  const over = new AbortController();
  await Promise.race([turn, once(signal, "abort", over)]).catch(() => {});
  over.abort();
}

/** False means that the directory is as it was. */
async function restore({ dir, signal, note }: CachedSetup, entry: string): Promise<boolean> {
  let made: string[] = [];
  try {
    using archive = ifPresent(() => Deno.openSync(entry));
    if (archive === undefined) return false;
    const index = readIndex(archive);
    const isFree = (root: string): boolean =>
      isPlainPath(dir, root) && !ifPresent(() => Deno.lstatSync(join(dir, root)));
    if (!index.roots.every(isFree)) return false;
    made = index.roots;
    await restoreArchive(archive, index, dir, signal);
    ifPresent(() => Deno.utimeSync(entry, new Date(), new Date()));
    note(`Setup did not run: ${made.join(", ")} came from its cache`);
    return true;
  } catch (error) {
    for (const root of made) remove(join(dir, root));
    if (!signal.aborted) note(`The setup cache could not be read: ${messageOf(error)}`);
    return false;
  }
}

async function fill(setup: CachedSetup, entries: Entries): Promise<void> {
  const { cacheDir, dir, settings, owner, signal, note, maxBytes = MAX_SETUP_CACHE_BYTES } = setup;
  if (setup.hasLeftProcesses?.()) return note("Setup is not cached: it left a process running");
  const roots = matches(dir, settings.paths).filter((root) => isPlainPath(dir, root));
  if (roots.length === 0) {
    return note(`Setup is not cached: it made none of ${settings.paths.join(", ")}`);
  }
  await unshare(dir, roots);
  Deno.mkdirSync(cacheDir, { recursive: true });
  const unfinished = join(cacheDir, crypto.randomUUID() + UNFINISHED);
  try {
    const archived = await writeArchive(unfinished, dir, roots, { maxBytes, signal });
    if (archived.kind === "too_large" || Deno.statSync(unfinished).size > maxBytes) {
      return note(`Setup is not cached: it made more than ${maxBytes} bytes`);
    }
    // Such a file would lead a check back to the directory that this agent is about to have.
    const { tiedBy } = archived;
    if (tiedBy) note(`Setup is cached for this Work alone: ${tiedBy} holds the checkout's path`);
    Deno.renameSync(unfinished, owner.kind === "base" && !tiedBy ? entries.base : entries.work!);
  } finally {
    remove(unfinished);
  }
  evict(cacheDir, maxBytes);
}

/** pnpm and uv link files to a store of their own, where an edit would reach every later install. */
async function unshare(dir: string, roots: string[]): Promise<void> {
  for (const [name, { isFile, nlink, mtime }] of walk(dir, roots)) {
    if (!isFile || (nlink ?? 1) === 1) continue;
    const path = join(dir, name);
    const copy = `${path}.${crypto.randomUUID()}`;
    await Deno.copyFile(path, copy);
    Deno.utimeSync(copy, mtime!, mtime!);
    Deno.renameSync(copy, path);
  }
}

function evict(cacheDir: string, maxBytes: number): void {
  const files = listNames(cacheDir).flatMap((name) => {
    const path = join(cacheDir, name);
    const stat = ifPresent(() => Deno.statSync(path));
    return stat ? [{ path, bytes: stat.size, usedMs: Number(stat.mtime) }] : [];
  });
  let total = 0;
  for (const { path, bytes, usedMs } of files.sort((a, b) => b.usedMs - a.usedMs)) {
    if (path.endsWith(UNFINISHED)) {
      if (Date.now() - usedMs > ABANDONED_AFTER_MS) remove(path);
      continue;
    }
    total += bytes;
    if (total > maxBytes) remove(path);
  }
}
