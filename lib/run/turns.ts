/**
 * The untrusted part of an agent's plan: its checkout, its setup and its turns. A turn lasts from
 * one start of the agent's program to its end. Nothing here reads or writes the ledger.
 *
 * @module
 */
import { join } from "node:path";
import { pathsOf } from "../host/workspace.ts";
import { foldIntents, type StagedClaim } from "../outputs/staged.ts";
import type { Cancellation, CommitSource } from "../ports/delivery.ts";
import { sameJson } from "../protocol/canonical.ts";
import { outputOfFailures, standingFailures } from "../protocol/checks.ts";
import { shortened } from "../protocol/cut.ts";
import { flaggedAttempt, standingFlags } from "../protocol/flags.ts";
import { timestamp } from "../protocol/time.ts";
import type {
  CheckoutView,
  ClaimView,
  Flag,
  Intent,
  ReviewView,
  Snapshot,
} from "../protocol/types/mod.ts";
import { isModelRefusal, usedUp } from "../queue/lifecycle/budgets.ts";
import type { ContinuationReason } from "../workers/prompt/feedback.ts";
import { reviewedRange } from "../workers/prompt/review.ts";
import { failedRun, type Launch, type RunEnd } from "./launchers/port.ts";
import { badLuck, cancellationFor, Cancelled, type Progress } from "./luck.ts";
import type { AgentPlan } from "./plan.ts";
import { runSetup } from "./run_setup.ts";
import type { Runtime } from "./runtime.ts";
import { type Host, type Outcome, type TimeLimit, type Verdicts, withinTime } from "./steps.ts";

/** A reviewer reads the rest of a longer patch in its checkout. */
const MAX_REVIEW_DIFF_CHARS = 60_000;

/** Prepares the workspace, and gives the agent its first turn. */
export async function runAgent(host: Host, plan: AgentPlan): Promise<Outcome> {
  const { runtime, launcher, signal } = host;
  let source: CommitSource | undefined;
  let reviewing: ReviewView | undefined;
  try {
    const checkout = await checkOut(host, plan);
    source = checkout && { kind: "checkout", checkout };
    signal.throwIfAborted();
    reviewing = await withDiff(seenFrom(host, source));
    const failure = await setUp(seenFrom(host, source));
    if (failure !== undefined) throw new Cancelled(failure);
  } catch (error) {
    const failure = signal.aborted ? signal.reason : cancellationFor(error, "not_started");
    return { ...unlessDiskIsFull(runtime, failedRun(failure), "not_started"), source };
  }
  const briefed = reviewing ? telling(host, { reviewing }) : host;
  const first = await takeTurn(seenFrom(briefed, source), launcher.worker.agentTimeoutMs);
  return await remind(host, { ...first, source });
}

async function checkOut(
  host: Host,
  { snapshot, started }: AgentPlan,
): Promise<CheckoutView | undefined> {
  const { runtime: { branches, workspaces }, launcher } = host;
  if (started === undefined) return undefined;
  const workspace = host.workspace();
  if (snapshot.epoch > 0) return workspace.checkout;
  const checkout = await branches.checkOut(started, launcher.worker, pathsOf(workspace).work);
  if (checkout === undefined) {
    const detail = `The branch "${started.start.branch}" moved after activation`;
    throw new Cancelled({ cause: "branch_moved", detail });
  }
  workspaces.save(Object.assign(workspace, { checkout }));
  const { localFiles } = launcher.worker;
  if (localFiles !== undefined) workspaces.supply(localFiles, checkout.path);
  return checkout;
}

/** What a review is to judge, with its patch. A shallow checkout may lack the history to make one. */
async function withDiff(launch: Launch): Promise<ReviewView | undefined> {
  const { claims: [claim], checkout, epoch } = launch.snapshot;
  const range = reviewedRange(checkout);
  if (claim!.reviewing === undefined || range === undefined || epoch > 0) return claim!.reviewing;
  const dir = pathsOf(launch.workspace()).work;
  const file = join(dir, ".git", "review.diff");
  const command = ["git", "diff", "--no-color", "--no-ext-diff", `--output=${file}`, range];
  if (await launch.runtime.programs.run(launch, { command, dir })) return claim!.reviewing;
  return {
    ...claim!.reviewing,
    diff: shortened(Deno.readTextFileSync(file), MAX_REVIEW_DIFF_CHARS),
  };
}

/** No process waits at a gate, so a `setup` that started a server is run again after one. */
async function setUp(launch: Launch): Promise<Cancellation | undefined> {
  if (launch.launcher.worker.setup === undefined) return undefined;
  const workspace = launch.workspace();
  if (launch.snapshot.epoch > 0 && !workspace.needsServices) return undefined;
  const purpose = launch.snapshot.epoch === 0 ? "agent" : "resume";
  return await runSetup(launch, pathsOf(workspace).work, purpose);
}

/** The host, with a snapshot that describes the agent's own checkout. */
function seenFrom(host: Host, source: CommitSource | undefined): Host {
  if (source?.kind !== "checkout") return host;
  return { ...host, snapshot: { ...host.snapshot, checkout: source.checkout } };
}

/** Coding agents often end their turn a step too soon, and one reminder is enough to mend that. */
async function remind(host: Host, outcome: Outcome): Promise<Outcome> {
  const reason = host.launcher.reminder?.(seenFrom(host, outcome.source), outcome);
  const next = reason && await continueAgent(host, outcome, reason);
  return next === undefined ? outcome : unlessIdle(host, outcome, next);
}

/** If an agent had finished and does nothing more in its next turn, its first finish stands. */
function unlessIdle(host: Host, outcome: Outcome, next: Outcome): Outcome {
  const [before, after] = [firstClaim(host, outcome), firstClaim(host, next)];
  const isIdle = !hasEnded(after) && sameJson(before.outputs, after.outputs);
  if (!isIdle || !hasEnded(before)) return next;
  return { ...next, intents: outcome.intents, failure: undefined };
}

/** Whether a rejection is of something that the agent did, and can put right. */
export function isMendable(
  rejection: Cancellation | undefined,
): rejection is Cancellation & { cause: "check_failed" | "output_refused" } {
  return rejection?.cause === "check_failed" || rejection?.cause === "output_refused";
}

/** Tells the agent of a failed check, an unfit push or a flag, in another turn if it can have one. */
export async function mend(
  host: Host,
  outcome: Outcome,
  checked: Verdicts,
): Promise<Outcome | undefined> {
  const claim = host.snapshot.claims[0]!;
  const { claim_id } = claim;
  const { verdicts = [], rejection, flags } = checked[claim_id] ?? {};
  if (rejection === undefined) {
    return await tellFlags(host, outcome, standingFlags(flags, claim.allow));
  }
  if (!isMendable(rejection)) return undefined;
  const { cause: kind } = rejection;
  const failures = standingFailures(verdicts).filter(({ target_fails }) => !target_fails);
  const output = kind === "check_failed" ? outputOfFailures(failures) : undefined;
  const told = telling(host, { last_attempt: { claim_id, ...rejection, output } });
  const next = await continueAgent(told, outcome, { kind });
  if (next === undefined) return undefined;
  // An agent that mends nothing, or cannot go on, is still judged by the check that it failed.
  const cause = next.failure?.cause ?? "missing_finish";
  const gaveUp = cause === "missing_finish" || cause === "engine_failed";
  return gaveUp && !hasEnded(firstClaim(host, next)) ? { ...next, failure: rejection } : next;
}

/** An agent hears of each flag once, and can undo the change or say why it is right. */
async function tellFlags(
  host: Host,
  outcome: Outcome,
  flags: Flag[],
): Promise<Outcome | undefined> {
  if (flags.every(({ detail }) => outcome.told?.some((flag) => flag.detail === detail))) return;
  const last_attempt = flaggedAttempt(host.snapshot.claims[0]!.claim_id, flags);
  const next = await continueAgent(telling(host, { last_attempt }), outcome, { kind: "flagged" });
  return next && { ...unlessIdle(host, outcome, next), told: flags };
}

/** The host, with more for the agent to read in its Claim. */
function telling(host: Host, news: Partial<ClaimView>): Host {
  const [first, ...others] = host.snapshot.claims;
  return { ...host, snapshot: { ...host.snapshot, claims: [{ ...first!, ...news }, ...others] } };
}

/** Undefined means that the agent cannot resume, or has no time or budget left. */
async function continueAgent(
  host: Host,
  { intents, used, source }: Outcome,
  reason: ContinuationReason,
): Promise<Outcome | undefined> {
  const { runtime: { clock }, launcher: { worker, resumable }, signal, meter } = host;
  const { untilMs = Infinity } = host;
  const ms = Math.min(worker.agentTimeoutMs - (used?.run_ms ?? 0), untilMs - clock.elapsed());
  if (!resumable || signal.aborted || ms <= 0 || usedUp(meter.left(0))) return undefined;
  const launch = { ...seenFrom(host, source), continuation: { reason, intents } };
  return { ...await takeTurn(launch, ms), source };
}

/** Starts or continues the agent, and waits until it has ended or `ms` have passed. */
async function takeTurn(given: Launch, ms: number): Promise<Outcome> {
  const { runtime, launcher, meter, continuation } = given;
  // The dispatch's deadline covers the other steps too, and the agent must not count on their time.
  const own = timestamp(runtime.clock.now() + ms);
  const deadline = continuation || own < given.snapshot.deadline ? own : given.snapshot.deadline;
  const launch = { ...given, snapshot: { ...given.snapshot, deadline } };
  const detail = `the agent was still running after ${launcher.worker.agentTimeoutMs / 1000} s`;
  const limit: TimeLimit = { ms, exceeded: { cause: "timeout", detail } };
  const end = await withinTime(runtime.clock, launch.signal, limit, async (signal) => {
    const end = await meter.timed(() => launcher.launch({ ...launch, signal }));
    if (signal.aborted) return { ...end, failure: signal.reason };
    return unlessConversationWasLost(launch.snapshot, end);
  }).catch((error) => failedRun(cancellationFor(error, "ran")));
  const explained = unlessToolsWereLost(launch, unlessDiskIsFull(runtime, end, "ran"));
  return { ...explained, used: meter.read(), resumable: launcher.resumable };
}

/** A resumed agent that makes no call has most likely lost its conversation, which is no fault of the Work. */
function unlessConversationWasLost({ epoch }: Snapshot, end: RunEnd): RunEnd {
  const { intents, failure } = end;
  const isOwn = (intent: unknown): boolean => (intent as Partial<Intent> | null)?.epoch === epoch;
  if (epoch === 0 || intents.some(isOwn)) return end;
  if (failure && (isModelRefusal(failure.cause) || failure.cause === "budget_spent")) return end;
  const detail = `the resumed agent made no call${failure ? `: ${failure.detail}` : ""}`;
  return { ...end, failure: { cause: "replaced", detail } };
}

/** On a full disk a program fails, and an agent cannot even record its finish, whatever they do. */
function unlessDiskIsFull({ workspaces }: Runtime, end: RunEnd, agent: Progress): RunEnd {
  const { cause = "missing_finish", detail = "the agent did not finish" } = end.failure ?? {};
  const mayExplain = ["setup_failed", "engine_failed", "missing_finish"].includes(cause);
  if (!mayExplain || !workspaces.isFull()) return end;
  return {
    ...end,
    failure: badLuck(
      `the disk of the workspaces or of temporary files is full, and ${detail}`,
      agent,
    ),
  };
}

/** An agent whose server has died cannot finish. It gives up, crashes or waits for a reply. */
function unlessToolsWereLost(launch: Launch, end: RunEnd): RunEnd {
  const { cause = "missing_finish", detail = "the agent did not finish" } = end.failure ?? {};
  const mayExplain = ["engine_failed", "missing_finish", "timeout"].includes(cause);
  if (!mayExplain || !launch.launcher.hasLostTools?.(launch)) return end;
  return { ...end, failure: badLuck(`Reprise's MCP server died, and ${detail}`, "ran") };
}

/** What the calls of an outcome add up to. */
export function stagedIn(
  snapshot: Snapshot,
  { intents, queue }: RunEnd,
): ReturnType<typeof foldIntents> {
  return foldIntents(queue ? { ...snapshot, queue } : snapshot, intents);
}

function firstClaim({ snapshot }: Host, end: RunEnd): StagedClaim {
  return stagedIn(snapshot, end).claims[0]!;
}

function hasEnded({ outcome, wait }: StagedClaim): boolean {
  return outcome !== undefined || wait?.kind === "gate";
}
