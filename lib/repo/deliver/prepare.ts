/**
 * Turns a commit of a Claim's repository into a push that can be promised. The commit is squashed or
 * signed if the worker asks for that, and made durable. Then comes a last look at the branch.
 *
 * @module
 */
import type { Oid } from "../../git/port.ts";
import { MAX_COMMIT_PARENTS, refusal } from "../../outputs/push/limits.ts";
import type {
  Admitted,
  EffectOutcome,
  Preparation,
  StagedPush,
  Started,
} from "../../ports/delivery.ts";
import { expecting } from "../../protocol/errors.ts";
import { toDetail } from "../../protocol/text.ts";
import type { CancellationCause, CheckoutView, PushOutput } from "../../protocol/types/mod.ts";
import {
  type Context,
  type Destination,
  type Listing,
  openDestination,
  openHome,
  tipOf,
} from "../destination.ts";
import { claimRepoOf, flushClaimRepo, preparedRef } from "../kept/places.ts";
import { admitLfs } from "../lfs/push.ts";
import { distinct, type Repository } from "../repository.ts";
import { assertAllowed, assertNoLink, assertTarget, targetOf } from "../target.ts";
import { push } from "./push.ts";
import { type FinalCommit, rewritten, signedMerge } from "./rewrite.ts";
import { assertSubmodules } from "./submodules.ts";

const TYPE = "push_to_pull_request_branch";

/** Where a push goes, and the rule by which the last look at that place may refuse it. */
interface Aim {
  destination: Destination;
  assertFit(listing: Listing): void;
}

/** Decides what becomes of an agent's push. A destination that cannot be read is thrown. */
export async function preparePush(
  context: Context,
  { claim, start, contract }: Started,
  staged: StagedPush,
  message: string | undefined,
): Promise<Preparation> {
  if (staged.kind === "refused") return staged;
  if (staged.kind === "unfit") return cancel("output_refused", staged.detail);
  try {
    const target = await targetOf(context, claim);
    const { repository, branch } = target;
    if (branch === undefined) throw refusal("The Work names no branch or pull request");
    if (start.branch !== branch || start.repository !== repository) {
      throw refusal(`The checkout was not made for "${branch}", which is the Work's branch`);
    }
    const declared = contract.outputs[TYPE]!;
    const destination = await openDestination(context, repository, "PUBLISH");
    const assertFit = (listing: Listing): void => {
      assertAllowed(listing, target, declared);
      assertNoLink(listing, branch);
    };
    const aim = { destination, assertFit };
    if (staged.kind === "baseless") {
      // A branch that was deleted takes its commits with it, and that costs the Work nothing.
      return await whyMoved(aim, start) ?? cancel("input_resolution", staged.detail);
    }
    const { sign } = declared;
    // A failed landing has the agent merge its target, and a forge can deliver that only as a squash.
    const squashes = Boolean(declared.squash) || sign === "forge" && claim.land !== undefined;
    const claimRepo = claimRepoOf(context.project, claim.claim_id);
    const final = await rewritten(context, claimRepo, staged, { sign, squashes, message });
    const isSquashed = squashes || sign === "forge";
    const more = {
      ...start.base && { base: start.base.commit },
      ...await checkNewFiles(destination, claimRepo, staged, final.commit, isSquashed),
    };
    return await promise(context, aim, { claim, start }, final, more);
  } catch (error) {
    return { kind: "refused", detail: toDetail(expecting("push_refused")(error).message) };
  }
}

/** Decides what becomes of a landing. No refusal fails the Work, whose commits are safe on its branch. */
export async function prepareLanding(
  context: Context,
  { claim, start, contract }: Started,
  merge: Oid,
): Promise<Preparation> {
  try {
    const destination = await openHome(context.project, "PUBLISH");
    const claimRepo = claimRepoOf(context.project, claim.claim_id);
    const sign = merge === start.commit ? undefined : contract.outputs[TYPE]?.sign;
    const final = await signedMerge(context, claimRepo, merge, sign);
    const there = await destination.remoteBranchOf(start.branch!);
    const aim: Aim = { destination, assertFit: (listing) => assertTarget(listing, start.branch!) };
    const more = there && { remote: there.remote };
    const prepared = await promise(context, aim, { claim, start }, final, more);
    if (prepared.kind !== "ready" || sign !== "forge") return prepared;
    return { ...prepared, perform: () => prepared.perform().then(takingNoAsFinal) };
  } catch (error) {
    return cancel("output_refused", expecting("push_refused")(error).message);
  }
}

/** A forge that says no, as it does for a protected branch, will say so until a person acts. */
function takingNoAsFinal(outcome: EffectOutcome): EffectOutcome {
  const isRefusal = outcome.kind === "rejected" && !outcome.isPassing;
  return isRefusal ? { ...outcome, cause: "output_refused" } : outcome;
}

/**
 * Refuses a submodule or a Git LFS file that a clone could not use. If the push has new LFS files,
 * returns the earlier commits that it is built on, which tell the verifier where to look for them.
 */
async function checkNewFiles(
  destination: Destination,
  claimRepo: Repository,
  { commits, start }: Admitted,
  commit: Oid,
  isSquashed: boolean,
): Promise<Pick<PushOutput, "lfs_since">> {
  let delivered = commit === (start.tip ?? start.commit) ? [] : commits;
  // What a squash leaves out of the agent's history is not delivered, and needs no contents.
  if (isSquashed && delivered.length > 0) delivered = [await claimRepo.readCommit(commit)];
  const oids = delivered.map(({ oid }) => oid);
  const changes = await claimRepo.changesOf(oids);
  const files = { destination, claimRepo, checkout: start, commit, changes };
  await assertSubmodules(files);
  if (!await admitLfs(files)) return {};
  const edge = delivered.flatMap(({ parents }) => parents).filter((oid) => !oids.includes(oid));
  return { lfs_since: distinct(edge).slice(0, MAX_COMMIT_PARENTS) };
}

/** Makes the push durable, so that another process can make it, and sees that it can still be made. */
async function promise(
  context: Context,
  aim: Aim,
  { claim, start }: Omit<Started, "contract">,
  { commit, maker }: FinalCommit,
  more: Partial<PushOutput> | undefined,
): Promise<Preparation> {
  const claimRepo = claimRepoOf(context.project, claim.claim_id);
  const { repository, branch = "", tip } = start;
  const { tree, parents } = await claimRepo.readCommit(commit);
  const item: PushOutput = {
    type: TYPE,
    ...repository && { repository },
    branch,
    ...tip && { expected: tip },
    ...maker === "git" && { commit },
    tree,
    parents: parents.slice(0, MAX_COMMIT_PARENTS),
    ...more,
  };
  // No commit holds its own child, which spares the search for most pushes.
  const isThere = tip && !parents.includes(tip) && await claimRepo.contains(tip, commit);
  if (!isThere) claimRepo.setRef(preparedRef(item), commit);
  await flushClaimRepo(context.project, claim);

  // This comes last, to leave as little time as can be between the look and the push.
  const moved = await whyMoved(aim, start);
  if (moved !== undefined) return moved;
  if (isThere) return { kind: "ready", item, perform: () => Promise.resolve({ kind: "done" }) };
  if (await aim.destination.isInUse(branch)) {
    return cancel("branch_checked_out", `The branch "${branch}" is checked out`);
  }
  return { kind: "ready", item, perform: () => push(context, claim.claim_id, item) };
}

async function whyMoved(aim: Aim, { branch, tip }: CheckoutView): Promise<Preparation | undefined> {
  const listing = await aim.destination.list([branch]);
  aim.assertFit(listing);
  const now = tipOf(listing, branch!);
  if (now === tip) return undefined;
  const change = now === undefined ? "was deleted" : `moved to ${now}`;
  return cancel("branch_moved", `The branch "${branch}" ${change} during the activation`);
}

function cancel(cause: CancellationCause, detail: string): Preparation {
  return { kind: "cancel", cause, detail: toDetail(detail) };
}
