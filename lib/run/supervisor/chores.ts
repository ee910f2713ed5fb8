import { isRepriseError, RepriseError } from "../../protocol/errors.ts";
import { timestamp } from "../../protocol/time.ts";
import type { Operation, Subject } from "../../protocol/types/mod.ts";
import { isRetryDue } from "../../queue/operations/observation.ts";
import type { Stop } from "../../queue/scheduler/stops.ts";
import { proposed, redTargets, watches, workAt } from "../../queue/state/tables.ts";
import { type GateView, listOpenGates } from "../../queue/views/gates.ts";
import { warn } from "../events.ts";
import type { Launcher } from "../launchers/port.ts";
import { actorOf, type Runtime } from "../runtime.ts";
import type { Reconciler } from "./reconciler.ts";
import { emptyRoster, enlist, type Roster } from "./roster.ts";
import type { Survey } from "./survey.ts";
import type { Tasks } from "./tasks.ts";

const LOCAL_CHORE_INTERVAL_MS = 1_000;
/** A forge limits requests by the hour. */
const FORGE_CHORE_INTERVAL_MS = 30_000;

/** A worker whose program would not start is tried again after this long. */
const TRIAL_INTERVAL_MS = 60_000;

/** What a supervisor does now and then, apart from granting and recovering. */
export class Chores {
  /** The workers, as last deployed. */
  roster: Roster = emptyRoster();
  readonly #runtime: Runtime;
  readonly #tasks: Tasks;
  readonly #reconciler: Reconciler;
  readonly #launchers: () => Launcher[];
  readonly #putQuestions: (() => Promise<void>) | undefined;
  readonly #lastRun = new Map<string, number>();
  readonly #warned = new Set<string>();
  /** What came of trying out each revision of a worker. */
  readonly #trials = new Map<string, RepriseError | "passed">();
  readonly #signal: AbortSignal;
  #followed = new Set<string>();
  #enlisted: Launcher[] | undefined;

  constructor(
    runtime: Runtime,
    tasks: Tasks,
    reconciler: Reconciler,
    { launchers, ask, signal }: { launchers(): Launcher[]; ask?: AskPerson; signal: AbortSignal },
  ) {
    this.#runtime = runtime;
    this.#tasks = tasks;
    this.#reconciler = reconciler;
    this.#launchers = launchers;
    this.#signal = signal;
    this.#putQuestions = ask && questioner(runtime, tasks, ask, signal);
  }

  /** Does the chores whose time has come. The first call does them all. */
  async runDue(survey: Survey): Promise<void> {
    const runtime = this.#runtime;
    await this.#putQuestions?.();
    if (this.#isDue("local", LOCAL_CHORE_INTERVAL_MS) || this.#enlisted === undefined) {
      await this.#enlist();
      await this.fireSchedules();
      await this.#reconciler.tidy(survey);
      await observe(runtime, ["branch"]);
    }
    if (runtime.forge !== undefined && this.#isDue("forge", FORGE_CHORE_INTERVAL_MS)) {
      this.#tasks.start("forge", async () => {
        await observe(runtime, ["issue", "pull_request"]);
        await mirror(runtime);
      });
    }
    await this.#followPullRequests();
  }

  /** A new return is proposed at once, since the run may be about to end. */
  async #followPullRequests(): Promise<void> {
    const runtime = this.#runtime;
    if (this.#tasks.has("pull requests")) return;
    const returns = await runtime.ledger.read((state) =>
      Array.from(proposed.values(state), (position) => {
        const { returned, lacks, phase } = workAt(state, position);
        return `${position} ${returned} ${lacks} ${["done", "cancelled"].includes(phase.kind)}`;
      })
    );
    const isNew = returns.some((one) => !this.#followed.has(one));
    if (returns.length === 0 || !this.#isDue("pull requests", FORGE_CHORE_INTERVAL_MS) && !isNew) {
      return;
    }
    this.#followed = new Set(returns);
    this.#tasks.start("pull requests", async () => await runtime.followPullRequests?.());
  }

  /** This chore alone needs no queue, since the start of a schedule creates one. */
  async fireSchedules(): Promise<void> {
    for (const refusal of await this.#runtime.fireSchedules?.() ?? []) this.#warnOnce(refusal);
  }

  /** The contracts of the workers that may be granted agents: they are ready, and have been tried out. */
  proven(): Roster["contracts"] {
    const { contracts, launchers } = this.roster;
    return Object.fromEntries(
      Object.entries(contracts).filter(([name]) => {
        const { tryOut, worker } = launchers.get(name)!;
        return !tryOut || this.#trials.get(worker.deployment.revision) === "passed";
      }),
    );
  }

  /** Tries out the workers that a grant has stopped at. Returns the stops that still hold. */
  async tryOut(stops: Stop[]): Promise<Stop[]> {
    const left: Stop[] = [];
    for (const stop of stops) {
      const { contracts, launchers } = this.roster;
      const { worker: name = "", landing } = stop;
      const launcher = !landing && Object.hasOwn(contracts, name) ? launchers.get(name) : undefined;
      const revision = launcher?.worker.deployment.revision ?? "";
      const isDue = launcher?.tryOut && this.#trials.get(revision) !== "passed" &&
        this.#isDue(revision, TRIAL_INTERVAL_MS);
      if (isDue) this.#trials.set(revision, await launcher.tryOut!(this.#signal) ?? "passed");
      if (isDue && this.#trials.get(revision) === "passed") this.#tasks.wake();
      else left.push(stop);
    }
    return left;
  }

  /** Leaves the Issues up to date, and fails if the run ended at Work that it could not launch. */
  async finish(stops: Stop[]): Promise<void> {
    await mirror(this.#runtime);
    const [problem] = this.#problems(stops);
    if (problem !== undefined) throw problem;
  }

  /** Says once what keeps a watching run from launching the next Work. */
  warnOfStops(stops: Stop[]): void {
    for (const problem of this.#problems(stops)) this.#warnOnce(problem);
  }

  #problems(stops: Stop[]): RepriseError[] {
    const { roster } = this;
    return stops.flatMap(({ pool, message, worker, landing }) => {
      if (worker === undefined) return [];
      const trial = this.#trials.get(
        roster.launchers.get(worker)?.worker.deployment.revision ?? "",
      );
      if (trial instanceof RepriseError && !landing) return trial;
      // A worker that is here and still cannot run was deployed anew since it was enlisted.
      const code = roster.launchers.has(worker) ? "contract_changed" : "worker_unknown";
      return (landing ? roster.landings : roster).problems.get(worker) ??
        new RepriseError(code, `In pool ${pool}, ${message}`);
    });
  }

  /** A worker file that is saved half-edited must not end a run that is under way. */
  async #enlist(): Promise<void> {
    let launchers: Launcher[];
    try {
      launchers = this.#launchers();
    } catch (error) {
      if (this.#enlisted === undefined || !(error instanceof RepriseError)) throw error;
      return this.#warnOnce(error);
    }
    if (launchers === this.#enlisted && this.roster.problems.size === 0) return;
    this.roster = await enlist(this.#runtime, launchers);
    this.#enlisted = launchers;
  }

  #warnOnce(error: RepriseError): void {
    if (!this.#warned.has(error.message)) warn(this.#runtime, error);
    this.#warned.add(error.message);
  }

  #isDue(chore: string, intervalMs: number): boolean {
    const now = this.#runtime.clock.elapsed();
    if (now - (this.#lastRun.get(chore) ?? -Infinity) < intervalMs) return false;
    this.#lastRun.set(chore, now);
    return true;
  }
}

/** Reads what Work waits for outside the ledger, and records whatever has changed. */
export async function observe(runtime: Runtime, kinds: Subject["kind"][]): Promise<boolean> {
  const { ledger, branches, forge, clock } = runtime;
  const operations: Operation[] = kinds.includes("branch") ? await dueRetries(runtime) : [];
  const watched = await ledger.read((state) => watches.values(state).toArray());
  for (const { subject, state: before } of watched) {
    if (!kinds.includes(subject.kind)) continue;
    const state = subject.kind === "branch"
      ? await branches.isFree(subject.name).catch(unreadable) ? "ready" : before
      : await forge?.observe(subject) ?? "unknown";
    if (state !== before) operations.push({ type: "Observation", subject, state });
  }
  if (operations.length === 0) return false;
  const actor = actorOf(runtime, "reconciler");
  await ledger.request({ id: clock.nonce(), actor, kind: "apply", parameters: { operations } });
  return true;
}

/** The red targets that have moved, or whose pause is over. */
async function dueRetries({ ledger, branches, clock }: Runtime): Promise<Operation[]> {
  const operations: Operation[] = [];
  for (const red of await ledger.read((state) => redTargets.values(state).toArray())) {
    const tip = await branches.tipOf(red.branch).catch(unreadable);
    if (tip === false) continue;
    const isDue = await ledger.read((state) => isRetryDue(state, red, tip, timestamp(clock.now())));
    if (isDue) operations.push({ type: "TargetRetry", branch: red.branch, tip });
  }
  return operations;
}

/** A branch that cannot be read stays as it was, and is read again the next time. */
function unreadable(error: unknown): false {
  if (isRepriseError(error, "remote_unreachable")) return false;
  throw error;
}

/** Brings backing Issues in line with the ledger. Nothing that goes wrong there stops the queue. */
export async function mirror({ forge, ledger, emit }: Runtime): Promise<void> {
  const { warnings = [] } = await forge?.mirror(ledger) ?? {};
  for (const message of warnings) emit({ type: "warning", message });
}

/** Puts a question to someone. The signal aborts if the gate closes meanwhile. Undefined leaves it open. */
export type AskPerson = (gate: GateView, signal: AbortSignal) => Promise<string | undefined>;

/** Returns a step that puts each open gate to a person, once, and one at a time. */
function questioner(
  runtime: Runtime,
  tasks: Tasks,
  ask: AskPerson,
  interrupt: AbortSignal,
): () => Promise<void> {
  const { ledger, clock } = runtime;
  const offered = new Set<string>();
  let current: { gate_id: string; closed: AbortController } | undefined;
  return async () => {
    const open = await ledger.read(listOpenGates);
    if (tasks.has("question")) {
      if (!open.some(({ gate_id }) => gate_id === current?.gate_id)) current?.closed.abort();
      return;
    }
    const gate = open.find(({ gate_id }) => !offered.has(gate_id));
    if (gate === undefined) return;
    const { gate_id } = gate;
    offered.add(gate_id);
    const { closed } = current = { gate_id, closed: new AbortController() };
    tasks.start("question", async () => {
      const option = await ask(gate, AbortSignal.any([closed.signal, interrupt]));
      if (option === undefined) return;
      await ledger.request({
        id: clock.nonce(),
        actor: actorOf(runtime, "producer"),
        kind: "apply",
        parameters: { operations: [{ type: "GateAnswer", gate_id, source: "person", option }] },
      }).catch((error) => {
        if (!isRepriseError(error, "gate_option", "gate_answered", "gate_closed")) throw error;
        warn(runtime, error);
      });
    });
  };
}
