/**
 * Durable coroutines for AI agents, on nothing but Git.
 *
 * A Work is a job that outlasts any one run, and a Claim is one activation of it. A worker yields
 * its state, Reprise reads back that the state really landed, and the next Claim resumes from it.
 *
 * @example
 * ```ts
 * import { defineWorker, openQueue } from "@reprise/reprise";
 * import assert from "node:assert/strict";
 *
 * const dir = await Deno.makeTempDir();
 * await new Deno.Command("git", { args: ["init", dir] }).output();
 *
 * const counter = defineWorker<{ n: number }>({
 *   name: "counter",
 *   result: { schema: { type: "object", required: ["n"], properties: { n: { type: "integer" } } } },
 *   run({ resume }) {
 *     const n = (resume.result?.value.n ?? 0) + 1;
 *     return { outcome: n < 3 ? "yielded" : "completed", result: { n } };
 *   },
 * });
 *
 * await using queue = await openQueue({ dir, workers: [counter] });
 * await queue.submit({ worker: "counter", id: "a" });
 * await queue.run();
 *
 * const work = await queue.show<{ n: number }>("a");
 * assert.deepEqual([work.state, work.result, work.claims.length], ["done", { n: 3 }, 3]);
 * ```
 *
 * @module
 */
export type { Step } from "./lib/agents/events.ts";
export { defineWorker, openQueue } from "./lib/api/open.ts";
export type * from "./lib/api/replies.ts";
export type * from "./lib/api/types.ts";
export type { LeftOut } from "./lib/backlog/jobs.ts";
export type { Clock } from "./lib/protocol/clock.ts";
export { type ErrorCode, isRepriseError, RepriseError } from "./lib/protocol/errors.ts";
export type { Notice } from "./lib/protocol/notice.ts";
export type {
  Allowance,
  Config,
  Json,
  JsonObject,
  Landed,
  Operation,
  PauseTarget,
  Policy,
  PolicyInput,
  QueueCommit,
  Reason,
  Spending,
  Usage,
  WorkInput,
  WorkState,
  WorkSummary,
} from "./lib/protocol/types/mod.ts";
export type { Blocker, Remedy } from "./lib/queue/blockers.ts";
export type { Explanation } from "./lib/queue/views/explain.ts";
export type { GateView } from "./lib/queue/views/gates.ts";
export type { FinishedWork, Need } from "./lib/queue/views/report.ts";
export type { Stats } from "./lib/queue/views/stats.ts";
export type { ListedWork, WorkFilter } from "./lib/queue/views/summary.ts";
export type { MovedBranch } from "./lib/repo/branches.ts";
export type { RunEvent } from "./lib/run/events.ts";
export type { Claim, Finish, FunctionWorker } from "./lib/run/launchers/function.ts";
export { TryLater } from "./lib/run/launchers/try_later.ts";
export type { Activity } from "./lib/run/meter.ts";
export type { RunReport } from "./lib/run/supervisor/supervisor.ts";
export type { ScheduleView } from "./lib/schedules/standing.ts";
export type { Replay } from "./lib/store/audit.ts";
