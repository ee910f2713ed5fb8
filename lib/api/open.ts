import { nameSystemError } from "../git/faults.ts";
import { RepriseError } from "../protocol/errors.ts";
import { asShape } from "../protocol/shapes.ts";
import type { Json, JsonObject } from "../protocol/types/mod.ts";
import { assertSchema } from "../protocol/validate.ts";
import type { FunctionWorker } from "../run/launchers/function.ts";
import type { AskPerson } from "../run/supervisor/chores.ts";
import { type MethodName, openContext } from "./context.ts";
import { METHODS, QUEUE_OPTIONS, queueOn, queueThrough } from "./queue.ts";
import type { Queue, QueueOptions, RunOptions } from "./types.ts";

const WORKER_KEYS = ["name", "result", "settings", "run", "resume"];

/**
 * Opens the queue of a Git repository. The first submission creates it.
 *
 * @example
 * ```ts
 * import { openQueue } from "@reprise/reprise";
 * import assert from "node:assert/strict";
 *
 * const dir = await Deno.makeTempDir();
 * await new Deno.Command("git", { args: ["init", dir] }).output();
 *
 * await using queue = await openQueue({ dir });
 * assert.deepEqual(await queue.status(), []);
 * ```
 */
export async function openQueue(options: QueueOptions = {}): Promise<Queue> {
  assertSchema(QUEUE_OPTIONS, options, "openQueue: options", "input_invalid");
  const { config, workers = [] } = options;
  if (config !== undefined) asShape("config", config, "config", "config_invalid");
  workers.forEach(assertWorker);
  return guarded(queueOn(await openContext(options)));
}

function assertWorker(worker: FunctionWorker<unknown, unknown>, index: number): void {
  const refuse = (key: string, constraint: string): never => {
    throw new RepriseError("worker_invalid", `workers[${index}].${key} ${constraint}`);
  };
  // An instance of a class may have fields of its own.
  const keys = worker.constructor === Object ? Object.keys(worker) : [];
  const stray = keys.find((key) => !WORKER_KEYS.includes(key));
  if (stray !== undefined) refuse(stray, `is not allowed; the keys are ${WORKER_KEYS.join(", ")}`);
  if (typeof worker.name !== "string") refuse("name", "must have type string");
  for (const key of worker.resume === undefined ? ["run"] as const : ["run", "resume"] as const) {
    if (typeof worker[key] !== "function") refuse(key, "must be a function");
  }
}

/**
 * Types a worker that is a function. `Result` is what its result schema describes, and the schema is
 * what is enforced.
 *
 * @example
 * ```ts
 * import { defineWorker } from "@reprise/reprise";
 *
 * const greeter = defineWorker<{ greeting: string }, { name: string }>({
 *   name: "greeter",
 *   result: { schema: { type: "object", properties: { greeting: { type: "string" } } } },
 *   run: ({ payload }) => ({ result: { greeting: `Hello, ${payload.name}` } }),
 * });
 * ```
 */
export function defineWorker<Result = JsonObject, Payload = Json>(
  worker: FunctionWorker<Result, Payload>,
): FunctionWorker<Result, Payload> {
  return worker;
}

/** The queue as a program holds it: each call is checked first, and none outlives `close`. */
function guarded(queue: Queue): Queue {
  const closing = new AbortController();
  const pending = new Set<Promise<unknown>>();
  let closed: Promise<void> | undefined;

  const admit = (method: MethodName, args: unknown[]): void => {
    if (closing.signal.aborted) {
      const message = `Cannot call ${method}: the queue is closed`;
      throw new RepriseError("input_invalid", message, "open it again with openQueue");
    }
    const { parameters } = METHODS[method];
    const named = Object.keys(parameters.properties!).map((name, index) => [name, args[index]]);
    assertSchema(parameters, Object.fromEntries(named), method, "input_invalid");
  };
  const closable = ({ ask, signal, ...options }: RunOptions = {}): RunOptions => ({
    ...options,
    ask: ask && abortable(ask),
    signal: AbortSignal.any([closing.signal, signal ?? []].flat()),
  });
  const inner: Queue = {
    ...queue,
    run: (options) => queue.run(closable(options)),
    plan: (goal, { run, ...options } = {}) =>
      queue.plan(goal, { ...options, run: run !== false && closable(run) }),
    applyPolicy(policy) {
      asShape("config", { policy }, "", "input_invalid");
      return queue.applyPolicy(policy);
    },
  };
  const call = async (method: MethodName, args: unknown[]): Promise<unknown> => {
    admit(method, args);
    const result: Promise<unknown> = Reflect.apply(inner[method], inner, args);
    pending.add(result);
    try {
      return await result;
    } catch (error) {
      throw nameSystemError(error);
    } finally {
      pending.delete(result);
    }
  };
  return queueThrough(call, {
    async *log(id) {
      admit("log", [id]);
      for await (const commit of queue.log(id)) {
        yield commit;
        admit("log", [id]);
      }
    },
    close() {
      closing.abort();
      return closed ??= Promise.allSettled(pending).then(queue.close);
    },
  });
}

/** A prompt that ignores its signal must not hold up the run, or the questions behind it. */
function abortable(ask: AskPerson): AskPerson {
  return (gate, signal) =>
    new Promise((resolve, reject) => {
      if (signal.aborted) return resolve(undefined);
      signal.addEventListener("abort", () => resolve(undefined));
      Promise.try(ask, gate, signal).then(resolve, reject);
    });
}
