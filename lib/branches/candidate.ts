/** From the commit that an agent staged to the one that is delivered. @module */

import { join } from "node:path";
import { exists } from "../git/files.ts";
import type { Oid } from "../git/port.ts";
import { isRepriseError } from "../protocol/errors.ts";
import type { CheckoutView, PushDeclaration } from "../protocol/types/mod.ts";
import type { Staged } from "../ports/delivery.ts";
import { type Context, type Destination, forgeOf } from "./destination.ts";
import { forgeChanges, notForForge } from "./forge_commit.ts";
import { ground, markKept, receive } from "./hold.ts";
import { assertPaths, type NewCommit, newCommits } from "./inspect.ts";
import { distinct, type Repository } from "./repository.ts";
import { openCommitter, recommit, squash } from "./rewrite.ts";

/** One push on its way through the checks. */
export interface Candidate {
  context: Context;
  destination: Destination;
  hold: Repository;
  checkout: CheckoutView;
  declaration: PushDeclaration;
  output: Staged<"push_to_pull_request_branch">;
}

/** A commit to push as it is, or for the forge to make again under an id of its own. */
export interface FinalCommit {
  commit: Oid;
  maker: "git" | "forge";
}

/** The agent's own commit once it has passed every check, or its squashed or signed copy. */
export async function finalCommit(candidate: Candidate): Promise<FinalCommit> {
  const { context, hold, checkout, declaration, output } = candidate;
  const { sign, squash: squashes } = declaration;
  const commits = await admit(candidate);
  if (commits.length > 0) await assertPaths(hold, checkout, commits, declaration);
  if (commits.length === 0 || !sign && !squashes) return { commit: output.commit, maker: "git" };
  if (sign === "forge") {
    forgeOf(context, "`sign: forge`");
    const hasMerge = commits.some(({ parents }) => parents.length > 1);
    if (hasMerge && !squashes) throw notForForge("be a merge");
  }
  const committer = await openCommitter(context.project, hold, sign === "local");
  if (sign === "local" && !squashes) {
    return { commit: await recommit(hold, committer, commits), maker: "git" };
  }
  const parent = checkout.tip ?? checkout.commit;
  const commit = await squash(hold, committer, commits, parent, output.message);
  if (sign !== "forge" || commit === parent) return { commit, maker: "git" };
  await forgeChanges(hold, commit);
  return { commit, maker: "forge" };
}

/** Takes the staged commit in, and finds what is new in it. */
async function admit({ destination, hold, checkout, output }: Candidate): Promise<NewCommit[]> {
  const bases = distinct(checkout.commit, checkout.tip);
  await ground(hold, destination, bases, "least");
  await receive(hold, checkout, output.commit, bases);
  markKept(hold, checkout, output.commit);
  try {
    return await newCommits(hold, checkout, output.commit);
  } catch (error) {
    const isPartial = destination.kind === "remote" && exists(join(hold.gitDir, "shallow"));
    if (!isPartial || !isRepriseError(error, "push_refused")) throw error;
    await ground(hold, destination, bases, "whole");
    return await newCommits(hold, checkout, output.commit);
  }
}
