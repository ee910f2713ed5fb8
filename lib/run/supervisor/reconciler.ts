import type { Presence } from "../../host/presence.ts";
import type { Cancellation } from "../../ports/delivery.ts";
import { sameJson } from "../../protocol/canonical.ts";
import { isRepriseError } from "../../protocol/errors.ts";
import { DISPATCH_GRACE_MS } from "../../protocol/limits.ts";
import { type Backoff, backoffMs } from "../../protocol/time.ts";
import type { DispatchId } from "../../protocol/types/mod.ts";
import { isEpochOfRun } from "../../queue/lifecycle/claim.ts";
import type { DispatchRecord } from "../../queue/state/records.ts";
import { dispatches, numberOf } from "../../queue/state/tables.ts";
import { hasOutputsToSend, isPostponed } from "../effects.ts";
import { holdsFinishedWork } from "../finished_work.ts";
import type { Launcher } from "../launchers/port.ts";
import * as recovery from "../recovery.ts";
import type { Runtime } from "../runtime.ts";
import type { Answered, Orphan, Survey } from "./survey.ts";
import type { Tasks } from "./tasks.ts";

/** Decides what to do about the dispatches and deliveries that this supervisor is not running. */
export class Reconciler {
  /** When this supervisor first saw each live process, by a clock that does not run in sleep. */
  readonly #watchedSince = new Map<string, number>();
  /** For each delivery that a readback left pending: the end of its pause, and how many it has had. */
  readonly #pauses = new Map<string, { untilMs: number; count: number }>();
  readonly #runtime: Runtime;
  readonly #presence: Presence;
  readonly #tasks: Tasks;
  readonly #launchers: () => Launcher[];
  readonly #signal: AbortSignal;

  constructor(
    runtime: Runtime,
    presence: Presence,
    tasks: Tasks,
    { launchers, signal }: { launchers(): Launcher[]; signal: AbortSignal },
  ) {
    this.#runtime = runtime;
    this.#presence = presence;
    this.#tasks = tasks;
    this.#launchers = launchers;
    this.#signal = signal;
  }

  /** Starts to recover whatever has been abandoned. */
  recover({ live, orphaned }: Survey): void {
    const seen = new Set(live.map(({ dispatch }) => watchKey(dispatch)));
    for (const key of this.#watchedSince.keys()) if (!seen.has(key)) this.#watchedSince.delete(key);
    for (const { dispatch } of live) {
      const evidence = this.#tasks.has(dispatch.id) ? undefined : this.#evidence(dispatch);
      if (evidence === undefined) continue;
      const detail = evidence === "deadline_passed"
        ? "its deadline and grace passed"
        : "its supervisor ended";
      this.#end(dispatch, evidence, { cause: "run_lost", detail });
    }
    const pending = new Set(orphaned.map(({ claim }) => claim));
    for (const claim of this.#pauses.keys()) if (!pending.has(claim)) this.#pauses.delete(claim);
    for (const { claim, dispatch } of orphaned.filter((orphan) => !this.#isAttended(orphan))) {
      const { clock } = this.#runtime;
      const { untilMs = -Infinity, count = 0 } = this.#pauses.get(claim) ?? {};
      if (clock.elapsed() < untilMs) continue;
      // A publisher that was fenced out for its deadline can still be at its effects.
      const patient = this.#runtime.shared || this.#liveness(dispatch) === "alive";
      this.#tasks.start(claim, async () => {
        const how = [this.#runtime, claim, patient, this.#signal] as const;
        if (isPostponed(this.#runtime, dispatch.id, claim)) {
          await this.#presence.exclusively(claim, () => recovery.completeDelivery(...how));
          await this.#discardIfUnused(dispatch.id);
        } else await recovery.recoverDelivery(...how);
        const pauseMs = backoffMs(READBACK_PAUSES, count + 1);
        this.#pauses.set(claim, { untilMs: clock.elapsed() + pauseMs, count: count + 1 });
      });
    }
  }

  /** The answered workers that can go on here. Those that can go on nowhere are replaced. */
  resumable(answered: Answered[], launchers: ReadonlyMap<string, Launcher>): DispatchId[] {
    const resumable: DispatchId[] = [];
    for (const waiting of answered) {
      const { dispatch } = waiting;
      if (this.#tasks.has(dispatch.id)) continue;
      const fate = this.#fate(waiting, launchers.get(dispatch.worker));
      if (fate === "resume") resumable.push(dispatch.id);
      else if (fate !== "leave") this.#end(dispatch, "run_ended", { cause: "replaced", ...fate });
    }
    return resumable;
  }

  /** Removes the workspaces of dispatches that have ended, and the traces of dead supervisors. */
  async tidy({ live }: Survey): Promise<void> {
    const runs = live.map(({ dispatch }) => dispatch.run);
    this.#presence.forgetDead(new Set(runs.map((run) => run.kind === "local" ? run.nonce : "")));
    for (const id of this.#runtime.workspaces.list()) await this.#discardIfUnused(id);
  }

  async #discardIfUnused(id: DispatchId): Promise<void> {
    const { ledger, workspaces } = this.#runtime;
    const dispatch = await ledger.read((state) => dispatches.get(state, numberOf(id)));
    if (dispatch?.state !== "released" || this.#tasks.has(id)) return;
    // A supervisor that is alive cleans up after itself, unless the worker was suspended.
    if (isEpochOfRun(dispatch.epoch) && this.#liveness(dispatch) === "alive") return;
    const workspace = workspaces.find(id);
    if (workspace === undefined) return;
    if (await ledger.read((state) => hasOutputsToSend(state, workspace))) return;
    if (await holdsFinishedWork(this.#runtime, workspace)) return;
    this.#exclusively(id, () => recovery.discardWorkspace(this.#runtime, workspace));
  }

  #liveness({ run }: DispatchRecord): "alive" | "dead" | "unknown" {
    if (run.kind !== "local") return "unknown";
    // This supervisor has no task for the dispatch, so nothing of its own run is left.
    return sameJson(run, this.#presence.run) ? "dead" : this.#presence.liveness(run);
  }

  /** Whether the delivery's own supervisor is about to settle it, so that rivals need not all try. */
  #isAttended({ dispatch, completedAtMs }: Orphan): boolean {
    if (this.#tasks.has(dispatch.id)) return true;
    const isRecent = Math.abs(this.#runtime.clock.now() - completedAtMs) < OWN_SETTLEMENT_MS;
    return isRecent && dispatch.run.kind === "local" && this.#liveness(dispatch) !== "dead";
  }

  #evidence(dispatch: DispatchRecord): recovery.Evidence | undefined {
    const { clock } = this.#runtime;
    // Once a launch has begun elsewhere, the death of its launcher says nothing about the run.
    const launched = dispatch.state === "started" || dispatch.state === "uncertain";
    const liveness = launched ? "unknown" : this.#liveness(dispatch);
    if (liveness === "dead") return dispatch.state === "reserved" ? "never_launched" : "run_ended";
    if (liveness === "alive") {
      // After the machine slept, every deadline has passed, and a live process still has its time.
      const since = this.#watchedSince.get(watchKey(dispatch)) ?? clock.elapsed();
      this.#watchedSince.set(watchKey(dispatch), since);
      if (clock.elapsed() - since < dispatch.timeout_ms + DISPATCH_GRACE_MS) return undefined;
    }
    return recovery.isOverdue(dispatch, clock.now()) ? "deadline_passed" : undefined;
  }

  #fate(
    { dispatch, funded, closedAtMs }: Answered,
    launcher: Launcher | undefined,
  ): "resume" | "leave" | { detail: string } {
    const { workspaces, clock, shared } = this.#runtime;
    if (!funded) return { detail: "the Work's budget is spent" };
    if (launcher === undefined) return "leave";
    if (!launcher.resumable) return { detail: "its engine cannot resume" };
    if (launcher.worker.contract !== dispatch.contract) {
      return { detail: "its contract has changed" };
    }
    const workspace = workspaces.find(dispatch.id);
    if (workspace !== undefined) {
      return workspaces.isIntact(workspace) ? "resume" : { detail: "its workspace is gone" };
    }
    if (dispatch.handover && clock.now() <= closedAtMs + HANDOVER_GRACE_MS) return "leave";
    const elsewhere = shared && dispatch.run.kind === "local";
    if (elsewhere && clock.now() <= closedAtMs + DISPATCH_GRACE_MS) return "leave";
    return { detail: "the machine that holds its workspace did not resume it" };
  }

  #end(
    { id, epoch, worker }: DispatchRecord,
    evidence: recovery.Evidence,
    why: Cancellation,
  ): void {
    this.#exclusively(id, async () => {
      try {
        await recovery.recoverDispatch(this.#runtime, id, epoch, evidence, why, {
          launcher: this.#launcherOf(worker),
          signal: this.#signal,
        });
      } catch (error) {
        // The clock was set back after the deadline seemed to have passed.
        if (!isRepriseError(error, "release_unproven")) throw error;
      }
    });
  }

  /** A worker file that is saved half-edited must not stop a recovery. */
  #launcherOf(name: string): Launcher | undefined {
    try {
      return this.#launchers().find(({ worker }) => worker.name === name);
    } catch (error) {
      if (!isRepriseError(error)) throw error;
    }
  }

  #exclusively(id: DispatchId, step: () => Promise<void>): void {
    this.#tasks.start(id, async () => {
      let ran = false;
      await this.#presence.exclusively(id, async () => {
        ran = true;
        await this.#runtime.ledger.refresh();
        await step();
      });
      if (!ran) await this.#runtime.clock.sleep(RIVAL_WAIT_MS, this.#signal);
    });
  }
}

/** How long to leave a worker that was handed over to the runners, whose sweeps may be far apart. */
const HANDOVER_GRACE_MS = 86_400_000;
/** How long to leave a recovery to the supervisor that has already begun it. */
const RIVAL_WAIT_MS = 250;
const READBACK_PAUSES: Backoff = { firstMs: 5_000, maxMs: 600_000 };
/** How long to leave a delivery to the supervisor that published it, if that may be alive. */
const OWN_SETTLEMENT_MS = 30_000;

function watchKey({ id, epoch }: DispatchRecord): string {
  return `${id}/${epoch}`;
}
