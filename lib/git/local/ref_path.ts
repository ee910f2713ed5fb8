/** Git stores a ref's name as a path, so `a` and `a/b` cannot both be branches. @module */

import { RepriseError } from "../../protocol/errors.ts";
import { branchRef } from "../branch_name.ts";
import { ifPresent, listNames, readText } from "../files.ts";
import { localHead } from "../locate.ts";

/** Makes room for a branch that does not exist yet, or throws `branch_invalid`. */
export function clearRefPath(gitDir: string, branch: string): void {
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
