import { isDeclinedPush } from "../../git/remote/url.ts";
import { isRepriseError, messageOf } from "../../protocol/errors.ts";
import type { UsageOp } from "../../protocol/types/mod.ts";
import type { Command } from "../../queue/requests/request.ts";
import { claimById } from "../../queue/state/tables.ts";
import { reportClaim } from "../report.ts";
import { actorOf, type Runtime } from "../runtime.ts";
import type { Activation } from "./activate.ts";
import { perform, type Trouble } from "./effects.ts";
import { cancelled, type Ending } from "./ending.ts";
import { noteUnsent, postpone } from "./unsent.ts";

const DECLINED =
  "The queue's remote declined to store the result, Work or question that was staged";

/** What publication made of one Claim. A `finished` one has a delivery that is pending. */
export interface Published extends Pick<Ending, "claim" | "staged"> {
  /** `fenced` means that the run had lost the Claim, so nothing was written. */
  kind: Ending["kind"] | "fenced";
  trouble?: Trouble;
}

/**
 * Records how a Claim ended, then performs its effects. The request is made before this returns, so
 * one that the caller makes next is decided after it, and can share its Git commit.
 */
export async function publish(
  runtime: Runtime,
  activation: Activation,
  ending: Ending,
): Promise<Published> {
  const { ledger } = runtime;
  const { claim_id } = ending.claim;
  const effects = noteUnsent(runtime, activation.snapshot, ending);
  try {
    await record(runtime, activation, ending);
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
  return { ...ending, trouble: await postpone(runtime, activation.snapshot, claim_id, trouble) };
}

/** If the remote declines what the agent wrote, as it may a quoted token, only this Claim fails. */
async function record(
  { ledger, clock }: Runtime,
  { holder }: Activation,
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
