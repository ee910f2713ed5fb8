/** How a queue is run: its policy, its workers, and an operator's orders. @module */
import { digestOf, sameJson } from "../../protocol/canonical.ts";
import { RepriseError } from "../../protocol/errors.ts";
import { assertResultSchema } from "../../protocol/result.ts";
import type { Allowance, Budgets, Control, PauseTarget, Policy } from "../../protocol/types/mod.ts";
import { amount, countedTokens } from "../../protocol/usage.ts";
import { isHeld } from "../blockers.ts";
import { waitsForTarget } from "../lifecycle/waits.ts";
import { readyOrParked, saveWork } from "../lifecycle/work.ts";
import { enginesOf, holdOfPreset, liftHolds, saveWorker } from "../lifecycle/worker.ts";
import { resetClocks } from "../scheduler/clocks.ts";
import type { Layer } from "../state/layer.ts";
import type { QueueRecord, WorkerRecord, WorkRecord } from "../state/records.ts";
import * as tables from "../state/tables.ts";
import { sendProbe } from "./observation.ts";
import { assertRole, type Context, ensure, type Rule, unfinishedWork } from "./rule.ts";

/** The first submission brings the policy and so creates the queue. Later changes are explicit. */
export const applyPolicy: Rule<"Policy"> = ({ state, actor, stamp, format }, { policy }) => {
  const before = tables.queue.get(state);
  if (before === undefined) {
    const paused = { admission: false, grants: false };
    return tables.queue.set(state, [], { id: stamp.commit_id, format, policy, paused });
  }
  assertRole(actor, ["administrator"], "Changing the policy");
  if (changeQueue(state, { policy }) === "unchanged") return "unchanged";
  const weights = (of: Policy): unknown => [of.class_weights, of.key_weights];
  if (!sameJson(weights(before.policy), weights(policy))) resetClocks(state);
};

/** What a deployment leaves out is not kept from the one before. */
const UNSET = {
  allow: undefined,
  approval: undefined,
  review: undefined,
  checks: undefined,
  preset: undefined,
  max_tokens: undefined,
  max_cost: undefined,
  max_idle_yields: undefined,
};

/** A new contract strands the Work of the old one, so it takes an administrator. */
export const applyDeployment: Rule<"Deployment"> = (
  { state, actor },
  { type: _type, contract, engines, ...settings },
) => {
  const digest = digestOf(contract);
  const before = tables.workers.get(state, settings.worker);
  const worker: WorkerRecord = { failures: [], ...before, ...UNSET, ...settings, contract: digest };
  worker.engines = engines?.map((engine) =>
    before?.engines?.find(({ name, preset }) => name === engine.name && preset === engine.preset) ??
      { ...engine, failures: [], hold: holdOfPreset(state, engine.preset) }
  );
  if (before?.engines !== undefined && engines === undefined) {
    // What stopped the worker was the sum of engines that it no longer has.
    const paused = before.paused === "operator" ? before.paused : undefined;
    Object.assign(worker, { hold: undefined, paused, pause_detail: undefined });
  }
  // Another preset is another account, which has a limit of its own or none.
  if (before?.preset !== settings.preset) worker.hold = holdOfPreset(state, settings.preset);
  if (before !== undefined && sameJson(before, worker)) return "unchanged";
  if (before !== undefined && before.contract !== digest && actor.role !== "administrator") {
    throw new RepriseError(
      "contract_changed",
      `The result schema, outputs or permissions of worker ${settings.worker} differ from the deployed ones`,
      `reprise deploy ${settings.worker}`,
    );
  }
  ensure(
    new Set(engines?.map(({ name }) => name)).size === (engines?.length ?? 0),
    "Two engines have one name",
  );
  if (contract.result !== undefined) assertResultSchema(contract.result.schema, "result.schema");
  tables.contracts.set(state, [digest], contract);
  saveWorker(state, worker);
};

/** An operator's orders. None of them can stop a settlement. */
export const applyControl: Rule<"Control"> = (context, { control }) => {
  const { state } = context;
  switch (control.action) {
    case "pause":
      return pause(state, control.target);
    case "resume":
      return resume(context, control.target);
    case "extend":
      return extend(state, control);
    case "move":
      return changeQueue(state, { moved_to: control.to });
    case "arrive":
      return changeQueue(state, { moved_to: undefined });
  }
};

function pause(state: Layer, target: PauseTarget): "unchanged" | void {
  if (target.scope === "work") {
    const work = unfinishedWork(state, target.work_id, "pause");
    return work.paused ? "unchanged" : saveWork(state, { ...work, paused: true });
  }
  if (target.scope !== "worker") {
    const paused = { ...tables.queueOf(state).paused, [target.scope]: true };
    return changeQueue(state, { paused });
  }
  // It takes the place of a pause that the engine caused, which would let landings go on.
  const worker = tables.workerByName(state, target.worker);
  if (worker.paused === "operator") return "unchanged";
  saveWorker(state, { ...worker, failures: [], paused: "operator" });
}

function resume(context: Context, target: PauseTarget): "unchanged" | void {
  const { state, stamp: { at } } = context;
  if (target.scope === "work") {
    const work = tables.workById(state, target.work_id);
    if (!work.paused) return "unchanged";
    if (work.phase.kind === "suspended") noteFreed(context, work.worker);
    return saveWork(state, { ...work, paused: undefined });
  }
  if (target.scope === "worker") {
    const worker = tables.workerByName(state, target.worker);
    const isStopped = [worker, ...worker.engines ?? []].some((one) => one.paused || isHeld(one));
    if (!isStopped) return "unchanged";
    const fresh = { paused: undefined, pause_detail: undefined };
    const engines = worker.engines?.map((engine) => ({ ...engine, ...fresh }));
    saveWorker(state, { ...worker, ...fresh, engines, freed_at: at });
    return liftHolds(state, target.worker, at);
  }
  const before = tables.queueOf(state);
  const paused = { ...before.paused, [target.scope]: false };
  if (target.scope === "admission") return changeQueue(state, { paused });
  // Whoever resumes all grants wants no worker to wait any longer either.
  const held = tables.workers.values(state).filter((worker) => enginesOf(worker).some(isHeld))
    .toArray();
  for (const { worker } of held) liftHolds(state, worker, at);
  if (!before.paused.grants && held.length === 0) return "unchanged";
  for (const id of tables.answeredDispatches.values(state)) {
    noteFreed(context, tables.dispatchById(state, id).worker);
  }
  tables.queue.set(state, [], { ...before, paused });
}

/** The machine that has a waiting agent's workspace gets its time to resume it from now on. */
function noteFreed({ state, stamp, format }: Context, name: string): void {
  if (format >= 6) saveWorker(state, { ...tables.workerByName(state, name), freed_at: stamp.at });
}

function extend(state: Layer, order: Control & { action: "extend" }): void {
  const before = unfinishedWork(state, order.work_id, "extend");
  const budget = Math.min(before.budget + order.activations, Number.MAX_SAFE_INTEGER);
  const work = {
    ...before,
    ...extended(before, order),
    budget,
    idle_yields: 0,
    setbacks: undefined,
    returns: undefined,
    proposal: before.proposal && { ...before.proposal, returns: undefined, stuck: undefined },
  };
  const { kind } = work.phase;
  const endsWait = kind === "parked" || kind === "backoff" && tables.formatOf(state) >= 5;
  saveWork(state, endsWait ? readyOrParked(work) : work);
  if (waitsForTarget(state, work)) sendProbe(state, tables.redTargets.get(state, work.land!)!);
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

function changeQueue(state: Layer, change: Partial<QueueRecord>): "unchanged" | void {
  const before = tables.queueOf(state);
  const after = { ...before, ...change };
  return sameJson(before, after) ? "unchanged" : tables.queue.set(state, [], after);
}
