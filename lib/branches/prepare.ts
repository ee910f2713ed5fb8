/** Checks a staged push again, and makes it durable, before anything is promised. @module */

import { branchRef } from "../git/branch_name.ts";
import { isOid } from "../git/locate.ts";
import { isRepriseError } from "../protocol/errors.ts";
import { toDetail } from "../protocol/text.ts";
import type { CancellationCause, PushOutput } from "../protocol/types/mod.ts";
import type { Delivering, Preparation, Staged } from "../ports/delivery.ts";
import { type Candidate, finalCommit } from "./candidate.ts";
import { assertNoLink, type Context, isInUse, list, openDestination } from "./destination.ts";
import { readCommit } from "./history.ts";
import { createClaimRepo, flushClaimRepo, preparedRef } from "./claim_repo.ts";
import { push } from "./push.ts";
import { refusal } from "./refusal.ts";
import { contains, replaceFile } from "./repository.ts";
import { assertAllowed, targetOf } from "./target.ts";

const TYPE = "push_to_pull_request_branch";

/** Decides what becomes of a staged push. A destination that cannot be read is thrown. */
export async function prepare(
  context: Context,
  output: Staged<typeof TYPE>,
  of: Delivering,
): Promise<Preparation> {
  try {
    return await decide(context, output, of);
  } catch (error) {
    if (!isRepriseError(error, "push_refused")) throw error;
    return { kind: "refused", detail: toDetail(error.message) };
  }
}

async function decide(
  context: Context,
  output: Staged<typeof TYPE>,
  { claim, snapshot: { checkout, contract } }: Delivering,
): Promise<Preparation> {
  const declared = contract.outputs[TYPE];
  // A failed landing has the agent merge its target, and a forge can deliver that only as a squash.
  const mustSquash = declared?.sign === "forge" && claim.land !== undefined;
  const declaration = mustSquash ? { ...declared, squash: true as const } : declared;
  const target = await targetOf(context, claim);
  const { repository, branch } = target;
  if (declaration === undefined) throw refusal("The worker does not declare a push");
  if (branch === undefined) throw refusal("The Work names no branch or pull request");
  if (!isOid(output.commit)) throw refusal("What was staged is not a commit id");
  if (checkout?.branch !== branch || checkout.repository !== repository) {
    throw refusal(`The checkout was not made for "${branch}", which is the Work's branch`);
  }
  const destination = await openDestination(context, repository, "PUBLISH");
  const claimRepo = createClaimRepo(context.project, claim, checkout.commit ?? output.commit);
  const described = await describePush({
    context,
    destination,
    claimRepo,
    checkout,
    declaration,
    output,
  }, branch)
    .catch((error) => isRepriseError(error, "input_resolution") ? error : Promise.reject(error));
  await flushClaimRepo(context.project, claim);

  // This comes last, to leave as little time as can be between the look and the push.
  const listing = await list(destination);
  assertAllowed(destination, listing, target, contract);
  assertNoLink(listing, branch);
  const now = listing.refs.get(branchRef(branch));
  if (now !== checkout.tip) {
    const change = now === undefined ? "was deleted" : `moved to ${now}`;
    return cancel("branch_moved", `The branch "${branch}" ${change} during the activation`);
  }
  if (described instanceof Error) return cancel("input_resolution", described.message);
  const { item, isThere } = described;
  if (isThere) return { kind: "ready", item, perform: () => Promise.resolve({ kind: "done" }) };
  if (await isInUse(destination, branch)) {
    return cancel("branch_checked_out", `The branch "${branch}" is checked out`);
  }
  return { kind: "ready", item, perform: () => push(context, claim.claim_id, item) };
}

/** Describes the push, and marks it as checked unless the branch already holds the commit. */
async function describePush(
  candidate: Candidate,
  branch: string,
): Promise<{ item: PushOutput; isThere: boolean }> {
  const { claimRepo, checkout: { repository, tip, base } } = candidate;
  const { commit, maker, lfsSince } = await finalCommit(candidate);
  const { tree, parents } = await readCommit(claimRepo, commit);
  // No commit holds its own child, which spares the search for most pushes.
  const isThere = tip !== undefined && !parents.includes(tip) &&
    await contains(claimRepo, tip, commit);
  const item: PushOutput = {
    type: TYPE,
    ...repository && { repository },
    branch,
    ...tip && { expected: tip },
    ...maker === "git" && { commit },
    tree,
    parents,
    ...base && { base: base.commit },
    ...lfsSince && { lfs_since: lfsSince },
  };
  if (!isThere) replaceFile(claimRepo.gitDir, preparedRef(item), `${commit}\n`);
  return { item, isThere };
}

function cancel(cause: CancellationCause, detail: string): Preparation {
  return { kind: "cancel", cause, detail: toDetail(detail) };
}
