import { type Clock, systemClock } from "../protocol/clock.ts";
import { DEFAULT_BUDGET_ACTIVATIONS } from "../protocol/limits.ts";
import { definePolicy } from "../protocol/policy.ts";
import type * as protocol from "../protocol/types/mod.ts";
import * as tables from "../queue/state/tables.ts";
import type { Explanation } from "../queue/views/explain.ts";
import type { GateView } from "../queue/views/gates.ts";
import { type Stats, statsOf } from "../queue/views/stats.ts";
import type { WorkFilter } from "../queue/views/summary.ts";
import type { FunctionWorker } from "../runtime/launchers/function.ts";
import { openLedger } from "../runtime/open.ts";
import { openProject, type ProjectOptions } from "../runtime/project.ts";
import type { RunReport } from "../runtime/supervisor/supervisor.ts";
import type { Replay } from "../store/audit.ts";
import { apply, type Change, type QueueContext, send, view } from "./context.ts";
import type { Deployed } from "./deploy.ts";
import type { RunOptions } from "./run.ts";
import type { ShownWork } from "./show.ts";
import type { Submitted } from "./submit.ts";
import type { Verification } from "./verify.ts";

/** How to open a queue. */
export interface QueueOptions extends ProjectOptions {
  /** Any directory of the repository. The default is the current one. */
  dir?: string;
  /** Workers that are functions, beside those in `.reprise/workers/`. */
  workers?: FunctionWorker<unknown, unknown>[];
  /** Used in place of the machine's clock, as in tests. */
  clock?: Clock;
  /** Called while Git commits of the ledger are verified, which takes long only on a cold clone. */
  onProgress?(done: number, total: number): void;
}

/** Work that `retry` replaced. */
export interface Retried {
  id: string;
  replacement: string;
}

/**
 * A work queue in a Git repository. Every method reads the authority afresh, and one that writes
 * resolves only once the change is durable. A refusal rejects with a `RepriseError`.
 */
export interface Queue extends AsyncDisposable {
  /** Admits one Work. Submitting the same Work again changes nothing. */
  submit(work: protocol.WorkInput): Promise<Submitted>;
  /** Admits many, all or none. Their edges may point at each other in any order. */
  submitAll(work: protocol.WorkInput[]): Promise<Submitted[]>;
  /** Recovers what a crash left, then works the queue until nothing is running or due soon. */
  run(options?: RunOptions): Promise<RunReport>;
  /** Lists Work in ledger order. */
  status(filter?: WorkFilter): Promise<protocol.WorkSummary[]>;
  /** Counts the queue. */
  stats(): Promise<Stats>;
  /** Tells one Work's story. `Result` is the type that its worker's result schema describes. */
  show<Result = protocol.JsonObject>(
    id: string,
    options?: { maxClaims?: number },
  ): Promise<ShownWork<Result>>;
  /** Says why a Work is or is not next. */
  explain(id: string): Promise<Explanation>;
  /** Yields the queue commits, oldest first, or only the operations that concern one Work. */
  log(id?: string): AsyncIterable<protocol.QueueCommit>;
  /** Verifies the ledger from genesis, up to its head or to a Git or queue commit. */
  replay(options?: { at?: string }): Promise<Replay>;
  /** Reads deliveries back, by Claim or Work id, or all that are pending, and settles those. */
  verify(ids?: string[]): Promise<Verification[]>;
  /** Lists the gates that wait for an answer. */
  gates(): Promise<GateView[]>;
  /** Answers a gate. The first answer stands. */
  answer(gate: string, option: string, options?: { note?: string }): Promise<Change>;
  /** Sends a signal. Calls with the same `requestId` send it only once. */
  signal(
    id: string,
    name: string,
    options?: { data?: protocol.Json; requestId?: string },
  ): Promise<Change>;
  /** Cancels Work for good, all or none. */
  cancel(ids: string | string[], options?: { reason?: string }): Promise<Change>;
  /** Replaces Work that failed, ran out of attempts or no longer matches its worker. */
  retry(ids: string | string[] | { all: true }): Promise<Retried[]>;
  /** Moves unclaimed Work to another priority. */
  prioritize(id: string, priority: number): Promise<Change>;
  /** Adds to a Work's budget of activations, 200 unless given, and lets parked Work go on. */
  extend(id: string, activations?: number): Promise<Change>;
  /** Pauses grants, which is the default, or admission, or one worker. */
  pause(target?: protocol.PauseTarget): Promise<Change>;
  /** Lifts a pause. */
  resume(target?: protocol.PauseTarget): Promise<Change>;
  /** Deploys the named local workers, or all of them. */
  deploy(names?: string[]): Promise<Deployed[]>;
  /** The policy in force, or the one that the first submission will install. */
  policy(): Promise<protocol.Policy>;
  /** Replaces the policy, by default with that of the config. */
  applyPolicy(policy?: protocol.PolicyInput): Promise<Change>;
  /** Writes a checkpoint now. */
  compact(): Promise<Change>;
  /** Waits for what is being written, and frees the queue's files and processes. */
  close(): Promise<void>;
}

/** Finds the repository and its ledger. Nothing is read from the branch yet. */
export async function openContext(options: QueueOptions = {}): Promise<QueueContext> {
  const { dir = ".", workers: functions = [], clock = systemClock, onProgress } = options;
  const project = await openProject(dir, options);
  const ledger = await openLedger(project, { clock, onProgress });
  return { project, ledger, clock, functions, onProgress };
}

/** The methods of a queue. Each loads the code that it needs, so that a cheap one stays cheap. */
export function queueOn(context: QueueContext): Queue {
  const { project, ledger } = context;
  const order = (control: protocol.Control): Promise<Change> =>
    apply(context, "administrator", [{ type: "Control", control }]);
  const submitAll: Queue["submitAll"] = async (work) =>
    (await import("./submit.ts")).submit(context, work);
  return {
    submitAll,
    submit: async (work) => (await submitAll([work]))[0]!,
    run: async (options = {}) => (await import("./run.ts")).run(context, options),
    async status(filter = {}) {
      const { listWork } = await import("../queue/views/summary.ts");
      return view(context, (state, now) => listWork(state, filter, now));
    },
    stats: () => view(context, statsOf),
    show: async <Result>(id: string, options?: { maxClaims?: number }) =>
      await (await import("./show.ts")).show(context, id, options?.maxClaims) as ShownWork<Result>,
    async explain(id) {
      const { explain } = await import("../queue/views/explain.ts");
      return view(context, (state, now) => explain(state, id, now));
    },
    async *log(id) {
      yield* (await import("./history.ts")).log(context, id);
    },
    replay: async (options) => (await import("./history.ts")).replay(context, options?.at),
    verify: async (ids) => (await import("./verify.ts")).verify(context, ids),
    gates: async () => view(context, (await import("../queue/views/gates.ts")).listOpenGates),
    async answer(gate_id, option, { note } = {}) {
      // An id that is not even of the right form deserves the same answer as any unknown one.
      await view(context, (state) => tables.gateById(state, gate_id));
      return apply(context, "producer", [{
        type: "GateAnswer",
        gate_id,
        source: "person",
        option,
        note,
      }]);
    },
    async signal(work_id, name, { data = {}, requestId } = {}) {
      const op = { type: "Signal", work_id, name, data: data } as const;
      return await apply(context, "producer", [op], requestId && `signal/${requestId}`);
    },
    cancel: (ids, { reason: detail } = {}) =>
      apply(
        context,
        "producer",
        [ids].flat().map((work_id) => ({
          type: "WorkCancellation",
          work_id,
          cause: "operator",
          detail,
        })),
      ),
    retry: (ids) =>
      retry(context, typeof ids === "string" ? [ids] : Array.isArray(ids) ? ids : undefined),
    prioritize: (work_id, priority) =>
      apply(context, "administrator", [{ type: "WorkPriority", work_id, priority }]),
    extend: (work_id, activations = DEFAULT_BUDGET_ACTIVATIONS) =>
      order({ action: "extend", work_id, activations }),
    pause: (target = { scope: "grants" }) => order({ action: "pause", target }),
    resume: (target = { scope: "grants" }) => order({ action: "resume", target }),
    deploy: async (names) => (await import("./deploy.ts")).deploy(context, names),
    policy: () =>
      view(
        context,
        (state) => tables.queue.get(state)?.policy ?? definePolicy(project.config.policy),
      ),
    applyPolicy: (input = project.config.policy) =>
      apply(context, "administrator", [{
        type: "Policy",
        policy: definePolicy(input),
      }]),
    async compact() {
      await view(context, tables.queueOf);
      const before = ledger.head;
      await ledger.compact();
      return { changed: ledger.head !== before };
    },
    close: () => ledger.close(),
    [Symbol.asyncDispose]: () => ledger.close(),
  };
}

async function retry(context: QueueContext, work_ids: string[] | undefined): Promise<Retried[]> {
  const { receipt } = await send(context, "administrator", {
    kind: "retry",
    parameters: { work_ids },
  });
  if (receipt === undefined) return [];
  return context.ledger.read((state) => {
    const retried: Retried[] = [];
    for (let position = tables.totalsOf(state).work; position > 0; position--) {
      const work = tables.workAt(state, position);
      if (tables.definitionOf(state, work).admitted.commit_id === receipt.commit_id) {
        retried.unshift({ id: work.replaces!.work_id, replacement: work.id });
      } else if (retried.length > 0) break;
    }
    return retried;
  });
}
