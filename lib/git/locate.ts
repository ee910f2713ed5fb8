/** Finds a repository and its branches with a few file reads, and loads nothing heavy. @module */

import { dirname, join, resolve } from "node:path";
import { RepriseError } from "../protocol/errors.ts";
import { branchRef } from "./branch_name.ts";
import { exists, ifPresent, readText } from "./files.ts";
import type { Oid } from "./port.ts";

/** Where a repository is. */
export interface Repository {
  /** The common directory, which every linked worktree shares. */
  gitDir: string;
  /** The top of the work tree that was searched. Undefined inside a Git directory. */
  workTree: string | undefined;
}

/** Whether the text is a whole SHA-1 or SHA-256 object id. */
export function isOid(text: string): boolean {
  return /^[0-9a-f]{40}([0-9a-f]{24})?$/.test(text);
}

/** Finds the repository that holds `dir`. */
export function locateRepository(dir: string): Repository {
  const start = ifPresent(() => Deno.realPathSync(dir));
  if (start === undefined) {
    throw new RepriseError("not_a_repository", `The directory ${resolve(dir)} does not exist`);
  }
  for (let at = start;; at = dirname(at)) {
    const dotGit = join(at, ".git");
    const isFile = ifPresent(() => Deno.statSync(dotGit))?.isFile;
    const target = isFile ? readText(dotGit)?.trim().replace(/^gitdir: */, "") : undefined;
    const gitDir = commonDirectory(target === undefined ? dotGit : resolve(at, target));
    if (gitDir !== undefined) return { gitDir, workTree: at };
    // Searching on would find an enclosing repository, and use a queue that nobody meant.
    if (isFile) {
      const message = `${dotGit} does not point to a Git repository`;
      throw new RepriseError("not_a_repository", message, "git worktree repair");
    }
    const bare = commonDirectory(at);
    if (bare !== undefined) return { gitDir: bare, workTree: undefined };
    if (dirname(at) === at) {
      const message = `${start} is not inside a Git repository`;
      throw new RepriseError("not_a_repository", message, "git init");
    }
  }
}

function commonDirectory(dir: string): string | undefined {
  if (!exists(join(dir, "HEAD"))) return undefined;
  const common = resolve(dir, readText(join(dir, "commondir"))?.trim() ?? ".");
  const whole = exists(join(common, "objects")) && exists(join(common, "refs"));
  return whole ? Deno.realPathSync(common) : undefined;
}

/** A branch's head. Undefined means that there is no such branch, and null that only Git can tell. */
export function localHead(gitDir: string, branch: string): Oid | undefined | null {
  const ref = branchRef(branch);
  // `git pack-refs` writes the packed value before it removes the loose one, so this order is safe.
  const loose = readText(join(gitDir, ref));
  if (loose !== undefined) return parseRef(loose.trim(), join(gitDir, ref));
  const packed = readText(join(gitDir, "packed-refs")) ?? "";
  const end = packed.indexOf(` ${ref}\n`);
  if (end >= 0) {
    const line = packed.slice(packed.lastIndexOf("\n", end) + 1, end);
    return parseRef(line, join(gitDir, "packed-refs"));
  }
  if (packed !== "" && !packed.endsWith("\n")) {
    throw new RepriseError("git_failed", `${join(gitDir, "packed-refs")} is cut short`, "git fsck");
  }
  if (exists(join(gitDir, "reftable"))) return null;
  if (exists(join(gitDir, "HEAD"))) return undefined;
  throw new RepriseError("not_a_repository", `${gitDir} is not a Git repository`);
}

function parseRef(text: string, path: string): Oid {
  if (isOid(text)) return text;
  const fault = text === "" ? "is empty" : "does not hold a commit id";
  throw new RepriseError("git_failed", `The ref in ${path} ${fault}`, "git fsck --lost-found");
}
