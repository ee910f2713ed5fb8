/** What a run leaves on its machine: a workspace, and commits that it did not deliver. @module */

import type { Workspace } from "../host/workspace.ts";
import { sample, sampleOfCommits } from "../outputs/push/undelivered.ts";
import type { Branches, Kept, Settled } from "../ports/delivery.ts";
import { RepriseError } from "../protocol/errors.ts";
import { shellWord } from "../protocol/text.ts";
import type { ClaimView, Descriptor, DispatchId, OutputReceipt } from "../protocol/types/mod.ts";
import { claimById, dispatchById } from "../queue/state/tables.ts";
import { warn } from "./events.ts";
import { holdsFinishedWork } from "./finished_work.ts";
import { luckOf } from "./luck.ts";
import type { Runtime } from "./runtime.ts";

/** Removes a dispatch's workspace, unless something still needs it. */
export async function removeIfSpent(runtime: Runtime, id: DispatchId): Promise<void> {
  const workspace = runtime.workspaces.find(id);
  if (workspace === undefined || !await isSpent(runtime, workspace)) return;
  runtime.workspaces.stopAgent(workspace);
  await runtime.workspaces.remove(workspace);
}

/** Whether a workspace holds neither a worker that may go on, nor outputs to send, nor finished work. */
export async function isSpent(runtime: Runtime, workspace: Workspace): Promise<boolean> {
  const isInUse = await runtime.ledger.read((state) =>
    dispatchById(state, workspace.dispatch_id).state !== "released" ||
    workspace.postponed?.some((claim) => claimById(state, claim).settlement === undefined)
  );
  return !isInUse && !await holdsFinishedWork(runtime, workspace);
}

/** What a Claim's settlement, if it has one, means for its checkout. Only a success has a descriptor. */
export function provedBy(settlement: object | { descriptor: Descriptor } = {}): Settled {
  if (!("descriptor" in settlement)) return "unverified";
  const isPush = ({ type }: OutputReceipt): boolean => type === "push_to_pull_request_branch";
  return settlement.descriptor.outputs.some(isPush) ? "pushed" : "verified";
}

/**
 * Keeps what a checkout has not delivered, and says so. A failure here must not cost a Claim. A
 * fault that may pass is thrown, which leaves the workspace in place for a recovery to try again.
 */
export async function keepCommits(
  runtime: Runtime,
  ...args: Parameters<Branches["keep"]>
): Promise<void> {
  try {
    const kept = await runtime.branches.keep(...args);
    if (kept) warn(runtime, undeliveredWarning(args[0].claim, kept));
  } catch (error) {
    if (luckOf(error) === "passing") throw error;
    warn(runtime, error);
  }
}

function undeliveredWarning({ claim_id, work_id }: ClaimView, kept: Kept): RepriseError {
  const subject = `Claim ${claim_id} of Work ${JSON.stringify(work_id)}`;
  if (kept.kind === "unpacked") {
    const fate = kept.directory
      ? `Its checkout is kept as ${kept.directory}`
      : "What its runner did not hand on is lost";
    const message = `The files of ${subject} cannot be kept as commits: ${kept.cause}. ${fate}`;
    return new RepriseError("work_undelivered", message);
  }
  const { commits, edits, commit, where, ref } = kept;
  const left = [
    ...commits.length > 0 ? [`commits (${sampleOfCommits(commits)})`] : [],
    ...edits.length > 0 ? [`uncommitted edits (${sample(edits)})`] : [],
  ];
  return new RepriseError(
    "work_undelivered",
    `${subject} left ${left.join(" and ")} undelivered. They are kept as ${commit}`,
    `git fetch ${shellWord(where)} ${ref}`,
  );
}
