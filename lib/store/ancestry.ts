import type { GitReader, Oid } from "../git/port.ts";
import { isRepriseError, RepriseError } from "../protocol/errors.ts";

/** A commit of the branch is missing. */
export class HistoryGap extends RepriseError {}

/**
 * The commits after `base` up to `head`, oldest first. If `base` is not among the ancestors, it is
 * the whole history and `found` is false.
 */
export async function pathTo(
  git: GitReader,
  head: Oid,
  base: Oid | undefined,
): Promise<{ commits: Oid[]; found: boolean }> {
  const commits: Oid[] = [];
  let oid: Oid | undefined = head;
  while (oid !== undefined && oid !== base) {
    const commit = await git.commit(oid);
    if (commit === undefined) {
      const message = `Commit ${oid} of the queue's branch cannot be read`;
      const hint =
        "`git fetch --unshallow` if the clone is shallow, and otherwise `reprise doctor`";
      throw new HistoryGap("ledger_malformed", message, hint);
    }
    if (commit.parents.length > 1) {
      const hint = "reset the branch to the parent that holds the queue's own history";
      throw new RepriseError(
        "ledger_forked",
        `Commit ${oid} of the queue's branch is a merge`,
        hint,
      );
    }
    commits.push(oid);
    oid = commit.parents[0];
  }
  return { commits: commits.reverse(), found: oid === base };
}

/** Whether a commit is the head or one of its ancestors, in a history with no merge. */
export async function contains(git: GitReader, head: Oid, commit: Oid): Promise<boolean> {
  try {
    return (await pathTo(git, head, commit)).found;
  } catch (error) {
    if (isRepriseError(error, "ledger_forked")) return false;
    throw error;
  }
}

/** Tells a user how to point the branch at a commit that it once had. */
export async function wayBack(git: GitReader, branch: string, commit: Oid): Promise<string> {
  const held = git.resetCommand && await git.commit(commit).catch(() => undefined);
  return held
    ? `put the branch back with \`${git.resetCommand!(branch, commit)}\``
    : `point ${branch} at ${commit} again`;
}

/** The error for a branch that lacks a head that it once had. */
export async function lostHistory(
  git: GitReader,
  branch: string,
  head: Oid | undefined,
  seen: Oid,
  seenFile: string,
): Promise<RepriseError> {
  const hint = `nothing was changed; ${await wayBack(git, branch, seen)}, or accept the loss by ` +
    `deleting ${seenFile}`;
  if (head === undefined) {
    const message = `The branch ${branch} is gone, though this clone saw it at ${seen}`;
    return new RepriseError("ledger_deleted", message, hint);
  }
  const behind = await pathTo(git, seen, head).then(({ found }) => found, () => true);
  const [code, verb] = behind
    ? ["ledger_rewound", "rewound"] as const
    : ["ledger_forked", "rewritten"] as const;
  const message = `The branch ${branch} was ${verb}: its head ${head} does not contain ${seen}`;
  return new RepriseError(code, message, hint);
}
