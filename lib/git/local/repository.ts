/** Reads a local repository: how it is stored, its objects, and its branches. @module */

import { RepriseError } from "../../protocol/errors.ts";
import { branchRef } from "../branch_name.ts";
import { exists, listNames, onDisk, readText } from "../files.ts";
import { localHead } from "../locate.ts";
import { openDatabase } from "../objects/database.ts";
import type { ObjectFormat } from "../objects/format.ts";
import type { Source } from "../objects/history.ts";
import { GIT_TIMEOUT_MS, type Oid, type OpenOptions } from "../port.ts";
import { runGit } from "../program.ts";
import { catFile, readRef } from "../system/reader.ts";

/** How a local repository is stored. */
export interface Layout {
  gitDir: string;
  format: ObjectFormat;
  bare: boolean;
  reftable: boolean;
  /** The permission bits that `core.sharedRepository` asks of files. */
  sharedMode: number | undefined;
  /** It has SHA-256, a reftable or alternates, or is a partial clone. Only `git` reads those. */
  needsGit: boolean;
}

const TRUE = /^(true|yes|on|1)$/;

/** Reads the layout. These few keys are each unique to their section, so a line match finds them. */
export function readLayout(gitDir: string): Layout {
  if (!exists(`${gitDir}/HEAD`)) {
    throw new RepriseError("not_a_repository", `${gitDir} is not a Git repository`, "git init");
  }
  const config = (readText(`${gitDir}/config`) ?? "").toLowerCase();
  const setting = (key: string): string =>
    [...config.matchAll(new RegExp(`^\\s*${key}\\s*=\\s*"?(\\w+)`, "gm"))].at(-1)?.[1] ?? "";
  const format = setting("objectformat") === "sha256" ? "sha256" : "sha1";
  const reftable = exists(`${gitDir}/reftable`);
  const borrows = Boolean(readText(`${gitDir}/objects/info/alternates`)?.trim());
  const isPartial = listNames(`${gitDir}/objects/pack`).some((name) => name.endsWith(".promisor"));
  return {
    gitDir,
    format,
    bare: TRUE.test(setting("bare")),
    reftable,
    sharedMode: sharedMode(setting("sharedrepository")),
    needsGit: format === "sha256" || reftable || borrows || isPartial,
  };
}

function sharedMode(value: string): number | undefined {
  if (value === "group" || TRUE.test(value)) return 0o660;
  if (/^(all|world|everybody|2)$/.test(value)) return 0o664;
  return /^0[0-7]{3}$/.test(value) ? parseInt(value, 8) & 0o666 : undefined;
}

/** Opens the repository with the adapter that its layout needs. */
export async function openLocalSource(
  { gitDir, needsGit }: Layout,
  { usesGit = needsGit, env, timeoutMs = GIT_TIMEOUT_MS }: OpenOptions,
): Promise<Source> {
  const call = { gitDir, env, timeoutMs };
  // A missing or too old `git` is reported now, and not at the first read.
  if (usesGit) await runGit(["rev-parse", "--git-dir"], call);
  const objects = usesGit ? catFile(call) : openDatabase(`${gitDir}/objects`);
  return {
    head: (branch) => onDisk(gitDir, () => branchHead(gitDir, branch, call)),
    read: (oid) => onDisk(gitDir, () => objects.read(oid)),
    close: async () => await objects.close(),
  };
}

/** A branch's head, however refs are stored. */
export async function branchHead(
  gitDir: string,
  branch: string,
  { env, timeoutMs = GIT_TIMEOUT_MS }: OpenOptions,
): Promise<Oid | undefined> {
  const head = localHead(gitDir, branch);
  return head === null ? await readRef(branchRef(branch), { gitDir, env, timeoutMs }) : head;
}

/** Where a detached worktree records the branch that it will return to. */
const RETURN_FILES = ["rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START"];

/** The refusal to move a branch that someone works on. */
export function checkedOutError(branch: string): RepriseError {
  const message = `Cannot move the branch "${branch}": it is checked out`;
  return new RepriseError("branch_checked_out", message, "git switch --detach");
}

/** Whether any worktree has the branch checked out, or is rebasing or bisecting it. */
export async function isCheckedOut(
  { gitDir, bare, reftable }: Layout,
  branch: string,
  { env }: OpenOptions,
): Promise<boolean> {
  const ref = `refs/heads/${branch}`;
  if (reftable) {
    const listing = await runGit(["worktree", "list", "--porcelain"], { gitDir, env });
    return listing.split("\n").includes(`branch ${ref}`);
  }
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
