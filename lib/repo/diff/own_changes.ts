/** Decides which commits and files of a push are the Work's own. @module */

import type { Oid } from "../../git/port.ts";
import type { Timestamp } from "../../protocol/types/mod.ts";
import { distinct, type Repository } from "../repository.ts";
import {
  type ChangedFile,
  type CommitSubject,
  type Comparison,
  readFiles,
  readSubjects,
} from "./read.ts";

/** Commits that end at `commit`, with what is known of where they begin. All are in the repository. */
export interface Span {
  commit: Oid;
  start?: Oid;
  base?: Oid;
  /** What earlier Claims were given as their base, which the last one's may no longer hold. */
  earlierBases?: Oid[];
  /** No commit of the span is older. */
  since?: Timestamp;
}

/** What a span changed. */
export interface OwnChanges {
  comparison: Comparison;
  commits: CommitSubject[];
  files: ChangedFile[];
  /** Whether there are more files than can be listed. */
  isCut: boolean;
}

/** More paths than these would not fit a command line everywhere. */
const MAX_NAMED_PATHS = 2_000;

/** The span's commits and files, less those that it merged from its base. */
export async function ownChanges(repository: Repository, span: Span): Promise<OwnChanges> {
  const { commit: to, base, earlierBases = [] } = span;
  const [merged, ...others] = base ? await repository.mergeBases(to, base, ...earlierBases) : [];
  const start = span.start ?? merged ?? await startByAuthor(repository, span);
  const commits = await readSubjects(repository, to, distinct([start, merged, ...others]));
  // The same pin again, on a branch that has moved past it, undoes nothing.
  if (commits.length === 0) {
    return { comparison: { from: to, to }, commits, files: [], isCut: false };
  }
  const isCaughtUp = merged !== undefined && await repository.contains(merged, start!);
  const from = (isCaughtUp ? merged : start) ??
    await repository.run(["hash-object", "-t", "tree", "--stdin"]);
  const comparison = { from, to };
  let changes: OwnChanges = { comparison, commits, ...await readFiles(repository, comparison) };
  for (const given of distinct([merged, ...others])) {
    if (await repository.contains(from, given)) continue;
    const { files } = await readFiles(repository, { from: given, to });
    changes = await narrowed(repository, changes, pathsOf(files));
  }
  return changes;
}

/** The same changes, in only the files among `paths`. Too many to name are all that `roots` hold. */
export async function narrowed(
  repository: Repository,
  changes: OwnChanges,
  paths: Set<string>,
  roots?: string[],
): Promise<OwnChanges> {
  const kept = changes.files.filter((file) => !pathsOf([file]).isDisjointFrom(paths));
  if (kept.length === changes.files.length) return changes;
  const named = kept.length > MAX_NAMED_PATHS ? roots : [...pathsOf(kept)];
  const comparison = { ...changes.comparison, paths: named };
  return { ...changes, comparison, ...await readFiles(repository, comparison) };
}

/** The paths of files, before and after. */
export function pathsOf(files: ChangedFile[]): Set<string> {
  return new Set(files.flatMap(({ path, old_path }) => [path, old_path ?? path]));
}

/** With no base to go by, the span is the last run of commits by one author, back to `since`. */
async function startByAuthor(
  repository: Repository,
  { commit, since }: Span,
): Promise<Oid | undefined> {
  const args = ["rev-list", "--first-parent", "--no-commit-header", "--format=%H %ct %ae", commit];
  const sinceSeconds = since === undefined ? 0 : Math.floor(Date.parse(since) / 1000);
  const rows = (await repository.lines([...args, "--"])).map((line) => line.split(" "));
  const [, , author] = rows[0]!;
  return rows.slice(1).find(([, at, email]) => email !== author || Number(at) < sinceSeconds)?.[0];
}
