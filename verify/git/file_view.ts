/** The file system as isomorphic-git is shown it: for reading only, and only in part. @module */

import type { PromiseFsClient } from "isomorphic-git";

const ABSENT = ["ENOENT", "ENOTDIR", "EISDIR"];

/** Runs a read. Undefined means that its file is not there, which `git gc` can cause at any time. */
export function unlessAbsent<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (ABSENT.includes((error as { code?: string }).code ?? "")) return undefined;
    throw error;
  }
}

/** A file system that has the files that `read` gives, and lists `names` in any directory. */
export function fileView(
  read: (path: string) => Uint8Array | string | undefined,
  names: string[] = [],
): PromiseFsClient {
  const refuse = (): Promise<never> => Promise.reject(new Error("The verifier only reads"));
  return {
    promises: {
      // The library first calls this with no path, to learn whether it returns a promise.
      readFile: (path?: string) => Promise.try(() => path && read(path)),
      readdir: () => Promise.resolve(names),
      // The library asks this only of the Git directory, in case that is a file that points to one.
      stat: () => Promise.resolve({ isDirectory: () => true }),
      lstat: refuse,
      readlink: refuse,
      writeFile: refuse,
      symlink: refuse,
      unlink: refuse,
      mkdir: refuse,
      rmdir: refuse,
    },
  };
}
