/** Decides how each Claim of a run ends. Nothing here writes to the ledger or has an effect. @module */

import { mustDeliver, sampleOfCommits, stagedCommit } from "../../outputs/push/undelivered.ts";
import { foldIntents, type StagedClaim } from "../../outputs/staged.ts";
import type { Cancellation } from "../../ports/delivery.ts";
import { toDetail } from "../../protocol/text.ts";
import type { ClaimView, Format, Snapshot, SuspendOp, UsageOp } from "../../protocol/types/mod.ts";
import { causeIn, isModelRefusal } from "../../queue/lifecycle/costs.ts";
import type { Command } from "../../queue/requests/request.ts";
import { formatOf } from "../../queue/state/format.ts";
import { cancellationFor } from "../luck.ts";
import type { RunEnd } from "../run_end.ts";
import type { Runtime } from "../runtime.ts";
import { prepare } from "./effects.ts";
import type { Effect } from "./publishers.ts";
import { together } from "./together.ts";

/** A Claim, and what its agent's calls add up to. */
interface EndingClaim {
  claim: ClaimView;
  staged: StagedClaim;
  /** The queue's format, which decides how a cause is recorded. */
  format: Format;
  /** What the run used for it, which goes into the same line as its ending. */
  usage?: UsageOp;
}

/** What publication is to do for one Claim. */
export interface Ending extends EndingClaim {
  kind: "finished" | "asked" | "suspended" | "cancelled";
  /** The request that records it. */
  command: Command;
  /** What is delivered once that request has been accepted. */
  effects: Effect[];
}

/**
 * Checks the intents again, and prepares the outputs of each Claim that finished. The signal ends
 * the wait for a destination that does not answer.
 */
export async function decideEndings(
  runtime: Runtime,
  snapshot: Snapshot,
  end: RunEnd,
  signal?: AbortSignal,
): Promise<Ending[]> {
  const { claims, delivered } = foldIntents(snapshot, end.intents);
  const kept = { delivered, ...end.handover && { handover: end.handover } };
  const format = await runtime.ledger.read(formatOf);
  return await together(snapshot.claims.map(async (claim, index): Promise<Ending> => {
    const staged = claims[index]!;
    const subject = {
      claim,
      staged,
      format,
      usage: format >= 5 ? usageOf(snapshot, end, index) : undefined,
    };
    const { outcome, wait, refused } = staged;
    if (outcome === "cancelled") return cancelled(subject, { cause: "cancelled" });
    const { rejection, yields } = end.checked?.[claim.claim_id] ?? {};
    if (rejection !== undefined) return cancelled(subject, rejection);
    if (outcome !== undefined) {
      return await finished(runtime, snapshot, subject, yields ? "yielded" : outcome, signal);
    }
    if (wait?.kind !== "gate" || refused !== undefined) {
      const detail = refused ?? "the agent ended without calling work_queue_claim_finish";
      const failure = end.failure ?? { cause: "missing_finish", detail };
      const waiting = end.resumable ? suspended(subject, snapshot, failure, kept) : undefined;
      return waiting ?? cancelled(subject, failure);
    }
    const parameters = { claim_id: claim.claim_id, gate: wait.gate, ...kept };
    return { ...subject, kind: "asked", command: { kind: "ask", parameters }, effects: [] };
  }));
}

async function finished(
  runtime: Runtime,
  snapshot: Snapshot,
  subject: EndingClaim,
  outcome: "yielded" | "completed",
  signal?: AbortSignal,
): Promise<Ending> {
  const { claim, staged: { outputs, wait, refused } } = subject;
  if (refused !== undefined) return refusedFinish(subject, outcome, refused);
  const effects: Effect[] = [];
  for (const [index, output] of outputs.entries()) {
    const prepared = await prepare(runtime, output, { snapshot, claim, index }, signal);
    if (prepared.kind === "cancel") return cancelled(subject, prepared);
    if (prepared.kind === "refused") return refusedFinish(subject, outcome, prepared.detail);
    effects.push(prepared);
  }
  const incomplete = await whyIncomplete(runtime, snapshot, subject);
  if (incomplete !== undefined) return cancelled(subject, incomplete);
  const parameters = {
    claim_id: claim.claim_id,
    outcome,
    wait,
    inventory: effects.map(({ item }) => item),
    result: outputs.find((output) => output.type === "result")?.value,
    work: outputs.flatMap((output) => output.type === "work" ? [output.work] : []),
  };
  return { ...subject, kind: "finished", command: { kind: "finish", parameters }, effects };
}

/** A finish that the tool would have refused for its commits counts as none, and they are kept. */
async function whyIncomplete(
  { branches }: Runtime,
  snapshot: Snapshot,
  { claim, staged }: EndingClaim,
): Promise<Cancellation | undefined> {
  if (!mustDeliver(snapshot, claim, staged.discard)) return undefined;
  try {
    const commits = await branches.undelivered(snapshot.checkout!, stagedCommit(staged));
    if (commits.length === 0) return undefined;
    const detail = `its finish leaves commits undelivered: ${sampleOfCommits(commits)}. ` +
      'Push them before finishing, or finish with "discard": true';
    return { cause: "missing_finish", detail };
  } catch (error) {
    return cancellationFor(error, "ran");
  }
}

/** The Claim still finishes, with nothing to deliver, so that its delivery fails in the open. */
function refusedFinish(
  subject: EndingClaim,
  outcome: "yielded" | "completed",
  why: string,
): Ending {
  const { claim_id } = subject.claim;
  const parameters = { claim_id, outcome, inventory: [], refused: toDetail(why) };
  return { ...subject, kind: "finished", command: { kind: "finish", parameters }, effects: [] };
}

/** An agent that could not use its model waits as it does at a gate, if the queue can record that. */
function suspended(
  subject: EndingClaim,
  { assignment: { dispatch_id }, epoch }: Snapshot,
  { cause, detail, retry_at }: Cancellation,
  kept: Pick<SuspendOp, "delivered" | "handover">,
): Ending | undefined {
  if (!isModelRefusal(cause) || subject.format < 5) return undefined;
  const refusal = { cause, detail: detail && toDetail(detail), retry_at };
  const op = { type: "Suspend", dispatch_id, epoch: epoch + 1, ...kept, refusal } as const;
  const command: Command = { kind: "apply", parameters: { operations: [op] } };
  return { ...subject, kind: "suspended", command, effects: [] };
}

function usageOf(
  { claims, epoch }: Snapshot,
  { used }: RunEnd,
  index: number,
): UsageOp | undefined {
  if (used === undefined) return undefined;
  const { claim_id } = claims[index]!;
  return { type: "Usage", claim_id, epoch, usage: used.claims[index] ?? {}, run_ms: used.run_ms };
}

/** The ending that records a cancellation. */
export function cancelled(
  subject: EndingClaim,
  { cause, detail, retry_at, silent }: Cancellation,
): Ending {
  const isCharged = subject.format < 5 && isModelRefusal(cause);
  const why = isCharged
    ? `after \`reprise upgrade\`, this would cost no attempt: ${detail}`
    : detail;
  const op = {
    type: "ClaimCancellation",
    claim_id: subject.claim.claim_id,
    cause: causeIn(subject.format, cause),
    detail: why && toDetail(why),
    ...subject.format >= 5 && { retry_at, silent },
  } as const;
  const command: Command = { kind: "apply", parameters: { operations: [op] } };
  return { ...subject, kind: "cancelled", command, effects: [] };
}
