/** The steps of a durable write: a temporary file, fsync, a rename, and a directory's fsync. @module */

import { dirname, join, resolve } from "node:path";
import { errnoOf, exists, ifPresent } from "./files.ts";
import type { ObjectFormat } from "./objects/format.ts";

/** `git gc` removes empty directories, and can do so between their making and their use. */
const DIRECTORY_ATTEMPTS = 8;
const SET_GROUP_ID = 0o2000;
const OWNER_WRITES = 0o200;

/** Where and how objects are stored. */
export interface Disk {
  objectsDir: string;
  /** Holds temporary files, on the same file system. */
  stagingDir: string;
  format: ObjectFormat;
  /** The permission bits that `core.sharedRepository` asks of files. */
  sharedMode?: number;
  /** True for a Git repository, which Git may repack at any moment. A cache is Reprise's alone. */
  isRepository?: boolean;
}

/** Gives a new file or directory the permissions of a shared repository. */
export function share({ sharedMode }: Disk, path: string): void {
  if (sharedMode === undefined || Deno.build.os === "windows") return;
  const { mode, isDirectory } = Deno.statSync(path);
  const search = isDirectory ? (sharedMode & 0o444) >> 2 | SET_GROUP_ID : 0;
  Deno.chmodSync(path, (mode ?? 0) & 0o7777 | sharedMode | search);
}

/** Makes a directory and its parents. Returns the directories that gained an entry. */
function makeDirectory(disk: Disk, dir: string): string[] {
  if (exists(dir)) return [];
  const changed = makeDirectory(disk, dirname(dir));
  try {
    Deno.mkdirSync(dir);
    share(disk, dir);
  } catch (error) {
    if (!["EEXIST", "ENOENT"].includes(errnoOf(error))) throw error;
  }
  return [...changed, dirname(dir)];
}

/** Runs `create`, making the directory of `path` if need be. Returns the directories to flush. */
export function createAt(disk: Disk, path: string, create: () => void): string[] {
  const changed = [dirname(path)];
  for (let attempt = 1;; attempt++) {
    try {
      create();
      return changed;
    } catch (error) {
      if (errnoOf(error) !== "ENOENT" || attempt === DIRECTORY_ATTEMPTS) throw error;
      changed.push(...makeDirectory(disk, dirname(path)));
    }
  }
}

/** Renames a file into place. Returns the directories to flush. */
export function moveInto(disk: Disk, from: string, to: string): string[] {
  return createAt(disk, to, () => Deno.renameSync(from, to));
}

/** Writes a file that must not exist yet, and returns it still open. */
export function writeNew(disk: Disk, path: string, bytes: Uint8Array): Deno.FsFile {
  let file!: Deno.FsFile;
  createAt(disk, path, () => file = Deno.openSync(path, { write: true, createNew: true }));
  try {
    for (let at = 0; at < bytes.length;) at += file.writeSync(bytes.subarray(at));
    share(disk, path);
    return file;
  } catch (error) {
    file.close();
    throw error;
  }
}

/** Writes a file that must not exist yet, and flushes it if it is for a repository. */
export async function writeStaged(disk: Disk, path: string, bytes: Uint8Array): Promise<void> {
  using file = writeNew(disk, path, bytes);
  if (disk.isRepository) await file.sync();
}

/** Writes a file by a rename, which unlike Git's way leaves no lock after a kill. It is not flushed. */
export function replaceFile(dir: string, name: string, text: string): void {
  const [staged, path] = [join(dir, `tmp-${crypto.randomUUID()}`), join(dir, name)];
  Deno.mkdirSync(dirname(path), { recursive: true });
  Deno.writeTextFileSync(staged, text);
  Deno.renameSync(staged, path);
}

/**
 * Makes a bare repository, unless it is there. Many processes may do so at once. It also reads the
 * objects of the directory `lender`, if given one.
 */
export function initBare(gitDir: string, format: ObjectFormat, lender?: string): void {
  if (exists(join(gitDir, "HEAD"))) return;
  for (const inner of ["refs/heads", "objects/info", "objects/pack"]) {
    Deno.mkdirSync(join(gitDir, inner), { recursive: true });
  }
  const extension = format === "sha1" ? "" : `[extensions]\nobjectformat = ${format}\n`;
  const config = `[core]\nrepositoryformatversion = ${extension ? 1 : 0}\nbare = true\n`;
  replaceFile(gitDir, "config", config + extension);
  if (lender) replaceFile(gitDir, "objects/info/alternates", `${resolve(lender, "objects")}\n`);
  // `HEAD` comes last, because Git takes a directory for a repository once that is there.
  replaceFile(gitDir, "HEAD", "ref: refs/heads/unverified\n");
}

/** Waits for all of `tasks`, so that none still runs when a failure is thrown. */
export async function finishAll(tasks: Promise<unknown>[]): Promise<void> {
  for (const outcome of await Promise.allSettled(tasks)) {
    if (outcome.status === "rejected") throw outcome.reason;
  }
}

/** Flushes files and directories side by side, which lets the disk serve them together. */
export function flush(paths: Iterable<string>, os = Deno.build.os): Promise<void> {
  // Windows flushes only what is open for writing, and cannot open a directory that way.
  const write = os === "windows";
  return finishAll(Array.from(new Set(paths), async (path) => {
    if (write && !isWritableFile(path)) return;
    using file = ifPresent(() => Deno.openSync(path, { read: true, write }));
    await file?.sync();
  }));
}

/** Git makes its objects and packs read-only, and Reprise always tells it to flush them itself. */
function isWritableFile(path: string): boolean {
  const info = ifPresent(() => Deno.statSync(path));
  return info?.isFile === true && ((info.mode ?? OWNER_WRITES) & OWNER_WRITES) !== 0;
}

/** Takes a lock that the kernel frees when this process ends. Undefined means that it is held. */
export function tryGuard(disk: Disk, path: string): Deno.FsFile | undefined {
  let file = ifPresent(() => Deno.openSync(path, { read: true, write: true }));
  if (file === undefined) {
    createAt(disk, path, () => file = Deno.openSync(path, { write: true, create: true }));
    share(disk, path);
  }
  using undo = new DisposableStack();
  if (!undo.use(file!).tryLockSync(true)) return undefined;
  undo.move();
  return file;
}
