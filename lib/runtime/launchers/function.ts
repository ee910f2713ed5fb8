import { openSession } from "../../outputs/session.ts";
import { messageOf, RepriseError } from "../../protocol/errors.ts";
import type * as protocol from "../../protocol/types/mod.ts";
import type { Json, JsonObject } from "../../protocol/types/mod.ts";
import { describeWorker, type WorkerSettings } from "../../workers/worker.ts";
import { listQueueIn } from "../stages/activate.ts";
import type { RunEnd } from "../stages/publish.ts";
import type { Launch, Launcher } from "./port.ts";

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
}

/** How a function ends its Claim. */
export interface Finish<Result = JsonObject> {
  /** The default is `completed`. */
  outcome?: "completed" | "yielded" | "cancelled";
  /** Without it, the last verified result stands. */
  result?: Result;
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
  settings?: Omit<WorkerSettings, "tools" | "setup">;
  /** Runs each new Claim. */
  run(claim: Claim<Result, Payload>): ReturnType<Handler<Result, Payload>>;
  /** Continues a Claim after its gate. Without it, a new Claim takes over, with the answer. */
  resume?(claim: Claim<Result, Payload>): ReturnType<Handler<Result, Payload>>;
}

/** Launches a function. It goes through the same tools and checks as an agent in a process. */
export function functionLauncher(definition: FunctionWorker<unknown, unknown>): Launcher {
  const { name, result, settings } = definition;
  const resumable = definition.resume !== undefined;
  const all = { checkout: false, ...settings, tools: { "work-queue": { result } } };
  return {
    worker: describeWorker(name, all, "", { resumable }),
    resumable,
    problem: () => undefined,
    launch: (launch) => run(definition, launch),
  };
}

async function run(definition: FunctionWorker<unknown, unknown>, launch: Launch): Promise<RunEnd> {
  const { runtime, snapshot, signal } = launch;
  const continues = snapshot.epoch > 0;
  const intents = continues ? runtime.workspaces.readIntents(launch.workspace()) : [];
  const saved = intents.length;
  const log = {
    read: () => intents,
    append: (intent: protocol.Intent) => void intents.push(intent),
  };
  const session = openSession(snapshot, log, { resumable: false, now: runtime.clock.now });
  let asked = false;
  let over = false;

  const handle = async (view: protocol.ClaimView): Promise<void> => {
    const call = (tool: string, args?: object): Promise<JsonObject> => {
      if (over) throw new RepriseError("claim_closed", `The run of Claim ${view.claim_id} is over`);
      const selects = snapshot.claims.length > 1 && tool !== "work_queue_explain";
      return session.call(tool, selects ? { ...args, claim_handle: view.claim_handle } : args);
    };
    const claim: Claim<unknown, unknown> = {
      // The function may change what it is given, and the ledger's state must not notice.
      ...JSON.parse(JSON.stringify(view)),
      worker_agent_id: snapshot.worker_agent_id,
      checkout: structuredClone(snapshot.checkout),
      signal,
      async call(tool, args): Promise<JsonObject> {
        asked ||= tool === "work_queue_ask";
        await listQueueIn(runtime, snapshot);
        return call(tool, args);
      },
    };
    const finish = await (continues ? definition.resume!(claim) : definition.run(claim));
    if (finish === undefined) return;
    if (finish.result !== undefined) await call(snapshot.result_tool, { result: finish.result });
    await call("work_queue_claim_finish", { outcome: finish.outcome ?? "completed" });
  };

  // A function cannot be killed, so one that ignores the signal is left behind with no tools.
  const aborted = new Promise<PromiseSettledResult<void>[]>((resolve) =>
    signal.addEventListener("abort", () => resolve([]))
  );
  const results = await Promise.race([Promise.allSettled(snapshot.claims.map(handle)), aborted]);
  over = true;
  if (asked && definition.resume !== undefined) {
    runtime.workspaces.appendIntents(launch.workspace(), intents.slice(saved) as protocol.Intent[]);
  }
  const thrown = results.find((result) => result.status === "rejected");
  return {
    intents,
    failure: thrown && { cause: "engine_failed", detail: messageOf(thrown.reason) },
  };
}
