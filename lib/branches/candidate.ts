/** From the commit that an agent staged to the one that is delivered. @module */

import { join } from "node:path";
import { exists } from "../git/files.ts";
import type { Oid } from "../git/port.ts";
import { knownCommits, mergedCommits } from "../outputs/push/merges.ts";
import { isRepriseError, RepriseError } from "../protocol/errors.ts";
import type { CheckoutView, PushDeclaration } from "../protocol/types/mod.ts";
import type { Staged } from "../ports/delivery.ts";
import { type Context, type Destination, forgeOf } from "./destination.ts";
import { forgeChanges, notForForge } from "./forge_commit.ts";
import { changesOf, historyOf, readCommit } from "./history.ts";
import { addStartingCommits, markKept, receive } from "./claim_repo.ts";
import { allowedChanges, type NewCommit, newCommits } from "./inspect.ts";
import { admitLfs } from "./lfs/push.ts";
import { MAX_COMMIT_PARENTS } from "./limits.ts";
import { locate, obtain, type Offer, offering } from "./offers.ts";
import { distinct, type Repository } from "./repository.ts";
import { openCommitter, recommit, squash } from "./rewrite.ts";
import { assertSubmodules } from "./submodules.ts";

/** One push on its way through the checks. */
export interface Candidate {
  context: Context;
  destination: Destination;
  claimRepo: Repository;
  checkout: CheckoutView;
  declaration: PushDeclaration;
  output: Staged<"push_to_pull_request_branch">;
}

/** A commit to push as it is, or for the forge to make again under an id of its own. */
export interface FinalCommit {
  commit: Oid;
  maker: "git" | "forge";
  /** If it has new Git LFS files: the earlier commits that it is built on. */
  lfsSince?: Oid[];
}

/** The agent's own commit once it has passed every check, or its squashed or signed copy. */
export async function finalCommit(candidate: Candidate): Promise<FinalCommit> {
  const { destination, claimRepo, declaration } = candidate;
  const admitted = await admit(candidate);
  const { commits, checkout } = admitted;
  const own = commits.length > 0
    ? await allowedChanges(claimRepo, checkout, commits, declaration)
    : [];
  const final = await rewritten(candidate, admitted);
  const { commit } = final;
  // What a squash leaves out of the agent's history is not delivered, and needs no contents.
  const isSquashed = declaration.squash || declaration.sign === "forge";
  const isNew = commits.length > 0 && commit !== (checkout.tip ?? checkout.commit);
  const delivered = !isNew ? [] : isSquashed ? [await readCommit(claimRepo, commit)] : commits;
  const oids = delivered.map(({ oid }) => oid);
  const changes = !isNew ? [] : isSquashed ? await changesOf(claimRepo, oids) : own;
  const push = { destination, claimRepo, checkout, commit, changes };
  await assertSubmodules(push);
  if (!await admitLfs(push)) return final;
  const edge = delivered.flatMap(({ parents }) => parents).filter((oid) => !oids.includes(oid));
  return { ...final, lfsSince: distinct(...edge).slice(0, MAX_COMMIT_PARENTS) };
}

async function rewritten(
  candidate: Candidate,
  { commits, checkout }: Admitted,
): Promise<FinalCommit> {
  const { context, claimRepo, declaration: { sign, squash: squashes }, output } = candidate;
  if (commits.length === 0 || !sign && !squashes) return { commit: output.commit, maker: "git" };
  if (sign === "forge") {
    forgeOf(context, "`sign: forge`");
    const hasMerge = commits.some(({ parents }) => parents.length > 1);
    if (hasMerge && !squashes) throw notForForge("be a merge");
  }
  const committer = await openCommitter(context.project, claimRepo, sign === "local");
  if (sign === "local" && !squashes) {
    return { commit: await recommit(claimRepo, committer, commits), maker: "git" };
  }
  const parent = checkout.tip ?? checkout.commit;
  const merged = parent && checkout.base
    ? await mergedCommits(historyOf(claimRepo), parent, output.commit, [checkout.base.commit])
    : [];
  // A forge cannot make a merge.
  const history = sign === "forge" ? { parent, merged: [], named: merged } : { parent, merged };
  const commit = await squash(claimRepo, committer, commits, history, output.message);
  if (sign !== "forge" || commit === parent) return { commit, maker: "git" };
  await forgeChanges(claimRepo, commit);
  return { commit, maker: "forge" };
}

/** What is new in a staged commit, and the checkout with the offers that publication can judge by. */
interface Admitted {
  commits: NewCommit[];
  checkout: CheckoutView;
}

/** Takes the staged commit in, and finds what is new in it. */
async function admit(candidate: Candidate): Promise<Admitted> {
  const { context, destination, claimRepo, checkout } = candidate;
  const starts = distinct(checkout.commit, checkout.tip);
  await addStartingCommits(claimRepo, destination, starts, "least");
  if (destination.kind === "remote" && exists(join(claimRepo.gitDir, "shallow"))) {
    // Most pushes need nothing older than their start, and nothing of what was offered.
    try {
      return await admitWith(candidate, []);
    } catch (error) {
      if (!isRepriseError(error, "push_refused")) throw error;
    }
    await addStartingCommits(claimRepo, destination, starts, "whole");
  }
  const pins = checkout.after?.filter(({ ref }) => ref !== undefined) ?? [];
  const given = checkout.base ? [checkout.base, ...pins] : pins;
  const offers = await locate(context, destination, given, "PUBLISH");
  const isStart = ({ commit }: Offer): boolean => starts.includes(commit);
  const obtained = [...offers.filter(isStart), ...await obtain(offers.filter((o) => !isStart(o)))];
  try {
    return await admitWith(candidate, obtained);
  } catch (error) {
    const lost = offers.find((offer) => !obtained.includes(offer));
    if (lost === undefined || !isRepriseError(error, "push_refused")) throw error;
    const message = `The repository no longer has ${lost.commit}, which the agent was offered`;
    throw new RepriseError("input_resolution", message);
  }
}

async function admitWith(candidate: Candidate, offers: Offer[]): Promise<Admitted> {
  const { claimRepo, output: { commit } } = candidate;
  const checkout = offering(candidate.checkout, offers);
  await receive(claimRepo, checkout, commit, knownCommits(candidate.checkout));
  markKept(claimRepo, checkout, commit);
  return { commits: await newCommits(claimRepo, checkout, commit), checkout };
}
