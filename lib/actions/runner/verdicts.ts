/** Which verdicts publication believes, when the agent and the checks ran in other jobs. @module */

import { foldIntents } from "../../outputs/staged.ts";
import { checksFor } from "../../protocol/checks.ts";
import { RepriseError } from "../../protocol/errors.ts";
import type { Snapshot } from "../../protocol/types/mod.ts";
import type { Checked, RunEnd } from "../../runtime/run_end.ts";
import type { Verdicts } from "./files.ts";

const NO_VERDICT = {
  cause: "late_bad_luck",
  detail:
    "the job that runs the checks gave no verdict; if there is no such job, run `reprise compile`",
} as const;

/** Of what the agent's job says of its own checks, only the failures. A lie about those harms the liar. */
export function admittedFailures(
  { checked = {} }: Pick<RunEnd, "checked">,
): Record<string, Checked> {
  return Object.fromEntries(
    Object.entries(checked).map(([claim, { verdicts, rejection }]) => [claim, {
      verdicts: verdicts.filter(({ passed }) => !passed),
      rejection: rejection?.cause === "check_failed" ? rejection : undefined,
    }]),
  );
}

/**
 * Adds the verdicts of the stage that judged the outcome. A Claim that needs some and has none is
 * cancelled as bad luck if `isFinal`, and otherwise refused, so that the stage can still be run.
 */
export function withVerdicts(
  snapshot: Snapshot,
  end: RunEnd,
  judged: Verdicts | undefined,
  isFinal: boolean,
): RunEnd {
  if (judged !== undefined && judged.worker_agent_id !== snapshot.worker_agent_id) {
    throw new RepriseError("input_invalid", "The verdicts are those of another dispatch");
  }
  const { required = [] } = snapshot.checks ?? {};
  const checked: Record<string, Checked> = {};
  for (const { claim_id, outcome, outputs } of foldIntents(snapshot, end.intents).claims) {
    const admitted = end.checked?.[claim_id];
    const trusted = judged?.checked[claim_id];
    const rejection = admitted?.rejection ?? trusted?.rejection;
    const isNeeded = outcome !== undefined && outcome !== "cancelled" &&
      checksFor(required, outcome, outputs).length > 0;
    const isMissing = isNeeded && trusted === undefined && rejection === undefined;
    if (isMissing && !isFinal) {
      const hint = "run `reprise judge`, and name its file with --verdicts";
      throw new RepriseError("check_missing", `The checks of Claim ${claim_id} have not run`, hint);
    }
    checked[claim_id] = {
      verdicts: [...admitted?.verdicts ?? [], ...trusted?.verdicts ?? []],
      rejection: isMissing ? NO_VERDICT : rejection,
      ...trusted?.yields && { yields: true },
    };
  }
  return { ...end, checked };
}
