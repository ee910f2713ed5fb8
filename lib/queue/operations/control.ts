import type { ControlOp, PauseTarget } from "../../protocol/types/mod.ts";
import { readyOrParked, saveWork, stageOf } from "../lifecycle/work.ts";
import { saveWorker } from "../lifecycle/worker.ts";
import { formatOf } from "../state/format.ts";
import type { Layer } from "../state/layer.ts";
import { queue, queueOf, workById, workerByName } from "../state/tables.ts";
import type { Rule } from "./rule.ts";
import { wrongState } from "./work_state.ts";

/** An operator's orders. None of them can stop a settlement. */
export const control: Rule<ControlOp> = {
  roles: ["administrator"],
  apply({ state }, { control }) {
    switch (control.action) {
      case "pause":
      case "resume":
        return setPaused(state, control.target, control.action === "pause");
      case "extend":
        return extend(state, control.work_id, control.activations);
      case "move":
        return setMoved(state, control.to);
      case "arrive":
        return setMoved(state, undefined);
    }
  },
};

function setPaused(state: Layer, target: PauseTarget, paused: boolean): "unchanged" | void {
  if (target.scope === "worker") {
    const worker = workerByName(state, target.worker);
    if ((worker.paused !== undefined) === paused) return "unchanged";
    return saveWorker(state, { ...worker, paused: paused ? "operator" : undefined, failures: [] });
  }
  const before = queueOf(state);
  if (before.paused[target.scope] === paused) return "unchanged";
  queue.set(state, [], { ...before, paused: { ...before.paused, [target.scope]: paused } });
}

function extend(state: Layer, id: string, activations: number): void {
  const before = workById(state, id);
  if (stageOf(before) === "ended") throw wrongState("extend", before);
  const budget = Math.min(before.budget + activations, Number.MAX_SAFE_INTEGER);
  const work = { ...before, budget, idle_yields: 0, setbacks: undefined };
  const { kind } = work.phase;
  const isHeldBack = kind === "parked" || kind === "backoff" && formatOf(state) >= 5;
  saveWork(state, isHeldBack ? readyOrParked(work) : work);
}

function setMoved(state: Layer, moved_to: string | undefined): "unchanged" | void {
  const before = queueOf(state);
  if (before.moved_to === moved_to) return "unchanged";
  queue.set(state, [], { ...before, moved_to });
}
