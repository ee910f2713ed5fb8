/** What a run leaves behind: a workspace, finished work, and commits that it did not deliver. @module */

import type { Workspace } from "../host/workspace.ts";
import { sample, sampleOfCommits, stagedCommit } from "../outputs/push/undelivered.ts";
import type { Branches, Kept, Settled } from "../ports/delivery.ts";
import { RepriseError } from "../protocol/errors.ts";
import { shellWord } from "../protocol/text.ts";
import type {
  ClaimView,
  Descriptor,
  DispatchId,
  Intent,
  OutputReceipt,
} from "../protocol/types/mod.ts";
import { assignmentOf } from "../queue/lifecycle/assignment.ts";
import { claimById, dispatchById } from "../queue/state/tables.ts";
import { claimView } from "../queue/views/inputs.ts";
import { type AgentWork, hasFinished } from "./agent.ts";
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
 * After a mishap, puts what was finished where the Work's next Claim will find it. Only what has been
 * screened for secrets leaves this machine. A failure here must not cost a Claim.
 */
export async function leaveForNext(runtime: Runtime, work: AgentWork): Promise<void> {
  const { snapshot, started, finishedIn, outcome: { intents, used }, claims, commits } = work;
  const { workspaces, shelf } = runtime;
  const { assignment: { dispatch_id }, worker_agent_id } = snapshot;
  if (!claims.some(hasFinished)) return;
  try {
    // A function with nothing to check has had no need of a workspace until now.
    if (started === undefined && used !== undefined && !workspaces.find(dispatch_id)) {
      const workspace = workspaces.ensure(dispatch_id, worker_agent_id);
      workspaces.appendIntents(workspace, intents as Intent[]);
    }
    const { push, unstaged } = commits ?? {};
    if (shelf === undefined || started && commits === undefined) return;
    if (push && push.kind !== "admitted" || unstaged?.commits.length && !claims[0]!.discard) return;
    const shelved = finishedIn && await shelf.list();
    if (finishedIn?.every((id) => shelved!.has(id))) return;
    await shelf.put(dispatch_id, intents, started, push);
  } catch (error) {
    warn(runtime, error);
  }
}

/** Saves what was not delivered. With `later`, the Claim or its delivery is still open. */
export async function keepWork(
  runtime: Runtime,
  { started, outcome: { source, handover }, claims, commits }: AgentWork,
  settled: Settled | "later",
): Promise<void> {
  if (started === undefined || source === undefined) return;
  // A checkout that is still in use keeps its own commits. A bundle's machine is about to go.
  if (settled === "later" && source.kind === "checkout") return;
  const known = { staged: stagedCommit(claims[0]!), taken: commits };
  // A worker that was handed over may yet deliver these commits, so nobody is warned.
  const teller = settled === "later" && handover ? { ...runtime, emit(): void {} } : runtime;
  await keepCommits(teller, started, source, settled === "later" ? "unverified" : settled, known);
}

/** Removes a workspace that no run uses any more, and keeps the commits that it did not deliver. */
export async function discardWorkspace(runtime: Runtime, workspace: Workspace): Promise<void> {
  runtime.workspaces.stopAgent(workspace);
  if (!workspace.isHandedOn) await keepUndelivered(runtime, workspace);
  await runtime.workspaces.remove(workspace);
}

/** Keeps the commits of a run that has died. */
export async function keepUndelivered(
  runtime: Runtime,
  { dispatch_id, checkout }: Workspace,
): Promise<void> {
  if (checkout === undefined) return;
  const { claim, settled } = await runtime.ledger.read((state) => {
    const assigned = assignmentOf(state, dispatchById(state, dispatch_id)).claims[0]!;
    const settled = provedBy(claimById(state, assigned.claim_id).settlement);
    return { claim: claimView(state, assigned), settled };
  });
  await keepCommits(runtime, { claim, start: checkout }, { kind: "checkout", checkout }, settled);
  if (settled === "pushed") await runtime.branches.forget(claim.claim_id, claim.work_id);
}

/**
 * Keeps what a checkout has not delivered, and says so. A failure here must not cost a Claim. A
 * fault that may pass is thrown, which leaves the workspace in place for a recovery to try again.
 */
async function keepCommits(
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
    commits.length > 0 && `commits (${sampleOfCommits(commits)})`,
    edits.length > 0 && `uncommitted edits (${sample(edits)})`,
  ].filter(Boolean).join(" and ");
  const message = `${subject} left ${left} undelivered. They are kept as ${commit}`;
  return new RepriseError("work_undelivered", message, `git fetch ${shellWord(where)} ${ref}`);
}
