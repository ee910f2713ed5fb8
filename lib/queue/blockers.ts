/**
 * Why a Work is not running, and what would lift that. The scheduler enforces this one table and
 * every view reads it, so they cannot disagree. Work with no blocker waits only for its turn.
 *
 * A kind's `scope` says what its test reads, and so who enforces it:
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
import { isBadLuck, leftToday, leftToWork, nextDay, usedUp } from "./lifecycle/budgets.ts";
import { setbackOf } from "./lifecycle/claim.ts";
import { isLineFull, landingsOn } from "./lifecycle/landing.ts";
import {
  branchesNeededBy,
  nextStepOf,
  stageOf,
  stateOf,
  type Step,
  timerOf,
} from "./lifecycle/phases.ts";
import { hasRedTarget, openGateOf, subjectName, waitsForTarget } from "./lifecycle/waits.ts";
import { stopFor } from "./scheduler/stops.ts";
import type { State } from "./state/layer.ts";
import type { Health, Hold, Phase, RedTarget, WorkerRecord, WorkRecord } from "./state/records.ts";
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

interface KindIn<S extends Scope> {
  scope: S;
  /** What people and programs are told. The default is the name of the kind. */
  code?: string;
  stops: readonly Step[];
  remedy: Remedy;
  phase?: S extends "record" ? Phase : never;
  applies(facts: Facts[S]): boolean;
  says(facts: S extends "lane" | "record" ? Situation : Facts[S]): string;
}

type CodedKind<S extends Scope> = KindIn<S> & { code: string };
type Kind = { [S in Scope]: KindIn<S> }[Scope];

const EVERYTHING = ["agent", "landing", "resumption"] as const;
const NEW_CLAIMS = ["agent", "landing"] as const;
const AGENTS = ["agent", "resumption"] as const;

const DAY_MS = 86_400_000;

const AUTOMATIC_PAUSES = {
  engine_failures: "its engine kept failing",
  bad_key: "its key or login was refused",
  empty_account: "its account is out of credit",
};

/** Every kind of blocker. Where several apply, the first is the Work's reason. */
const KINDS = {
  gate: {
    scope: "phase",
    stops: EVERYTHING,
    remedy: "answer",
    applies: ({ state, work }) =>
      "gate_id" in work.phase && openGateOf(state, work.position) !== undefined,
    says({ state, work, now }): string {
      const { id, question, deadline } = openGateOf(state, work.position)!;
      return hasCome(deadline, now)
        ? `gate ${id} timed out at ${deadline}; the next run goes on`
        : `waits for an answer to gate ${id}: ${quote(question.replace(/\s+/g, " "))}`;
    },
  },
  lasting_bad_luck: {
    scope: "phase",
    stops: NEW_CLAIMS,
    remedy: "extend",
    applies: ({ work }) => parkedBy(work) === "bad_luck",
    says: (facts) =>
      parked(facts.work, `after a fault that did not pass: ${lastSetback(facts).detail}`),
  },
  landing_refused: {
    scope: "phase",
    stops: NEW_CLAIMS,
    remedy: "extend",
    applies: (facts) =>
      parkedBy(facts.work) === "landing" && lastSetback(facts).cause === "output_refused",
    says(facts): string {
      const { land, checkout_ref, replaces } = facts.work;
      const own = shellWord((checkout_ref ?? replaces?.checkout_ref)!.branch);
      const propose = typed(`land --into ${shellWord(land!)} --via pull-request`, facts.work);
      return `parked, not landed on ${land}: ${lastSetback(facts).detail}; if it takes only pull ` +
        `requests, run ${propose}; or else let Reprise push there or merge ` +
        `${own} yourself, then run ${typed("extend", facts.work)}`;
    },
  },
  target_moving: {
    scope: "phase",
    stops: NEW_CLAIMS,
    remedy: "extend",
    applies: (facts) =>
      parkedBy(facts.work) === "landing" && lastSetback(facts).cause === "branch_moved",
    says: ({ work }) =>
      `parked, as ${work.land} moved during ${work.setbacks?.branch_moved} landings in a row; ` +
      `at a quieter time, ${typed("extend", work)} tries again`,
  },
  landing_failed: {
    scope: "phase",
    stops: NEW_CLAIMS,
    remedy: "extend",
    applies: (facts) =>
      parkedBy(facts.work) === "landing" &&
      ["merge_conflict", "check_failed"].includes(lastSetback(facts).cause),
    says: ({ state, work }) =>
      `parked, not landed on ${work.land} after ${work.returns} returns to its agent: ` +
      `${lastSetback({ state, work }).detail}; ${typed("extend", work)} tries again`,
  },
  needs_approval: {
    scope: "record",
    stops: ["landing"],
    remedy: "approve",
    phase: { kind: "parked", cause: "approval" },
    applies: ({ work }) => work.lacks === "approval",
    says: ({ state, work }) =>
      `needs approval: ${whyUnapproved(state, work)}; ${typed("approve", work)} lets it through`,
  },
  needs_review: {
    scope: "record",
    stops: ["landing"],
    remedy: "wait",
    phase: { kind: "blocked" },
    applies: ({ work }) => work.lacks === "review",
    says({ state, work }): string {
      const review = tables.currentWork(state, work.review!);
      return `waits for its review, ${quote(review.id)} (${stateOf(review)})`;
    },
  },
  pull_request_stuck: {
    scope: "record",
    stops: ["landing"],
    remedy: "extend",
    phase: { kind: "parked", cause: "pull_request" },
    applies: ({ work }) => work.proposal?.stuck === true,
    says: ({ work }: Facts["record"]) => parked(work, `at ${pullRequestOf(work)}`),
  },
  pull_request: {
    scope: "record",
    stops: ["landing"],
    remedy: "wait",
    phase: { kind: "blocked" },
    applies: ({ work }) => work.via !== undefined && !work.proposal?.stuck,
    says: ({ work }: Facts["record"]) => `waits for ${pullRequestOf(work)}`,
  },
  work_paused: {
    scope: "record",
    stops: EVERYTHING,
    remedy: "resume_work",
    applies: ({ work }) => work.paused === true,
    says: ({ work }: Facts["record"]) => `paused; \`${resumeWork(work)}\` lifts that`,
  },

  signal: {
    scope: "phase",
    stops: NEW_CLAIMS,
    remedy: "signal",
    applies: ({ work: { phase }, now }) =>
      phase.kind === "waiting" && phase.signal !== undefined && !hasCome(phase.until, now),
    says: ({ work }) =>
      `waits for the signal ${work.awaited}${timerOf(work) ? ` until ${timerOf(work)}` : ""}`,
  },
  timer: {
    scope: "phase",
    stops: NEW_CLAIMS,
    remedy: "wait",
    applies: ({ work: { phase }, now }) =>
      phase.kind === "waiting" && !phase.signal && phase.until !== undefined && now < phase.until,
    says: ({ work }) => `waits until ${timerOf(work)}`,
  },
  bad_luck: {
    scope: "phase",
    stops: NEW_CLAIMS,
    remedy: "wait",
    applies: (facts) => isBadLuck(backsOffAfter(facts) ?? ""),
    says: (facts) =>
      `tries again at ${timerOf(facts.work)}, with no attempt spent: ${lastSetback(facts).detail}`,
  },
  backoff: {
    scope: "phase",
    stops: NEW_CLAIMS,
    remedy: "wait",
    applies: (facts) => backsOffAfter(facts) !== undefined && !isBadLuck(backsOffAfter(facts)!),
    says: (facts) => `tries again at ${timerOf(facts.work)}, after ${backsOffAfter(facts)}`,
  },

  target_red: {
    scope: "phase",
    stops: NEW_CLAIMS,
    remedy: "mend_target",
    // Work whose timer has just come is set to wait only by the next grant.
    applies: ({ state, work }) =>
      waitsForTarget(state, work) || nextStepOf(work) === "agent" && hasRedTarget(state, work),
    says: ({ state, work }) => whyTargetIsRed(tables.redTargets.get(state, work.land!)!).message,
  },
  target_checked_out: {
    scope: "phase",
    code: "branch_checked_out",
    stops: NEW_CLAIMS,
    remedy: "switch_branch",
    applies: (facts) => waitsForBranch(facts, facts.work.land),
    says: ({ work }) =>
      `cannot land while ${work.land} is checked out; switch to another branch there, ` +
      "or run `git switch --detach`, and the next `reprise run` lands it",
  },
  branch_checked_out: {
    scope: "phase",
    stops: NEW_CLAIMS,
    remedy: "switch_branch",
    applies: (facts) => waitsForBranch(facts, facts.work.target),
    says: ({ work }) => `the branch ${work.target} is checked out; switch away from it to go on`,
  },
  edge_failed: {
    scope: "phase",
    stops: NEW_CLAIMS,
    remedy: "mend_edge",
    applies: (facts) => unmetEdges(facts).some(({ hasFailed }) => hasFailed),
    says: listUnmetEdges,
  },
  edge_pending: {
    scope: "phase",
    stops: NEW_CLAIMS,
    remedy: "wait",
    applies(facts): boolean {
      const edges = unmetEdges(facts);
      return edges.length > 0 && !edges.some(({ hasFailed }) => hasFailed);
    },
    says: listUnmetEdges,
  },

  // A waiting agent whose budget runs out is replaced, and only then is its Work parked.
  activations_spent: {
    scope: "record",
    code: "budget_spent",
    stops: ["agent"],
    remedy: "extend",
    phase: { kind: "parked", cause: "budget" },
    applies: ({ work }) => work.activations >= work.budget,
    says: ({ work }) => spent(work, `${work.budget} activation${work.budget === 1 ? "" : "s"}`),
  },
  no_progress: {
    scope: "record",
    stops: ["agent"],
    remedy: "extend",
    phase: { kind: "parked", cause: "no_progress" },
    applies: ({ work }) => work.idle_yields >= (work.max_idle_yields ?? MAX_IDLE_YIELDS),
    says: ({ work }) => parked(work, `after ${work.idle_yields} yields that changed nothing`),
  },
  tokens_spent: {
    scope: "record",
    code: "budget_spent",
    stops: ["agent"],
    remedy: "extend",
    phase: { kind: "parked", cause: "tokens" },
    applies: ({ work }) => leftToWork(work).tokens === 0,
    says: ({ work }) => spent(work, `${grouped(work.max_tokens!)} tokens`),
  },
  dollars_spent: {
    scope: "record",
    code: "budget_spent",
    stops: ["agent"],
    remedy: "extend",
    phase: { kind: "parked", cause: "cost" },
    applies: ({ work }) => leftToWork(work).cost_usd === 0,
    says: ({ work }) => spent(work, dollars(work.max_cost!)),
  },

  worker_incompatible: {
    scope: "lane",
    stops: NEW_CLAIMS,
    remedy: "retry",
    applies: ({ worker, contract }) => worker.contract !== contract,
    says: ({ work }) =>
      `worker ${work.worker} has another contract now; ${typed("retry", work)} adopts it`,
  },
  worker_paused: {
    scope: "worker",
    stops: EVERYTHING,
    remedy: "resume_worker",
    applies: ({ worker }) => worker.paused === "operator",
    says: ({ worker }) => pausedWorker(worker, ""),
  },
  engine_unusable: {
    scope: "worker",
    code: "worker_paused",
    stops: AGENTS,
    remedy: "resume_worker",
    applies: ({ worker: { paused } }) => paused !== undefined && paused !== "operator",
    says: ({ worker }) =>
      pausedWorker(
        worker,
        ` because ${AUTOMATIC_PAUSES[worker.paused as keyof typeof AUTOMATIC_PAUSES]}`,
      ),
  },
  outage: {
    scope: "worker",
    code: "worker_paused",
    stops: AGENTS,
    remedy: "resume_worker",
    applies: ({ worker }) => isHeld(worker) && worker.hold!.cause === "outage",
    says: ({ worker }) => heldWorker(worker, `paused because ${AUTOMATIC_PAUSES.engine_failures}`),
  },
  usage_limit: {
    scope: "worker",
    code: "worker_held",
    stops: AGENTS,
    remedy: "resume_worker",
    applies: ({ worker }) => isHeld(worker) && worker.hold!.cause === "usage_limit",
    says({ worker }): string {
      const since = isLasting(worker.hold!) ? ` for a day or more from ${worker.hold!.since}` : "";
      return heldWorker(worker, `held${since} by a usage limit or a busy provider`);
    },
  },
  branch_busy: {
    scope: "lane",
    stops: NEW_CLAIMS,
    remedy: "wait",
    applies: (facts) => busyBranch(facts) !== undefined,
    says(facts): string {
      const branch = busyBranch(facts)!;
      const { id } = tables.workAt(facts.state, tables.branchLocks.get(facts.state, branch)!);
      return `Work ${quote(id)} holds ${branch}`;
    },
  },
  branch_landed_on: {
    scope: "lane",
    code: "branch_busy",
    stops: ["agent"],
    remedy: "wait",
    applies: ({ state, branches }) => branches.some((name) => landingsOn(state, name).length > 0),
    says: ({ state, branches }) =>
      `other Work is landing on ${branches.find((name) => landingsOn(state, name).length > 0)}`,
  },
  line_full: {
    scope: "lane",
    code: "branch_busy",
    stops: ["landing"],
    remedy: "wait",
    applies: ({ state, branches: [target] }) => isLineFull(state, target),
    says: ({ state, work: { land } }) =>
      `after a failed check, the line for ${land} is full with ${
        landingsOn(state, land).join(", ")
      }`,
  },

  grants_paused: {
    scope: "queue",
    stops: EVERYTHING,
    remedy: "resume",
    applies: ({ state }) => tables.queueOf(state).paused.grants,
    says: () => stopFor("grants_paused").message,
  },
  daily_limit: {
    scope: "queue",
    stops: AGENTS,
    remedy: "raise_limit",
    applies: ({ state, now }) => usedUp(leftToday(state, now)) !== undefined,
    says({ state, now }): string {
      const { tokens_per_day, cost_per_day } = tables.queueOf(state).policy.limits;
      const limit = usedUp(leftToday(state, now)) === "tokens"
        ? `${grouped(tokens_per_day!)} tokens`
        : dollars(cost_per_day!);
      return `the daily limit of ${limit} is reached, so no agent starts until ${nextDay(now)}; ` +
        "to go on now, raise policy.limits and run `reprise policy --apply`";
    },
  },
} satisfies Record<string, Kind>;

const ALL_KINDS = Object.entries<Kind>(KINDS).map(([code, kind]) => ({ code, ...kind }));
const BY_SCOPE = Object.groupBy(ALL_KINDS, ({ scope }) => scope) as {
  [S in Scope]: CodedKind<S>[];
};

const COMMANDS: Partial<Record<Remedy, (facts: Situation) => string>> = {
  answer({ state, work }): string {
    const { id, options, default: usual } = openGateOf(state, work.position)!;
    return commandLine("answer", id, usual ?? options[0] ?? "ANSWER");
  },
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
  const hasParkedIt = ({ phase }: Kind): number =>
    Number(phase?.kind === "parked" && phase.cause === parkedBy(work));
  return ALL_KINDS
    .filter(({ stops, remedy }) => stops.includes(step) && isAsked(remedy))
    .filter((kind) => kind.applies(facts))
    .sort((a, b) => hasParkedIt(b) - hasParkedIt(a))
    .map(({ code, says, remedy }) => (
      { code, message: says(facts), remedy, command: COMMANDS[remedy]?.(facts) }
    ));
}

/** The phase of Work whose own record keeps it from being ready. */
export function blockedPhase(work: WorkRecord): Phase | undefined {
  const step = nextStepOf({ ...work, phase: { kind: "ready" } });
  return BY_SCOPE.record.find(({ phase, stops, applies }) =>
    phase !== undefined && stops.includes(step) && applies({ work })
  )?.phase;
}

/** Whether the Work belongs in its lane. */
export function isInLine(work: WorkRecord): boolean {
  return work.phase.kind === "ready" &&
    !BY_SCOPE.record.some(({ phase, stops, applies }) =>
      phase === undefined && stops.includes(nextStepOf(work)) && applies({ work })
    );
}

/** Whether the Work in a lane may be granted. */
export function isLaneOpen(facts: Facts["lane"], step: Step): boolean {
  return !firstKind("worker", facts, step) && !firstKind("lane", facts, step);
}

/** Why a worker starts no agents, if it is paused or held. */
export function whyWorkerIsStopped(worker: WorkerRecord): Reason | undefined {
  const kind = firstKind("worker", { worker }, "agent");
  return kind && { code: kind.code, message: kind.says({ worker }) };
}

/** The same of one of a worker's several engines. */
export function whyEngineIsStopped(
  worker: WorkerRecord,
  engine: Health & ListedEngine,
): Reason | undefined {
  const { paused, pause_detail, hold, name } = engine;
  const reason = whyWorkerIsStopped({ ...worker, paused, pause_detail, hold });
  return reason && { ...reason, message: `engine ${name} of ${reason.message}` };
}

/** Why the whole queue allows no such step now, if that is so. */
export function whyQueueIsStopped(state: State, now: Timestamp, step: Step): Reason | undefined {
  const kind = firstKind("queue", { state, now }, step);
  return kind && { code: kind.code, message: kind.says({ state, now }) };
}

/** Why no agent starts for the rest of the day, whether or not grants are paused too. */
export function whyDayIsSpent(state: State, now: Timestamp): Reason | undefined {
  const { applies, says } = KINDS.daily_limit;
  return applies({ state, now })
    ? { code: "daily_limit", message: says({ state, now }) }
    : undefined;
}

/** Why Work waits for a target. */
export function whyTargetIsRed({ branch, commit, check, detail }: RedTarget): Reason {
  const message = `${branch} fails the check ${check} by itself, at ${shortId(commit)}: ` +
    `${detail}; Work goes on once it passes, and Work that is to mend it needs --allow red_target`;
  return { code: "target_red", message };
}

/** The reason that a pause gives, even while the Work's last Claim still runs. */
export function whyWorkIsPaused(work: WorkRecord): Reason {
  return { code: "work_paused", message: KINDS.work_paused.says({ work }) };
}

/** Whether a hold keeps a worker, or one of its engines, from starting an agent now. */
export function isHeld({ hold }: Pick<WorkerRecord, "hold">): boolean {
  return hold !== undefined && (hold.stage === "waiting" || hold.probe !== undefined);
}

/** Whether a hold has lasted a day, or will have when it ends. */
export function isLasting({ since, until }: Hold): boolean {
  return Date.parse(until) - Date.parse(since) >= DAY_MS;
}

function firstKind<S extends Scope>(
  scope: S,
  facts: Facts[S],
  step: Step,
): CodedKind<S> | undefined {
  return BY_SCOPE[scope].find(({ stops, applies }) => stops.includes(step) && applies(facts));
}

function hasCome(time: Timestamp | undefined, now: Timestamp): boolean {
  return time !== undefined && time <= now;
}

function parkedBy({ phase }: WorkRecord): string | undefined {
  return phase.kind === "parked" ? phase.cause : undefined;
}

function backsOffAfter({ work: { phase }, now }: Situation): string | undefined {
  return phase.kind === "backoff" && now < phase.until ? phase.cause : undefined;
}

function lastSetback(
  { state, work }: Pick<Situation, "state" | "work">,
): { cause: string; detail: string } {
  const { cause, detail = cause } = setbackOf(tables.claimById(state, work.last_claim!))!;
  return { cause, detail };
}

function busyBranch({ state, branches }: Facts["lane"]): string | undefined {
  return branches.find((branch) => branch && tables.branchLocks.get(state, branch) !== undefined);
}

function waitsForBranch({ state, work }: Situation, name: string | undefined): boolean {
  if (work.unmet === 0 || name === undefined) return false;
  const subject = subjectName({ kind: "branch", name });
  return tables.dependents.get(state, subject, work.position) !== undefined;
}

function unmetEdges({ state, work }: Situation): { text: string; hasFailed: boolean }[] {
  if (work.unmet === 0) return [];
  return tables.definitionOf(state, work).work.after.flatMap((edge) => {
    if (typeof edge === "string") {
      const other = tables.currentWork(state, edge);
      const text = `${quote(other.id)} (${stateOf(other)})`;
      return other.phase.kind === "done" ? [] : { text, hasFailed: stageOf(other) === "ended" };
    }
    const name = subjectName(edge);
    if (tables.dependents.get(state, name, work.position) === undefined) return [];
    const reading = tables.watches.get(state, name)!.state;
    return { text: `${name} (${reading})`, hasFailed: reading === "failed" };
  });
}

function listUnmetEdges(facts: Situation): string {
  return `waits for ${unmetEdges(facts).map(({ text }) => text).join(", ")}`;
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

function resumeWork({ id }: WorkRecord): string {
  return `reprise resume --work=${shellWord(id)}`;
}

function resumeWorker({ worker }: WorkerRecord): string {
  return `reprise resume --worker ${worker}`;
}

function typed(command: string, { id }: WorkRecord): string {
  return `\`${commandLine(command, id)}\``;
}

function aside(detail: string | undefined): string {
  return detail ? ` (${quote(detail)})` : "";
}

function quote(text: string): string {
  return JSON.stringify(text);
}
