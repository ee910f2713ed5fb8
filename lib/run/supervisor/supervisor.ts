/** Works a queue: it recovers, grants, runs what it was granted, and waits. @module */

import pLimit from "p-limit";
import { nameSystemError } from "../../git/faults.ts";
import type { Presence } from "../../host/presence.ts";
import type { DispatchRequest } from "../../outputs/staged.ts";
import type { Cancellation } from "../../ports/delivery.ts";
import { isRepriseError, type RepriseError } from "../../protocol/errors.ts";
import { type Backoff, backoffMs, timestamp } from "../../protocol/time.ts";
import type { Assignment, DispatchId } from "../../protocol/types/mod.ts";
import { assertNotMoved } from "../../queue/operations/rule.ts";
import type { Line } from "../../queue/scheduler/pick.ts";
import type { Stop } from "../../queue/scheduler/stops.ts";
import { totalsOf } from "../../queue/state/tables.ts";
import { requestGrants } from "../dispatches.ts";
import { warn } from "../events.ts";
import type { Slot } from "../job.ts";
import type { Launcher } from "../launchers/port.ts";
import { luckOf } from "../luck.ts";
import { runActivation } from "../pipeline.ts";
import type { Runtime } from "../runtime.ts";
import { type AskPerson, forgeChores, mirror, observe, questioner } from "./chores.ts";
import { Reconciler } from "./reconciler.ts";
import { Roster } from "./roster.ts";
import { hasReadyLanding, nextDeadlines, type Survey, survey } from "./survey.ts";
import { type Supervision, Tasks } from "./tasks.ts";

/** How to work a queue. */
export interface SuperviseOptions {
  /** How many agents run at once. The default is 4. */
  jobs?: number;
  /** How many checks run at once, and how many landings are under way. The default is `jobs`. */
  checkJobs?: number;
  /** Grants only from this pool. */
  pool?: string;
  /** Ends after starting this many activations. Zero only recovers. */
  maxActivations?: number;
  /** Keeps waiting for Work, timers, signals and answers, until the signal aborts. */
  watch?: boolean;
  /** Stops the agents and ends the run. Their Claims cost no attempt. */
  signal?: AbortSignal;
  /** Offered each open gate. The run goes on until it has answered. */
  ask?: AskPerson;
}

/** How a run ended. */
export interface RunReport {
  /** The activations that this run started or resumed. */
  activations: number;
  /** How much Work failed or ran out of attempts meanwhile, in any run. */
  failures: number;
  interrupted: boolean;
  /** Why each pool granted no more. */
  stops: Stop[];
}

const DEFAULT_JOBS = 4;
const LOCAL_POLL_MS = 100;
const REMOTE_POLL_MS = 1_000;
const LOCAL_CHORE_INTERVAL_MS = 1_000;
/** A run waits for something that comes due this soon. */
const LINGER_MS = 60_000;

const FAULT_PAUSES: Backoff = { firstMs: 1_000, maxMs: 60_000 };
/** A fault that comes this long after the last pause starts a new series. */
const SERIES_GAP_MS = 60_000;
/** A run that does not watch has someone waiting for it, who should hear of a fault that stays. */
const MAX_UNWATCHED_PAUSES = 2;

/** The reason of a signal that stops a run is the cancellation that is recorded. */
const INTERRUPTED: Cancellation = { cause: "interrupted" };

/** Recovers what a crash left, then works the queue until nothing is running anywhere or due soon. */
export function supervise(
  runtime: Runtime,
  presence: Presence,
  launchers: () => Launcher[],
  options: SuperviseOptions = {},
): Promise<RunReport> {
  const inCheckSlot = pLimit(options.checkJobs ?? options.jobs ?? DEFAULT_JOBS);
  return new Supervisor({ ...runtime, inCheckSlot }, presence, launchers, options).run();
}

class Supervisor implements Supervision {
  readonly #ending = new AbortController();
  readonly signal = this.#ending.signal;
  readonly tasks: Tasks;
  readonly #roster = new Roster();
  readonly #reconciler = new Reconciler(this);
  readonly #doForgeChores: () => Promise<void>;
  readonly #putQuestions: (() => Promise<void>) | undefined;
  /** The dispatches that take up a slot. */
  readonly #slots = new Map<DispatchId, { slot: Slot; stop: AbortController; line: Line }>();
  /** Those too that have given up their slot, and are still being verified. */
  readonly #unfinished = new Set<AbortController>();
  /** Grants that workers asked for in pools that this supervisor does not serve otherwise. */
  readonly #requested: DispatchRequest[] = [];
  readonly #warned = new Set<string>();
  /** How many pauses the latest faults of this machine have caused, and when the last one ends. */
  #pauses = { count: 0, untilMs: -Infinity };
  #isRecoveryOwed = false;
  #activations = 0;
  #stops: Stop[] = [];

  constructor(
    readonly runtime: Runtime,
    readonly presence: Presence,
    readonly launchers: () => Launcher[],
    readonly options: SuperviseOptions,
  ) {
    const { watch = false, ask } = options;
    this.tasks = new Tasks(
      runtime.clock,
      (error) => this.#outlasts(error, watch && !this.signal.aborted),
    );
    this.#doForgeChores = forgeChores(this);
    this.#putQuestions = ask && questioner(this, ask);
  }

  async run(): Promise<RunReport> {
    const { runtime, runtime: { ledger }, tasks, options: { signal } } = this;
    const failures = (): Promise<number> => ledger.read((state) => totalsOf(state).failures);
    await ledger.refresh();
    const failedBefore = await failures();
    const interrupt = (): void => {
      this.#ending.abort(INTERRUPTED);
      for (const stop of this.#unfinished) stop.abort(INTERRUPTED);
      tasks.wake();
    };
    signal?.addEventListener("abort", interrupt);
    if (signal?.aborted) interrupt();
    try {
      while (!this.signal.aborted && await this.#turn());
      // An interruption has cut a pause short, so what the fault left undone gets a last try.
      if (this.#isRecoveryOwed) this.#reconciler.recover(await ledger.read(survey));
    } catch (error) {
      tasks.failure ??= { error };
      // Agents may outlast an outage. After anything else, they could not publish.
      if (!isOutage(error)) interrupt();
    }
    if (this.#slots.size === 0) this.#ending.abort(INTERRUPTED);
    await tasks.finish().finally(() => signal?.removeEventListener("abort", interrupt));
    const interrupted = signal?.aborted ?? false;
    if (!interrupted) {
      await mirror(runtime);
      const [problem] = this.#roster.problems(this.#stops);
      if (problem !== undefined) throw problem;
    }
    const report = { activations: this.#activations, interrupted, stops: this.#stops };
    return { ...report, failures: await failures() - failedBefore };
  }

  /** Looks at the queue, starts what can be started, and waits. Says whether to go on. */
  async #turn(): Promise<boolean> {
    const { runtime: { ledger, clock, shared }, tasks } = this;
    const { watch = false } = this.options;
    if (tasks.failure !== undefined) throw tasks.failure.error;
    if (this.#pauseMs > 0) {
      await clock.sleep(this.#pauseMs, this.signal);
      return true;
    }
    const since = timestamp(clock.now());
    const head = ledger.head;
    const before = await ledger.read(survey);
    assertNotMoved(before.queue?.moved_to);
    try {
      // The start of a schedule creates the queue.
      await (before.queue === undefined ? this.#fireSchedules() : this.#attend(before));
      // While a request for grants is under way, no other can join the commit of the next finish.
      const mayGrant = this.#room("agent") > 0 ||
        this.#room("landing") > 0 && await ledger.read((state) => hasReadyLanding(state, since));
      if (before.queue !== undefined && mayGrant) await this.#grant(before);
      else await ledger.refresh();
    } catch (error) {
      if (!this.#outlasts(error, watch || this.#slots.size > 0)) throw error;
    }
    if (this.#pauseMs > 0) return true;

    const { dueMs, expiryMs } = await ledger.read((state) => nextDeadlines(state, since));
    // Whatever has changed since the survey deserves another look before the run ends.
    const idle = tasks.size === 0 && !tasks.woken;
    const quiet = idle && ledger.head === head;
    const expected = before.live.length + before.orphaned.length > 0 ||
      dueMs - clock.now() <= LINGER_MS;
    if (this.#activationsLeft <= 0 ? idle : quiet && !expected && !watch) return false;
    const hasNews = tasks.size === 0 && ledger.head !== head;
    const pollMs = hasNews ? 0 : shared ? REMOTE_POLL_MS : LOCAL_POLL_MS;
    await tasks.sleep(Math.min(pollMs, Math.min(dueMs, expiryMs) - clock.now()));
    return true;
  }

  /** Recovers what was abandoned, stops what is not wanted, and does the chores whose time has come. */
  async #attend(now: Survey): Promise<void> {
    // A task that has failed since this turn began is not yet there to be recovered.
    this.#isRecoveryOwed &&= this.#pauseMs > 0;
    this.#reconciler.recover(now);
    // Their Work was cancelled, or someone else has ended their dispatch.
    const wanted = new Set(
      now.live.filter(({ wanted }) => wanted).map(({ dispatch }) => dispatch.id),
    );
    for (const [id, { stop }] of this.#slots) if (!wanted.has(id)) stop.abort(INTERRUPTED);
    await this.#putQuestions?.();
    if (this.tasks.isDue("local", LOCAL_CHORE_INTERVAL_MS) || !this.#roster.launchers) {
      await this.#enlist();
      await this.#fireSchedules();
      await this.#reconciler.tidy(now);
      await observe(this.runtime, ["branch"]);
    }
    await this.#doForgeChores();
  }

  /** A worker file that is saved half-edited must not end a run that is under way. */
  async #enlist(): Promise<void> {
    let launchers: Launcher[];
    try {
      launchers = this.launchers();
    } catch (error) {
      if (!this.#roster.launchers || !isRepriseError(error)) throw error;
      return this.#warnOnce([error]);
    }
    await this.#roster.enlist(this.runtime, launchers);
  }

  async #fireSchedules(): Promise<void> {
    this.#warnOnce(await this.runtime.fireSchedules?.() ?? []);
  }

  #warnOnce(errors: RepriseError[]): void {
    for (const error of errors) {
      if (!this.#warned.has(error.message)) warn(this.runtime, error);
      this.#warned.add(error.message);
    }
  }

  get #activationsLeft(): number {
    return (this.options.maxActivations ?? Infinity) - this.#activations;
  }

  #room(line: Line): number {
    const { jobs = DEFAULT_JOBS, checkJobs = jobs } = this.options;
    if (this.signal.aborted) return 0;
    const taken = [...this.#slots.values()].filter((one) => one.line === line).length;
    return Math.min((line === "agent" ? jobs : checkJobs) - taken, this.#activationsLeft);
  }

  async #grant({ answered }: Survey): Promise<void> {
    const roster = this.#roster;
    const hasRoom = this.#room("agent") > 0;
    const resume = hasRoom ? this.#reconciler.resumable(answered, roster.ready("agent")) : [];
    const requested = hasRoom ? this.#requested.shift() : undefined;
    const { pool = this.options.pool, max_claims = Infinity, max_dispatches = Infinity } =
      requested ?? {};
    const grants = await requestGrants(this.runtime, () => {
      const claims = Math.min(this.#activationsLeft, max_claims);
      return {
        owner: this.presence.run,
        launch: "bound",
        pools: pool === undefined ? undefined : [pool],
        max_dispatches: Math.min(this.#room("agent"), max_dispatches),
        max_claims: claims === Infinity ? undefined : claims,
        workers: roster.contracts("agent"),
        landings: { max_dispatches: this.#room("landing"), workers: roster.contracts("landing") },
        resume,
      };
    });
    for (const assignment of grants.assignments) this.#launch(assignment);
    const stops: Stop[] = [];
    for (const stop of grants.stops) if (!await roster.dryRun(this, stop)) stops.push(stop);
    const wasDelayed = stops.length < grants.stops.length;
    if (requested === undefined) this.#stops = stops;
    // A worker's request for another pool is made once, so one that a dry run has delayed is made again.
    else if (wasDelayed) this.#requested.unshift(requested);
    if (requested || wasDelayed) this.tasks.wake();
    if (this.options.watch) this.#warnOnce(roster.problems(stops));
  }

  /** Starts a dispatch. One that comes after the end has been signalled is only given back. */
  #launch(assignment: Assignment): void {
    const { runtime, presence: { run }, tasks, options: { pool } } = this;
    const { dispatch_id, claims } = assignment;
    const launcher = this.#roster.launchers!.find(({ worker }) =>
      worker.name === assignment.worker
    )!;
    const line = claims[0]!.landing ? "landing" : "agent";
    if (line === "agent") this.#activations += claims.length;
    const stop = new AbortController();
    if (this.signal.aborted) stop.abort(INTERRUPTED);
    this.#unfinished.add(stop);
    const free = (requests: DispatchRequest[]): void => {
      if (this.#slots.delete(dispatch_id)) tasks.wake();
      this.#requested.push(
        ...requests.filter((request) => (pool ?? request.pool) !== request.pool),
      );
      // A run that has failed waits for its agents, and for nothing else, such as an answer.
      if (tasks.failure !== undefined && this.#slots.size === 0) this.#ending.abort(INTERRUPTED);
    };
    const slot = { isShared: false, free };
    this.#slots.set(dispatch_id, { slot, stop, line });
    if (this.#slots.size > 1) this.#slots.forEach((taken) => taken.slot.isShared = true);
    const job = { runtime, run, launcher, signal: stop.signal, slot };
    tasks.start(dispatch_id, () =>
      runActivation(job, assignment).finally(() => {
        this.#unfinished.delete(stop);
        free([]);
      }));
  }

  /**
   * Whether the run goes on after an error, with a warning. A watch outlasts any outage, and any run
   * a brief fault of its machine. What a task left undone is then recovered like the remains of a crash.
   */
  #outlasts(error: unknown, patient: boolean): boolean {
    const isWaitedOut = !this.signal.aborted && isMachineFault(error) && this.#pause();
    if (!isWaitedOut && !(patient && isOutage(error))) return false;
    this.#isRecoveryOwed ||= isWaitedOut;
    warn(this.runtime, error);
    return true;
  }

  /**
   * After a fault such as a full disk the ledger may be out of reach, so the supervisor itself pauses,
   * for twice as long each time. False means that it has paused enough.
   */
  #pause(): boolean {
    if (this.#pauseMs > 0) return true;
    const nowMs = this.runtime.clock.elapsed();
    const count = nowMs > this.#pauses.untilMs + SERIES_GAP_MS ? 1 : this.#pauses.count + 1;
    if (!this.options.watch && count > MAX_UNWATCHED_PAUSES) return false;
    this.#pauses = { count, untilMs: nowMs + backoffMs(FAULT_PAUSES, count) };
    return true;
  }

  get #pauseMs(): number {
    return this.#pauses.untilMs - this.runtime.clock.elapsed();
  }
}

function isOutage(error: unknown): boolean {
  return isRepriseError(error, "remote_unreachable", "publication_timeout");
}

function isMachineFault(thrown: unknown): boolean {
  const error = nameSystemError(thrown);
  return isRepriseError(error, "machine_fault", "storage_full", "git_failed") &&
    luckOf(error) === "passing";
}
