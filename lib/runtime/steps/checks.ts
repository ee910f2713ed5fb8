/** The step that judges what a run's agent wants delivered. @module */

import { foldIntents, type StagedClaim } from "../../outputs/staged.ts";
import { checksFor, describeFailures } from "../../protocol/checks.ts";
import { isRepriseError } from "../../protocol/errors.ts";
import { toDetail } from "../../protocol/text.ts";
import type { CheckVerdict, ClaimView } from "../../protocol/types/mod.ts";
import { judgeCandidate } from "../checks/judge.ts";
import { type Candidate, notRun } from "../checks/trial.ts";
import { cancellationFor } from "../luck.ts";
import type { Checked, RunEnd } from "../run_end.ts";
import type { PreparingStep, StepContext } from "./step.ts";

/** No agent is paid on a machine whose worker file lacks a check that the ledger will ask for. */
export const requireChecks: PreparingStep = ({ launcher: { worker }, snapshot }) => {
  const lacking = snapshot.checks?.required.find(({ name, when }) =>
    !worker.checks.some((check) => check.name === name && [when, "always"].includes(check.when))
  );
  if (lacking === undefined) return Promise.resolve(undefined);
  const why = `the worker that was deployed has it, and this machine's ${worker.name} does not`;
  return Promise.resolve({ cause: "bad_luck", detail: notRun(lacking, why).message });
};

/** Runs the checks of each Claim that has finished, and adds what they found to the run's report. */
export async function runChecks(context: StepContext, end: RunEnd): Promise<RunEnd> {
  const { launcher, snapshot } = context;
  if (launcher.worker.checks.length === 0) return end;
  const checked = { ...end.checked };
  const { claims } = foldIntents(snapshot, end.intents);
  for (const [index, claim] of snapshot.claims.entries()) {
    const { verdicts: earlier = [] } = checked[claim.claim_id] ?? {};
    const { verdicts, ...finding } = await checkClaim(context, claim, claims[index]!, earlier);
    checked[claim.claim_id] = { verdicts: [...earlier, ...verdicts], ...finding };
  }
  return { ...end, checked };
}

async function checkClaim(
  context: StepContext,
  claim: ClaimView,
  { outcome, outputs, refused }: StagedClaim,
  earlier: CheckVerdict[],
): Promise<Checked> {
  const { launcher, snapshot, signal } = context;
  const delivers = outcome !== undefined && outcome !== "cancelled" && refused === undefined;
  const checks = delivers ? checksFor(launcher.worker.checks, outcome, outputs) : [];
  if (checks.length === 0) return { verdicts: [] };
  try {
    signal.throwIfAborted();
    const candidate = await candidateOf(context, claim, outputs);
    if (candidate === undefined) return { verdicts: [] };
    const known = [...snapshot.checks?.passed ?? [], ...earlier];
    const judged = await judgeCandidate(context, candidate, checks, known);
    const verdicts = judged.map(({ verdict }) => verdict);
    const failures = verdicts.filter(({ passed }) => !passed);
    if (failures.length === 0) return { verdicts };
    if (judged.every(({ verdict, isNotDone }) => verdict.passed || isNotDone)) {
      return { verdicts, yields: true };
    }
    const start = claim.landing && `"${claim.landing.branch}" alone`;
    const detail = toDetail(describeFailures(failures, start));
    return { verdicts, rejection: { cause: "check_failed", detail } };
  } catch (error) {
    if (signal.aborted) return { verdicts: [], rejection: signal.reason };
    // Publication refuses such a push too, and says why.
    if (isRepriseError(error, "push_refused")) return { verdicts: [] };
    const { cause, detail = "" } = cancellationFor(error, claim.landing ? "not_started" : "ran");
    return { verdicts: [], rejection: { cause, detail: toDetail(detail) } };
  }
}

/** What the Claim would deliver. A landing that conflicts, or would move nothing, has no such thing. */
async function candidateOf(
  { runtime: { branches }, snapshot: { checkout } }: StepContext,
  claim: ClaimView,
  outputs: StagedClaim["outputs"],
): Promise<Candidate | undefined> {
  if (claim.landing !== undefined) {
    const commit = await branches.landingCandidate(claim, checkout!);
    const returned = claim.resume.kind === "inline" ? claim.resume.result : undefined;
    return commit === undefined ? undefined : { claim, commit, result: returned?.value };
  }
  const push = outputs.find((output) => output.type === "push_to_pull_request_branch");
  const result = outputs.find((output) => output.type === "result")?.value;
  return { claim, commit: push?.commit ?? checkout?.commit, result };
}
