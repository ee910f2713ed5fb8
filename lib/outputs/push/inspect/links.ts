/** Advice on commits that point to contents outside Git's objects: submodules and Git LFS. @module */

import { join, posix } from "node:path";
import { exists } from "../../../git/files.ts";
import { SUBMODULE_MODE } from "../../../git/objects/format.ts";
import { RepriseError } from "../../../protocol/errors.ts";
import { matches } from "../glob.ts";
import { isFileWithin, nestedGitDir, readRefs, wasMadeIn } from "../head.ts";
import { contentsPath, lfsRefusal, MAX_POINTER_BYTES, NO_LFS_FILE, parsePointer } from "../lfs.ts";
import { MAX_PUSH_LFS_BYTES } from "../limits.ts";
import { ancestorsOf, type Change, oidAt } from "./history.ts";
import { type Objects, openObjects } from "./objects.ts";

/** The commit to push, and what the agent's commits changed. */
export interface Proposal {
  objects: Objects;
  dir: string;
  head: string;
  /** The commits that the checkout was given. */
  known: string[];
  changes: Change[];
  /** What those changes replaced of the given commits. A blob that only moved, or came back, is one. */
  old: Set<string>;
}

/** Refuses a submodule that a clone could not fetch. Only publication can ask its remote. */
export function assertSubmodules({ objects, dir, head, changes }: Proposal): void {
  for (const { path, after } of changes) {
    if (after?.mode !== SUBMODULE_MODE || oidAt(objects, head, path) !== after.oid) continue;
    const name = JSON.stringify(path);
    if (!textAt(objects, head, ".gitmodules").includes(path)) {
      throw new RepriseError(
        "push_refused",
        `The directory ${name} is a nested repository, so a clone would get none of its files`,
        "run `git rm --cached` on it, remove its .git, then add and commit its files",
      );
    }
    if (!isOnlyHere(join(dir, path), after.oid)) continue;
    throw new RepriseError(
      "push_refused",
      `The submodule ${name} is at ${after.oid}, which was made here, so nobody else can fetch it`,
      "Reprise does not push submodules. Commit the submodule at a commit that its remote has, and " +
        "deliver your change to it in another way, such as a patch file",
    );
  }
}

/** Whether a commit was made in a nested repository, and none of its remotes is known to have it. */
function isOnlyHere(dir: string, commit: string): boolean {
  const gitDir = nestedGitDir(dir);
  if (gitDir === undefined || !wasMadeIn(gitDir, commit)) return false;
  using objects = openObjects(gitDir);
  return !ancestorsOf(objects, [...readRefs(gitDir, "refs/remotes/").values()]).has(commit);
}

/** Refuses a file of Git LFS that a clone could not use. */
export function assertLfs({ objects, dir, head, known, changes, old }: Proposal): void {
  const hasLfs = !exists(join(dir, ".git", NO_LFS_FILE));
  const sizes = new Map<string, number>();
  for (const { path, after } of changes) {
    if (!after?.mode.startsWith("100")) continue;
    const bytes = objects.blobBytes(after.oid);
    const pointer = bytes <= MAX_POINTER_BYTES ? parsePointer(objects.blob(after.oid)) : undefined;
    if (pointer === undefined && (hasLfs || bytes === 0)) continue;
    const { isTracked, mentionsLfs } = attributesOf(objects, head, path);
    if (pointer && isFileWithin(contentsPath(join(dir, ".git", "lfs"), pointer), pointer.size)) {
      if (!mentionsLfs && oidAt(objects, head, path) === after.oid) {
        throw lfsRefusal(path, "untracked");
      }
      sizes.set(pointer.oid, pointer.size);
      const total = sizes.values().reduce((sum, size) => sum + size);
      if (total > MAX_PUSH_LFS_BYTES) throw lfsRefusal(path, "too_large");
    } else if (isTracked && !old.has(after.oid)) {
      if (!hasLfs) throw lfsRefusal(path, "unavailable");
      // The contents of an older version are not in the checkout, and the repository has them.
      const older = ancestorsOf(objects, known).values();
      if (!older.some((oid) => oidAt(objects, oid, path) === after.oid)) {
        throw lfsRefusal(path, "missing");
      }
    }
  }
}

/** What the .gitattributes files above a path say. Macros and quoted patterns are not followed. */
function attributesOf(
  objects: Objects,
  commit: string,
  path: string,
): { isTracked: boolean; mentionsLfs: boolean } {
  let mentionsLfs = false;
  for (let folder = path; folder !== ".";) {
    folder = posix.dirname(folder);
    const text = textAt(objects, commit, posix.join(folder, ".gitattributes"));
    mentionsLfs ||= text.includes("filter=lfs");
    const rules = [...text.matchAll(/^([^\s#]+)\s(?:.*\s)?([-!]filter|filter=\S+)/gm)];
    const rule = rules.findLast(([, pattern]) =>
      matches(
        pattern!.includes("/") ? pattern!.replace(/^\//, "") : `**/${pattern}`,
        posix.relative(`/${folder}`, `/${path}`),
      )
    );
    if (rule !== undefined) return { isTracked: rule[2] === "filter=lfs", mentionsLfs };
  }
  return { isTracked: false, mentionsLfs };
}

function textAt(objects: Objects, commit: string, path: string): string {
  const oid = oidAt(objects, commit, path);
  return oid === undefined ? "" : objects.blob(oid).toString();
}
