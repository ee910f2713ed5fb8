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
import { reviewedRange } from "../workers/prompt/paragraphs.ts";
import type { ContinuationReason } from "../workers/prompt/with_tools.ts";
import { type Checked, type Host, type Outcome, runSetup, withinTime } from "./job.ts";
import { failedRun, type RunEnd } from "./launchers/port.ts";
import { badLuck, cancellationFor, Cancelled, type Progress } from "./luck.ts";

/** A reviewer reads the rest of a longer patch in its checkout. */
const MAX_REVIEW_DIFF_CHARS = 60_000;

/** Prepares the workspace, and gives the agent its first turn. */
export async function runAgent(host: Host): Promise<Outcome> {
  const { launcher, signal } = host;
  let source: CommitSource | undefined;
  let reviewing: ReviewView | undefined;
  try {
    const checkout = await checkOut(host);
    source = checkout && { kind: "checkout", checkout };
    signal.throwIfAborted();
    reviewing = await withDiff(seenFrom(host, source));
    await setUp(seenFrom(host, source));
  } catch (error) {
    const failure = signal.aborted ? signal.reason : cancellationFor(error, "not_started");
    return { ...unlessMachineFailed(host, failedRun(failure), "not_started"), source };
  }
  const briefed = reviewing ? telling(host, { reviewing }) : host;
  const turn = await takeTurn(seenFrom(briefed, source), launcher.worker.agentTimeoutMs);
  const first = { ...turn, source };
  // Coding agents often end their turn a step too soon, and one reminder is enough to mend that.
  const reason = launcher.reminder?.(seenFrom(host, source), first);
  const next = reason && await continueAgent(host, first, reason);
  return next === undefined ? first : unlessIdle(host, first, next);
}

async function checkOut(host: Host): Promise<CheckoutView | undefined> {
  const { runtime: { branches, workspaces }, launcher: { worker }, plan: { started } } = host;
  if (started === undefined) return undefined;
  const workspace = host.workspace();
  if (host.snapshot.epoch > 0) return workspace.checkout;
  const checkout = await branches.checkOut(started, worker, pathsOf(workspace).work);
  if (checkout === undefined) {
    const detail = `The branch "${started.start.branch}" moved after activation`;
    throw new Cancelled({ cause: "branch_moved", detail });
  }
  workspaces.save(Object.assign(workspace, { checkout }));
  if (worker.localFiles !== undefined) workspaces.supply(worker.localFiles, checkout.path);
  return checkout;
}

/** What a review is to judge, with its patch. A shallow checkout may lack the history to make one. */
async function withDiff(host: Host): Promise<ReviewView | undefined> {
  const { claims, checkout, epoch } = host.snapshot;
  const { reviewing } = claims[0]!;
  const range = reviewedRange(checkout);
  if (reviewing === undefined || range === undefined || epoch > 0) return reviewing;
  const dir = pathsOf(host.workspace()).work;
  const file = join(dir, ".git", "review.diff");
  const command = ["git", "diff", "--no-color", "--no-ext-diff", `--output=${file}`, range];
  if (await host.runtime.programs.run(host, { command, dir })) return reviewing;
  return { ...reviewing, diff: shortened(Deno.readTextFileSync(file), MAX_REVIEW_DIFF_CHARS) };
}

/** No process waits at a gate, so a `setup` that started a server is run again after one. */
async function setUp(host: Host): Promise<void> {
  const purpose = host.snapshot.epoch === 0 ? "agent" : "resume";
  if (host.launcher.worker.setup === undefined) return;
  if (purpose === "resume" && !host.workspace().needsServices) return;
  const failure = await runSetup(host, { dir: pathsOf(host.workspace()).work, purpose });
  if (failure !== undefined) throw new Cancelled(failure);
}

/** The host, with a snapshot that describes the agent's own checkout. */
function seenFrom(host: Host, source: CommitSource | undefined): Host {
  if (source?.kind !== "checkout") return host;
  return { ...host, snapshot: { ...host.snapshot, checkout: source.checkout } };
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
  { verdicts, rejection, flags }: Checked = { verdicts: [] },
): Promise<Outcome | undefined> {
  const { claim_id, allow } = host.snapshot.claims[0]!;
  if (rejection === undefined) return await tellFlags(host, outcome, standingFlags(flags, allow));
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
  const leftMs = (host.untilMs ?? Infinity) - clock.elapsed();
  const ms = Math.min(worker.agentTimeoutMs - (used?.run_ms ?? 0), leftMs);
  if (!resumable || signal.aborted || ms <= 0 || usedUp(meter.left(0))) return undefined;
  const launch = { ...seenFrom(host, source), continuation: { reason, intents } };
  return { ...await takeTurn(launch, ms), source };
}

/** Starts or continues the agent, and waits until it has ended or `ms` have passed. */
async function takeTurn(host: Host, ms: number): Promise<Outcome> {
  const { runtime, launcher, snapshot, meter, continuation } = host;
  // The dispatch's deadline covers the other steps too, and the agent must not count on their time.
  const own = timestamp(runtime.clock.now() + ms);
  const deadline = continuation || own < snapshot.deadline ? own : snapshot.deadline;
  const detail = `the agent was still running after ${launcher.worker.agentTimeoutMs / 1000} s`;
  const told = { ...host, snapshot: { ...snapshot, deadline } };
  using launch = withinTime(told, ms, { cause: "timeout", detail });
  const { signal } = launch;
  const end = await meter.timed(() => launcher.launch(launch)).then(
    (end) => signal.aborted ? { ...end, failure: signal.reason } : unlessForgotten(snapshot, end),
    (error) => failedRun(cancellationFor(error, "ran")),
  );
  const explained = unlessMachineFailed(host, end, "ran");
  return { ...explained, used: meter.read(), resumable: launcher.resumable };
}

/** A resumed agent that makes no call has most likely lost its conversation, which is no fault of the Work. */
function unlessForgotten({ epoch }: Snapshot, end: RunEnd): RunEnd {
  const { intents, failure } = end;
  const isOwn = (intent: unknown): boolean => (intent as Partial<Intent> | null)?.epoch === epoch;
  if (epoch === 0 || intents.some(isOwn)) return end;
  if (failure && (isModelRefusal(failure.cause) || failure.cause === "budget_spent")) return end;
  const detail = `the resumed agent made no call${failure ? `: ${failure.detail}` : ""}`;
  return { ...end, failure: { cause: "replaced", detail } };
}

/** Puts a failure down to bad luck, if a fault of the machine explains it. */
function unlessMachineFailed(host: Host, end: RunEnd, agent: Progress): RunEnd {
  const { cause = "missing_finish", detail = "the agent did not finish" } = end.failure ?? {};
  const isStuck = cause === "engine_failed" || cause === "missing_finish";
  const blaming = (fault: string): RunEnd => ({
    ...end,
    failure: badLuck(`${fault}, and ${detail}`, agent),
  });
  // On a full disk a program fails, and an agent cannot even record its finish, whatever they do.
  if ((isStuck || cause === "setup_failed") && host.runtime.workspaces.isFull()) {
    return blaming("the disk of the workspaces or of temporary files is full");
  }
  // An agent whose server has died cannot finish. It gives up, crashes or waits for a reply.
  const mayLackTools = agent === "ran" && (isStuck || cause === "timeout");
  return mayLackTools && host.launcher.hasLostTools?.(host)
    ? blaming("Reprise's MCP server died")
    : end;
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
