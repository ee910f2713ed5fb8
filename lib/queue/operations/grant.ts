/** How Claims are granted, and passed deadlines acted on. @module */
import { sameJson } from "../../protocol/canonical.ts";
import { RepriseError } from "../../protocol/errors.ts";
import { blockedPhase, whyQueueIsStopped } from "../blockers.ts";
import { fits, freezeInputs, inputsOf } from "../lifecycle/assignment.ts";
import { activationBytes, assertFunded, freeBytes } from "../lifecycle/budgets.ts";
import {
  agentIdOf,
  assertDispatchState,
  hasSlot,
  saveClaim,
  saveDispatch,
  useClaimSlot,
} from "../lifecycle/claim.ts";
import { landingsOn } from "../lifecycle/landing.ts";
import { hasCome, nameOf, nextStepOf, quote, reservedBy, timerOf } from "../lifecycle/phases.ts";
import { readyOrParked, saveWork } from "../lifecycle/work.ts";
import { enginesOf, isDue, startProbe, wakeHolds } from "../lifecycle/worker.ts";
import type { RequestParameters } from "../request.ts";
import { type Line, peek, pick } from "../scheduler/pick.ts";
import { type Stop, stopFor } from "../scheduler/stops.ts";
import * as tables from "../state/tables.ts";
import { blockersOfResume, isFunded, workAfterResume } from "./gate.ts";
import { assertNotMoved, ensure, type Plan, type Planner, type Rule } from "./rule.ts";

type Parameters = RequestParameters["dispatch"];

/** Resumes answered workers, then packs fair winners. It stops at a winner and never skips one. */
export const planDispatch: Planner<"dispatch"> = (plan, parameters) => {
  const { state, emit, stops } = plan;
  assertNotMoved(tables.queueOf(state).moved_to);
  planSweep(plan, {});
  for (const id of parameters.resume ?? []) resumeIfPossible(plan, parameters, id);

  const resumed = plan.dispatches.length;
  /** Grants a landing, or else an agent. Landings leave later agents less to merge. */
  function grantNext(pool: string): Omit<Stop, "pool"> | undefined {
    const reserved = plan.dispatches.slice(resumed);
    const noLanding = grantFrom("landing", plan, parameters, pool, []);
    const noAgent = noLanding && grantFrom("agent", plan, parameters, pool, reserved);
    return noAgent && (noLanding.code === "nothing_eligible" ? noAgent : noLanding);
  }

  let claims = resumed;
  // The pools take turns, from a start that rotates, so that a small request starves none of them.
  const pools = parameters.pools ?? Array.from(tables.pools.values(state), (pool) => pool.name);
  const start = tables.totalsOf(state).claims % Math.max(1, pools.length);
  const turns = [...pools.slice(start), ...pools.slice(0, start)];
  for (let pool = turns.shift(); pool !== undefined; pool = turns.shift()) {
    const stop = claims === parameters.max_claims ? stopFor("request_limit") : grantNext(pool);
    if (stop !== undefined) {
      stops.push({ pool, ...stop });
      continue;
    }
    claims++;
    turns.push(pool);
  }

  if (parameters.launch !== "started") return;
  for (const dispatch_id of plan.dispatches.slice(resumed)) {
    emit({ type: "Dispatch", dispatch_id, step: { state: "started", nonce: plan.requestId } });
  }
};

function resumeIfPossible(plan: Plan, parameters: Parameters, dispatch_id: string): void {
  const { state } = plan;
  const { max_claims = Infinity, max_dispatches = Infinity, owner, pools } = parameters;
  if (plan.dispatches.length >= Math.min(max_claims, max_dispatches)) return;
  if (tables.answeredDispatches.get(state, tables.numberOf(dispatch_id)) === undefined) return;
  const dispatch = tables.dispatchById(state, dispatch_id);
  if (pools?.includes(dispatch.pool) === false) return;
  if (blockersOfResume(state, dispatch, plan.stamp.at).length > 0) return;
  if (!hasSlot(state, dispatch.pool, "logical") || !hasSlot(state, dispatch.pool, "native")) return;
  if (!isFunded(workAfterResume(state, dispatch))) return;
  const launch = dispatch.handover && parameters.launch === "started" &&
    { launch: "started" as const };
  plan.emit({ type: "Resume", dispatch_id, epoch: dispatch.epoch + 1, run: owner, ...launch });
}

/** Grants the next winner of one line, or says why not. An agent may join a `reserved` dispatch. */
function grantFrom(
  line: Line,
  plan: Plan,
  parameters: Parameters,
  pool: string,
  reserved: string[],
): Omit<Stop, "pool"> | undefined {
  const { state, emit, stamp } = plan;
  const isLanding = line === "landing";
  const { workers, max_dispatches = Infinity } = isLanding && parameters.landings || parameters;
  const stop = whyQueueIsStopped(state, stamp.at, line);
  if (stop !== undefined) return stop;
  if (!isLanding && !hasSlot(state, pool, "logical")) return stopFor("claims_full");
  const work = peek(state, pool, line, stamp.at);
  if (work === undefined || nextStepOf(work) !== line) return stopFor("nothing_eligible");
  if (workers !== undefined && workers[work.worker] !== work.contract) {
    const { id, worker, landing } = work;
    const message = `the next Work, ${quote(id)}, needs worker ${worker}, ` +
      `which cannot run here; \`reprise pause --worker ${worker}\` lets the rest pass`;
    return { code: "worker_unavailable", worker, ...landing && { landing }, message };
  }
  if (activationBytes(state, work.contract) > freeBytes(state)) return stopFor("queue_full");

  const totals = tables.totalsOf(state);
  const claim = {
    type: "Claim",
    claim_id: `c${totals.claims + 1}`,
    work_id: work.id,
    ...freezeInputs(state, work),
  } as const;
  const packs = tables.workerByName(state, work.worker).max_claims > 1;
  let dispatch_id = packs
    ? reserved.find((id) => fits(state, tables.dispatchById(state, id), work, claim))
    : undefined;
  if (dispatch_id === undefined) {
    const sharesRoom = (id: string): boolean =>
      !parameters.landings || (tables.dispatchById(state, id).landing ?? false) === isLanding;
    if (plan.dispatches.filter(sharesRoom).length >= max_dispatches) {
      return stopFor("request_limit");
    }
    if (isLanding && !hasSlot(state, pool, "landing")) return stopFor("landings_full");
    if (!isLanding && !hasSlot(state, pool, "native")) return stopFor("dispatches_full");
    dispatch_id = `d${totals.dispatches + 1}`;
    const { owner, launch } = parameters;
    const { worker, landing } = work;
    const step = { state: "reserved", pool, worker, owner, ...landing && { landing } } as const;
    const bound = launch === "bound" &&
      { worker_agent_id: agentIdOf(state, { id: dispatch_id, granted: stamp }) };
    emit({ type: "Dispatch", dispatch_id, step: { ...step, ...bound } });
  }
  emit({ ...claim, dispatch_id });
}

/** Acts on the deadlines that have passed by this commit's clock. */
export const planSweep: Planner<"sweep"> = ({ state, stamp: { at }, emit }) => {
  for (const position of tables.dueBy(tables.expiries.values(state), at)) {
    const { id: work_id } = tables.workAt(state, position);
    emit({ type: "WorkCancellation", work_id, cause: "expired" });
  }
  for (const gate_id of tables.dueBy(tables.gateDeadlines.values(state), at)) {
    const option = tables.gateById(state, gate_id).default;
    emit({ type: "GateAnswer", gate_id, source: "timeout", option });
  }
  for (const record of tables.workers.values(state)) {
    const wakes = enginesOf(record).some(({ hold }) => isDue(hold, at));
    if (wakes) emit({ type: "Wake", sleeper: { worker: record.worker } });
  }
  // A timer fires as part of a grant, and none comes for Work that must park.
  for (const position of tables.dueBy(tables.timers.values(state), at)) {
    const work = tables.workAt(state, position);
    if (blockedPhase(work) !== undefined) emit({ type: "Wake", sleeper: { work_id: work.id } });
  }
};

/** A grant. The scheduler runs again here, so a ledger cannot hold an unfair one. */
export const applyClaim: Rule<"Claim"> = ({ state, stamp, format }, op) => {
  const dispatch = tables.dispatchById(state, op.dispatch_id);
  assertDispatchState(dispatch, "reserved", "bound");
  const isOwn = dispatch.granted.commit_id === stamp.commit_id;
  ensure(isOwn, "A Claim joins a dispatch of its own queue commit");
  const line = op.landing === undefined ? "agent" : "landing";
  const stop = whyQueueIsStopped(state, stamp.at, line);
  if (stop !== undefined) throw unfair(`Nothing can be granted: ${stop.message}`);
  const hasOwnSlot = (dispatch.landing ?? false) === (line === "landing");
  ensure(format < 6 || hasOwnSlot, "Only a landing takes a landing's slot, and it takes no other");

  const work = pick(state, dispatch.pool, format < 6 ? "both" : line, stamp.at);
  if (work?.id !== op.work_id) {
    const winner = work === undefined ? "nothing" : quote(work.id);
    throw unfair(`The scheduler picks ${winner}, not ${quote(op.work_id)}`);
  }
  if (hasCome(work.expires_at, stamp.at)) throw unfair(`${nameOf(work)} has expired`);
  const inputs = freezeInputs(state, work);
  if (!sameJson(inputs, inputsOf(op))) {
    const message = `The references of Claim ${op.claim_id} are not those that the ledger gives`;
    throw new RepriseError("reference_forged", message);
  }
  if (!fits(state, dispatch, work, op)) {
    throw unfair(`${nameOf(work)} does not fit dispatch ${dispatch.id}`);
  }
  const reserved = activationBytes(state, work.contract);
  assertFunded(state, reserved, "A grant");
  const id = `c${tables.increment(state, "claims")}`;
  ensure(op.claim_id === id, `The next Claim is ${id}`);

  useClaimSlot(state, dispatch, 1);
  const activation = work.activations + (work.landing ? 0 : 1);
  saveClaim(state, {
    id,
    position: work.position,
    dispatch_id: dispatch.id,
    previous: work.last_claim,
    activation,
    inputs,
    ...work.landing && landingsOn(state, work.land).length > 0 && { behind: true },
    timed_out: inputs.signal === undefined ? work.awaited : undefined,
  });
  saveDispatch(state, { ...dispatch, claims: [...dispatch.claims, id] });
  if (!work.landing) startProbe(state, dispatch);
  saveWork(state, {
    ...work,
    phase: { kind: "claimed" },
    activations: activation,
    last_claim: id,
    ...work.landing && format >= 6 && { in_line: true },
    ...reservedBy(work) && { reserving: true },
    bytes: { ...work.bytes, reserved },
  });
};

function unfair(message: string): RepriseError {
  return new RepriseError("grant_unfair", message);
}

/** Acts on a time that has come, where no grant would: a worker's hold, or Work that must park. */
export const applyWake: Rule<"Wake"> = ({ state, stamp }, { sleeper }) => {
  if ("work_id" in sleeper) {
    const work = tables.workById(state, sleeper.work_id);
    ensure(hasCome(timerOf(work), stamp.at), "The Work's time has not come");
    return saveWork(state, readyOrParked(work));
  }
  const worker = tables.workerByName(state, sleeper.worker);
  const holds = enginesOf(worker).map(({ hold }) => hold);
  if (holds.every((hold) => hold?.stage !== "waiting")) return "unchanged";
  ensure(holds.some((hold) => isDue(hold, stamp.at)), "The hold has not run out");
  wakeHolds(state, worker, stamp.at);
};
