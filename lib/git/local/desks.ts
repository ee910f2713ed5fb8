/**
 * Where Reprise's writers of one repository work. A desk is a staging directory with a guard, which
 * is a lock that the kernel frees when its holder dies. Writers queue for the first desk, so that
 * the loser of a race writes nothing. If its holder stalls, as a suspended process does, they use
 * another. That is safe, because only Git's lock on the ref decides who wins.
 *
 * Git's lock does not say who holds it, so a writer creates it as a hard link to a file on its desk.
 * Whoever gets a desk's guard and finds a lock that is such a link knows that its owner is dead.
 * Any other lock is Git's, and is never removed.
 *
 * @module
 */

import { branchRef, isBranchName } from "../branch_name.ts";
import { type Disk, tryGuard } from "../disk.ts";
import { ifPresent, listNames, readText } from "../files.ts";
import { releasePacks } from "../packs/install.ts";
import { remove } from "../remove.ts";
import type { Layout } from "./layout.ts";

/** So many writers, less one, can stall before the others must wait for them. */
const DESKS = 4;
const STAGED_REF_PREFIX = "ref-";
const PID_CHARS = 10;

/** How often the holder of a desk touches its guard. */
export const SIGN_OF_LIFE_MS = 300;

/** A place for one writer at a time. */
export interface Desk extends Disk {
  gitDir: string;
}

/** The desks of a repository, in the order in which they are tried. */
export function desksOf({ gitDir, format, sharedMode }: Layout): Desk[] {
  return Array.from({ length: DESKS }, (_, index) => ({
    gitDir,
    objectsDir: `${gitDir}/objects`,
    stagingDir: `${gitDir}/reprise-writer/publish${index === 0 ? "" : `-${index}`}`,
    format,
    sharedMode,
    isRepository: true,
  }));
}

/** Takes a desk and clears it, and clears it again on disposal. Undefined means that it is taken. */
export function takeDesk(desk: Desk): Disposable | undefined {
  using undo = new DisposableStack();
  const guard = undo.use(tryGuard(desk, guardPath(desk)));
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
  clear(desk);
  undo.defer(() => {
    try {
      clear(desk);
    } catch {
      // The writer's outcome stands whatever is left behind, and the next one clears that.
    }
  });
  return undo.move();
}

/** A value that changes for as long as the holder of a desk runs. */
export function lastSignOfLife(desk: Desk): string {
  return String(ifPresent(() => Deno.statSync(guardPath(desk)))?.mtime?.getTime());
}

/** The process that has a desk, as a message names it. */
export function holderOf(desk: Desk): string {
  // Windows lets nobody read a locked file.
  const pid = Deno.build.os === "windows" ? 0 : Number(readText(guardPath(desk)));
  return pid ? `Reprise process ${pid}` : "another Reprise process";
}

/** The file on a desk of which the branch's lock is a hard link. */
export function stagedRef({ stagingDir }: Desk, branch: string): string {
  return `${stagingDir}/${STAGED_REF_PREFIX}${encodeURIComponent(branch)}`;
}

/** The lock by which Git guards a branch. */
export function lockPath({ gitDir }: Desk, branch: string): string {
  return `${gitDir}/${branchRef(branch)}.lock`;
}

/** Whether the branch is locked, and from this desk. */
export function holdsLock(desk: Desk, branch: string): boolean {
  const [held, ours] = [lockPath(desk, branch), stagedRef(desk, branch)]
    .map((path) => ifPresent(() => Deno.statSync(path)));
  return Boolean(held?.ino) && held?.ino === ours?.ino && held?.dev === ours?.dev;
}

function guardPath({ stagingDir }: Desk): string {
  return `${stagingDir}.guard`;
}

/** Removes what the last writer left, its lock first, since the rest is the proof. */
function clear(desk: Desk): void {
  const names = listNames(desk.stagingDir);
  for (const name of names.filter((name) => name.startsWith(STAGED_REF_PREFIX))) {
    const branch = decodeURIComponent(name.slice(STAGED_REF_PREFIX.length));
    if (isBranchName(branch) && holdsLock(desk, branch)) remove(lockPath(desk, branch));
  }
  if (names.length > 0) releasePacks(desk);
}
