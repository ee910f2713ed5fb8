/**
 * Compare-and-swap of a branch, by Git's own protocol: create `<ref>.lock`, compare, rename.
 *
 * Git's lock does not say who holds it, so Reprise adds two things. Its processes first take a
 * guard that the kernel frees when they die. And they create the lock as a hard link to a file in
 * their staging directory. Whoever holds the guard and finds a lock that is such a link knows that
 * its owner is dead. Any other lock is Git's, and is never removed.
 *
 * @module
 */

import { setTimeout as sleep } from "node:timers/promises";
import { RepriseError } from "../../protocol/errors.ts";
import { branchRef, isBranchName } from "../branch_name.ts";
import { createAt, type Disk, finishAll, flush, tryGuard, writeNewDurably } from "../disk.ts";
import { errnoOf, ifPresent, listNames } from "../files.ts";
import { localHead } from "../locate.ts";
import { releasePacks } from "../packs/install.ts";
import { GIT_TIMEOUT_MS, type Oid, type Proposal, type Publication } from "../port.ts";
import { remove } from "../remove.ts";
import type { Layout } from "./layout.ts";
import type { NewObjects } from "./new_objects.ts";
import { clearRefPath } from "./ref_path.ts";

const STAGED_REF_PREFIX = "ref-";
const MAX_POLL_MS = 20;

/** A repository whose branches are being moved. */
export interface SwapTarget {
  gitDir: string;
  disk: Disk;
  timeoutMs: number;
}

/** Where the writers of a repository put their files. */
export function swapTarget(layout: Layout, timeoutMs = GIT_TIMEOUT_MS): SwapTarget {
  const { gitDir, format, sharedMode } = layout;
  const [objectsDir, stagingDir] = [`${gitDir}/objects`, `${gitDir}/reprise-writer/publish`];
  const disk = { objectsDir, stagingDir, format, sharedMode, isRepository: true };
  return { gitDir, disk, timeoutMs };
}

/** Makes a function that sleeps a little longer each time, and throws when time is up. */
function patience(timeoutMs: number, giveUp: () => RepriseError): () => Promise<void> {
  const start = performance.now();
  return async () => {
    const waitedMs = performance.now() - start;
    if (waitedMs > timeoutMs) throw giveUp();
    await sleep(Math.min(MAX_POLL_MS, 1 + waitedMs / 10));
  };
}

/**
 * Runs `publish` as the repository's only Reprise writer, unless `moved` says that the race is lost.
 * A loser therefore writes nothing.
 */
export async function asOnlyWriter(
  target: SwapTarget,
  moved: () => Promise<boolean>,
  publish: () => Promise<Publication>,
): Promise<Publication> {
  const { gitDir, disk, timeoutMs } = target;
  const wait = patience(timeoutMs, () =>
    new RepriseError(
      "git_failed",
      `Another Reprise process has been writing to ${gitDir} for over ${timeoutMs} ms`,
      "Continue or end that process",
    ));
  let guard;
  while ((guard = tryGuard(disk, `${disk.stagingDir}.guard`)) === undefined) {
    if (await moved()) return { kind: "lost" };
    await wait();
  }
  using _held = guard;
  try {
    clearStaging(target);
    return await moved() ? { kind: "lost" } : await publish();
  } finally {
    try {
      clearStaging(target);
    } catch {
      // The outcome stands whatever is left behind, and the next writer clears that.
    }
  }
}

/** Removes what the last writer left, its lock first, since the rest is the proof. */
function clearStaging({ gitDir, disk }: SwapTarget): void {
  for (const name of listNames(disk.stagingDir)) {
    const staged = `${disk.stagingDir}/${name}`;
    const branch = name.startsWith(STAGED_REF_PREFIX)
      ? decodeURIComponent(name.slice(STAGED_REF_PREFIX.length))
      : "";
    if (isBranchName(branch)) {
      const lock = `${gitDir}/${branchRef(branch)}.lock`;
      const [held, ours] = [lock, staged].map((path) => ifPresent(() => Deno.statSync(path)));
      if (held?.ino && held.ino === ours?.ino && held.dev === ours.dev) remove(lock);
    }
  }
  releasePacks(disk);
}

/** Moves the branch to `oid` once its objects are durable. Needs {@link asOnlyWriter}. */
export async function swapRef(
  { gitDir, disk, timeoutMs }: SwapTarget,
  { branch, expected }: Pick<Proposal, "branch" | "expected">,
  oid: Oid,
  objects: NewObjects,
): Promise<Publication> {
  if (expected === undefined) clearRefPath(gitDir, branch);
  const path = `${gitDir}/${branchRef(branch)}`;
  const lock = `${path}.lock`;
  const staged = `${disk.stagingDir}/${STAGED_REF_PREFIX}${encodeURIComponent(branch)}`;
  const content = new TextEncoder().encode(`${oid}\n`);
  await finishAll([writeNewDurably(disk, staged, () => content), objects.store()]);

  const wait = patience(timeoutMs, () =>
    new RepriseError(
      "git_failed",
      `${lock} has been held for over ${timeoutMs} ms, and not by Reprise`,
      "If no git process is running, remove that file",
    ));
  let changed: string[] | undefined;
  while (changed === undefined) {
    try {
      changed = createAt(disk, lock, () => Deno.linkSync(staged, lock));
    } catch (error) {
      if (errnoOf(error) !== "EEXIST") throw error;
      await wait();
    }
  }
  if (localHead(gitDir, branch) !== expected) {
    remove(lock);
    return { kind: "lost" };
  }
  await objects.secure();
  Deno.renameSync(lock, path);
  try {
    await objects.secure();
    await flush(changed);
    return { kind: "published", oid };
  } catch (error) {
    // Readers already see the commit, so this is neither a success nor a refusal.
    return { kind: "unknown", cause: `Cannot flush ${path}: ${error}` };
  }
}
