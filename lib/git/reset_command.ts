/** The command that a user runs to put a branch back, since Reprise never forces one. @module */

import { resolve } from "node:path";
import { branchRef } from "./branch_name.ts";
import type { Authority, Oid } from "./port.ts";

/** A shell command, for the user's repository, that points the authority's branch at a commit. */
export function resetCommand(authority: Authority, branch: string, commit: Oid): string {
  const ref = branchRef(branch);
  if (authority.kind === "local") return `git update-ref ${quoted(ref)} ${commit}`;
  // The repository itself never fetched the ledger. Only the private cache has it.
  const objects = quoted(resolve(authority.cacheDir, "objects"));
  const push = `git push --force ${quoted(authority.url)} ${quoted(`${commit}:${ref}`)}`;
  return `GIT_ALTERNATE_OBJECT_DIRECTORIES=${objects} ${push}`;
}

function quoted(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}
