/** Turns a commit into what a forge needs to create and sign one like it. @module */

import type { Oid } from "../git/port.ts";
import type { PushOutput } from "../protocol/types/mod.ts";
import type { CommitRequest } from "../ports/branch_forge.ts";
import { type Change, changesBetween, NO_MODE, readCommit, readObjects } from "./history.ts";
import { refusal } from "./refusal.ts";
import type { Repository } from "./repository.ts";

/** A forge's API writes regular files, and nothing else. */
const INEXPRESSIBLE: Record<string, string> = {
  "100755": "an executable file",
  "120000": "a symbolic link",
  "160000": "a submodule",
};

/** The refusal of something that `sign: forge` cannot deliver. */
export function notForForge(what: string): Error {
  return refusal(`A commit that the forge signs cannot ${what}; use \`sign: local\` for that`);
}

/** The changes of a commit on one parent. Throws `push_refused` if a forge cannot make them. */
export async function forgeChanges(claimRepo: Repository, commit: Oid): Promise<Change[]> {
  const [parent] = (await readCommit(claimRepo, commit)).parents;
  if (parent === undefined) throw notForForge("be the first of a repository");
  const changes = await changesBetween(claimRepo, parent, commit);
  for (const { path, modes } of changes) {
    const kind = modes.map((mode) => INEXPRESSIBLE[mode]).find(Boolean);
    if (kind) throw notForForge(`change ${JSON.stringify(path)}, which is ${kind}`);
    if (path.includes("\ufffd")) throw notForForge("change a path that is not UTF-8");
  }
  return changes;
}

/** The request that gives the branch a commit with the same tree and parent. */
export async function commitRequest(
  claimRepo: Repository,
  commit: Oid,
  { repository, branch, expected }: PushOutput,
): Promise<CommitRequest> {
  const { parents, message } = await readCommit(claimRepo, commit);
  const changes = await forgeChanges(claimRepo, commit);
  const written = changes.filter(({ modes }) => modes[1] !== NO_MODE);
  const contents = await readObjects(claimRepo, written.map(({ blob }) => blob));
  return {
    repository,
    branch,
    expected,
    parent: parents[0]!,
    message: message.trim(),
    additions: written.map(({ path }, index) => ({ path, contents: contents[index]! })),
    deletions: changes.filter(({ modes }) => modes[1] === NO_MODE).map(({ path }) => path),
  };
}
