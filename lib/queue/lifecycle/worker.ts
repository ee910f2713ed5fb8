import { MAX_ENGINE_FAILURES } from "../../protocol/limits.ts";
import { refreshWorker } from "../scheduler/lanes.ts";
import type { Layer } from "../state/layer.ts";
import type { WorkerRecord, WorkRecord } from "../state/records.ts";
import { workerByName, workers } from "../state/tables.ts";

/** Stores a worker, and lets its queued Work follow a change of contract or pause. */
export function saveWorker(state: Layer, worker: WorkerRecord): void {
  const before = workers.get(state, worker.worker) ?? worker;
  workers.set(state, [worker.worker], worker);
  if (before.contract === worker.contract && before.paused === worker.paused) return;
  refreshWorker(state, worker.worker);
}

/**
 * Notes that an engine failed, and says whether that looks like an outage. One Work that fails
 * again and again is more likely at fault itself, so it takes at least two to pause the worker.
 */
export function recordEngineFailure(state: Layer, work: WorkRecord): "outage" | "isolated" {
  const worker = workerByName(state, work.worker);
  const failures = [...worker.failures, work.id].slice(-MAX_ENGINE_FAILURES);
  const outage = worker.paused === "engine_failures" ||
    failures.length === MAX_ENGINE_FAILURES && new Set(failures).size > 1;
  const paused = worker.paused ?? (outage ? "engine_failures" : undefined);
  saveWorker(state, { ...worker, failures, paused });
  return outage ? "outage" : "isolated";
}

/** Notes that an engine ran properly, which ends any run of failures. */
export function recordEngineSuccess(state: Layer, name: string): void {
  const worker = workerByName(state, name);
  if (worker.failures.length > 0) saveWorker(state, { ...worker, failures: [] });
}
