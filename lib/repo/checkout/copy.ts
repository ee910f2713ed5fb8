/** Copies objects into a checkout that no agent has had yet. @module */

import { cp } from "node:fs/promises";
import { join } from "node:path";
import { flush } from "../../git/disk.ts";
import { ifPresent, listNames } from "../../git/files.ts";
import { isOid } from "../../git/locate.ts";
import type { Oid } from "../../git/port.ts";
import { remove } from "../../git/remove.ts";
import type { Project } from "../../project/project.ts";
import { isPartial } from "../own.ts";
import {
  distinct,
  type ObjectSource,
  PACK_OBJECTS,
  packFiles,
  range,
  type Repository,
} from "../repository.ts";

/** Pack indexes of this size list some 70,000 objects. Fewer are always quick to walk. */
const MIN_LARGE_INDEX_BYTES = 2_000_000;
/** Branches that parted within this many commits share the pack of their older history. */
const RECENT_COMMITS = 100;

/** Copies commits with their history, and nothing else: no stash, no other branch and no ledger. */
export async function copyHistory(
  project: Project,
  repository: Repository,
  source: ObjectSource,
  commits: Oid[],
): Promise<unknown> {
  if (!isPartial(source)) {
    const old = await copyOldHistory(project, repository, source, commits[0]!);
    return await copyCommits(repository, source, commits, distinct([old]));
  }
  // Only this walk can pass a tree that is missing.
  const walk = ["rev-list", "--stdin", "--objects", "--missing=allow-any"];
  return await pack(repository, source, await repository.reading(source).lines(walk, commits));
}

/** Copies commits or tags, less `known`. False means that nothing was new. */
export function copyCommits(
  repository: Repository,
  source: ObjectSource,
  wanted: Oid[],
  known: Oid[],
): Promise<boolean> {
  return pack(repository, source, range(wanted, known), "--revs");
}

async function pack(
  repository: Repository,
  source: ObjectSource,
  input: string[],
  ...options: string[]
): Promise<boolean> {
  if (isPartial(source)) options.push("--missing=allow-any");
  const path = join(repository.gitDir, "objects", "pack", "pack");
  const args = [...PACK_OBJECTS, "--delta-base-offset", "--non-empty", ...options, path];
  return await repository.reading(source).run(args, input) !== "";
}

/**
 * A long history takes far longer to walk than to copy, so its older part is packed once, in the
 * cache. Returns the ancestor of `commit` whose history was copied from there, if any was.
 */
async function copyOldHistory(
  { stateDir }: Project,
  repository: Repository,
  source: ObjectSource,
  commit: Oid,
): Promise<Oid | undefined> {
  const indexBytes = packFiles(source, ".idx")
    .reduce((sum, path) => sum + (ifPresent(() => Deno.statSync(path).size) ?? 0), 0);
  if (source.shallow || indexBytes < MIN_LARGE_INDEX_BYTES) return undefined;
  const reader = repository.reading(source);
  const cache = join(stateDir, "cache", "old-history");
  const packs = join(repository.gitDir, "objects", "pack");
  const cached = listNames(cache).find(isOid);
  if (cached && await reader.contains(commit, cached)) {
    return await copyWhole(join(cache, cached), packs) ? cached : undefined;
  }
  const [old] = await reader.lines(["rev-list", "-1", `--skip=${RECENT_COMMITS}`, commit]);
  if (old === undefined) return undefined;
  await copyCommits(repository, source, [old], []);
  if (cached) {
    // The name goes first, so that nobody copies half of what is being removed.
    const outdated = join(cache, crypto.randomUUID());
    ifPresent(() => Deno.renameSync(join(cache, cached), outdated));
    remove(outdated);
  }
  await copyWhole(packs, join(cache, old), flush);
  return old;
}

/** Fills a directory that is empty or absent, in one step. False means that something got in the way. */
async function copyWhole(from: string, to: string, secure?: typeof flush): Promise<boolean> {
  const copy = `${to}-${crypto.randomUUID()}`;
  try {
    await cp(from, copy, { recursive: true });
    await secure?.(listNames(copy).map((name) => join(copy, name)));
    Deno.renameSync(copy, to);
    return true;
  } catch {
    remove(copy);
    return false;
  }
}
