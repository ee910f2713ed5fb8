import type {
  Allowance,
  Budgets,
  Control,
  ControlOp,
  PauseTarget,
  Timestamp,
} from "../../protocol/types/mod.ts";
import { amount, countedTokens } from "../../protocol/usage.ts";
import { liftHold, saveWorker } from "../lifecycle/hold.ts";
import { readyOrParked, saveWork, stageOf } from "../lifecycle/work.ts";
import { isHeld } from "../scheduler/lanes.ts";
import { formatOf } from "../state/format.ts";
import type { Layer } from "../state/layer.ts";
import type { WorkRecord } from "../state/records.ts";
import { queue, queueOf, workById, workerByName, workers } from "../state/tables.ts";
import type { Rule } from "./rule.ts";
import { wrongState } from "./work_state.ts";

/** An operator's orders. None of them can stop a settlement. */
export const control: Rule<ControlOp> = {
  roles: ["administrator"],
  apply({ state, stamp }, { control }) {
    switch (control.action) {
      case "pause":
      case "resume":
        return setPaused(state, control.target, control.action === "pause", stamp.at);
      case "extend":
        return extend(state, control);
      case "move":
        return setMoved(state, control.to);
      case "arrive":
        return setMoved(state, undefined);
    }
  },
};

function setPaused(
  state: Layer,
  target: PauseTarget,
  paused: boolean,
  at: Timestamp,
): "unchanged" | void {
  if (target.scope === "work") {
    const work = workById(state, target.work_id);
    const hasEnded = stageOf(work) === "ended";
    if (hasEnded && paused) throw wrongState("pause", work);
    if (hasEnded || (work.paused ?? false) === paused) return "unchanged";
    return saveWork(state, { ...work, paused: paused || undefined });
  }
  if (target.scope === "worker") {
    const worker = workerByName(state, target.worker);
    const isStopped = worker.paused !== undefined || !paused && isHeld(worker);
    if (isStopped === paused) return "unchanged";
    const fresh = { ...worker, failures: [], pause_detail: undefined };
    if (paused) return saveWorker(state, { ...fresh, paused: "operator" });
    saveWorker(state, { ...fresh, paused: undefined, freed_at: at });
    return liftHold(state, target.worker, at);
  }
  // Whoever resumes all grants wants no worker to wait any longer either.
  const held = target.scope === "grants" && !paused
    ? workers.values(state).filter(isHeld).toArray()
    : [];
  for (const { worker } of held) {
    saveWorker(state, { ...workerByName(state, worker), failures: [] });
    liftHold(state, worker, at);
  }
  const before = queueOf(state);
  if (before.paused[target.scope] === paused && held.length === 0) return "unchanged";
  queue.set(state, [], { ...before, paused: { ...before.paused, [target.scope]: paused } });
}

function extend(state: Layer, order: Control & { action: "extend" }): void {
  const { work_id, activations } = order;
  const before = workById(state, work_id);
  if (stageOf(before) === "ended") throw wrongState("extend", before);
  const budget = Math.min(before.budget + activations, Number.MAX_SAFE_INTEGER);
  const work = {
    ...before,
    ...extended(before, order),
    budget,
    idle_yields: 0,
    setbacks: undefined,
    returns: undefined,
  };
  const { kind } = work.phase;
  const isHeldBack = kind === "parked" || kind === "backoff" && formatOf(state) >= 5;
  saveWork(state, isHeldBack ? readyOrParked(work) : work);
}

/** What a last run overshot is forgiven, so that the Work has the whole of what it is given. */
function extended({ max_tokens, max_cost, spent }: WorkRecord, more: Allowance): Budgets {
  const raise = (budget?: number, used = 0, extra?: number): number | undefined =>
    extra === undefined ? budget : amount(Math.max(budget ?? 0, used) + extra);
  return {
    max_tokens: raise(max_tokens, countedTokens(spent?.usage ?? {}), more.tokens),
    max_cost: raise(max_cost, spent?.usage.cost_usd, more.cost_usd),
  };
}

function setMoved(state: Layer, moved_to: string | undefined): "unchanged" | void {
  const before = queueOf(state);
  if (before.moved_to === moved_to) return "unchanged";
  queue.set(state, [], { ...before, moved_to });
}
