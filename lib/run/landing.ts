/**
 * A landing, from top to bottom. It is a Claim that trusted code runs in place of an agent, once a
 * Work that is to land has returned.
 *
 * 1. It waits until it is first in its target's line. Meanwhile it guesses that those ahead will all
 *    land, and runs its checks on the merge that would then be its own. `line_watch.ts` makes the guess.
 * 2. The Work's last verified commit is merged with the target's tip, with no work tree.
 * 3. The worker's checks run on the merge, unless they have judged that very tree already. So a wrong
 *    guess costs only time.
 * 4. If they pass, the target is moved from that tip to the merge, and read back like any push.
 *
 * A conflict or a failed check cancels the Claim, and the queue hands the Work back to its agent. If
 * the target has moved meanwhile, the queue grants another landing. Neither costs an attempt: see
 * `lib/queue/operations/land.ts`.
 *
 * @module
 */
import type { Merge, Preparation } from "../ports/delivery.ts";
import type { CheckoutView, GitOid, RequiredCheck } from "../protocol/types/mod.ts";
import { roundOfChecksMs } from "../workers/checks.ts";
import {
  type Candidate,
  type Carried,
  type Job,
  openHost,
  together,
  type Verdicts,
} from "./job.ts";
import { judge } from "./judge.ts";
import { lineOf } from "./line_watch.ts";
import { asCancel, cancellationFor, Cancelled, patiently } from "./luck.ts";
import { type LandingPlan, planOf } from "./plan.ts";
import { cancelled, type Ending, finished } from "./publish.ts";

/** Beside two rounds of checks, a landing waits this long for those ahead to push, or be found dead. */
const PUSHES_AHEAD_MS = 600_000;

/** A landing's merge with one start, and what the checks made of it. */
export interface LandingWork extends LandingPlan {
  merge: Merge;
  verdicts: Verdicts;
}

/** Waits for a landing's turn, merges and checks. One that cannot wait any longer gives up its place. */
export async function evaluateLanding(
  job: Job,
  granted: LandingPlan,
  carried: Carried,
): Promise<LandingWork> {
  const { claim, contract } = granted.started;
  let { start } = granted.started;
  let guessed: LandingWork | undefined;
  const checkAhead = async (job: Job, guess: CheckoutView | undefined): Promise<void> => {
    guessed = guess && !job.signal.aborted ? await mergeAndJudge(job, granted, guess) : undefined;
  };
  try {
    if (claim.landing!.behind) {
      await awaitTurn(job, granted, carried.verdicts ? undefined : checkAhead);
      const { branches } = job.runtime;
      start = await patiently(job, "not_started", () => branches.findStart(claim, contract));
    }
  } catch (error) {
    const merge = { kind: "cancel", ...cancellationFor(error, "not_started") } as const;
    return { ...granted, merge, verdicts: carried.verdicts?.([]) ?? stillOfUse(guessed) };
  }
  return await mergeAndJudge(job, granted, start, stillOfUse(guessed, start.commit), carried);
}

/** Returns once the landing is first in line, and meanwhile has each guess at its start checked. */
async function awaitTurn(
  job: Job,
  { started: { claim, contract } }: LandingPlan,
  checkAhead?: (job: Job, guess: CheckoutView | undefined) => Promise<void>,
): Promise<void> {
  const { runtime, runtime: { clock }, launcher } = job;
  const line = lineOf(runtime, claim.landing!.branch);
  const checksMs = launcher ? roundOfChecksMs(launcher.worker) : 0;
  const untilMs = Math.min(
    job.untilMs ?? Infinity,
    clock.elapsed() + 2 * checksMs + PUSHES_AHEAD_MS,
  );
  await using place = await line.enter(claim.claim_id);
  const { over } = place;

  /** Ends with the wait, or with the guess. It throws if the landing must give up. */
  async function wait(dropped = over): Promise<void> {
    const woken = AbortSignal.any([job.signal, over, dropped]);
    await clock.sleep(untilMs - clock.elapsed(), woken);
    if (job.signal.aborted) throw new Cancelled(job.signal.reason);
    if (over.reason === "gone") throw new Cancelled({ cause: "interrupted" });
    if (over.reason !== "first") over.throwIfAborted();
    if (woken.aborted) return;
    const detail = `its time ran out behind the landing ${line.claims[0]}`;
    throw new Cancelled({ cause: "branch_moved", detail });
  }

  while (checkAhead && checksMs > 0 && !over.aborted) {
    const { start, dropped } = line.guess(claim.claim_id, contract);
    const givenUp = new AbortController();
    const signal = AbortSignal.any([job.signal, dropped.signal, givenUp.signal]);
    const waiting = wait(dropped.signal);
    waiting.catch(() => givenUp.abort());
    await together([start.then((guess) => checkAhead({ ...job, signal }, guess)), waiting]);
  }
  await wait();
}

/** A failure also says whether its start passes, which is of no use for another start. */
function stillOfUse(guessed: LandingWork | undefined, start?: GitOid): Verdicts {
  if (guessed === undefined) return {};
  const { claim: { claim_id }, start: { commit } } = guessed.started;
  const { verdicts = [] } = guessed.verdicts[claim_id] ?? {};
  return { [claim_id]: { verdicts: verdicts.filter(({ passed }) => passed || start === commit) } };
}

async function mergeAndJudge(
  job: Job,
  { snapshot }: LandingPlan,
  start: CheckoutView,
  earlier: Verdicts = {},
  carried: Carried = {},
): Promise<LandingWork> {
  const plan = planOf(snapshot, start) as LandingPlan;
  const { claim } = plan.started;
  using host = openHost(job, plan);
  const merge = await patiently(job, "not_started", () => job.runtime.branches.merge(plan.started))
    .catch(asCancel);
  // The checks are given the result of the return that is being landed.
  const result = claim.resume.kind === "inline" ? claim.resume.result?.value : undefined;
  // A target that has the Work's changes already stays where it is, and has nothing new to check.
  const candidates: Candidate[] = merge.kind === "clean" && merge.commit !== start.tip
    ? [{ claim, outcome: "completed", outputs: [], change: merge, result }]
    : [];
  const verdicts = carried.verdicts?.(candidates) ?? await judge(host, candidates, earlier);
  return { ...plan, merge, verdicts };
}

/** Decides how a landing ends. It writes nothing to the ledger, and has no effect outside. */
export async function decideLanding(
  job: Job,
  { started, snapshot, merge, verdicts }: LandingWork,
): Promise<Ending> {
  const { claim, start } = started;
  if (merge.kind === "cancel") return cancelled(claim, merge);
  const { rejection, verdicts: judged = [] } = verdicts[claim.claim_id] ?? {};
  if (rejection !== undefined) return cancelled(claim, rejection);
  // Another runner may have run the checks, and the target may have moved since.
  const isUnproven = (check: RequiredCheck): boolean =>
    !judged.findLast(({ name, tree }) => name === check.name && tree === merge.tree)?.passed;
  if (merge.commit !== start.tip && snapshot.checks?.required.some(isUnproven)) {
    const detail = `The branch "${start.branch}" moved after the checks`;
    return cancelled(claim, { cause: "branch_moved", detail });
  }
  const prepare = (): Promise<Preparation> =>
    job.runtime.branches.prepareLanding(started, merge.commit);
  const push = await patiently(job, "not_started", prepare).catch(asCancel);
  if (push.kind === "ready") return finished(claim, { outcome: "completed" }, [push]);
  return cancelled(claim, { cause: "output_refused", ...push });
}
