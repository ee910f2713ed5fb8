import { RepriseError } from "../../protocol/errors.ts";
import { listNames, readText } from "../files.ts";
import type { Layout } from "./layout.ts";

/** Where a detached worktree records the branch that it will return to. */
const RETURN_FILES = ["rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START"];

/** The refusal to move a branch that someone works on. */
export function checkedOutError(branch: string): RepriseError {
  const message = `Cannot move the branch "${branch}": it is checked out`;
  return new RepriseError("branch_checked_out", message, "git switch --detach");
}

/** Whether any worktree has the branch checked out, or is rebasing or bisecting it. */
export function isCheckedOut({ gitDir, bare }: Layout, branch: string): boolean {
  const ref = `refs/heads/${branch}`;
  const linked = listNames(`${gitDir}/worktrees`).map((name) => `${gitDir}/worktrees/${name}`);
  return (bare ? linked : [gitDir, ...linked]).some((dir) => {
    const head = readText(`${dir}/HEAD`)?.trim() ?? "";
    if (head.startsWith("ref:")) return head.slice("ref:".length).trim() === ref;
    return RETURN_FILES.some((file) => {
      const name = readText(`${dir}/${file}`)?.trim();
      return name === ref || name === branch;
    });
  });
}
