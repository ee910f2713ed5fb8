/** Reads what differs between two commits. An agent wrote it, so it is read under bounds. @module */

import { Buffer } from "node:buffer";
import { storageError } from "../../git/files.ts";
import type { Oid } from "../../git/port.ts";
import { complaint, streamGit } from "../../git/program.ts";
import { shortened } from "../../protocol/cut.ts";
import type { Repository } from "../repository.ts";

/** A commit, by its first line. */
export interface CommitSubject {
  commit: Oid;
  subject: string;
}

/** One file of a diff. */
export interface ChangedFile {
  path: string;
  /** Where it was before a rename. */
  old_path?: string;
  status: "added" | "deleted" | "modified" | "renamed";
  /** Counts of lines. A binary file has none, and one over 8 MiB counts as binary. */
  added?: number;
  deleted?: number;
  /** Its part of the patch, as `git diff` prints it. Bytes that are not UTF-8 are replaced. */
  patch?: string;
  /** Set if the patch passed its bound here, so that this file's is incomplete or left out. */
  cut?: true;
}

/** How merges were resolved, as a patch against Git's own merge with its conflict markers. */
export interface Resolutions {
  patch: string;
  cut?: true;
}

/** Two commits to compare. With `paths`, no other file is looked at. */
export interface Comparison {
  from: Oid;
  to: Oid;
  paths?: string[];
}

const MAX_SUBJECT_CHARS = 200;
/** A listing of this size has some 200,000 files. A tree can be built to expand into billions. */
const MAX_LISTING_BYTES = 32 * 2 ** 20;
const MAX_GIT_MS = 60_000;
const PLAIN_DIFF = ["--find-renames", "--no-ext-diff", "--no-textconv", "--no-color"];
const STATUSES: Record<string, ChangedFile["status"]> = { A: "added", D: "deleted", R: "renamed" };

/** The commits that `to` has and `known` lack, oldest first. */
export async function readSubjects(
  repository: Repository,
  to: Oid,
  known: Oid[],
): Promise<CommitSubject[]> {
  const format = `--format=%H %<(${MAX_SUBJECT_CHARS},trunc)%s`;
  const args = ["rev-list", "--no-commit-header", "--topo-order", "--encoding=UTF-8", format, to];
  const { output } = await bounded([...args, "--not", ...known, "--"], repository);
  const rows = [...output.toString().matchAll(/(?<=^|\n)(\w+) ([^\n]*)\n/g)].reverse();
  return rows.map(([, commit = "", text = ""]) => {
    return { commit, subject: shortened(text.trimEnd(), MAX_SUBJECT_CHARS) };
  });
}

/** The files that differ. `isCut` means that there are more than can be listed. */
export async function readFiles(
  repository: Repository,
  comparison: Comparison,
): Promise<{ files: ChangedFile[]; isCut: boolean }> {
  if (comparison.paths?.length === 0) return { files: [], isCut: false };
  const { output, isCut } = await diffTree(repository, comparison, ["-z", "--raw", "--numstat"]);
  // The last field is empty, or was cut short.
  const fields = output.toString().split("\0").slice(0, -1);
  const files: ChangedFile[] = [];
  let at = 0;
  while (fields[at]?.startsWith(":")) {
    const status = STATUSES[fields[at++]!.split(" ").at(-1)![0]!] ?? "modified";
    const renamed = status === "renamed" && { old_path: fields[at++] };
    const path = fields[at++];
    if (path !== undefined) files.push({ path, ...renamed, status });
  }
  for (const file of files) {
    const [added = "-", deleted] = fields[at]?.split("\t") ?? [];
    at += file.status === "renamed" ? 3 : 1;
    if (added !== "-") Object.assign(file, { added: Number(added), deleted: Number(deleted) });
  }
  return { files, isCut };
}

/** The same files, which {@link readFiles} listed, with as much of the patch as fits `maxBytes`. */
export async function withPatches(
  repository: Repository,
  comparison: Comparison,
  files: ChangedFile[],
  maxBytes: number,
): Promise<ChangedFile[]> {
  if (files.length === 0) return files;
  const { output, isCut } = await diffTree(repository, comparison, ["--patch"], maxBytes);
  const lines = isCut ? output.subarray(0, output.lastIndexOf("\n") + 1) : output;
  const patches: string[] = [];
  let lastHeader = "";
  // Git puts a mark before each line of a file's content, so no content can pass for a header.
  for (const section of lines.toString().split(/(?<=\n)(?=diff --git )/)) {
    const header = section.slice(0, section.indexOf("\n"));
    // A file that became a link, or the reverse, is deleted and added under one header.
    if (header !== lastHeader) patches.push(section);
    else if (header !== "") patches[patches.length - 1] += section;
    lastHeader = header;
  }
  return files.map((file, index) => ({
    ...file,
    ...index < patches.length && { patch: patches[index] },
    ...isCut && index >= patches.length - 1 && { cut: true },
  }));
}

/** Where the merges among some commits differ from what Git would have merged by itself. */
export async function readResolutions(
  repository: Repository,
  commits: Oid[],
  maxBytes: number,
): Promise<Resolutions | undefined> {
  if (commits.length === 0) return undefined;
  const options = ["--no-walk", "--merges", "--remerge-diff", "--format=", "--no-show-signature"];
  const args = ["log", ...options, ...PLAIN_DIFF, ...commits, "--"];
  const { output, isCut } = await bounded(args, repository, maxBytes);
  const patch = output.toString();
  return patch.trim() === "" ? undefined : { patch, ...isCut && { cut: true } };
}

function diffTree(
  repository: Repository,
  { from, to, paths = [] }: Comparison,
  options: string[],
  maxBytes?: number,
): ReturnType<typeof bounded> {
  const literal = repository.with({
    config: [["core.bigFileThreshold", "8m"], ["core.quotePath", "false"]],
    env: { GIT_LITERAL_PATHSPECS: "1" },
  });
  const args = ["diff-tree", "-r", ...PLAIN_DIFF, ...options, from, to, "--", ...paths];
  return bounded(args, literal, maxBytes);
}

/** Runs `git` until it ends, or has printed `maxBytes`. */
async function bounded(
  args: string[],
  repository: Repository,
  maxBytes = MAX_LISTING_BYTES,
): Promise<{ output: Buffer; isCut: boolean }> {
  const chunks: Uint8Array[] = [];
  const limit = { bytes: maxBytes, ms: MAX_GIT_MS };
  const ended = await streamGit(args, repository.call, limit, (chunk) => chunks.push(chunk));
  const { status: { success, signal }, stderr, passed } = ended;
  const isCut = passed === "bytes";
  if (success || isCut) return { output: Buffer.concat(chunks), isCut };
  const cause = signal === null ? complaint(stderr) : `it took too long, or was killed (${signal})`;
  throw storageError(`git ${args[0]} failed: ${cause}`, repository.gitDir);
}
