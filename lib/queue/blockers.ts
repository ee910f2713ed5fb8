/**
 * Why a Work is not running, and what would lift that. The scheduler enforces this one table and
 * every view reads it, so they cannot disagree. Work with no blocker waits only for its turn.
 *
 * A kind's scope says what its test reads, and so who enforces it:
 *
 * - `phase`: an operation has put the Work in a phase, and the kind reads that back.
 * - `record`: the Work's record alone. `readyOrParked` gives such Work the kind's `phase`. If the
 *   kind has none, the Work stays ready, and `saveWork` keeps it out of its lane.
 * - `worker` and `lane`: what all the Work of a lane shares. The lane is closed as a whole.
 * - `queue`: the queue and the time. Each grant asks.
 *
 * Only the last is asked during a pick, which therefore never passes over blocked Work. Replay asks
 * too, so a new kind must never apply to what an older format stores.
 *
 * @module
 */
import { MAX_IDLE_YIELDS } from "../protocol/limits.ts";
import { commandLine, dollars, grouped, shellWord, shortId } from "../protocol/text.ts";
import type { Digest, ListedEngine, Reason, Timestamp } from "../protocol/types/mod.ts";
import { DAY_MS, isBadLuck, leftToday, leftToWork, nextDay, usedUp } from "./lifecycle/budgets.ts";
import { setbackOf } from "./lifecycle/claim.ts";
import { isLineFull, landingsOn } from "./lifecycle/landing.ts";
import {
  branchesNeededBy,
  hasCome,
  nameOf,
  nextStepOf,
  pinOf,
  quote,
  stageOf,
  stateOf,
  type Step,
} from "./lifecycle/phases.ts";
import {
  hasRedTarget,
  openGateOf,
  subjectName,
  waitsFor,
  waitsForTarget,
} from "./lifecycle/waits.ts";
import { stopFor } from "./scheduler/stops.ts";
import type { State } from "./state/layer.ts";
import type * as records from "./state/records.ts";
import type { Phase, RedTarget, WorkerRecord, WorkRecord } from "./state/records.ts";
import * as tables from "./state/tables.ts";
import { whyUnapproved } from "./views/approval.ts";

/** What lifts a blocker. `wait` is for time or other Work, and `mend_edge` for an edge that failed. */
export type Remedy =
  | "answer"
  | "signal"
  | "approve"
  | "extend"
  | "retry"
  | "resume_work"
  | "resume_worker"
  | "resume"
  | "raise_limit"
  | "switch_branch"
  | "mend_edge"
  | "mend_target"
  | "wait";

/** One thing that keeps a Work from running. */
export interface Blocker extends Reason {
  remedy: Remedy;
  /** The remedy for a terminal, if it is one command. */
  command?: string;
}

/** All that a kind can read. */
interface Situation {
  state: State;
  now: Timestamp;
  work: WorkRecord;
  worker: WorkerRecord;
  /** The Work's contract, and the branches that its next Claim needs for itself. */
  contract: Digest;
  branches: (string | undefined)[];
}

interface Facts {
  phase: Situation;
  record: Pick<Situation, "work">;
  worker: Pick<Situation, "worker">;
  lane: Pick<Situation, "state" | "worker" | "contract" | "branches">;
  queue: Pick<Situation, "state" | "now">;
}

type Scope = keyof Facts;

/** What a kind says. A function runs only for a reader, and can read more than the scope has. */
type Words = string | ((facts: Situation) => string);

interface Kind<F = Situation> {
  scope: Scope;
  code: string;
  stops: Step[];
  remedy: Remedy;
  /** Gives words only if the kind applies. */
  test: (facts: F) => Words | undefined;
  phase?: Phase;
}

function kind<S extends Scope>(
  scope: S,
  code: string,
  stops: Step[],
  remedy: Remedy,
  test: Kind<Facts[S]>["test"],
  phase?: Phase,
): Kind {
  return { scope, code, stops, remedy, test, phase };
}

const EVERYTHING: Step[] = ["agent", "landing", "resumption"];
const NEW_CLAIMS: Step[] = ["agent", "landing"];
const AGENTS: Step[] = ["agent", "resumption"];

const AUTOMATIC_PAUSES = {
  engine_failures: "its engine kept failing",
  bad_key: "its key or login was refused",
  empty_account: "its account is out of credit",
};

/** Every kind of blocker. Where several apply, the first is the Work's reason. */
const KINDS: Kind[] = [
  kind("phase", "gate", EVERYTHING, "answer", ({ state, work, now }) => {
    const gate = "gate_id" in work.phase && openGateOf(state, work.position);
    if (!gate) return;
    const { id, question, deadline } = gate;
    if (hasCome(deadline, now)) return `gate ${id} timed out at ${deadline}; the next run goes on`;
    return `waits for an answer to gate ${id}: ${quote(question.replace(/\s+/g, " "))}`;
  }),
  kind("phase", "lasting_bad_luck", NEW_CLAIMS, "extend", ({ state, work }) => {
    if (parkedBy(work) !== "bad_luck") return;
    return parked(work, `after a fault that did not pass: ${lastSetback(state, work).detail}`);
  }),
  kind("phase", "landing_refused", NEW_CLAIMS, "extend", ({ state, work }) => {
    if (!isNotLanded(state, work, "output_refused")) return;
    const propose = typed(`land --into ${shellWord(work.land!)} --via pull-request`, work);
    return `parked, not landed on ${work.land}: ${lastSetback(state, work).detail}; if it takes ` +
      `only pull requests, run ${propose}; or else let Reprise push there or merge ` +
      `${shellWord(pinOf(work)!.branch)} yourself, then run ${typed("extend", work)}`;
  }),
  kind("phase", "target_moving", NEW_CLAIMS, "extend", ({ state, work }) => {
    if (!isNotLanded(state, work, "branch_moved")) return;
    return `parked, as ${work.land} moved during ${work.setbacks?.branch_moved} landings in a row; ` +
      `at a quieter time, ${typed("extend", work)} tries again`;
  }),
  kind("phase", "landing_failed", NEW_CLAIMS, "extend", ({ state, work }) => {
    if (!isNotLanded(state, work, "merge_conflict", "check_failed")) return;
    return `parked, not landed on ${work.land} after ${work.returns} returns to its agent: ` +
      `${lastSetback(state, work).detail}; ${typed("extend", work)} tries again`;
  }),

  kind("record", "needs_approval", ["landing"], "approve", ({ work }) => {
    if (work.lacks !== "approval") return;
    return ({ state }) =>
      `needs approval: ${whyUnapproved(state, work)}; ${typed("approve", work)} lets it through`;
  }, { kind: "parked", cause: "approval" }),
  kind("record", "needs_review", ["landing"], "wait", ({ work }) => {
    if (work.lacks !== "review") return;
    return ({ state }) =>
      `waits for its review, ${withState(tables.currentWork(state, work.review!))}`;
  }, { kind: "blocked" }),
  kind("record", "pull_request_stuck", ["landing"], "extend", ({ work }) => {
    if (work.proposal?.stuck) return parked(work, `at ${pullRequestOf(work)}`);
  }, { kind: "parked", cause: "pull_request" }),
  kind("record", "pull_request", ["landing"], "wait", ({ work }) => {
    if (work.via && !work.proposal?.stuck) return `waits for ${pullRequestOf(work)}`;
  }, { kind: "blocked" }),
  kind("record", "work_paused", EVERYTHING, "resume_work", ({ work }) => {
    if (work.paused) return whyWorkIsPaused(work).message;
  }),

  kind("phase", "signal", NEW_CLAIMS, "signal", ({ work: { phase, awaited }, now }) => {
    if (phase.kind !== "waiting" || !phase.signal || hasCome(phase.until, now)) return;
    return `waits for the signal ${awaited}${phase.until ? ` until ${phase.until}` : ""}`;
  }),
  kind("phase", "timer", NEW_CLAIMS, "wait", ({ work: { phase }, now }) => {
    if (phase.kind !== "waiting" || phase.signal) return;
    if (phase.until && now < phase.until) return `waits until ${phase.until}`;
  }),
  kind("phase", "bad_luck", NEW_CLAIMS, "wait", ({ state, work, now }) => {
    const { phase } = work;
    if (phase.kind !== "backoff" || phase.until <= now || !isBadLuck(phase.cause)) return;
    const { detail } = lastSetback(state, work);
    return `tries again at ${phase.until}, with no attempt spent: ${detail}`;
  }),
  kind("phase", "backoff", NEW_CLAIMS, "wait", ({ work: { phase }, now }) => {
    if (phase.kind !== "backoff" || phase.until <= now || isBadLuck(phase.cause)) return;
    return `tries again at ${phase.until}, after ${phase.cause}`;
  }),
  kind("phase", "target_red", NEW_CLAIMS, "mend_target", ({ state, work }) => {
    // Work whose timer has just come is set to wait only by the next grant.
    if (waitsForTarget(state, work) || nextStepOf(work) === "agent" && hasRedTarget(state, work)) {
      return whyTargetIsRed(tables.redTargets.get(state, work.land!)!).message;
    }
  }),
  kind("phase", "branch_checked_out", NEW_CLAIMS, "switch_branch", ({ state, work }) => {
    if (!waitsForBranch(state, work, work.land)) return;
    return `cannot land while ${work.land} is checked out; switch to another branch there, ` +
      "or run `git switch --detach`, and the next `reprise run` lands it";
  }),
  kind("phase", "branch_checked_out", NEW_CLAIMS, "switch_branch", ({ state, work }) => {
    if (!waitsForBranch(state, work, work.target)) return;
    return `the branch ${work.target} is checked out; switch away from it to go on`;
  }),
  kind("phase", "edge_failed", NEW_CLAIMS, "mend_edge", (facts) => unmetEdges(facts).failed),
  kind("phase", "edge_pending", NEW_CLAIMS, "wait", (facts) => unmetEdges(facts).pending),

  // A waiting agent whose budget runs out is replaced, and only then is its Work parked.
  kind("record", "budget_spent", ["agent"], "extend", ({ work }) => {
    if (work.activations < work.budget) return;
    return spent(work, `${work.budget} activation${work.budget === 1 ? "" : "s"}`);
  }, { kind: "parked", cause: "budget" }),
  kind("record", "no_progress", ["agent"], "extend", ({ work }) => {
    if (work.idle_yields < (work.max_idle_yields ?? MAX_IDLE_YIELDS)) return;
    return parked(work, `after ${work.idle_yields} yields that changed nothing`);
  }, { kind: "parked", cause: "no_progress" }),
  kind("record", "budget_spent", ["agent"], "extend", ({ work }) => {
    if (leftToWork(work).tokens === 0) return spent(work, `${grouped(work.max_tokens!)} tokens`);
  }, { kind: "parked", cause: "tokens" }),
  kind("record", "budget_spent", ["agent"], "extend", ({ work }) => {
    if (leftToWork(work).cost_usd === 0) return spent(work, dollars(work.max_cost!));
  }, { kind: "parked", cause: "cost" }),

  kind("lane", "worker_incompatible", NEW_CLAIMS, "retry", ({ worker, contract }) => {
    if (worker.contract === contract) return;
    return ({ work }) =>
      `worker ${work.worker} has another contract now; ${typed("retry", work)} adopts it`;
  }),
  kind("worker", "worker_paused", EVERYTHING, "resume_worker", ({ worker }) => {
    if (worker.paused === "operator") return pausedWorker(worker, "");
  }),
  kind("worker", "worker_paused", AGENTS, "resume_worker", ({ worker }) => {
    if (worker.paused === undefined || worker.paused === "operator") return;
    return pausedWorker(worker, ` because ${AUTOMATIC_PAUSES[worker.paused]}`);
  }),
  kind("worker", "worker_paused", AGENTS, "resume_worker", ({ worker }) => {
    if (!isHeld(worker) || worker.hold!.cause !== "outage") return;
    return heldWorker(worker, `paused because ${AUTOMATIC_PAUSES.engine_failures}`);
  }),
  kind("worker", "worker_held", AGENTS, "resume_worker", ({ worker }) => {
    if (!isHeld(worker) || worker.hold!.cause !== "usage_limit") return;
    const since = isLasting(worker.hold!) ? ` for a day or more from ${worker.hold!.since}` : "";
    return heldWorker(worker, `held${since} by a usage limit or a busy provider`);
  }),
  kind("lane", "branch_busy", NEW_CLAIMS, "wait", ({ state, branches }) => {
    for (const branch of branches) {
      const holder = branch && tables.branchLocks.get(state, branch);
      if (holder) return () => `${nameOf(tables.workAt(state, holder))} holds ${branch}`;
    }
  }),
  kind("lane", "branch_busy", ["agent"], "wait", ({ state, branches }) => {
    const target = branches.find((name) => landingsOn(state, name).length > 0);
    if (target) return `other Work is landing on ${target}`;
  }),
  kind("lane", "branch_busy", ["landing"], "wait", ({ state, branches: [target] }) => {
    if (!isLineFull(state, target)) return;
    const landings = landingsOn(state, target).join(", ");
    return `after a failed check, the line for ${target} is full with ${landings}`;
  }),

  kind("queue", "grants_paused", EVERYTHING, "resume", ({ state }) => {
    if (tables.queueOf(state).paused.grants) return stopFor("grants_paused").message;
  }),
  kind("queue", "daily_limit", AGENTS, "raise_limit", ({ state, now }) => {
    return whyDayIsSpent(state, now)?.message;
  }),
];

const BY_SCOPE = Object.groupBy(KINDS, ({ scope }) => scope) as { [S in Scope]: Kind<Facts[S]>[] };

const COMMANDS: Partial<Record<Remedy, (facts: Situation) => string>> = {
  answer: ({ state, work }) => answerGate(openGateOf(state, work.position)!),
  signal: ({ work }) => commandLine("signal", work.id, work.awaited!),
  approve: ({ work }) => commandLine("approve", work.id),
  extend: ({ work }) => commandLine("extend", work.id),
  retry: ({ work }) => commandLine("retry", work.id),
  resume_work: ({ work }) => resumeWork(work),
  resume_worker: ({ worker }) => resumeWorker(worker),
  resume: () => "reprise resume",
  switch_branch: () => "git switch --detach",
};

/**
 * All that keeps a Work from its next step, the foremost first. Work that is running or has ended has
 * none. Asking only for some remedies spares the reading that the other kinds need.
 */
export function blockers(
  state: State,
  work: WorkRecord,
  now: Timestamp,
  isAsked: (remedy: Remedy) => boolean = () => true,
): Blocker[] {
  if (stageOf(work) !== "idle" && work.phase.kind !== "suspended") return [];
  const step = nextStepOf(work);
  const worker = tables.workerByName(state, work.worker);
  const { contract } = work;
  const facts = { state, now, work, worker, contract, branches: branchesNeededBy(work) };
  const found: Blocker[] = [];
  for (const { code, stops, remedy, test, phase } of KINDS) {
    const words = stops.includes(step) && isAsked(remedy) && test(facts);
    if (!words) continue;
    const message = typeof words === "string" ? words : words(facts);
    const blocker = { code, message, remedy, command: COMMANDS[remedy]?.(facts) };
    if (phase?.kind === "parked" && phase.cause === parkedBy(work)) found.unshift(blocker);
    else found.push(blocker);
  }
  return found;
}

/** The phase of Work whose own record keeps it from being ready. */
export function blockedPhase(work: WorkRecord): Phase | undefined {
  const step = nextStepOf({ ...work, phase: { kind: "ready" } });
  return BY_SCOPE.record.find((kind) => kind.phase && applies(kind, { work }, step))?.phase;
}

/** Whether the Work belongs in its lane. */
export function isInLine(work: WorkRecord): boolean {
  return work.phase.kind === "ready" &&
    !BY_SCOPE.record.some((kind) => !kind.phase && applies(kind, { work }, nextStepOf(work)));
}

/** Whether the Work in a lane may be granted. */
export function isLaneOpen(facts: Facts["lane"], step: Step): boolean {
  const closes = (kind: Kind<Facts["lane"]>): boolean => applies(kind, facts, step);
  return !BY_SCOPE.worker.some(closes) && !BY_SCOPE.lane.some(closes);
}

/** Why a worker starts no agents, if it is paused or held. */
export function whyWorkerIsStopped(worker: WorkerRecord): Reason | undefined {
  return firstReason(BY_SCOPE.worker, { worker }, "agent");
}

export function whyEngineIsStopped(
  worker: WorkerRecord,
  { paused, pause_detail, hold, name }: records.Health & ListedEngine,
): Reason | undefined {
  const reason = whyWorkerIsStopped({ ...worker, paused, pause_detail, hold });
  return reason && { ...reason, message: `engine ${name} of ${reason.message}` };
}

/** Why the whole queue allows no such step now, if that is so. */
export function whyQueueIsStopped(state: State, now: Timestamp, step: Step): Reason | undefined {
  return firstReason(BY_SCOPE.queue, { state, now }, step);
}

/** Why no agent starts for the rest of the day, whether or not grants are paused too. */
export function whyDayIsSpent(state: State, now: Timestamp): Reason | undefined {
  const part = usedUp(leftToday(state, now));
  if (part === undefined) return undefined;
  const { tokens_per_day, cost_per_day } = tables.queueOf(state).policy.limits;
  const limit = part === "tokens" ? `${grouped(tokens_per_day!)} tokens` : dollars(cost_per_day!);
  const message = `the daily limit of ${limit} is reached, so no agent starts until ` +
    `${nextDay(now)}; to go on now, raise policy.limits and run \`reprise policy --apply\``;
  return { code: "daily_limit", message };
}

export function whyTargetIsRed({ branch, commit, check, detail }: RedTarget): Reason {
  const message = `${branch} fails the check ${check} by itself, at ${shortId(commit)}: ` +
    `${detail}; Work goes on once it passes, and Work that is to mend it needs --allow red_target`;
  return { code: "target_red", message };
}

/** The reason that a pause gives, even while the Work's last Claim still runs. */
export function whyWorkIsPaused(work: WorkRecord): Reason {
  return { code: "work_paused", message: `paused; \`${resumeWork(work)}\` lifts that` };
}

/** Whether a hold keeps a worker, or one of its engines, from starting an agent now. */
export function isHeld({ hold }: Pick<WorkerRecord, "hold">): boolean {
  return hold !== undefined && (hold.stage === "waiting" || hold.probe !== undefined);
}

/** Whether a hold has lasted a day, or will have when it ends. */
export function isLasting({ since, until }: records.Hold): boolean {
  return Date.parse(until) - Date.parse(since) >= DAY_MS;
}

function applies<F>({ stops, test }: Kind<F>, facts: F, step: Step): boolean {
  return stops.includes(step) && test(facts) !== undefined;
}

/** The kinds of a worker and of the queue read only their scope, so they give plain text. */
function firstReason<F>(kinds: Kind<F>[], facts: F, step: Step): Reason | undefined {
  const kind = kinds.find((kind) => applies(kind, facts, step));
  return kind && { code: kind.code, message: kind.test(facts) as string };
}

function parkedBy({ phase }: WorkRecord): string | undefined {
  return phase.kind === "parked" ? phase.cause : undefined;
}

function isNotLanded(state: State, work: WorkRecord, ...causes: string[]): boolean {
  return parkedBy(work) === "landing" && causes.includes(lastSetback(state, work).cause);
}

function lastSetback(state: State, work: WorkRecord): { cause: string; detail: string } {
  const { cause, detail = cause } = setbackOf(tables.claimById(state, work.last_claim!))!;
  return { cause, detail };
}

function waitsForBranch(state: State, work: WorkRecord, name: string | undefined): boolean {
  return name !== undefined && waitsFor(state, work, subjectName({ kind: "branch", name }));
}

/** The edges that a Work waits for, in words. They count as `failed` if one of them has. */
function unmetEdges({ state, work }: Situation): { failed?: string; pending?: string } {
  if (work.unmet === 0) return {};
  const edges = tables.definitionOf(state, work).work.after.flatMap((edge) => {
    if (typeof edge === "string") {
      const other = tables.currentWork(state, edge);
      if (other.phase.kind === "done") return [];
      return { text: withState(other), hasFailed: stageOf(other) === "ended" };
    }
    const name = subjectName(edge);
    if (!waitsFor(state, work, name)) return [];
    const reading = tables.watches.get(state, name)!.state;
    return { text: `${name} (${reading})`, hasFailed: reading === "failed" };
  });
  if (edges.length === 0) return {};
  const words = `waits for ${edges.map(({ text }) => text).join(", ")}`;
  return edges.some(({ hasFailed }) => hasFailed) ? { failed: words } : { pending: words };
}

function withState(work: WorkRecord): string {
  return `${quote(work.id)} (${stateOf(work)})`;
}

function pullRequestOf({ proposal }: WorkRecord): string {
  const { pull, detail = "the next run proposes its last commit" } = proposal ?? {};
  return `its pull request${pull ? ` #${pull.number}` : ""}: ${detail}`;
}

function parked(work: WorkRecord, why: string): string {
  return `parked ${why}; ${typed("extend", work)} lets it go on`;
}

function spent(work: WorkRecord, budget: string): string {
  return parked(work, `with its budget of ${budget} used up`);
}

function pausedWorker(worker: WorkerRecord, why: string): string {
  return `worker ${worker.worker} is paused${why}${aside(worker.pause_detail)}; ` +
    `\`${resumeWorker(worker)}\` lifts that`;
}

function heldWorker(worker: WorkerRecord, how: string): string {
  const { detail, probe, stated, until } = worker.hold!;
  const outlook = probe !== undefined
    ? "one Work is trying again now"
    : `${stated ? "it goes on" : "one Work tries again"} at ${until}`;
  return `worker ${worker.worker} is ${how}${aside(detail)}; ${outlook}, ` +
    `and \`${resumeWorker(worker)}\` ends the wait`;
}

export function answerGate({ id, options, default: usual }: records.GateRecord): string {
  return commandLine("answer", id, usual ?? options[0] ?? "ANSWER");
}

export function resumeWork({ id }: WorkRecord): string {
  return `reprise resume --work=${shellWord(id)}`;
}

export function resumeWorker({ worker }: WorkerRecord): string {
  return `reprise resume --worker ${worker}`;
}

function typed(command: string, { id }: WorkRecord): string {
  return `\`${commandLine(command, id)}\``;
}

function aside(detail: string | undefined): string {
  return detail ? ` (${quote(detail)})` : "";
}
