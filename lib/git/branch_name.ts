import { RepriseError } from "../protocol/errors.ts";

// deno-lint-ignore no-control-regex
const FORBIDDEN = /[\x00-\x20\x7f~^:?*[\\]|\.\.|@\{|\/\/|^[-/]|[/.]$|(^|\/)\.|\.lock(\/|$)/;

/** Whether `git check-ref-format --branch` would accept the name. */
export function isBranchName(branch: string): boolean {
  return !["", "@", "HEAD"].includes(branch) && !FORBIDDEN.test(branch);
}

/** The full name of a branch's ref, which is safe in a path, an argument or a request. */
export function branchRef(branch: string): string {
  if (isBranchName(branch)) return `refs/heads/${branch}`;
  throw new RepriseError("branch_invalid", `${JSON.stringify(branch)} is not a valid branch name`);
}
