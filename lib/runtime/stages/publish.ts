import { isRepriseError } from "../../protocol/errors.ts";
import { claimById } from "../../queue/state/tables.ts";
import { reportClaim } from "../report.ts";
import type { Runtime } from "../runtime.ts";
import type { Activation } from "./activate.ts";
import { perform } from "./effects.ts";
import type { Ending } from "./ending.ts";

/** What publication made of one Claim. A `finished` one has a delivery that is pending. */
export interface Published extends Pick<Ending, "claim" | "staged"> {
  /** `fenced` means that the run had lost the Claim, so nothing was written. */
  kind: Ending["kind"] | "fenced";
  /** The publisher's own account of an effect that failed. */
  trouble?: string;
}

/**
 * Records how a Claim ended, then performs its effects. The request is made before this returns, so
 * one that the caller makes next is decided after it, and can share its Git commit.
 */
export async function publish(
  runtime: Runtime,
  { holder }: Activation,
  ending: Ending,
): Promise<Published> {
  const { ledger, clock } = runtime;
  const { claim_id } = ending.claim;
  try {
    // The nonce makes the request this process's own, so that no second publisher repeats its effects.
    await ledger.request({ id: `${claim_id}/${clock.nonce()}`, actor: holder, ...ending.command });
  } catch (error) {
    if (!isRepriseError(error, "claim_closed", "claim_authority")) throw error;
    const message = `${error.message}, so what its worker staged is dropped`;
    runtime.emit({ type: "warning", code: error.code, message });
    return { ...ending, kind: "fenced" };
  }
  // The queue itself can refuse an output, such as Work that conflicts, and then nothing is delivered.
  const { completion } = await ledger.read((state) => claimById(state, claim_id));
  if (completion === undefined) {
    await reportClaim(runtime, claim_id);
    return ending.kind === "finished" ? { ...ending, kind: "cancelled" } : ending;
  }
  if (completion.refused !== undefined) return ending;
  return { ...ending, trouble: await perform(runtime, claim_id, ending.effects) };
}
