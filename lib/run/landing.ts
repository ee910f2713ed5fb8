/**
 * A landing, from top to bottom. It is a Claim that trusted code runs in place of an agent, once a
 * Work that is to land has returned.
 *
 * 1. It waits until it is first in its target's line, and checks ahead meanwhile: `landing_line.ts`.
 * 2. The Work's last verified commit is merged with the target's tip, with no work tree.
 * 3. The worker's checks run on the merge, unless they have judged that very tree already.
 * 4. If they pass, the target is moved from that tip to the merge, and read back like any push.
 *
 * A conflict or a failed check cancels the Claim, and the queue hands the Work back to its agent. If
 * the target has moved meanwhile, the queue grants another landing. Neither costs an attempt: see
 * `lib/queue/operations/land.ts`.
 *
 * @module
 */
import type { Merge, Preparation } from "../ports/delivery.ts";
import type { RequiredCheck } from "../protocol/types/mod.ts";
import { awaitTurn } from "./landing_line.ts";
import { asCancel, patiently } from "./luck.ts";
import type { LandingPlan } from "./plan.ts";
import { cancelled, finished } from "./publish.ts";
import type { Candidate, Ending, Evaluation, Intake, Job, Steps } from "./steps.ts";

interface LandingIntake extends Intake {
  merge: Merge;
}

/** The steps of a landing. */
export const LANDING_STEPS: Steps<LandingPlan, LandingIntake> = {
  awaitTurn: (job, plan, judges) =>
    awaitTurn(
      job,
      plan,
      judges ? async (...args) => (await mergeWithTarget(...args)).candidates : undefined,
    ),
  run: () => Promise.resolve({ intents: [] }),
  takeIn: mergeWithTarget,
  decide: async (...args) => [await decideLanding(...args)],
};

async function mergeWithTarget(
  job: Job,
  { started, failure }: LandingPlan,
): Promise<LandingIntake> {
  if (failure !== undefined) return { merge: { kind: "cancel", ...failure }, candidates: [] };
  const { claim, start } = started;
  const merge = await patiently(job, "not_started", () => job.runtime.branches.merge(started))
    .catch(asCancel);
  // A target that has the Work's changes already stays where it is, and has nothing new to check.
  if (merge.kind !== "clean" || merge.commit === start.tip) return { merge, candidates: [] };
  // The checks are given the result of the return that is being landed.
  const result = claim.resume.kind === "inline" ? claim.resume.result?.value : undefined;
  const candidate: Candidate = { claim, outcome: "completed", outputs: [], change: merge, result };
  return { merge, candidates: [candidate] };
}

async function decideLanding(
  job: Job,
  { started, snapshot }: LandingPlan,
  { intake: { merge, candidates }, verdicts }: Evaluation<LandingIntake>,
): Promise<Ending> {
  const { claim } = started;
  if (merge.kind === "cancel") return cancelled({ claim }, merge);
  const { rejection, verdicts: judged = [] } = verdicts[claim.claim_id] ?? {};
  if (rejection !== undefined) return cancelled({ claim }, rejection);
  // Another runner may have run the checks, and the target may have moved since.
  const hasPassed = (check: RequiredCheck): boolean =>
    judged.findLast(({ name, tree }) => name === check.name && tree === merge.tree)?.passed ===
      true;
  if (candidates.length > 0 && snapshot.checks?.required.every(hasPassed) === false) {
    const detail = `The branch "${started.start.branch}" moved after the checks`;
    return cancelled({ claim }, { cause: "branch_moved", detail });
  }
  const prepare = (): Promise<Preparation> =>
    job.runtime.branches.prepareLanding(started, merge.commit);
  const push = await patiently(job, "not_started", prepare).catch(asCancel);
  if (push.kind === "ready") return finished({ claim }, { outcome: "completed" }, [push]);
  return cancelled({ claim }, { cause: "output_refused", ...push });
}
