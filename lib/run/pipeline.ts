/**
 * One activation, from its grant to its release. It is a pipeline of four values, and no step
 * changes a value that an earlier one made:
 *
 * 1. The **Plan** says what is to be done and where it starts (`plan.ts`). It is for an agent, or for
 *    a landing, whose own story `landing.ts` tells.
 * 2. The **Outcome** is what the untrusted part hands back: the agent's calls and commits (`turns.ts`).
 * 3. The **Verdicts** are what the checks make of that (`judge.ts`), once trusted code has taken it in.
 * 4. The **Delivery** is how each Claim ends (`agent.ts`). It is written to the ledger, its effects
 *    follow (`publish.ts`), and each of those is read back before the Claim is settled (`settle.ts`).
 *
 * One machine, a workflow's jobs and recovery all run this file. They differ only in which values
 * are {@link Carried} here from another process.
 *
 * @module
 */
import { ignoring } from "../protocol/errors.ts";
import { MAX_MENDING_ROUNDS } from "../protocol/limits.ts";
import type { Assignment } from "../protocol/types/mod.ts";
import { redacted } from "../safeguards/secrets.ts";
import { type AgentWork, decideClaims, takeIn } from "./agent.ts";
import { keepRenewed, release } from "./dispatches.ts";
import { isMishap, tidyShelf } from "./finished_work.ts";
import { type Carried, type HeldJob, type Job, openHost, together, type Verdicts } from "./job.ts";
import { judge } from "./judge.ts";
import { decideLanding, evaluateLanding, type LandingWork } from "./landing.ts";
import type { Launcher } from "./launchers/port.ts";
import { keepWork, leaveForNext, provedBy, removeIfSpent } from "./leftovers.ts";
import { makePlan, type Plan } from "./plan.ts";
import { type Ending, publish, recordVerdicts } from "./publish.ts";
import { decideSettlement, inSharedLine, settle } from "./settle.ts";
import { mend, runAgent } from "./turns.ts";

/** A plan, with what came of it and the verdicts on that. A delivery is decided from it alone. */
type Evaluation = AgentWork | LandingWork;

/** Runs a dispatch that this process may launch, until it is released or its agent stops to wait. */
export async function runActivation(
  job: HeldJob & { launcher: Launcher },
  assignment: Assignment,
): Promise<void> {
  const { runtime } = job;
  // Between its grant and now, someone else may have ended the dispatch.
  const plan = await makePlan(job, assignment).catch(ignoring("claim_authority", "dispatch_state"));
  if (plan === undefined || plan.kind === "released") return;
  const { finishedIn = [], finished } = plan;
  for (const workspace of finishedIn.map(runtime.workspaces.find)) {
    if (workspace !== undefined) runtime.workspaces.save({ ...workspace, isHandedOn: true });
  }
  await drive(job, plan, { outcome: finished });
  for (const id of finishedIn) await removeIfSpent(runtime, id);
}

/** Takes a plan through all that is left of the pipeline. */
export async function drive(job: HeldJob, plan: Plan, carried: Carried): Promise<void> {
  const { runtime, run } = job;
  const { assignment: { dispatch_id }, checks, claims } = plan.snapshot;
  const mayOutlast = checks !== undefined || plan.kind === "landing";
  using _renewals = mayOutlast ? keepRenewed(runtime, dispatch_id, run) : undefined;
  const work = await evaluate(job, plan, carried);
  const delivery = work.kind === "agent"
    ? await decideClaims(job, work)
    : [await decideLanding(job, work)];
  // The next Claim can be granted as soon as this one's end is recorded.
  if (work.kind === "agent" && delivery.some(({ cause }) => isMishap(cause))) {
    await leaveForNext(runtime, work);
  }
  await recordVerdicts(job, plan.snapshot, work.verdicts);
  await deliver(job, work, delivery);
  await removeIfSpent(runtime, dispatch_id);
  const followsSetback = claims.some(({ last_attempt }) => last_attempt);
  if (plan.kind === "agent" && followsSetback) await tidyShelf(runtime);
}

/**
 * Comes to an outcome and its verdicts, and writes nothing to the ledger. An agent whose checks fail
 * is given a few more turns to mend its work, and each turn is judged like the first.
 */
export async function evaluate(job: Job, plan: Plan, carried: Carried): Promise<Evaluation> {
  if (plan.kind === "landing") return await evaluateLanding(job, plan, carried);
  using host = openHost(job, plan);
  let outcome = carried.outcome ?? await runAgent(host);
  let verdicts: Verdicts = {};
  for (let round = 0;; round++) {
    // All that an agent says reaches the ledger or a forge through these three.
    const { intents, failure, last_words } = outcome;
    outcome = { ...outcome, ...redacted({ intents, failure, last_words }, job.launcher?.secrets) };
    const { candidates, finding, ...intake } = await takeIn(job, plan, outcome);
    verdicts = carried.verdicts?.(candidates) ?? await judge(host, candidates, verdicts);
    const { claim_id } = plan.snapshot.claims[0]!;
    if (finding) verdicts[claim_id] = { verdicts: [], ...verdicts[claim_id], ...finding };
    const mayMend = carried.outcome === undefined && round < MAX_MENDING_ROUNDS;
    const mended = mayMend && await mend(host, outcome, verdicts[claim_id]);
    if (!mended) return { ...plan, ...intake, outcome, verdicts };
    outcome = mended;
  }
}

/** Publishes, reads back, keeps what was not delivered, and gives up the slot. */
async function deliver(job: HeldJob, work: Evaluation, delivery: Ending[]): Promise<void> {
  const { runtime, slot, signal } = job;
  const { assignment: { dispatch_id }, epoch } = work.snapshot;
  const releaseOwn = (): Promise<boolean> =>
    release(runtime, { dispatch_id, epoch, evidence: "run_ended", cause: "run_lost" });
  const publishing = together(delivery.map((ending) => publish(job, work.snapshot, ending)));
  let released: Promise<boolean> | undefined;
  if (needsOnlyLedger(job, work, delivery)) {
    // The slot is given up in the Git commit of the finish, which saves a busy queue one commit in three.
    released = inSharedLine(runtime, { type: "Release", dispatch_id, evidence: "run_ended" })
      .then((done) => done || publishing.then(releaseOwn));
    // Its failure is met when it is awaited, unless the finish has failed first.
    released.catch(() => {});
    slot!.free([]);
  }

  const published = await publishing;
  const finished = published.filter(({ kind }) => kind === "finished");
  const decided = await together(
    finished.map(({ claim, trouble }) =>
      decideSettlement(runtime, claim.claim_id, { trouble, signal })
    ),
  );
  // A delivery that is still unknown has no settlement yet.
  const settlements = decided.filter((settlement) => settlement !== undefined);
  const { claim, kind, trouble } = published[0]!;
  const isWaiting = published.length === 1 && kind === "waiting";
  const isPostponed = trouble?.canWait === true && settlements.length === 0;
  const settled = isWaiting || isPostponed ? "later" : provedBy(settlements[0]);
  if (work.kind === "agent") {
    await keepWork(runtime, work, settled);
    if (settlements.some((one) => one.type === "DeliveryFailure" && isMishap(one.counts_as))) {
      await leaveForNext(runtime, work);
    }
  }
  if (isWaiting) return slot?.free([]);

  // These go out together, and with the next grants, in one Git commit.
  const written = Promise.all([
    ...settlements.map((settlement) => settle(runtime, settlement, released ? "shared" : "own")),
    released ?? releaseOwn(),
  ]);
  slot?.free(finished.flatMap(({ next = [] }) => next));
  await written;
  if (settled === "pushed") await runtime.branches.forget(claim.claim_id, claim.work_id);
}

/**
 * Whether the ledger is all that a delivery touches, while other dispatches run beside it. A lone one
 * keeps its slot so that its own Work goes next, and so does one that has asked for grants.
 */
function needsOnlyLedger({ slot }: HeldJob, { started }: Plan, delivery: Ending[]): boolean {
  return slot?.isShared === true && started === undefined &&
    delivery.every(({ kind, effects = [], next = [] }) =>
      kind !== "waiting" && next.length === 0 && !effects.some(({ perform }) => perform)
    );
}
