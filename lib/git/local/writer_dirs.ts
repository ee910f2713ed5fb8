/**
 * Where Reprise's writers of one repository keep their temporary files. Each such directory has a
 * guard, which is a lock that the kernel frees when its holder dies. Writers queue for the first
 * directory, so that the loser of a race writes nothing. If its holder stalls, as a suspended process
 * does, they use another. That is safe, because only Git's lock on the ref decides who wins.
 *
 * Git's lock does not say who holds it, so a writer creates it as a hard link to a file in its
 * directory. Whoever gets that directory's guard and finds such a link knows that its owner is dead.
 * Any other lock is Git's, and is never removed.
 *
 * @module
 */

import { branchRef, isBranchName } from "../branch_name.ts";
import { type Disk, tryGuard } from "../disk.ts";
import { ifPresent, listNames, readText } from "../files.ts";
import { releasePacks } from "../objects/store.ts";
import { remove } from "../remove.ts";
import type { Layout } from "./repository.ts";

/** How often the holder of a directory touches its guard. */
export const SIGN_OF_LIFE_MS = 300;

/** So many writers, less one, can stall before the others must wait for them. */
const WRITER_DIRS = 4;
const STAGED_REF_PREFIX = "ref-";
const PID_CHARS = 10;

/** A place for one writer at a time. */
export interface WriterDir extends Disk {
  gitDir: string;
  guard: string;
}

/** The writer directories of a repository, in the order in which they are tried. */
export function writerDirsOf({ gitDir, format, sharedMode }: Layout): WriterDir[] {
  const disk = { gitDir, objectsDir: `${gitDir}/objects`, format, sharedMode, isRepository: true };
  return Array.from({ length: WRITER_DIRS }, (_, index) => {
    const stagingDir = `${gitDir}/reprise-writer/publish${index === 0 ? "" : `-${index}`}`;
    return { ...disk, stagingDir, guard: `${stagingDir}.guard` };
  });
}

/** Takes a directory and clears it, and clears it again on disposal. Undefined means that it is taken. */
export function takeWriterDir(dir: WriterDir): Disposable | undefined {
  using undo = new DisposableStack();
  const guard = undo.use(tryGuard(dir, dir.guard));
  if (guard === undefined) return undefined;
  const sign = (): void => {
    try {
      guard.seekSync(0, Deno.SeekMode.Start);
      guard.writeSync(new TextEncoder().encode(String(Deno.pid).padEnd(PID_CHARS)));
    } catch {
      // A full disk is named by the write that matters.
    }
  };
  sign();
  undo.adopt(setInterval(sign, SIGN_OF_LIFE_MS), clearInterval);
  clear(dir);
  undo.defer(() => {
    try {
      clear(dir);
    } catch {
      // The writer's outcome stands whatever is left behind, and the next one clears that.
    }
  });
  return undo.move();
}

/** The process that has a directory, as a message names it. */
export function holderOf({ guard }: WriterDir): string {
  // Windows lets nobody read a locked file.
  const pid = Deno.build.os === "windows" ? 0 : Number(readText(guard));
  return pid ? `Reprise process ${pid}` : "another Reprise process";
}

/** The file in a directory of which the branch's lock is a hard link. */
export function stagedRef({ stagingDir }: WriterDir, branch: string): string {
  return `${stagingDir}/${STAGED_REF_PREFIX}${encodeURIComponent(branch)}`;
}

/** The lock by which Git guards a branch. */
export function lockPath({ gitDir }: WriterDir, branch: string): string {
  return `${gitDir}/${branchRef(branch)}.lock`;
}

/** Whether the branch is locked, and from this directory. */
export function holdsLock(dir: WriterDir, branch: string): boolean {
  const [held, ours] = [lockPath(dir, branch), stagedRef(dir, branch)]
    .map((path) => ifPresent(() => Deno.statSync(path)));
  return Boolean(held?.ino) && held?.ino === ours?.ino && held?.dev === ours?.dev;
}

/** Removes what the last writer left, its lock first, since the rest is the proof. */
function clear(dir: WriterDir): void {
  const names = listNames(dir.stagingDir);
  for (const name of names.filter((name) => name.startsWith(STAGED_REF_PREFIX))) {
    const branch = decodeURIComponent(name.slice(STAGED_REF_PREFIX.length));
    if (isBranchName(branch) && holdsLock(dir, branch)) remove(lockPath(dir, branch));
  }
  if (names.length > 0) releasePacks(dir);
}
