/** Compare-and-swap of a local branch. @module */

import { setTimeout as sleep } from "node:timers/promises";
import { RepriseError } from "../../protocol/errors.ts";
import { branchRef } from "../branch_name.ts";
import { createAt, type Disk, finishAll, flush, writeStaged } from "../disk.ts";
import { errnoOf, ifPresent, listNames, onDisk, readText, storageError } from "../files.ts";
import { localHead } from "../locate.ts";
import { GIT_TIMEOUT_MS, type Oid, type OpenOptions, type Publication } from "../port.ts";
import { complaint, type Setting, tryGit } from "../program.ts";
import { remove } from "../remove.ts";
import { branchHead, checkedOutError, isCheckedOut, type Layout } from "./repository.ts";
import {
  holderOf,
  holdsLock,
  lockPath,
  SIGN_OF_LIFE_MS,
  stagedRef,
  takeWriterDir,
  type WriterDir,
  writerDirsOf,
} from "./writer_dirs.ts";

const MAX_POLL_MS = 20;
/** A writer that gives no sign of life for this long has stalled, and a wait this long is reported. */
const STALL_MS = 10 * SIGN_OF_LIFE_MS;
const RESUME_HINT = "if it is suspended, continue it with `fg` or `kill -CONT`, or end it";

/** A branch, and the exact head to replace. Undefined creates the branch. */
interface Move {
  branch: string;
  expected: Oid | undefined;
}

/** The commit that a branch is about to reach. */
export interface NewCommit {
  oid: Oid;
  /** Makes its objects durable. */
  store(): Promise<void>;
  /** Stores them again if Git may have taken them. It is called just before and after the ref moves. */
  secure?(): Promise<void>;
}

/** Moves a branch. `prepare` is called in this writer's turn, and not if the race is lost by then. */
export type Swap = (
  move: Move,
  prepare: (disk: Disk) => NewCommit | Promise<NewCommit>,
) => Promise<Publication>;

/** Prepares to move the branches of a repository. One that is checked out is refused. */
export function openSwap(layout: Layout, options: OpenOptions): Swap {
  const { gitDir } = layout;
  const { env, timeoutMs = GIT_TIMEOUT_MS, onWait } = options;
  const dirs = writerDirsOf(layout);
  /** For each directory that was found taken: its holder's last sign of life, and when that was first seen. */
  const watched = new Map<WriterDir, { sign: string; sinceMs: number; isReported?: true }>();

  const swap: Swap = async (move, prepare) => {
    const hasMoved = async (): Promise<boolean> =>
      await branchHead(gitDir, move.branch, options) !== move.expected;
    let awaited: WriterDir;
    const wait = patience(() => [`${holderOf(awaited)} is writing to ${gitDir}`, RESUME_HINT]);
    while (true) {
      for (awaited of dirs) {
        using turn = takeWriterDir(awaited);
        if (turn) return await hasMoved() ? { kind: "lost" } : await write(awaited, move, prepare);
        if (!hasStalled(awaited)) break;
      }
      if (await hasMoved()) return { kind: "lost" };
      await wait();
    }
  };

  /** A slow writer is waited for, or a quick one could beat it every time. */
  function hasStalled(dir: WriterDir): boolean {
    const sign = String(ifPresent(() => Deno.statSync(dir.guard))?.mtime?.getTime());
    if (watched.get(dir)?.sign !== sign) watched.set(dir, { sign, sinceMs: performance.now() });
    const watch = watched.get(dir)!;
    if (performance.now() - watch.sinceMs < STALL_MS) return false;
    if (!watch.isReported) {
      const message = `Going on without ${holderOf(dir)}, which has stalled in a write`;
      onWait?.(new RepriseError("git_failed", message, RESUME_HINT));
    }
    return watch.isReported = true;
  }

  /**
   * Makes a function that sleeps a little longer each time. It says once what is waited for, and
   * throws when time is up.
   */
  function patience(obstacle: () => [what: string, hint: string]): () => Promise<void> {
    const start = performance.now();
    let isReported = false;
    return async () => {
      const waitedMs = performance.now() - start;
      if (waitedMs > timeoutMs) {
        const [what, hint] = obstacle();
        const message = `Gave up after ${timeoutMs} ms, because ${what}`;
        // The cause makes this a fault that passes, which a run outlasts.
        const cause = new RepriseError("machine_fault", what);
        throw new RepriseError("git_failed", message, hint, { cause });
      }
      if (waitedMs > STALL_MS && !isReported) {
        isReported = true;
        const [what, hint] = obstacle();
        onWait?.(new RepriseError("git_failed", `Waiting, because ${what}`, hint));
      }
      await sleep(Math.min(MAX_POLL_MS, 1 + waitedMs / 10));
    };
  }

  async function write(dir: WriterDir, ...[move, prepare]: Parameters<Swap>): Promise<Publication> {
    if (await isCheckedOut(layout, move.branch, options)) throw checkedOutError(move.branch);
    const commit = await prepare(dir);
    return await (layout.reftable ? moveInReftable(move, commit) : moveFile(dir, move, commit));
  }

  /** Follows Git's own protocol: create `<ref>.lock`, compare, rename. */
  async function moveFile(dir: WriterDir, move: Move, commit: NewCommit): Promise<Publication> {
    const { branch, expected } = move;
    const path = `${gitDir}/${branchRef(branch)}`;
    if (expected === undefined) clearRefPath(gitDir, branch);
    const content = new TextEncoder().encode(`${commit.oid}\n`);
    await finishAll([writeStaged(dir, stagedRef(dir, branch), content), commit.store()]);

    const changed = await takeLock(dir, branch);
    if (localHead(gitDir, branch) !== expected) {
      remove(lockPath(dir, branch));
      return { kind: "lost" };
    }
    await commit.secure?.();
    Deno.renameSync(lockPath(dir, branch), path);
    return await makeDurable(commit, changed, `Cannot flush ${path}`);
  }

  /** Returns the directories to flush. A lock whose holder lives cannot be taken from it. */
  async function takeLock(dir: WriterDir, branch: string): Promise<string[]> {
    const lock = lockPath(dir, branch);
    const holder = (): WriterDir | undefined => dirs.find((other) => holdsLock(other, branch));
    const wait = patience(() => {
      const other = holder();
      if (other) return [`${holderOf(other)} holds ${lock}`, RESUME_HINT];
      const hint = "If no git process is running, remove that file";
      return [`${lock} is held, and not by Reprise`, hint];
    });
    while (true) {
      try {
        return createAt(dir, lock, () => Deno.linkSync(stagedRef(dir, branch), lock));
      } catch (error) {
        if (errnoOf(error) !== "EEXIST") throw error;
      }
      // If the holder has died, its directory is free, and taking that removes the lock.
      const other = holder();
      if (other) takeWriterDir(other)?.[Symbol.dispose]();
      await wait();
    }
  }

  /** Only Git can write a reftable. `git update-ref` compares and swaps under Git's own lock. */
  async function moveInReftable(
    { branch, expected }: Move,
    commit: NewCommit,
  ): Promise<Publication> {
    await commit.store();
    await commit.secure?.();
    const config: Setting[] = [
      ["core.fsync", "reference"],
      ["reftable.lockTimeout", String(timeoutMs)],
    ];
    const args = ["update-ref", "--no-deref", branchRef(branch), commit.oid, expected ?? ""];
    const { code, stderr } = await tryGit(args, { gitDir, env, config });
    if (code === 0) {
      return await makeDurable(commit, [], `Cannot store the objects of ${commit.oid}`);
    }
    if (/but expected|already exists|unable to resolve reference/.test(stderr)) {
      return { kind: "lost" };
    }
    throw storageError(complaint(stderr), gitDir);
  }

  return (move, prepare) => onDisk(gitDir, () => swap(move, prepare));
}

/** Readers already see the commit, so a failure here is neither a success nor a refusal. */
async function makeDurable(commit: NewCommit, dirs: string[], fault: string): Promise<Publication> {
  try {
    await commit.secure?.();
    await flush(dirs);
    return { kind: "published", oid: commit.oid };
  } catch (error) {
    return { kind: "unknown", cause: `${fault}: ${error}` };
  }
}

/** Makes room for a branch that does not exist yet, or throws `branch_invalid`. */
function clearRefPath(gitDir: string, branch: string): void {
  const ref = branchRef(branch);
  const names = branch.split("/");
  const above = names.slice(1).map((_, index) => names.slice(0, index + 1).join("/"))
    .find((name) => localHead(gitDir, name));
  const below = readText(`${gitDir}/packed-refs`)?.includes(` ${ref}/`) ||
    !removeIfEmpty(`${gitDir}/${ref}`);
  if (above === undefined && !below) return;
  throw new RepriseError(
    "branch_invalid",
    `Cannot create the branch "${branch}" beside "${above ?? `${branch}/…`}"`,
    'rename that branch, or name another as "branch" in the config',
  );
}

/** Removes the directories that deleted branches left. False means that a file is among them. */
function removeIfEmpty(dir: string): boolean {
  if (!ifPresent(() => Deno.statSync(dir))?.isDirectory) return true;
  const isDirectory = (path: string): boolean =>
    ifPresent(() => Deno.statSync(path))?.isDirectory ?? true;
  const paths = listNames(dir).map((name) => `${dir}/${name}`);
  if (!paths.every((path) => isDirectory(path) && removeIfEmpty(path))) return false;
  ifPresent(() => Deno.removeSync(dir));
  return true;
}
