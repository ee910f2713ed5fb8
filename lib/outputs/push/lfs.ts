/**
 * Git LFS commits a short pointer in place of a file, and keeps the contents in a store beside the
 * repository. These are the facts and the words that the push tool and publication share.
 *
 * @module
 */

import { Buffer } from "node:buffer";
import { join } from "node:path";
import type { RepriseError } from "../../protocol/errors.ts";
import { MAX_PUSH_LFS_BYTES, refusal } from "./limits.ts";

/** The contents that a pointer stands for. */
export interface Pointer {
  /** Their SHA-256. */
  oid: string;
  size: number;
}

/** Git LFS takes no longer blob for a pointer. */
export const MAX_POINTER_BYTES = 1_023;

/** In a checkout's Git directory, this file says that the machine has no `git-lfs`. */
export const NO_LFS_FILE = "git-lfs-missing";

const POINTER = /^version https:\/\/\S+\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\nsize (\d{1,15})$/;

/** What a blob points to, if it is a pointer. */
export function parsePointer(blob: Uint8Array): Pointer | undefined {
  const found = POINTER.exec(Buffer.from(blob).toString("latin1").replaceAll("\r", "").trim());
  return found ? { oid: found[1]!, size: Number(found[2]) } : undefined;
}

/** Where a store, such as `.git/lfs`, has the contents. */
export function contentsPath(store: string, { oid }: Pointer): string {
  return join(store, "objects", oid.slice(0, 2), oid.slice(2, 4), oid);
}

const FAULTS = {
  unavailable: [
    "is for Git LFS, and git-lfs is not installed on this machine",
    "rewrite your new commits without it, or ask a person to install git-lfs",
  ],
  missing: [
    "points to Git LFS contents that the checkout does not have",
    "rewrite your new commits, adding the real file with `git add`",
  ],
  untracked: [
    "points to Git LFS contents, but no committed .gitattributes tracks it, so a clone would not get them",
    "run `git lfs track` for it, and commit .gitattributes",
  ],
  too_large: [
    `takes the new Git LFS contents past their limit of ${MAX_PUSH_LFS_BYTES} bytes`,
    "rewrite your new commits with fewer such files, and deliver them over several yields",
  ],
};

/** The refusal of a file that a clone could not use. */
export function lfsRefusal(path: string, fault: keyof typeof FAULTS): RepriseError {
  const [cause, hint] = FAULTS[fault];
  return refusal(`The file ${JSON.stringify(path)} ${cause}`, hint);
}
