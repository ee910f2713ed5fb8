/**
 * The trusted steps of an agent's plan. They check again all that the agent's tools have checked,
 * since the agent could have written its intents itself. `turns.ts` runs the agent.
 *
 * @module
 */
import { mustDeliver, sampleOfCommits, stagedCommit } from "../outputs/push/undelivered.ts";
import type { StagedClaim } from "../outputs/staged.ts";
import { reasonIn } from "../outputs/tools/finish.ts";
import type { Cancellation, Screening, Started, TakenCommits } from "../ports/delivery.ts";
import { shortened } from "../protocol/cut.ts";
import { MAX_AGENT_REASON_CHARS, MAX_RETURN_FLAGS } from "../protocol/limits.ts";
import { toDetail } from "../protocol/text.ts";
import type { ClaimView, DeliveryRecord, JsonObject, Snapshot } from "../protocol/types/mod.ts";
import { isBadLuck, isModelRefusal } from "../queue/lifecycle/budgets.ts";
import { type Effect, prepare } from "./effects.ts";
import {
  type Candidate,
  type Checked,
  type Job,
  type Outcome,
  rejecting,
  together,
  type Verdicts,
} from "./job.ts";
import type { Launcher } from "./launchers/port.ts";
import { asCancel, patiently } from "./luck.ts";
import type { AgentPlan } from "./plan.ts";
import { cancelled, type Ending, finished } from "./publish.ts";
import { applying } from "./runtime.ts";
import { stagedIn } from "./turns.ts";

/** What an agent's calls add up to, and what became of its commits. */
interface Intake {
  claims: StagedClaim[];
  delivered: DeliveryRecord;
  /** Absent if there was no checkout, or the agent waits in it. */
  commits?: TakenCommits;
  /** Why the commits could not be taken in. */
  failure?: Cancellation;
}

/** What was found in a checkout's Claim without running a check. It is added to the verdicts. */
type Finding = Omit<Checked, "verdicts">;

/** An agent's last outcome, and what trusted code and the checks made of it. */
export interface AgentWork extends AgentPlan, Intake {
  outcome: Outcome;
  verdicts: Verdicts;
}

/** A dispatch either runs an agent or delivers finished work, so such a Claim waits for the next. */
const AMONG_FINISHED: Cancellation = {
  cause: "bad_luck",
  detail: "it was granted in one batch with finished work, which needed no agent",
};

/** Checks an outcome with trusted code, and finds what the checks are to judge. */
export async function takeIn(
  job: Job,
  plan: AgentPlan,
  outcome: Outcome,
): Promise<Intake & { candidates: Candidate[]; finding?: Finding }> {
  const { snapshot, started } = plan;
  const { claims, delivered } = stagedIn(snapshot, outcome);
  const { commits, failure } = await takeCommits(job, plan, outcome, claims[0]!);
  const intake = { claims, delivered, commits, failure, candidates: [] };
  const change = commits?.push;
  if (change?.kind === "unfit" && hasFinished(claims[0]!)) {
    return { ...intake, finding: rejecting({ cause: "output_refused", detail: change.detail }) };
  }
  if (failure !== undefined || change !== undefined && change.kind !== "admitted") return intake;
  const candidates = claims.flatMap((staged, index): Candidate[] => {
    if (!hasFinished(staged) || staged.refused !== undefined) return [];
    const { outcome, outputs } = staged;
    return [{ claim: snapshot.claims[index]!, outcome, outputs, change, result: resultOf(staged) }];
  });
  const finding = started && candidates[0] && await flagIfEmpty(job, started, candidates[0])
    .catch((error) => rejecting(asCancel(error)));
  return { ...intake, candidates, finding };
}

async function takeCommits(
  job: Job,
  { started, snapshot }: AgentPlan,
  outcome: Outcome,
  staged: StagedClaim,
): Promise<Pick<Intake, "commits" | "failure">> {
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

/** Flags Work that was to land, if it has nothing to land and has asked for no other Work. */
async function flagIfEmpty(
  job: Job,
  started: Started,
  { claim, outcome, outputs, change }: Candidate,
): Promise<Finding | undefined> {
  const head = change?.commit ?? started.start.commit;
  if (outcome !== "completed" || claim.land === undefined || head === undefined) return undefined;
  const hasSubmitted = claim.has_submitted || outputs.some(({ type }) => type === "work");
  // Work that has landed before may have only that to land again.
  if (hasSubmitted || claim.landed_before !== undefined) return undefined;
  const { branches } = job.runtime;
  const { isEmpty } = await patiently(job, "ran", () => branches.examine(started, head, []));
  if (isEmpty) {
    return { flags: [{ kind: "no_change", detail: "it completed, and changed no file" }] };
  }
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

/** Decides how each Claim ends. It writes nothing to the ledger, and has no effect outside. */
export function decideClaims(job: Job, work: AgentWork): Promise<Ending[]> {
  const { snapshot: { claims, epoch }, outcome: { used } } = work;
  return together(claims.map(async ({ claim_id }, index): Promise<Ending> => {
    const ending = await decideClaim(job, work, index);
    if (used === undefined) return ending;
    const usage = used.claims[index] ?? {};
    return { ...ending, usage: { type: "Usage", claim_id, epoch, usage, run_ms: used.run_ms } };
  }));
}

async function decideClaim(job: Job, work: AgentWork, index: number): Promise<Ending> {
  const { snapshot, started, finishedIn, outcome, commits, verdicts } = work;
  const claim = snapshot.claims[index]!;
  const staged = work.claims[index]!;
  const said = reasonIn(staged) ?? outcome.last_words;
  if (staged.outcome === "cancelled") return cancelled(claim, { cause: "cancelled", detail: said });
  const { rejection = work.failure, yields, flags = [] } = verdicts[claim.claim_id] ?? {};
  // Bad luck is late, and so gets few tries, only if an agent has been paid in this Claim.
  const isUnpaid = finishedIn !== undefined && outcome.used === undefined;
  const cancel = (why: Cancellation): Ending =>
    cancelled(claim, isUnpaid && isBadLuck(why.cause) ? { ...why, cause: "bad_luck" } : why);
  if (rejection !== undefined) return cancel(rejection);
  if (isUnpaid && !hasFinished(staged) && staged.refused === undefined) {
    return cancel(outcome.failure ?? AMONG_FINISHED);
  }
  if (!hasFinished(staged)) return unfinished(work, claim, staged);

  const finish = { outcome: yields ? "yielded" : staged.outcome } as const;
  const next = staged.dispatch_next;
  // A refused Claim still finishes, with nothing to deliver, so that its delivery fails in the open.
  const refuse = (why: string): Ending =>
    finished(claim, { ...finish, refused: toDetail(why) }, [], next);
  if (staged.refused !== undefined) return refuse(staged.refused);
  const effects: Effect[] = [];
  for (const [index, output] of staged.outputs.entries()) {
    const of = { snapshot, claim, index, started, push: commits?.push };
    const prepared = await prepare(job, output, of);
    if (prepared.kind === "cancel") return cancel(prepared);
    if (prepared.kind === "refused") return refuse(prepared.detail);
    effects.push({ ...prepared, output });
  }
  // A finish that the tool would have refused for its commits counts as none, and they are kept.
  const left = commits?.unstaged?.commits ?? [];
  if (left.length > 0 && mustDeliver(snapshot, claim, staged.discard)) {
    const detail = `its finish leaves commits undelivered: ${sampleOfCommits(left)}. ` +
      'Push them before finishing, or finish with "discard": true';
    return cancelled(claim, orRefusal({ cause: "missing_finish", detail }, work));
  }
  const submitted = staged.outputs.flatMap((output) => output.type === "work" ? [output.work] : []);
  const contents = { wait: staged.wait, result: resultOf(staged), work: submitted };
  const isFlagged = finish.outcome === "completed" && flags.length > 0;
  // Only a person who is to judge the return needs more than the reason that the agent chose to give.
  const reason = isFlagged || claim.approval ? said : staged.reason;
  const doubts = {
    ...isFlagged && { flags: flags.slice(0, MAX_RETURN_FLAGS) },
    ...reason && { agent_reason: shortened(reason, MAX_AGENT_REASON_CHARS) },
  };
  return finished(claim, { ...finish, ...contents, ...doubts }, effects, next);
}

/** An agent that has asked a question, or could not use its model, waits and keeps its Claim. */
function unfinished(work: AgentWork, claim: ClaimView, staged: StagedClaim): Ending {
  const { snapshot, snapshot: { assignment: { dispatch_id }, epoch }, outcome, delivered } = work;
  const { wait, refused } = staged;
  const detail = refused ?? "the agent ended without calling work_queue_claim_finish";
  const { failure = { cause: "missing_finish", detail }, handover, last_words } = outcome;
  const kept = { delivered, ...handover && { handover } };
  if (wait?.kind === "gate" && refused === undefined) {
    const parameters = { claim_id: claim.claim_id, gate: wait.gate, ...kept };
    return { claim, kind: "waiting", command: { kind: "ask", parameters } };
  }
  const { cause, retry_at } = failure;
  if (!waitsForModel(snapshot, outcome) || !isModelRefusal(cause)) {
    return cancelled(claim, withReason(orRefusal(failure, work), last_words ?? reasonIn(staged)));
  }
  const refusal = { cause, detail: failure.detail && toDetail(failure.detail), retry_at };
  const op = { type: "Suspend", dispatch_id, epoch: epoch + 1, ...kept, refusal } as const;
  return { claim, kind: "waiting", command: applying([op]) };
}

/** An agent that could not finish, because its commits cannot be pushed, did not merely forget to. */
function orRefusal(failure: Cancellation, { commits }: Intake): Cancellation {
  const detail = failure.cause === "missing_finish" && commits?.unstaged?.refusal;
  return detail ? { cause: "output_refused", detail } : failure;
}

/** An agent that stopped by itself may have said why, which the person and the next attempt are told. */
function withReason(failure: Cancellation, said: string | undefined): Cancellation {
  const isOwnStop = failure.cause === "missing_finish" || failure.cause === "engine_failed";
  if (said === undefined || !isOwnStop) return failure;
  const parts = [failure.detail, `it last said ${JSON.stringify(said)}`];
  return { ...failure, detail: parts.filter(Boolean).join("; ") };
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

export function hasFinished(
  staged: StagedClaim,
): staged is StagedClaim & { outcome: "yielded" | "completed" } {
  return staged.outcome === "yielded" || staged.outcome === "completed";
}

function resultOf({ outputs }: StagedClaim): JsonObject | undefined {
  return outputs.find((output) => output.type === "result")?.value;
}
