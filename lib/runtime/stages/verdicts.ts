import { isDeclinedPush } from "../../git/remote/url.ts";
import { isRepriseError } from "../../protocol/errors.ts";
import type { ClaimView } from "../../protocol/types/mod.ts";
import type { Checked, RunEnd } from "../run_end.ts";
import type { Runtime } from "../runtime.ts";
import type { Activation } from "./activate.ts";

/**
 * Records what the checks found, ahead of the requests that end the Claims. Passes are not waited
 * for, so that they share a Git commit with the finish, which the queue refuses without them.
 */
export async function recordVerdicts(
  runtime: Runtime,
  activation: Activation,
  { checked = {} }: RunEnd,
): Promise<void> {
  for (const claim of activation.snapshot.claims) {
    const { verdicts = [], yields } = checked[claim.claim_id] ?? {};
    if (verdicts.length === 0) continue;
    const recorded = record(runtime, activation, claim, { verdicts, yields });
    if (verdicts.every(({ passed }) => passed)) {
      recorded.catch(() => {});
      continue;
    }
    await recorded.catch((error) => {
      if (!isDeclinedPush(error)) throw error;
      // A remote may decline output that quotes a token.
      const silent = verdicts.map((verdict) => ({ ...verdict, output: undefined }));
      return record(runtime, activation, claim, { verdicts: silent, yields });
    });
  }
}

async function record(
  { ledger, clock, emit }: Runtime,
  { holder }: Activation,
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
  for (const { name, passed, detail } of verdicts) {
    emit({
      type: "checked",
      work_id,
      claim_id,
      name,
      passed,
      detail,
      ...yields && !passed && { yields },
    });
  }
}
