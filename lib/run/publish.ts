/** Writes a run's verdicts and the ending of each Claim to the ledger, and then performs its effects. @module */

import { isDeclinedPush } from "../git/remote/url.ts";
import type { DispatchRequest } from "../outputs/tool.ts";
import type { Cancellation } from "../ports/delivery.ts";
import { withoutOutput } from "../protocol/checks.ts";
import { isRepriseError, messageOf } from "../protocol/errors.ts";
import { toDetail } from "../protocol/text.ts";
import type { ClaimView, UsageOp, WorkerActor } from "../protocol/types/mod.ts";
import type { Command, RequestParameters } from "../queue/request.ts";
import { claimById } from "../queue/state/tables.ts";
import { type Effect, noteUnsent, perform, postpone } from "./effects.ts";
import { reportClaim } from "./events.ts";
import { holderOf, type Plan } from "./plan.ts";
import type { Trouble } from "./readback.ts";
import { actorOf, type Runtime } from "./runtime.ts";
import type { Checked, Ending, EndingClaim, HeldJob, Verdicts } from "./steps.ts";

const DECLINED =
  "The queue's remote declined to store the result, Work or question that was staged";

/** What publication made of one Claim. A `finished` one has a delivery that is pending. */
export interface Published extends Pick<Ending, "claim" | "next"> {
  /** `fenced` means that the run had lost the Claim, so nothing was written. */
  kind: Ending["kind"] | "fenced";
  trouble?: Trouble;
}

/** The ending that records a Completion, whose inventory is that of the effects. */
export function finished(
  subject: EndingClaim,
  finish: Omit<RequestParameters["finish"], "claim_id" | "inventory">,
  effects: Effect[],
  next: DispatchRequest[] = [],
): Ending {
  const inventory = effects.map(({ item }) => item);
  const parameters = { claim_id: subject.claim.claim_id, ...finish, inventory };
  return { ...subject, kind: "finished", command: { kind: "finish", parameters }, effects, next };
}

/** The ending that records a cancellation. */
export function cancelled(
  { claim, usage }: EndingClaim,
  { cause, detail, retry_at, silent }: Cancellation,
): Ending {
  const why = { cause, detail: detail && toDetail(detail), retry_at, silent };
  const op = { type: "ClaimCancellation", claim_id: claim.claim_id, ...why } as const;
  const command: Command = { kind: "apply", parameters: { operations: [op] } };
  return { claim, usage, kind: "cancelled", cause, command, effects: [], next: [] };
}

/**
 * Records what the checks found, ahead of the requests that end the Claims. Passes are not waited
 * for, so that they share a Git commit with the finish, which the queue refuses without them.
 */
export async function recordVerdicts(
  { runtime, run }: HeldJob,
  plan: Plan,
  checked: Verdicts,
): Promise<void> {
  const holder = holderOf(run, plan.snapshot);
  for (const claim of plan.snapshot.claims) {
    const { verdicts = [], yields } = checked[claim.claim_id] ?? {};
    if (verdicts.length === 0) continue;
    const recorded = recordChecks(runtime, holder, claim, { verdicts, yields });
    if (verdicts.every(({ passed, flaky }) => passed && !flaky)) {
      recorded.catch(() => {});
      continue;
    }
    await recorded.catch((error) => {
      if (!isDeclinedPush(error)) throw error;
      // A remote may decline output that quotes a token.
      const silent = verdicts.map(withoutOutput);
      return recordChecks(runtime, holder, claim, { verdicts: silent, yields });
    });
  }
}

async function recordChecks(
  { ledger, clock, emit }: Runtime,
  holder: WorkerActor,
  { work_id, claim_id }: ClaimView,
  { verdicts, yields }: Checked,
): Promise<void> {
  try {
    await ledger.request({
      id: `${claim_id}/${clock.nonce()}`,
      actor: holder,
      kind: "apply",
      parameters: { operations: [{ type: "Check", claim_id, verdicts }] },
    });
  } catch (error) {
    // Publication finds the same, and says so.
    if (isRepriseError(error, "claim_closed", "claim_authority")) return;
    throw error;
  }
  for (const { name, passed, detail, flaky, target_fails } of verdicts) {
    emit({
      type: "checked",
      work_id,
      claim_id,
      name,
      passed,
      detail,
      ...flaky && { flaky },
      ...target_fails && { target_red: true },
      ...yields && !passed && { yields },
    });
  }
}

/**
 * Records how a Claim ended, then performs its effects. The request is made before this returns, so
 * one that the caller makes next is decided after it, and can share its Git commit.
 */
export async function publish(
  { runtime, run }: HeldJob,
  plan: Plan,
  ending: Ending,
): Promise<Published> {
  const { ledger } = runtime;
  const { claim_id } = ending.claim;
  const effects = noteUnsent(runtime, plan.snapshot, claim_id, ending.effects);
  try {
    await record(runtime, holderOf(run, plan.snapshot), ending);
  } catch (error) {
    if (!isRepriseError(error, "claim_closed", "claim_authority")) throw error;
    const message = `${error.message}, so what its worker staged is dropped`;
    runtime.emit({ type: "warning", code: error.code, message });
    await recordUsage(runtime, ending);
    return { ...ending, kind: "fenced" };
  }
  // The queue itself can refuse an output, such as Work that conflicts, and then nothing is delivered.
  const { completion } = await ledger.read((state) => claimById(state, claim_id));
  if (completion === undefined) {
    await reportClaim(runtime, claim_id);
    return ending.kind === "finished" ? { ...ending, kind: "cancelled" } : ending;
  }
  if (completion.refused !== undefined) return ending;
  const trouble = await perform(runtime, claim_id, effects);
  return { ...ending, trouble: await postpone(runtime, plan.snapshot, claim_id, trouble) };
}

/** If the remote declines what the agent wrote, as it may a quoted token, only this Claim fails. */
async function record(
  { ledger, clock }: Runtime,
  holder: WorkerActor,
  ending: Ending,
): Promise<void> {
  // The nonce makes the request this process's own, so that no second publisher repeats its effects.
  const send = ({ claim, command, usage }: Ending): Promise<unknown> =>
    ledger.request({
      id: `${claim.claim_id}/${clock.nonce()}`,
      actor: holder,
      ...withUsage(command, usage),
    });
  const cancel = (error: unknown, detail: string): Promise<unknown> => {
    if (!isDeclinedPush(error)) throw error;
    return send(cancelled(ending, { cause: "output_refused", detail }));
  };
  await send(ending)
    .catch((error) => cancel(error, `${DECLINED}: ${messageOf(error)}`))
    // The hook's own words may quote what it objects to.
    .catch((error) => cancel(error, DECLINED));
}

/** The usage comes first, so that Work whose budget it spends is parked and not granted again. */
function withUsage(command: Command, usage: UsageOp | undefined): Command {
  if (usage === undefined) return command;
  if (command.kind !== "apply") {
    return { ...command, parameters: { ...command.parameters, usage } } as Command;
  }
  return { kind: "apply", parameters: { operations: [usage, ...command.parameters.operations] } };
}

/** A run that has lost its Claim was paid for all the same. */
async function recordUsage(runtime: Runtime, { usage }: Ending): Promise<void> {
  if (usage === undefined) return;
  await runtime.ledger.request({
    id: runtime.clock.nonce(),
    actor: actorOf(runtime, "reconciler"),
    kind: "apply",
    parameters: { operations: [usage] },
  });
}
