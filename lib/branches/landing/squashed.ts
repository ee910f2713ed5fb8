/**
 * A squash has a commit's changes and lacks it as a parent. A later merge would start from before
 * that commit: an edit of its changes would conflict, and undoing them would be lost. So a squash
 * names the commit in a trailer, and a landing merges as if it were a parent.
 *
 * @module
 */
import type { Oid } from "../../git/port.ts";
import { runGit } from "../../git/program.ts";
import { distinct, gitLines, type Repository } from "../repository.ts";

/** The key of that trailer. */
export const SQUASHED = "Reprise-Squashed";

/** An agent's message, with a trailer for each of these commits and for no other. */
export function namingSquashed(message: string, commits: Oid[]): string {
  const own = message.replaceAll(new RegExp(`^[ \\t]*${SQUASHED}[ \\t]*:.*$`, "gim"), "").trim();
  const trailers = commits.map((commit) => `${SQUASHED}: ${commit}\n`).join("");
  return `${own}\n${trailers && `\n${trailers}`}`;
}

/**
 * What to merge in place of `commit`: it has the same tree, and descends from the commits of `other`
 * that were squashed into it. Only first parents are believed, as the rest are agents' own commits.
 */
export async function withSquashed(repository: Repository, commit: Oid, other: Oid): Promise<Oid> {
  const format = `--format=%(trailers:key=${SQUASHED},valueonly)`;
  const named = await gitLines(
    ["log", "--first-parent", format, `${other}..${commit}`],
    repository,
  );
  if (named.length === 0) return commit;
  const unmerged = new Set(await gitLines(["rev-list", `${commit}..${other}`], repository));
  const squashed = distinct(...named.filter((oid) => unmerged.has(oid)));
  if (squashed.length === 0) return commit;
  const parents = [commit, ...squashed].flatMap((parent) => ["-p", parent]);
  return await runGit(["commit-tree", "-m", SQUASHED, ...parents, `${commit}^{tree}`], repository);
}
