import { sameJson } from "../../protocol/canonical.ts";
import { ignoring } from "../../protocol/errors.ts";
import { DISPATCH_GRACE_MS } from "../../protocol/limits.ts";
import { type Backoff, backoffMs } from "../../protocol/time.ts";
import type { DispatchId } from "../../protocol/types/mod.ts";
import { isEpochOfRun } from "../../queue/lifecycle/claim.ts";
import type { DispatchRecord } from "../../queue/state/records.ts";
import { dispatches, numberOf } from "../../queue/state/tables.ts";
import type { Loss } from "../dispatches.ts";
import type { Launcher } from "../launchers/port.ts";
import { discardWorkspace, isSpent } from "../leftovers.ts";
import { recoverDelivery, recoverDispatch } from "../recovery.ts";
import { type Answered, isOverdue, localRunOf, type Orphan, type Survey } from "./survey.ts";
import type { Supervision } from "./tasks.ts";

/** How long to leave a worker that was handed over to the runners, whose sweeps may be far apart. */
const HANDOVER_GRACE_MS = 86_400_000;
/** How long to leave a recovery to the supervisor that has already begun it. */
const RIVAL_WAIT_MS = 250;
const READBACK_PAUSES: Backoff = { firstMs: 5_000, maxMs: 600_000 };
/** How long to leave a delivery to the supervisor that published it, if that may be alive. */
const OWN_SETTLEMENT_MS = 30_000;

/**
 * Decides what to do about the dispatches and deliveries that this supervisor is not running. A run
 * is given up only when its machine says that it has ended, or its deadline and grace have passed.
 */
export class Reconciler {
  /** When this supervisor first saw each live process, by a clock that does not run in sleep. */
  readonly #watchedSince = new Map<string, number>();
  /** For each delivery that a readback left pending: the end of its pause, and how many it has had. */
  readonly #pauses = new Map<string, { untilMs: number; count: number }>();

  constructor(readonly own: Supervision) {}

  /** Starts to recover whatever has been abandoned. */
  recover({ live, orphaned }: Survey): void {
    keepOnly(this.#watchedSince, live.map(({ dispatch }) => watchKey(dispatch)));
    for (const { dispatch } of live) {
      const evidence = this.own.tasks.has(dispatch.id) ? undefined : this.#evidence(dispatch);
      if (evidence === undefined) continue;
      const detail = evidence === "deadline_passed"
        ? "its deadline and grace passed"
        : "its supervisor ended";
      this.#end(dispatch, { evidence, cause: "run_lost", detail });
    }
    keepOnly(this.#pauses, orphaned.map(({ claim }) => claim));
    for (const orphan of orphaned) if (!this.#isAttended(orphan)) this.#adopt(orphan);
  }

  /** The answered workers that can go on here. Those that can go on nowhere are replaced. */
  resumable(answered: Answered[], launchers: Launcher[]): DispatchId[] {
    const resumable: DispatchId[] = [];
    for (const waiting of answered) {
      const { dispatch } = waiting;
      if (this.own.tasks.has(dispatch.id)) continue;
      const launcher = launchers.find(({ worker }) => worker.name === dispatch.worker);
      const fate = this.#fate(waiting, launcher);
      if (fate === "resume") resumable.push(dispatch.id);
      else if (fate !== "leave") {
        this.#end(dispatch, { evidence: "run_ended", cause: "replaced", ...fate });
      }
    }
    return resumable;
  }

  /** Removes the workspaces of dispatches that have ended, and the traces of dead supervisors. */
  async tidy({ live }: Survey): Promise<void> {
    const { runtime, presence } = this.own;
    const runs = live.map(({ dispatch }) => dispatch.run);
    presence.forgetDead(new Set(runs.map((run) => run.kind === "local" ? run.nonce : "")));
    for (const id of runtime.workspaces.list()) await this.#discardIfSpent(id);
  }

  async #discardIfSpent(id: DispatchId): Promise<void> {
    const { runtime, tasks } = this.own;
    const dispatch = await runtime.ledger.read((state) => dispatches.get(state, numberOf(id)));
    if (dispatch?.state !== "released" || tasks.has(id)) return;
    // A supervisor that is alive cleans up after itself, unless the worker was suspended.
    if (isEpochOfRun(dispatch.epoch) && this.#liveness(dispatch) === "alive") return;
    const workspace = runtime.workspaces.find(id);
    if (workspace === undefined || !await isSpent(runtime, workspace)) return;
    this.#exclusively(id, () => discardWorkspace(runtime, workspace));
  }

  #liveness(dispatch: DispatchRecord): "alive" | "dead" | "unknown" {
    const { presence } = this.own;
    const run = localRunOf(dispatch);
    if (run === undefined) return "unknown";
    // This supervisor has no task for the dispatch, so nothing of its own run is left.
    return sameJson(run, presence.run) ? "dead" : presence.liveness(run);
  }

  /** Whether the delivery's own supervisor is about to settle it, so that rivals need not all try. */
  #isAttended({ dispatch, completedAtMs }: Orphan): boolean {
    const { runtime, tasks } = this.own;
    if (tasks.has(dispatch.id)) return true;
    const isRecent = Math.abs(runtime.clock.now() - completedAtMs) < OWN_SETTLEMENT_MS;
    return isRecent && dispatch.run.kind === "local" && this.#liveness(dispatch) !== "dead";
  }

  /** Starts to settle a delivery, unless its last readback was too recent. */
  #adopt({ claim, dispatch }: Orphan): void {
    const { runtime, runtime: { clock }, presence, tasks, signal } = this.own;
    const { untilMs = -Infinity, count = 0 } = this.#pauses.get(claim) ?? {};
    if (clock.elapsed() < untilMs) return;
    // A publisher that was fenced out for its deadline can still be at its effects.
    const patient = runtime.shared || this.#liveness(dispatch) === "alive";
    tasks.start(claim, async () => {
      const hasUnsent = runtime.workspaces.find(dispatch.id)?.postponed?.includes(claim);
      const recover = (): Promise<void> =>
        recoverDelivery({ runtime, signal }, claim, { patient, hasUnsent });
      await (hasUnsent ? presence.exclusively(claim, recover) : recover());
      if (hasUnsent) await this.#discardIfSpent(dispatch.id);
      const pauseMs = backoffMs(READBACK_PAUSES, count + 1);
      this.#pauses.set(claim, { untilMs: clock.elapsed() + pauseMs, count: count + 1 });
    });
  }

  #evidence(dispatch: DispatchRecord): Loss["evidence"] | undefined {
    const { clock } = this.own.runtime;
    const liveness = this.#liveness(dispatch);
    if (liveness === "dead") return dispatch.state === "reserved" ? "never_launched" : "run_ended";
    if (liveness === "alive") {
      // After the machine slept, every deadline has passed, and a live process still has its time.
      const since = this.#watchedSince.getOrInsert(watchKey(dispatch), clock.elapsed());
      if (clock.elapsed() - since < dispatch.timeout_ms + DISPATCH_GRACE_MS) return undefined;
    }
    return isOverdue(dispatch, clock.now()) ? "deadline_passed" : undefined;
  }

  #fate(
    { dispatch, funded, closedAtMs }: Answered,
    launcher: Launcher | undefined,
  ): "resume" | "leave" | { detail: string } {
    const { workspaces, clock, shared } = this.own.runtime;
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

  #end({ id, epoch, worker }: DispatchRecord, why: Omit<Loss, "dispatch_id" | "epoch">): void {
    const { runtime, signal } = this.own;
    this.#exclusively(id, async () => {
      // A worker file that is saved half-edited must not stop a recovery.
      const launchers = await Promise.try(this.own.launchers).catch(ignoring());
      const launcher = launchers?.find((one) => one.worker.name === worker);
      await recoverDispatch({ runtime, signal, launcher }, { dispatch_id: id, epoch, ...why })
        // The clock was set back after the deadline seemed to have passed.
        .catch(ignoring("release_unproven"));
    });
  }

  #exclusively(id: DispatchId, step: () => Promise<void>): void {
    const { runtime: { ledger, clock }, presence, tasks, signal } = this.own;
    tasks.start(id, async () => {
      let ran = false;
      await presence.exclusively(id, async () => {
        ran = true;
        await ledger.refresh();
        await step();
      });
      if (!ran) await clock.sleep(RIVAL_WAIT_MS, signal);
    });
  }
}

function watchKey({ id, epoch }: DispatchRecord): string {
  return `${id}/${epoch}`;
}

function keepOnly(memory: Map<string, unknown>, keys: string[]): void {
  for (const key of new Set(memory.keys()).difference(new Set(keys))) memory.delete(key);
}
