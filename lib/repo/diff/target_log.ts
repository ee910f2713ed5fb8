/** Reads what has come onto a target, by landings or otherwise. @module */

import type { Oid } from "../../git/port.ts";
import { shortened } from "../../protocol/cut.ts";
import type { Destination } from "../destination.ts";
import { withObjects } from "./objects.ts";
import { type ChangedFile, readFiles } from "./read.ts";

/** A commit on a target's first-parent line. */
export interface TargetCommit {
  commit: Oid;
  author: string;
  subject: string;
}

const MAX_COMMITS = 20_000;
const MAX_TEXT_CHARS = 120;

/** What a branch has gained after a time but for its landings, newest first, and the files of some. */
export async function readTarget(
  destination: Destination,
  branch: string,
  afterMs: number,
  landings: { commit: Oid; onto?: Oid }[],
  sized: Oid[],
): Promise<{ commits: TargetCommit[]; files: Map<Oid, ChangedFile[]> }> {
  const files = new Map<Oid, ChangedFile[]>();
  const head = await destination.headOf(branch);
  if (head === undefined) return { commits: [], files };
  return await withObjects(destination, head, async ({ repository }) => {
    const lines = await repository.lines([
      ...["rev-list", "--first-parent", "--no-commit-header", "--encoding=UTF-8"],
      ...[`--max-count=${MAX_COMMITS}`, "--format=%H%x00%P%x00%ct%x00%an%x00%s", head, "--"],
    ]);
    const commits: TargetCommit[] = [];
    const startOf = new Map(landings.map(({ commit, onto }) => [commit, onto]));
    /** Where the landing started that the walk is in. */
    let from: Oid | undefined;
    for (const line of lines) {
      const [commit = "", parents = "", seconds, ...texts] = line.split("\0");
      const [author = "", subject = ""] = texts.map((text) => shortened(text, MAX_TEXT_CHARS));
      if (commit === from) from = undefined;
      if (startOf.has(commit)) from = startOf.get(commit) ?? parents.split(" ")[0];
      if (from === undefined && Number(seconds) * 1000 > afterMs) {
        commits.push({ commit, author, subject });
      }
      if (!from || !sized.includes(commit)) continue;
      files.set(commit, (await readFiles(repository, { from, to: commit })).files);
    }
    return { commits, files };
  });
}
