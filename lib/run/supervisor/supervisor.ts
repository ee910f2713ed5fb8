import pLimit from "p-limit";
import { nameSystemError } from "../../git/faults.ts";
import type { Presence } from "../../host/presence.ts";
import type { DispatchRequest } from "../../outputs/staged.ts";
import type { Clock } from "../../protocol/clock.ts";
import { isRepriseError } from "../../protocol/errors.ts";
import { type Backoff, backoffMs, timestamp } from "../../protocol/time.ts";
import { assertNotMoved } from "../../queue/operations/rule.ts";
import type { RequestParameters } from "../../queue/request.ts";
import type { Line } from "../../queue/scheduler/pick.ts";
import type { Stop } from "../../queue/scheduler/stops.ts";
import { totalsOf } from "../../queue/state/tables.ts";
import { warn } from "../events.ts";
import { dispatch } from "../grants.ts";
import type { Launcher } from "../launchers/port.ts";
import { lineWatches } from "../line_watch.ts";
import { luckOf } from "../luck.ts";
import type { Runtime } from "../runtime.ts";
import { type AskPerson, Chores } from "./chores.ts";
import { INTERRUPTED, Jobs } from "./jobs.ts";
import { Reconciler } from "./reconciler.ts";
import { hasReadyLanding, nextDeadlines, type Survey, survey } from "./survey.ts";
import { Tasks } from "./tasks.ts";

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
/** A run waits for something that comes due this soon. */
const LINGER_MS = 60_000;

/**
 * Recovers what a crash left, then works the queue until nothing is running anywhere or due soon.
 * `launchers` is asked again now and then, and returns the same array while nothing has changed.
 */
export function supervise(
  runtime: Runtime,
  presence: Presence,
  launchers: () => Launcher[],
  options: SuperviseOptions = {},
): Promise<RunReport> {
  const inCheckSlot = pLimit(options.checkJobs ?? options.jobs ?? DEFAULT_JOBS);
  const lineOf = lineWatches(runtime);
  return new Supervisor({ ...runtime, inCheckSlot, lineOf }, presence, launchers, options)
    .run();
}

class Supervisor {
  readonly #runtime: Runtime;
  readonly #presence: Presence;
  readonly #options: SuperviseOptions;
  readonly #tasks: Tasks;
  readonly #reconciler: Reconciler;
  readonly #chores: Chores;
  readonly #jobs: Jobs;
  readonly #faults: MachineFaults;
  readonly #ending = new AbortController();
  /** Grants that workers asked for in pools that this supervisor does not serve otherwise. */
  readonly #requested: DispatchRequest[] = [];
  #isRecoveryOwed = false;
  #stops: Stop[] = [];

  constructor(
    runtime: Runtime,
    presence: Presence,
    launchers: () => Launcher[],
    options: SuperviseOptions,
  ) {
    this.#runtime = runtime;
    this.#presence = presence;
    this.#options = options;
    const { signal } = this.#ending;
    const { watch = false } = options;
    this.#faults = new MachineFaults(runtime.clock, watch);
    this.#tasks = new Tasks(
      runtime.clock,
      (error) => this.#outlasts(error, watch && !signal.aborted),
    );
    this.#jobs = new Jobs(runtime, presence.run, this.#tasks, (asked) => this.#freed(asked));
    this.#reconciler = new Reconciler(runtime, presence, this.#tasks, { launchers, signal });
    this.#chores = new Chores(runtime, this.#tasks, this.#reconciler, {
      launchers,
      ask: options.ask,
      signal,
    });
  }

  async run(): Promise<RunReport> {
    const { ledger } = this.#runtime;
    const { signal } = this.#options;
    const failures = (): Promise<number> => ledger.read((state) => totalsOf(state).failures);
    await ledger.refresh();
    const failedBefore = await failures();
    const interrupt = (): void => this.#interrupt();
    signal?.addEventListener("abort", interrupt);
    if (signal?.aborted) interrupt();
    try {
      while (!this.#ending.signal.aborted && await this.#turn());
      // An interruption has cut a pause short, so what the fault left undone gets a last try.
      if (this.#isRecoveryOwed) this.#reconciler.recover(await ledger.read(survey));
    } catch (error) {
      this.#tasks.failure ??= { error };
      // Agents may outlast an outage. After anything else, they could not publish.
      if (!isPassing(error)) interrupt();
    }
    if (this.#jobs.size === 0) this.#ending.abort(INTERRUPTED);
    await this.#tasks.finish();
    signal?.removeEventListener("abort", interrupt);
    if (this.#tasks.failure !== undefined) throw this.#tasks.failure.error;
    const interrupted = signal?.aborted ?? false;
    if (!interrupted) await this.#chores.finish(this.#stops);
    const report = { activations: this.#jobs.activations, interrupted, stops: this.#stops };
    return { ...report, failures: await failures() - failedBefore };
  }

  /** Looks at the queue, starts what can be started, and waits. Says whether to go on. */
  async #turn(): Promise<boolean> {
    const { ledger, clock, shared } = this.#runtime;
    const { watch = false, maxActivations = Infinity } = this.#options;
    if (this.#tasks.failure !== undefined) throw this.#tasks.failure.error;
    if (this.#faults.pauseMs > 0) {
      await clock.sleep(this.#faults.pauseMs, this.#ending.signal);
      return true;
    }
    const since = timestamp(clock.now());
    const head = ledger.head;
    const before = await ledger.read(survey);
    assertNotMoved(before.queue?.moved_to);
    try {
      if (before.queue !== undefined) {
        // A task that has failed since this turn began is not yet there to be recovered.
        this.#isRecoveryOwed &&= this.#faults.pauseMs > 0;
        this.#reconciler.recover(before);
        this.#jobs.stopUnwanted(before);
        await this.#chores.runDue(before);
      } else await this.#chores.fireSchedules();
      // While a request for grants is under way, no other can join the commit of the next finish.
      const mayGrant = this.#room("agent") > 0 ||
        this.#room("landing") > 0 && await ledger.read((state) => hasReadyLanding(state, since));
      if (before.queue !== undefined && mayGrant) await this.#grant(before);
      else await ledger.refresh();
    } catch (error) {
      if (!this.#outlasts(error, watch || this.#jobs.size > 0)) throw error;
    }
    if (this.#faults.pauseMs > 0) return true;

    const { dueMs, expiryMs } = await ledger.read((state) => nextDeadlines(state, since));
    // Whatever has changed since the survey deserves another look before the run ends.
    const idle = this.#tasks.size === 0 && !this.#tasks.woken;
    const quiet = idle && ledger.head === head;
    const expected = before.live.length + before.orphaned.length > 0 ||
      dueMs - clock.now() <= LINGER_MS;
    const spent = this.#jobs.activations >= maxActivations;
    if (spent ? idle : quiet && !expected && !watch) return false;
    const pollMs = this.#tasks.size === 0 && ledger.head !== head
      ? 0
      : shared
      ? REMOTE_POLL_MS
      : LOCAL_POLL_MS;
    await this.#tasks.sleep(Math.min(pollMs, Math.min(dueMs, expiryMs) - clock.now()));
    return true;
  }

  /**
   * Whether the run goes on after an error, with a warning. A watch outlasts any outage, and any run
   * a brief fault of its machine. What a task left undone is then recovered like the remains of a crash.
   */
  #outlasts(error: unknown, patient: boolean): boolean {
    const isWaitedOut = !this.#ending.signal.aborted && this.#faults.waitOut(error);
    if (!isWaitedOut && !(patient && isPassing(error))) return false;
    this.#isRecoveryOwed ||= isWaitedOut;
    warn(this.#runtime, error);
    return true;
  }

  #room(line: Line): number {
    const { jobs = DEFAULT_JOBS, checkJobs = jobs, maxActivations = Infinity } = this.#options;
    if (this.#ending.signal.aborted) return 0;
    const slots = line === "agent" ? jobs : checkJobs;
    return Math.min(slots - this.#jobs.sizeOf(line), maxActivations - this.#jobs.activations);
  }

  async #grant({ answered }: Survey): Promise<void> {
    const { pool, maxActivations } = this.#options;
    const { run } = this.#presence;
    const { launchers, contracts, landings } = this.#chores.roster;
    const hasRoom = this.#room("agent") > 0;
    const ready = new Map(
      launchers.entries().filter(([name]) => Object.hasOwn(contracts, name)),
    );
    const resume = hasRoom ? this.#reconciler.resumable(answered, ready) : [];
    const requested = hasRoom ? this.#requested.shift() : undefined;
    const id = this.#runtime.clock.nonce();
    const grants = await dispatch(this.#runtime, id, (): RequestParameters["dispatch"] => {
      const claims = Math.min(
        (maxActivations ?? Infinity) - this.#jobs.activations,
        requested?.max_claims ?? Infinity,
      );
      return {
        owner: run,
        launch: "bound",
        pools: requested ? [requested.pool] : pool === undefined ? undefined : [pool],
        max_dispatches: Math.min(this.#room("agent"), requested?.max_dispatches ?? Infinity),
        max_claims: claims === Infinity ? undefined : claims,
        workers: this.#chores.proven(),
        landings: { max_dispatches: this.#room("landing"), workers: landings.contracts },
        resume,
      };
    });
    for (const assignment of grants.assignments) {
      this.#jobs.launch(assignment, launchers.get(assignment.worker)!, this.#ending.signal);
    }
    const stops = await this.#chores.tryOut(grants.stops);
    if (requested === undefined) this.#stops = stops;
    else this.#tasks.wake();
    // A worker's request for another pool is made once, so one that a trial has delayed is made again.
    if (requested && stops.length < grants.stops.length) this.#requested.unshift(requested);
    if (this.#options.watch) this.#chores.warnOfStops(stops);
  }

  #freed(requests: DispatchRequest[]): void {
    const { pool } = this.#options;
    this.#requested.push(...requests.filter((request) => (pool ?? request.pool) !== request.pool));
    // A run that has failed waits for its agents, and for nothing else, such as an answer.
    if (this.#tasks.failure !== undefined && this.#jobs.size === 0) this.#ending.abort(INTERRUPTED);
  }

  #interrupt(): void {
    this.#ending.abort(INTERRUPTED);
    this.#jobs.stopAll();
    this.#tasks.wake();
  }
}

function isPassing(error: unknown): boolean {
  return isRepriseError(error, "remote_unreachable", "publication_timeout");
}

const PAUSES: Backoff = { firstMs: 1_000, maxMs: 60_000 };
/** A fault that comes this long after the last pause starts a new series. */
const SERIES_GAP_MS = 60_000;
/** A run that does not watch has someone waiting for it, who should hear of a fault that stays. */
const MAX_UNWATCHED_PAUSES = 2;

/**
 * The faults of its own machine that a supervisor has met lately, such as a full disk. The ledger
 * may be out of reach then, so the supervisor itself pauses, for twice as long each time.
 */
class MachineFaults {
  readonly #clock: Clock;
  readonly #watches: boolean;
  #pauses = 0;
  #untilMs = -Infinity;

  constructor(clock: Clock, watches: boolean) {
    this.#clock = clock;
    this.#watches = watches;
  }

  /** How much of the present pause is left. */
  get pauseMs(): number {
    return this.#pauses === 0 ? 0 : Math.max(0, this.#untilMs - this.#clock.elapsed());
  }

  /** Says whether the error is a fault to wait out, and if so starts a pause unless one is on. */
  waitOut(error: unknown): boolean {
    if (!isMachineFault(error)) return false;
    const nowMs = this.#clock.elapsed();
    if (nowMs < this.#untilMs) return true;
    if (nowMs > this.#untilMs + SERIES_GAP_MS) this.#pauses = 0;
    if (!this.#watches && this.#pauses === MAX_UNWATCHED_PAUSES) return false;
    this.#untilMs = nowMs + backoffMs(PAUSES, ++this.#pauses);
    return true;
  }
}

function isMachineFault(thrown: unknown): boolean {
  const error = nameSystemError(thrown);
  return isRepriseError(error, "machine_fault", "storage_full", "git_failed") &&
    luckOf(error) === "passing";
}
