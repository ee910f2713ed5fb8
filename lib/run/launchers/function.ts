import { openSession, type Session } from "../../outputs/session.ts";
import { reopening } from "../../outputs/staged.ts";
import type { Cancellation } from "../../ports/delivery.ts";
import { RepriseError } from "../../protocol/errors.ts";
import { PROTOCOL_VERSION } from "../../protocol/limits.ts";
import type * as protocol from "../../protocol/types/mod.ts";
import type { Json, JsonObject } from "../../protocol/types/mod.ts";
import { readEngineReport } from "../../workers/report.ts";
import { describeWorker, type WorkerSettings } from "../../workers/worker.ts";
import { warn } from "../events.ts";
import { withQueue } from "../plan.ts";
import { isResumed, type Launch, type Launcher, type RunEnd } from "./port.ts";
import { TryLater } from "./try_later.ts";

/** One activation, as a function sees it. It is what `work_queue_read` tells an agent. */
export interface Claim<Result = JsonObject, Payload = Json>
  extends Omit<protocol.ClaimView, "payload" | "resume"> {
  /** The Work's immutable input. */
  payload: Payload;
  /** Where the Work resumes. `resume.result?.value` is its last verified result. */
  resume: Omit<protocol.ResumeView, "result"> & { result?: protocol.InlineRef & { value: Result } };
  /** The identity that the dispatch bound. It stays the same across gates. */
  worker_agent_id: string;
  /** Present if the worker has a checkout. */
  checkout?: protocol.CheckoutView;
  /** Aborts when the function's time is up or its Claim is gone. */
  signal: AbortSignal;
  /** Calls any of the tools that an agent has. A refusal rejects, and stages nothing. */
  call(tool: string, args?: JsonObject): Promise<JsonObject>;
  /** Adds to what this Claim has used. Call it after each request to a model. */
  addUsage(usage: protocol.Usage): void;
}

/** How a function ends its Claim. */
export interface Finish<Result = JsonObject> {
  /** The default is `completed`. */
  outcome?: "completed" | "yielded" | "cancelled";
  /** Without it, the last verified result stands. */
  result?: Result;
  /** For a person to read: why it is cancelled, or why what was flagged is right. */
  reason?: string;
  /** Leaves the checkout's commits that were not pushed undelivered, on purpose. */
  discard?: boolean;
}

/** Runs one activation. To stop at a gate, it calls `work_queue_ask` and returns nothing. */
export type Handler<Result = JsonObject, Payload = Json> = (
  claim: Claim<Result, Payload>,
) => Finish<Result> | void | Promise<Finish<Result> | void>;

/** A worker that is a function in this process. */
export interface FunctionWorker<Result = JsonObject, Payload = Json> {
  /** The name that Work is submitted to. */
  name: string;
  /** The schema of `Result`. Without it, the worker has no inline result. */
  result?: protocol.ResultSettings;
  /** The other keys of a worker file. Unlike there, `checkout` is false unless it is set. */
  settings?: Omit<WorkerSettings, "tools">;
  /** Runs each new Claim. */
  run(claim: Claim<Result, Payload>): ReturnType<Handler<Result, Payload>>;
  /**
   * Continues a Claim after its gate, a `TryLater`, a check that failed or a flag, which `last_attempt` then tells.
   * Without it, a new Claim takes over.
   */
  resume?(claim: Claim<Result, Payload>): ReturnType<Handler<Result, Payload>>;
}

type Caller = (tool: string, args?: Record<string, unknown>) => Promise<JsonObject>;

const FINISH_KEYS = ["outcome", "result", "reason", "discard"];

const NO_FINISH = {
  cause: "missing_finish",
  detail: "the function returned nothing and asked no question; return {} to complete the Work",
} as const;

/** Launches a function. It goes through the same tools and checks as an agent in a process. */
export function functionLauncher(definition: FunctionWorker<unknown, unknown>): Launcher {
  const { name, result, settings } = definition;
  const resumable = definition.resume !== undefined;
  const all = { checkout: false, ...settings, tools: { "work-queue": { result } } };
  return {
    worker: describeWorker(name, all, "", { resumable }),
    resumable,
    listsQueueOnDemand: true,
    problem: () => undefined,
    launch: (launch) => run(definition, launch),
  };
}

async function run(definition: FunctionWorker<unknown, unknown>, launch: Launch): Promise<RunEnd> {
  const { runtime, snapshot, signal, continuation } = launch;
  const isBatch = snapshot.claims.length > 1;
  const continues = isResumed(launch);
  const saved = continues ? runtime.workspaces.readIntents(launch.workspace()) : [];
  const intents = continuation ? [...continuation.intents, reopening(snapshot)] : [...saved];
  const log = {
    read: () => intents,
    append: (intent: protocol.Intent) => void intents.push(intent),
  };
  const open = (seen: protocol.Snapshot): Session =>
    openSession(seen, log, { resumable: false, now: runtime.clock.now });
  let session = open(snapshot);
  const list = async (): Promise<protocol.QueueView> => {
    const seen = await withQueue(runtime, snapshot);
    session = open(seen);
    return seen.queue;
  };
  // The calls of an earlier turn are checked against the listing again.
  let listed = continues ? list() : undefined;
  await listed;
  let asked = false;
  let over = false;

  const handle = async (view: protocol.ClaimView, index: number): Promise<void> => {
    const call: Caller = (tool, args) => {
      if (over) throw new RepriseError("claim_closed", `The run of Claim ${view.claim_id} is over`);
      // A call that names a Work is about that Work, and not about this Claim.
      const selects = isBatch && args?.work === undefined;
      return session.call(tool, selects ? { ...args, claim_handle: view.claim_handle } : args);
    };
    const claim: Claim<unknown, unknown> = {
      // The function may change what it is given, and the ledger's state must not notice.
      ...JSON.parse(JSON.stringify(view)),
      worker_agent_id: snapshot.worker_agent_id,
      checkout: snapshot.checkout && structuredClone(snapshot.checkout),
      signal,
      addUsage(given): void {
        const { usage, problems: [problem] } = readEngineReport({ usage: given });
        if (!over) launch.meter.add(usage, index);
        if (problem !== undefined) throw new RepriseError("input_invalid", problem);
      },
      async call(tool, args): Promise<JsonObject> {
        asked ||= tool === "work_queue_ask";
        await (listed ??= list());
        return call(tool, args);
      },
    };
    const finish = await (continues ? definition.resume!(claim) : definition.run(claim));
    // Calls that were not awaited wait for the same listing, and so come before the finish.
    if (listed !== undefined) await listed;
    if (finish !== undefined) await finishWith(finish, call, snapshot);
  };

  // A function cannot be killed, so one that ignores the signal is left behind with no tools.
  const aborted = Promise.withResolvers<PromiseSettledResult<void>[]>();
  const abandon = (): void => aborted.resolve([]);
  signal.addEventListener("abort", abandon);
  const handled = Promise.allSettled(snapshot.claims.map(handle));
  const results = await Promise.race([handled, aborted.promise]);
  // The signal outlives the run, and would keep all of its data in memory.
  signal.removeEventListener("abort", abandon);
  over = true;
  const queue = await listed;
  const failure = failureOf(results, snapshot);
  const fresh = intents.slice(saved.length) as protocol.Intent[];
  const store = (): void => runtime.workspaces.appendIntents(launch.workspace(), fresh);
  if ((asked || failure.cause === "usage_limit") && definition.resume !== undefined) store();
  else if (snapshot.checkout || snapshot.checks) {
    // The copy serves only if the delivery meets a second fault, so this one must not end the Claim.
    await Promise.try(store).catch((error) => warn(runtime, error));
  }
  if (failure.cause === "engine_failed") {
    // A resumed agent that made no call is replaced for free, but a function was handed its read.
    const { epoch } = snapshot;
    log.append({ version: PROTOCOL_VERSION, epoch, tool: "work_queue_read", arguments: {} });
  }
  return { intents, queue, failure };
}

/** The Claims of a batch share one failure, which is free only if all that failed say to try later. */
function failureOf(
  results: PromiseSettledResult<void>[],
  { claims }: protocol.Snapshot,
): Cancellation {
  const thrown = results.flatMap((result, index) => {
    const whose = claims.length > 1 ? `${claims[index]!.work_id}: ` : "";
    return result.status === "rejected" ? { whose, error: result.reason } : [];
  });
  if (thrown.length === 0) return NO_FINISH;
  const detail = thrown.map(({ whose, error }) => whose + describe(error)).join("; ");
  if (!thrown.every(({ error }) => error instanceof TryLater)) {
    return { cause: "engine_failed", detail };
  }
  const retry_at = thrown.flatMap(({ error }) => error.retryAt ?? []).sort().at(-1);
  return { cause: "usage_limit", detail, retry_at };
}

/** Makes the calls that a return value stands for. */
async function finishWith(
  finish: Finish<unknown>,
  call: Caller,
  { contract, result_tool }: protocol.Snapshot,
): Promise<void> {
  // Anything else would complete the Work for good, and lose what the function meant to say.
  const isPlain = finish !== null &&
    [Object.prototype, null].includes(Object.getPrototypeOf(finish));
  if (!isPlain || Object.keys(finish).some((key) => !FINISH_KEYS.includes(key))) {
    throw new TypeError(
      "the function must return {outcome?, result?, reason?, discard?}, with no other key",
    );
  }
  const { outcome, result, reason, discard } = finish;
  if (result !== undefined) {
    if (contract.result === undefined) {
      throw new TypeError("the function returned a result, and its worker has no result.schema");
    }
    await call(result_tool, { result });
  }
  await call("work_queue_claim_finish", { outcome, reason, discard });
}

function describe(thrown: unknown): string {
  if (Object(thrown) !== thrown) return String(thrown);
  const { message } = thrown as { message?: unknown };
  return typeof message === "string" && message || "the function threw an object with no message";
}
