/**
 * The trusted steps of an agent's plan. They check again all that the agent's tools have checked,
 * since the agent could have written its intents itself. `turns.ts` runs the agent.
 *
 * @module
 */
import { mustDeliver, sampleOfCommits, stagedCommit } from "../outputs/push/undelivered.ts";
import type { StagedClaim } from "../outputs/staged.ts";
import { reasonIn } from "../outputs/tools/finish.ts";
import type { Cancellation, Screening, Settled, TakenCommits } from "../ports/delivery.ts";
import { shortened } from "../protocol/cut.ts";
import { MAX_AGENT_REASON_CHARS, MAX_RETURN_FLAGS } from "../protocol/limits.ts";
import { toDetail } from "../protocol/text.ts";
import type {
  ClaimView,
  DeliveryRecord,
  Intent,
  JsonObject,
  Snapshot,
  UsageOp,
} from "../protocol/types/mod.ts";
import { isBadLuck, isModelRefusal } from "../queue/lifecycle/budgets.ts";
import type { Command } from "../queue/request.ts";
import { type Effect, prepare } from "./effects.ts";
import { warn } from "./events.ts";
import { noChangeFlag } from "./flags.ts";
import type { Launcher } from "./launchers/port.ts";
import { keepCommits } from "./leftovers.ts";
import { asCancel, patiently } from "./luck.ts";
import type { AgentPlan } from "./plan.ts";
import { cancelled, finished } from "./publish.ts";
import {
  type Candidate,
  type Ending,
  type EndingClaim,
  type Evaluation,
  type Intake,
  type Job,
  type Outcome,
  type Steps,
  together,
} from "./steps.ts";
import { mend, runAgent, stagedIn } from "./turns.ts";

/** What an agent's calls add up to, and what became of its commits. */
interface AgentIntake extends Intake {
  claims: StagedClaim[];
  delivered: DeliveryRecord;
  /** Absent if there was no checkout, or the agent waits in it. */
  commits?: TakenCommits;
  /** Why the commits could not be taken in. */
  failure?: Cancellation;
}

/** A dispatch either runs an agent or delivers finished work, so such a Claim waits for the next. */
const AMONG_FINISHED: Cancellation = {
  cause: "bad_luck",
  detail: "it was granted in one batch with finished work, which needed no agent",
};

/** The steps of an agent's plan. */
export const AGENT_STEPS: Steps<AgentPlan, AgentIntake> = {
  run: runAgent,
  takeIn,
  mend,
  decide: (job, plan, evaluation) =>
    together(plan.snapshot.claims.map((_, index) => decideClaim(job, plan, evaluation, index))),
  leaveForNext,
  keep,
};

async function takeIn(job: Job, plan: AgentPlan, outcome: Outcome): Promise<AgentIntake> {
  const { snapshot } = plan;
  const { claims, delivered } = stagedIn(snapshot, outcome);
  const { commits, failure } = await takeCommits(job, plan, outcome, claims[0]!);
  const push = commits?.push;
  const isFit = failure === undefined && (push === undefined || push.kind === "admitted");
  const candidates = claims.flatMap((staged, index): Candidate[] => {
    if (!isFit || !hasFinished(staged) || staged.refused !== undefined) return [];
    const { outcome, outputs } = staged;
    const change = push?.kind === "admitted" ? push : undefined;
    return [{ claim: snapshot.claims[index]!, outcome, outputs, change, result: resultOf(staged) }];
  });
  const findings: Intake["findings"] = {};
  if (push?.kind === "unfit" && hasFinished(claims[0]!)) {
    const rejection = { cause: "output_refused", detail: push.detail } as const;
    findings[snapshot.claims[0]!.claim_id] = { rejection };
  }
  if (plan.started !== undefined && candidates.length > 0) {
    const flagged = await noChangeFlag(job, plan.started, candidates[0]!, claims[0]!)
      .then((flag) => flag && { flags: [flag] }, (error) => ({ rejection: asCancel(error) }));
    if (flagged !== undefined) findings[plan.started.claim.claim_id] = flagged;
  }
  return { candidates, findings, claims, delivered, commits, failure };
}

async function takeCommits(
  job: Job,
  { started, snapshot }: AgentPlan,
  outcome: Outcome,
  staged: StagedClaim,
): Promise<Pick<AgentIntake, "commits" | "failure">> {
  const { source } = outcome;
  if (started === undefined || source === undefined) return {};
  if (source.kind === "checkout" && stopsToWait(snapshot, staged, outcome)) return {};
  const screening = screeningOf(job.launcher, started.claim, staged);
  const take = (): Promise<TakenCommits> =>
    job.runtime.branches.takeIn(started, source, stagedCommit(staged), screening);
  // With nothing to deliver, it is not worth a wait: keeping the commits tries once more.
  if (!hasFinished(staged)) return await take().then((commits) => ({ commits }), () => ({}));
  return await patiently(job, "ran", take)
    .then((commits) => ({ commits }), (error) => ({ failure: asCancel(error) }));
}

/** Which credentials a Claim's commits must not hold. Only the machine that ran its agent knows the given ones. */
export function screeningOf(
  launcher: Launcher | undefined,
  { allow }: ClaimView,
  { outputs }: StagedClaim,
): Screening {
  return {
    given: launcher?.secrets ?? new Map(),
    allowsLikely: allow?.includes("secrets"),
    message: outputs.find((output) => output.type === "push_to_pull_request_branch")?.message,
  };
}

async function decideClaim(
  job: Job,
  { snapshot, started, finishedIn }: AgentPlan,
  { outcome, intake, verdicts }: Evaluation<AgentIntake>,
  index: number,
): Promise<Ending> {
  const claim = snapshot.claims[index]!;
  const staged = intake.claims[index]!;
  const subject = { claim, usage: usageOf(snapshot, outcome, index) };
  const said = reasonIn(staged) ?? outcome.last_words;
  if (staged.outcome === "cancelled") {
    return cancelled(subject, { cause: "cancelled", detail: said });
  }
  const { rejection = intake.failure, yields, flags = [] } = verdicts[claim.claim_id] ?? {};
  // Bad luck is late, and so gets few tries, only if an agent has been paid in this Claim.
  const isUnpaid = finishedIn !== undefined && outcome.used === undefined;
  const cancel = (why: Cancellation): Ending =>
    cancelled(subject, isUnpaid && isBadLuck(why.cause) ? { ...why, cause: "bad_luck" } : why);
  if (rejection !== undefined) return cancel(rejection);
  if (isUnpaid && !hasFinished(staged) && staged.refused === undefined) {
    return cancel(outcome.failure ?? AMONG_FINISHED);
  }
  if (!hasFinished(staged)) return unfinished(subject, snapshot, staged, outcome, intake);

  const finish = { outcome: yields ? "yielded" : staged.outcome } as const;
  const next = staged.dispatch_next;
  // A refused Claim still finishes, with nothing to deliver, so that its delivery fails in the open.
  const refuse = (why: string): Ending =>
    finished(subject, { ...finish, refused: toDetail(why) }, [], next);
  if (staged.refused !== undefined) return refuse(staged.refused);
  const effects: Effect[] = [];
  for (const [index, output] of staged.outputs.entries()) {
    const of = { snapshot, claim, index, started, push: intake.commits?.push };
    const prepared = await prepare(job, output, of);
    if (prepared.kind === "cancel") return cancel(prepared);
    if (prepared.kind === "refused") return refuse(prepared.detail);
    effects.push({ ...prepared, output });
  }
  // A finish that the tool would have refused for its commits counts as none, and they are kept.
  const left = intake.commits?.unstaged?.commits ?? [];
  if (left.length > 0 && mustDeliver(snapshot, claim, staged.discard)) {
    const detail = `its finish leaves commits undelivered: ${sampleOfCommits(left)}. ` +
      'Push them before finishing, or finish with "discard": true';
    return cancelled(subject, orRefusal({ cause: "missing_finish", detail }, intake));
  }
  const work = staged.outputs.flatMap((output) => output.type === "work" ? [output.work] : []);
  const contents = { wait: staged.wait, result: resultOf(staged), work };
  const isFlagged = finish.outcome === "completed" && flags.length > 0;
  // Only a person who is to judge the return needs more than the reason that the agent chose to give.
  const reason = isFlagged || claim.approval ? said : staged.reason;
  const doubts = {
    ...isFlagged && { flags: flags.slice(0, MAX_RETURN_FLAGS) },
    ...reason && { agent_reason: shortened(reason, MAX_AGENT_REASON_CHARS) },
  };
  return finished(subject, { ...finish, ...contents, ...doubts }, effects, next);
}

/** An agent that has asked a question, or could not use its model, waits and keeps its Claim. */
function unfinished(
  subject: EndingClaim,
  snapshot: Snapshot,
  staged: StagedClaim,
  outcome: Outcome,
  intake: AgentIntake,
): Ending {
  const { assignment: { dispatch_id }, epoch } = snapshot;
  const { wait, refused } = staged;
  const detail = refused ?? "the agent ended without calling work_queue_claim_finish";
  const { failure = { cause: "missing_finish", detail }, handover } = outcome;
  const kept = { delivered: intake.delivered, ...handover && { handover } };
  const waiting = { ...subject, effects: [], next: [] };
  if (wait?.kind === "gate" && refused === undefined) {
    const parameters = { claim_id: subject.claim.claim_id, gate: wait.gate, ...kept };
    return { ...waiting, kind: "asked", command: { kind: "ask", parameters } };
  }
  const { cause, retry_at } = failure;
  if (!waitsForModel(snapshot, outcome) || !isModelRefusal(cause)) {
    return cancelled(subject, withReason(orRefusal(failure, intake), staged, outcome));
  }
  const refusal = { cause, detail: failure.detail && toDetail(failure.detail), retry_at };
  const op = { type: "Suspend", dispatch_id, epoch: epoch + 1, ...kept, refusal } as const;
  const command: Command = { kind: "apply", parameters: { operations: [op] } };
  return { ...waiting, kind: "suspended", command };
}

/** An agent that could not finish, because its commits cannot be pushed, did not merely forget to. */
function orRefusal(failure: Cancellation, { commits }: AgentIntake): Cancellation {
  const detail = commits?.unstaged?.refusal;
  return failure.cause === "missing_finish" && detail
    ? { cause: "output_refused", detail }
    : failure;
}

/** An agent that stopped by itself may have said why, which the person and the next attempt are told. */
function withReason(
  failure: Cancellation,
  staged: StagedClaim,
  { last_words }: Outcome,
): Cancellation {
  const said = last_words ?? reasonIn(staged);
  if (said === undefined || !["missing_finish", "engine_failed"].includes(failure.cause)) {
    return failure;
  }
  return {
    ...failure,
    detail: [failure.detail, `it last said ${JSON.stringify(said)}`].filter(Boolean).join("; "),
  };
}

/** Whether the agent has left its Claim open, to go on after an answer or once its model is back. */
export function stopsToWait(snapshot: Snapshot, staged: StagedClaim, outcome: Outcome): boolean {
  if (staged.outcome !== undefined) return false;
  if (staged.wait?.kind === "gate" && staged.refused === undefined) return true;
  return waitsForModel(snapshot, outcome);
}

/** A worker with several engines does not wait. Its Claim ends at no cost, and the next engine takes over. */
function waitsForModel({ engine }: Snapshot, { failure, resumable }: Outcome): boolean {
  return engine === undefined && resumable === true && failure !== undefined &&
    isModelRefusal(failure.cause);
}

/** Only what has been screened for secrets leaves this machine. A failure here must not cost a Claim. */
async function leaveForNext(
  { runtime }: Job,
  { snapshot, started, finishedIn }: AgentPlan,
  { outcome: { intents, used }, intake: { claims, commits } }: Evaluation<AgentIntake>,
): Promise<void> {
  const { workspaces, shelf } = runtime;
  const { assignment: { dispatch_id }, worker_agent_id } = snapshot;
  if (!claims.some(hasFinished)) return;
  try {
    // A function with nothing to check has had no need of a workspace until now.
    if (started === undefined && used !== undefined && !workspaces.find(dispatch_id)) {
      workspaces.appendIntents(
        workspaces.ensure(dispatch_id, worker_agent_id),
        intents as Intent[],
      );
    }
    const { push, unstaged } = commits ?? {};
    if (shelf === undefined || started && commits === undefined) return;
    if (push && push.kind !== "admitted" || unstaged?.commits.length && !claims[0]!.discard) return;
    const shelved = finishedIn && await shelf.list();
    if (finishedIn?.every((id) => shelved!.has(id))) return;
    await shelf.put(dispatch_id, intents, started, push);
  } catch (error) {
    warn(runtime, error);
  }
}

/** A checkout that is still in use keeps its own commits. A bundle's machine is about to go. */
async function keep(
  { runtime }: Job,
  { started }: AgentPlan,
  { outcome: { source, handover }, intake }: Evaluation<AgentIntake>,
  settled: Settled | "later",
): Promise<void> {
  if (started === undefined || source === undefined) return;
  if (settled === "later" && source.kind === "checkout") return;
  const known = { staged: stagedCommit(intake.claims[0]!), taken: intake.commits };
  // A worker that was handed over may yet deliver these commits, so nobody is warned.
  const teller = settled === "later" && handover ? { ...runtime, emit(): void {} } : runtime;
  await keepCommits(teller, started, source, settled === "later" ? "unverified" : settled, known);
}

function hasFinished(
  staged: StagedClaim,
): staged is StagedClaim & { outcome: "yielded" | "completed" } {
  return staged.outcome === "yielded" || staged.outcome === "completed";
}

function resultOf({ outputs }: StagedClaim): JsonObject | undefined {
  return outputs.find((output) => output.type === "result")?.value;
}

function usageOf(
  { claims, epoch }: Snapshot,
  { used }: Outcome,
  index: number,
): UsageOp | undefined {
  if (used === undefined) return undefined;
  const { claim_id } = claims[index]!;
  return { type: "Usage", claim_id, epoch, usage: used.claims[index] ?? {}, run_ms: used.run_ms };
}
