/** Comes to a verdict for each check of a candidate, and runs only those that it must. @module */

import type { CheckVerdict } from "../../protocol/types/mod.ts";
import type { Check } from "../../workers/checks.ts";
import type { StepContext } from "../steps/step.ts";
import { withScripts } from "./scripts.ts";
import { type Candidate, type Judged, notRun, openTrial } from "./trial.ts";

/** A verdict, and whether it is a failure that says only that the job is not done yet. */
export interface Finding {
  verdict: CheckVerdict;
  isNotDone: boolean;
}

/**
 * Judges a candidate. `known` are verdicts that still hold for what they judged. A failure also says
 * whether the commit that the Claim started from passes. Throws if a check could not be run.
 */
export async function judgeCandidate(
  context: StepContext,
  candidate: Candidate,
  declared: Check[],
  known: CheckVerdict[],
): Promise<Finding[]> {
  const checks = withScripts(
    context.launcher.worker,
    declared,
    () => context.runtime.clock.nonce(),
  );
  const judged = await judgeEach(context, candidate, checks, known);
  const mayYield = context.launcher.yieldsUntilDone === true && !candidate.claim.landing;
  const findings: Finding[] = [];
  for (const [index, one] of judged.entries()) {
    const { verdict } = one;
    const isNotDone = mayYield && !verdict.passed && !one.isSetupBroken &&
      checks[index]!.when === "complete";
    const isCompared = !verdict.passed && !isNotDone &&
      context.snapshot.checkout?.commit !== undefined;
    const start_passes = isCompared
      ? await passesOnStart(context, candidate, checks[index]!, one, known)
      : undefined;
    findings.push({ verdict: { ...verdict, start_passes }, isNotDone });
  }
  return findings;
}

async function judgeEach(
  context: StepContext,
  candidate: Candidate,
  checks: Check[],
  known: CheckVerdict[],
): Promise<Judged[]> {
  const { subject, run } = await openTrial(context, candidate);
  const judged: Judged[] = [];
  for (const check of checks) {
    const earlier = known.findLast((verdict) => answers(verdict, check, subject));
    const verdict = earlier && { ...earlier, ...subject, name: check.name, reused: true as const };
    judged.push(verdict ? { verdict } : await run(check));
  }
  return judged;
}

/** Whether running the check on the subject would only repeat the verdict. */
function answers(
  verdict: CheckVerdict,
  { definition }: Check,
  { tree, result }: Pick<CheckVerdict, "tree" | "result">,
): boolean {
  return verdict.definition === definition && verdict.tree === tree &&
    (verdict.result === result || verdict.result_unread === true);
}

/** How a check that failed fares on the commit and the result that the Claim started from. */
async function passesOnStart(
  context: StepContext,
  { claim }: Candidate,
  check: Check,
  { verdict, isSetupBroken }: Judged,
  known: CheckVerdict[],
): Promise<boolean | undefined> {
  const told = known.findLast(({ definition, start_passes }) =>
    definition === check.definition && start_passes !== undefined
  );
  if (told !== undefined && !isSetupBroken) return told.start_passes;
  const { commit } = context.snapshot.checkout!;
  const start = { claim, commit, result: claim.resume.result?.value };
  // Only a real run can show whether setup still works.
  const reusable = isSetupBroken ? [] : [...known, verdict];
  const onStart = (await judgeEach(context, start, [check], reusable))[0]!;
  if (!onStart.isSetupBroken) return onStart.verdict.passed;
  // Setup worked there before the agent ran. If it fails now, as it does when a registry is down,
  // the agent's commit is not to blame.
  if (isSetupBroken) throw notRun(check, verdict.detail);
}
