import { RepriseError } from "../../protocol/errors.ts";

/** The most that one push may add, as the sum of its new blobs' sizes. */
export const MAX_PUSH_BYTES = 100_000_000;

/** A pack holds trees and commits beside the blobs that {@link MAX_PUSH_BYTES} counts. */
export const MAX_PACK_BYTES = 1.2 * MAX_PUSH_BYTES;

/** The most that one push may add to Git LFS. */
export const MAX_PUSH_LFS_BYTES = 2_000_000_000;

/** The most new commits in one push. */
export const MAX_PUSH_COMMITS = 2_000;

/** The most parents of a commit that a Completion can record. */
export const MAX_COMMIT_PARENTS = 16;

/** The largest file of refs that is read from a checkout. */
export const MAX_REF_FILE_BYTES = 16 * 2 ** 20;

export const MAX_MESSAGE_CHARS = 4_096;

/** The agent's commits are not allowed, or are not what it said. Trying again would not help. */
export function refusal(message: string, hint?: string): RepriseError {
  return new RepriseError("push_refused", message, hint);
}

/** Throws `push_refused` if new blobs of this size are too much for one push. */
export function assertPushBytes(bytes: number): void {
  if (bytes <= MAX_PUSH_BYTES) return;
  throw refusal(
    `The new commits add ${bytes} bytes, and the limit is ${MAX_PUSH_BYTES}`,
    "rewrite them without the large files, or deliver them over several yields",
  );
}

/** The refusal of a submodule entry that `.gitmodules` does not name. */
export function nestedRefusal(path: string): RepriseError {
  const name = JSON.stringify(path);
  return refusal(
    `The directory ${name} is a nested repository, so a clone would get none of its files`,
    "run `git rm --cached` on it, remove its .git, then add and commit its files",
  );
}
