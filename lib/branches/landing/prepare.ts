/** Makes a landing's commit, and makes it durable, before anything is promised. @module */

import { branchRef } from "../../git/branch_name.ts";
import type { Oid } from "../../git/port.ts";
import type { Delivering, EffectOutcome, Preparation } from "../../ports/delivery.ts";
import { isRepriseError } from "../../protocol/errors.ts";
import type { Contract, PushOutput } from "../../protocol/types/mod.ts";
import { flushClaimRepo, preparedRef } from "../claim_repo.ts";
import { type Context, forgeOf, isInUse, list, openDestination } from "../destination.ts";
import { forgeChanges } from "../forge_commit.ts";
import { readCommit, readObjects } from "../history.ts";
import { MAX_COMMIT_PARENTS } from "../limits.ts";
import { push } from "../push.ts";
import { replaceFile, type Repository } from "../repository.ts";
import { openCommitter } from "../rewrite.ts";
import { mergeForLanding } from "./merge.ts";
import { assertTarget } from "./target.ts";

/** Leaves room in a detail for the words around the names. */
const MAX_PATHS_CHARS = 300;

/** Decides what becomes of a landing. No refusal fails the Work, whose commits are safe on its branch. */
export async function prepareLanding(context: Context, of: Delivering): Promise<Preparation> {
  try {
    return await decide(context, of);
  } catch (error) {
    if (!isRepriseError(error, "push_refused")) throw error;
    return { kind: "cancel", cause: "output_refused", detail: error.message };
  }
}

async function decide(context: Context, { claim, snapshot }: Delivering): Promise<Preparation> {
  const { branch } = claim.landing!;
  const start = snapshot.checkout!;
  const destination = await openDestination(context, undefined, "PUBLISH");
  const merge = await mergeForLanding(destination, claim, start);
  if (merge.kind === "conflict") {
    return {
      kind: "cancel",
      cause: "merge_conflict",
      detail: describeConflict(branch, merge.paths),
    };
  }
  const { claimRepo } = merge;
  const sign = merge.commit === start.commit ? undefined : signerOf(snapshot.contract);
  const commit = await signed(context, claimRepo, merge.commit, sign);
  const { tree, parents } = await readCommit(claimRepo, commit);
  const item: PushOutput = {
    type: "push_to_pull_request_branch",
    branch,
    ...start.tip && { expected: start.tip },
    ...sign !== "forge" && { commit },
    tree,
    parents: parents.slice(0, MAX_COMMIT_PARENTS),
  };
  replaceFile(claimRepo.gitDir, preparedRef(item), `${commit}\n`);
  await flushClaimRepo(context.project, claim);

  // This comes last, to leave as little time as can be between the look and the push.
  const listing = await list(destination);
  assertTarget(destination, listing, branch);
  if (listing.refs.get(branchRef(branch)) !== start.tip) {
    return {
      kind: "cancel",
      cause: "branch_moved",
      detail: `"${branch}" moved during the landing`,
    };
  }
  if (commit === start.tip) {
    return { kind: "ready", item, perform: () => Promise.resolve({ kind: "done" }) };
  }
  if (await isInUse(destination, branch)) {
    return { kind: "cancel", cause: "branch_checked_out", detail: `"${branch}" is checked out` };
  }
  const perform = (): Promise<EffectOutcome> => push(context, claim.claim_id, item);
  return { kind: "ready", item, perform: sign === "forge" ? () => perform().then(final) : perform };
}

/** A forge that says no, as it does for a protected branch, will say so until a person acts. */
function final(outcome: EffectOutcome): EffectOutcome {
  const isRefusal = outcome.kind === "rejected" && !outcome.isPassing;
  return isRefusal ? { ...outcome, cause: "output_refused" } : outcome;
}

function signerOf({ outputs }: Contract): "local" | "forge" | undefined {
  return outputs.push_to_pull_request_branch?.sign;
}

/** The commit with the publisher's signature. One that the forge is to sign is only checked here. */
async function signed(
  context: Context,
  claimRepo: Repository,
  commit: Oid,
  sign: ReturnType<typeof signerOf>,
): Promise<Oid> {
  if (sign === "forge") {
    forgeOf(context, "`sign: forge`");
    await forgeChanges(claimRepo, commit);
  }
  if (sign !== "local") return commit;
  const committer = await openCommitter(context.project, claimRepo, true);
  const [body] = await readObjects(claimRepo, [commit]);
  return await committer(body!, (await readCommit(claimRepo, commit)).parents);
}

function describeConflict(branch: string, paths: string[]): string {
  let chars = 0;
  const named = paths.map((path) => JSON.stringify(path))
    .filter((path, index) =>
      (chars += path.length + ", ".length) <= MAX_PATHS_CHARS || index === 0
    );
  if (named.length < paths.length) named.push(`${paths.length - named.length} more`);
  return `merging with "${branch}" conflicts${named.length > 0 ? ` in ${named.join(", ")}` : ""}`;
}
