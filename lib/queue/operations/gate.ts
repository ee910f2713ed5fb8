/**
 * How an agent stops in the middle of its Claim, at a gate or for its model, and goes on later.
 *
 * @module
 */
import { RepriseError } from "../../protocol/errors.ts";
import { MAX_HANDOVER_CHARS } from "../../protocol/limits.ts";
import { commandLine } from "../../protocol/text.ts";
import { later } from "../../protocol/time.ts";
import type { Timestamp } from "../../protocol/types/mod.ts";
import { type Blocker, blockers } from "../blockers.ts";
import { leftToWork, usedUp } from "../lifecycle/budgets.ts";
import {
  assertDispatchState,
  assertHolder,
  heldBy,
  openClaim,
  saveClaim,
  saveDispatch,
  useClaimSlot,
} from "../lifecycle/claim.ts";
import { hasCome, quote } from "../lifecycle/phases.ts";
import { assertQuestion, closeGate, isAnswer, openGate, openGateOf } from "../lifecycle/waits.ts";
import { readyOrParked, saveWork } from "../lifecycle/work.ts";
import { endProbe, recordEngineSuccess, recordRefusal, startProbe } from "../lifecycle/worker.ts";
import type { State } from "../state/layer.ts";
import type { DispatchRecord, GateRecord, WorkRecord } from "../state/records.ts";
import * as tables from "../state/tables.ts";
import { assertRole, type Context, ensure, type Planner, type Rule } from "./rule.ts";

/** Opens a gate. A run that holds several Claims cannot wait for one, so that one is let go. */
export const planAsk: Planner<"ask"> = ({ state, emit }, parameters) => {
  const { claim_id, gate, delivered, handover, usage } = parameters;
  if (usage !== undefined) emit(usage);
  emit({ type: "Gate", gate_id: `g${tables.totalsOf(state).gates + 1}`, claim_id, gate });
  const { id, claims, epoch } = tables.dispatchOfClaim(state, claim_id);
  const kept = { delivered, ...handover && { handover } };
  if (claims.length === 1) emit({ type: "Suspend", dispatch_id: id, epoch: epoch + 1, ...kept });
  else emit({ type: "ClaimCancellation", claim_id, cause: "replaced" });
};

/** Asks a question from an open Claim. The same question asked again is a new gate. */
export const applyGate: Rule<"Gate"> = ({ state, actor, stamp }, op) => {
  const claim = openClaim(state, op.claim_id);
  const { work } = heldBy(state, claim, actor);
  ensure(openGateOf(state, work.position) === undefined, "The Work already has an open gate");
  assertQuestion(op.gate);
  const gate_id = openGate(state, claim, op.gate, stamp.at);
  ensure(op.gate_id === gate_id, `The next gate is ${gate_id}`);
  saveClaim(state, { ...claim, gate_id });
};

/** Closes a gate. The first answer stands, and whoever comes later is told whose it was. */
export const applyGateAnswer: Rule<"GateAnswer"> = (context, op) => {
  const { state, actor, stamp } = context;
  const { source, option, note } = op;
  const gate = tables.gateById(state, op.gate_id);
  const check = source === "person" ? checkAnswer : checkTimeout;
  if (check(context, gate, option) === "unchanged") return "unchanged";
  const by = source === "person" ? actor.id : undefined;
  closeGate(state, gate, { at: stamp.at, source, by, option, note });

  const work = tables.workAt(state, gate.position);
  if (work.phase.kind === "waiting") return saveWork(state, readyOrParked(work));
  if (work.phase.kind !== "suspended") return;
  const { dispatch_id } = tables.claimById(state, gate.claim_id);
  tables.answeredDispatches.set(state, [tables.numberOf(dispatch_id)], dispatch_id);
};

function checkTimeout({ stamp }: Context, gate: GateRecord, option?: string): "unchanged" | void {
  if (gate.closed !== undefined) return "unchanged";
  ensure(hasCome(gate.deadline, stamp.at), "The gate has not timed out");
  ensure(option === gate.default, "A timeout takes the gate's default");
}

function checkAnswer(context: Context, gate: GateRecord, option?: string): "unchanged" | void {
  assertRole(context.actor, ["producer", "administrator"], "Answering a gate");
  const refuse = (code: RepriseError["code"], cause: string, hint?: string): RepriseError =>
    new RepriseError(code, `Cannot answer gate "${gate.id}": ${cause}`, hint);
  const { closed, deadline, options } = gate;
  if (option === undefined || !isAnswer(gate, option)) {
    if (options.length === 0) {
      throw refuse("gate_option", "the answer is blank", commandLine("answer", gate.id, "ANSWER"));
    }
    const listed = options.map(quote).join(", ");
    const cause = `${quote(option ?? "")} is not one of ${listed}`;
    throw refuse("gate_option", cause, commandLine("answer", gate.id, options[0]!));
  }
  if (closed?.source === "person") {
    if (closed.option === option) return "unchanged";
    const cause = `${closed.by} answered ${quote(closed.option!)} at ${closed.at}`;
    throw refuse("gate_answered", cause);
  }
  if (closed?.source === "cancellation") throw refuse("gate_closed", "its Work was cancelled");
  if (closed !== undefined || hasCome(deadline, context.stamp.at)) {
    const taken = gate.default === undefined ? "" : `, which takes ${quote(gate.default)}`;
    throw refuse("gate_closed", `it timed out at ${deadline}${taken}`);
  }
}

/**
 * Stops a worker at its gate, or until its model can be had again. It keeps its Claim, identity and
 * branch, and gives up its slots.
 */
export const applySuspend: Rule<"Suspend"> = (
  { state, actor, stamp },
  { dispatch_id, epoch, delivered, refusal, handover },
) => {
  const dispatch = tables.dispatchById(state, dispatch_id);
  assertHolder(dispatch, actor);
  ensure(epoch === dispatch.epoch + 1, `The next epoch is ${dispatch.epoch + 1}`);
  ensure(dispatch.claims.length === 1, "Only a dispatch of one Claim can be suspended");
  const { position } = openClaim(state, dispatch.claims[0]!);
  const gate = openGateOf(state, position);
  ensure(
    (gate === undefined) !== (refusal === undefined),
    "A worker is suspended either at an open gate or for its model",
  );
  ensure(JSON.stringify(handover ?? {}).length <= MAX_HANDOVER_CHARS, "The handover is too large");

  const refused = refusal && { cause: refusal.cause, at: stamp.at };
  saveDispatch(state, { ...dispatch, state: "suspended", epoch, delivered, refused, handover });
  useClaimSlot(state, dispatch, -1);
  const work = tables.workAt(state, position);
  saveWork(state, { ...work, phase: { kind: "suspended", gate_id: gate?.id } });
  if (refusal === undefined) return recordEngineSuccess(state, dispatch, stamp.at);
  // It waits for no answer. The hold or the pause is what keeps it from resuming.
  tables.answeredDispatches.set(state, [tables.numberOf(dispatch_id)], dispatch_id);
  recordRefusal(state, dispatch, work, stamp.at, refusal);
  endProbe(state, dispatch_id, stamp.at);
};

/** Continues a worker after its wait, with a whole new timeout. */
export const applyResume: Rule<"Resume"> = (
  { state, stamp, dispatches },
  { dispatch_id, epoch, run, launch },
) => {
  const dispatch = tables.dispatchById(state, dispatch_id);
  assertDispatchState(dispatch, "suspended");
  ensure(epoch === dispatch.epoch + 1, `The next epoch is ${dispatch.epoch + 1}`);
  ensure(
    tables.answeredDispatches.get(state, tables.numberOf(dispatch_id)) !== undefined,
    "A worker resumes only after its gate has closed",
  );
  const [blocker] = blockersOfResume(state, dispatch, stamp.at);
  if (blocker !== undefined) {
    throw new RepriseError("grant_unfair", `${dispatch_id} cannot resume: ${blocker.message}`);
  }
  const work = workAfterResume(state, dispatch);
  ensure(isFunded(work), "The Work's budget is spent");
  ensure(!hasCome(work.expires_at, stamp.at), "The Work has expired");
  ensure(!launch || dispatch.handover !== undefined, "Its workspace was not handed over");

  const deadline = later(stamp.at, dispatch.timeout_ms);
  const earlier = dispatch.run.kind === "actions" && { run_id: dispatch.run.run_id };
  const relaunch = launch ? { resumes: { epoch, ...earlier }, deadline } : dispatch.relaunch;
  saveDispatch(state, { ...dispatch, state: launch ?? "bound", relaunch, epoch, run, deadline });
  useClaimSlot(state, dispatch, 1);
  saveWork(state, work);
  startProbe(state, dispatch);
  dispatches.push(dispatch_id);
};

export function blockersOfResume(
  state: State,
  { claims }: DispatchRecord,
  at: Timestamp,
): Blocker[] {
  return blockers(state, tables.workOfClaim(state, claims[0]!), at);
}

/** Whether the budgets of a Work, as it would be after a Resume, allow that. */
export function isFunded(work: WorkRecord): boolean {
  return work.activations <= work.budget && usedUp(leftToWork(work)) === undefined;
}

/** No person paces a gate that times out, so resuming from one spends budget like a new Claim. */
export function workAfterResume(state: State, dispatch: DispatchRecord): WorkRecord {
  const claim = tables.claimById(state, dispatch.claims[0]!);
  const work = tables.workAt(state, claim.position);
  const unattended = dispatch.refused === undefined &&
    tables.gateById(state, claim.gate_id!).closed?.source === "timeout";
  const activations = work.activations + (unattended ? 1 : 0);
  return { ...work, activations, phase: { kind: "claimed" } };
}
