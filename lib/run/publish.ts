/** Writes a run's verdicts and the ending of each Claim to the ledger, and then performs its effects. @module */

import { isDeclinedPush } from "../git/remote/url.ts";
import type { DispatchRequest } from "../outputs/tool.ts";
import type { Cancellation } from "../ports/delivery.ts";
import { withoutOutput } from "../protocol/checks.ts";
import { ignoring, isRepriseError, messageOf } from "../protocol/errors.ts";
import { toDetail } from "../protocol/text.ts";
import type { CheckVerdict, ClaimView, Snapshot, UsageOp } from "../protocol/types/mod.ts";
import type { Command, RequestParameters } from "../queue/request.ts";
import { claimById } from "../queue/state/tables.ts";
import { type Effect, noteUnsent, perform } from "./effects.ts";
import { reportClaim } from "./events.ts";
import type { HeldJob, Verdicts } from "./job.ts";
import { holderOf } from "./plan.ts";
import { applying, write } from "./runtime.ts";
import type { Trouble } from "./settle.ts";

const DECLINED =
  "The queue's remote declined to store the result, Work or question that was staged";

/** What publication is to do for one Claim. A delivery is a list of these. */
export interface Ending {
  claim: ClaimView;
  /** A `waiting` Claim stays open: its agent has asked a question, or cannot use its model. */
  kind: "finished" | "waiting" | "cancelled";
  /** The request that records it. */
  command: Command;
  /** What the run used for the Claim, which goes into the same line. */
  usage?: UsageOp;
  /** Why it is cancelled, if it is. */
  cause?: Cancellation["cause"];
  /** What is delivered once that request has been accepted. */
  effects?: Effect[];
  /** The grants that its worker asked for. */
  next?: DispatchRequest[];
  /** After publication: what went wrong with the effects. */
  trouble?: Trouble;
}

/** The ending that records a Completion, whose inventory is that of the effects. */
export function finished(
  claim: ClaimView,
  finish: Omit<RequestParameters["finish"], "claim_id" | "inventory">,
  effects: Effect[],
  next?: DispatchRequest[],
): Ending {
  const inventory = effects.map(({ item }) => item);
  const parameters = { claim_id: claim.claim_id, ...finish, inventory };
  return { claim, kind: "finished", command: { kind: "finish", parameters }, effects, next };
}

export function cancelled(claim: ClaimView, why: Cancellation): Ending {
  const { cause, detail, retry_at, silent } = why;
  const op = { type: "ClaimCancellation", claim_id: claim.claim_id, cause } as const;
  const command = applying([{ ...op, detail: detail && toDetail(detail), retry_at, silent }]);
  return { claim, kind: "cancelled", cause, command };
}

/**
 * Records what the checks found, ahead of the requests that end the Claims. Passes are not waited
 * for, so that they share a Git commit with the finish, which the queue refuses without them.
 */
export async function recordVerdicts(
  { runtime, run }: HeldJob,
  snapshot: Snapshot,
  checked: Verdicts,
): Promise<void> {
  const holder = holderOf(run, snapshot);
  for (const { work_id, claim_id } of snapshot.claims) {
    const { verdicts = [], yields } = checked[claim_id] ?? {};
    if (verdicts.length === 0) continue;
    const record = async (verdicts: CheckVerdict[]): Promise<void> => {
      await write(runtime, holder, { type: "Check", claim_id, verdicts }, claim_id);
      for (const { name, passed, detail, flaky, target_fails } of verdicts) {
        const notes = {
          ...flaky && { flaky },
          ...target_fails && { target_red: true as const },
          ...yields && !passed && { yields },
        };
        runtime.emit({ type: "checked", work_id, claim_id, name, passed, detail, ...notes });
      }
    };
    if (verdicts.every(({ passed, flaky }) => passed && !flaky)) {
      record(verdicts).catch(() => {});
      continue;
    }
    // A remote may decline output that quotes a token.
    await record(verdicts).catch(ifDeclined(() => record(verdicts.map(withoutOutput))))
      // Publication finds the same, and says so.
      .catch(ignoring("claim_closed", "claim_authority"));
  }
}

/**
 * Records how a Claim ended, performs its effects, and returns what it came to. The request is made
 * before this returns, so one that the caller makes next is decided after it, and can share its Git commit.
 */
export async function publish(
  { runtime, run }: HeldJob,
  snapshot: Snapshot,
  ending: Ending,
): Promise<Ending> {
  const { claim, claim: { claim_id }, usage } = ending;
  const sending = { runtime, snapshot, claim_id };
  const effects = noteUnsent(sending, ending.effects ?? []);
  // The request is this process's own, so no second publisher repeats its effects.
  const record = ({ command }: Ending): Promise<unknown> =>
    write(runtime, holderOf(run, snapshot), withUsage(command, usage), claim_id);
  const refuse = (detail: string): Promise<unknown> =>
    record(cancelled(claim, { cause: "output_refused", detail }));
  try {
    // If the remote declines what the agent wrote, as it may a quoted token, only this Claim fails.
    await record(ending)
      .catch(ifDeclined((error) => refuse(`${DECLINED}: ${messageOf(error)}`)))
      // The hook's own words may quote what it objects to.
      .catch(ifDeclined(() => refuse(DECLINED)));
  } catch (error) {
    if (!isRepriseError(error, "claim_closed", "claim_authority")) throw error;
    const message = `${error.message}, so what its worker staged is dropped`;
    runtime.emit({ type: "warning", code: error.code, message });
    // A run that has lost its Claim was paid for all the same.
    if (usage !== undefined) await write(runtime, "reconciler", usage);
    return { ...ending, kind: "cancelled" };
  }
  // The queue itself can refuse an output, such as Work that conflicts, and then nothing is delivered.
  const { completion } = await runtime.ledger.read((state) => claimById(state, claim_id));
  if (completion === undefined) {
    await reportClaim(runtime, claim_id);
    return ending.kind === "finished" ? { ...ending, kind: "cancelled" } : ending;
  }
  if (completion.refused !== undefined) return ending;
  return { ...ending, trouble: await perform(sending, effects) };
}

/** Handles only the error of a push that the remote's hook declined. */
function ifDeclined<T>(instead: (error: unknown) => Promise<T>): (error: unknown) => Promise<T> {
  return (error) => isDeclinedPush(error) ? instead(error) : Promise.reject(error);
}

/** The usage comes first, so that Work whose budget it spends is parked and not granted again. */
function withUsage(command: Command, usage: UsageOp | undefined): Command {
  if (usage === undefined) return command;
  if (command.kind === "apply") return applying([usage, ...command.parameters.operations]);
  return { ...command, parameters: { ...command.parameters, usage } } as Command;
}
