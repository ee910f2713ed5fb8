import type { Json, JsonObject } from "../protocol/types/mod.ts";
import type { FunctionWorker } from "../runtime/launchers/function.ts";
import { openContext, queueOn } from "./queue.ts";
import type { Queue, QueueOptions } from "./types.ts";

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
  const { config } = options;
  if (config !== undefined) {
    (await import("../protocol/shapes.ts")).asShape("config", config, "config", "config_invalid");
  }
  return queueOn(await openContext(options));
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
