/** Starts a fork's branch, for a Claim that had no pin and so left none for the fork. @module */

import { branchRef } from "../git/branch_name.ts";
import { formatOf } from "../git/objects/format.ts";
import type { Oid } from "../git/port.ts";
import { runGit } from "../git/program.ts";
import { gitPush } from "../git/system/push.ts";
import { RepriseError } from "../protocol/errors.ts";
import { type Context, headOf, openDestination } from "./destination.ts";
import { wholeHistory } from "./remote_history.ts";
import { adjusted, borrow, DURABLE, initBare, ownRepository, withScratch } from "./repository.ts";

/**
 * Creates `branch` at a commit, or at the tip of the original's branch. If the original's branch
 * does not exist, the original started from its base, and so does the fork.
 */
export async function startFork(
  context: Context,
  branch: string,
  from: { commit: Oid } | { branch: string },
): Promise<void> {
  const source = await openDestination(context, undefined, "CHECKOUT");
  const commit = "commit" in from ? from.commit : await headOf(source, from.branch);
  if (commit === undefined || await headOf(source, branch) !== undefined) return;
  const ref = branchRef(branch);
  if (source.kind === "local") {
    const repository = adjusted(ownRepository(context.project), [DURABLE]);
    await runGit(["update-ref", "-m", "reprise fork", ref, commit, ""], repository);
    return;
  }
  const { client } = await openDestination(context, undefined, "PUBLISH");
  const outcome = await withScratch(async (gitDir) => {
    initBare(gitDir, formatOf(commit));
    borrow({ gitDir }, await wholeHistory(source, [commit]));
    return gitPush(client, gitDir, commit, ref, [`--force-with-lease=${ref}:`]);
  });
  if (await headOf(source, branch) !== undefined) return;
  const cause = outcome.kind === "rejected" ? outcome.reason : "the remote does not have it";
  throw new RepriseError("push_refused", `Cannot create the fork's branch "${branch}": ${cause}`);
}
