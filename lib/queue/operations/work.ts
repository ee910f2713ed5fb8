/** How Work is admitted, reordered and cancelled. @module */
import { canonicalBytes, digestOf, sameJson } from "../../protocol/canonical.ts";
import { RepriseError } from "../../protocol/errors.ts";
import { declaredMax } from "../../protocol/outputs.ts";
import { definePolicy } from "../../protocol/policy.ts";
import type { Contract, WorkDefinition, WorkerTerms, WorkOp } from "../../protocol/types/mod.ts";
import { assertWorkBounds, inEdgeOrder, withOwnBranch } from "../../protocol/work.ts";
import { assertRoomForWork, WORK_OVERHEAD_BYTES } from "../lifecycle/budgets.ts";
import { cancelClaim, heldBy, pendingClaim, saveClaim } from "../lifecycle/claim.ts";
import { openReviewOf, termsOf } from "../lifecycle/landing.ts";
import { isReplaceable } from "../lifecycle/lineage.ts";
import { hasCome, nameOf, quote, stageOf } from "../lifecycle/phases.ts";
import { closeGate, openGateOf, unwatch, watch } from "../lifecycle/waits.ts";
import { saveWork, unreadBytes } from "../lifecycle/work.ts";
import type { Layer } from "../state/layer.ts";
import type { Phase, WorkRecord } from "../state/records.ts";
import * as tables from "../state/tables.ts";
import {
  assertNotDelivering,
  assertRole,
  type Context,
  ensure,
  type Planner,
  type Rule,
  wrongState,
} from "./rule.ts";

/** Creates the queue if need be, deploys the workers, and admits each Work after its edges. */
export const planSubmit: Planner<"submit"> = ({ state, emit }, parameters) => {
  if (parameters.work.length === 0) return;
  if (tables.queue.get(state) === undefined) {
    emit({ type: "Policy", policy: parameters.policy ?? definePolicy() });
  }
  for (const deployment of parameters.deployments ?? []) {
    emit({ type: "Deployment", ...deployment });
  }
  for (const work of inEdgeOrder(parameters.work)) {
    const { pool, contract } = tables.workerByName(state, work.worker);
    emit({ type: "Work", work, pool, contract });
  }
};

/** Admits Work, from a producer or as an output of a Claim. */
export const applyWork: Rule<"Work"> = (context, op) => {
  const { state, actor } = context;
  const fromClaim = actor.role === "worker" || op.claim_id !== undefined;
  const parent_terms = fromClaim ? recordOutput(context, op) : undefined;
  const position = tables.positions.get(state, op.work.id);
  if (position !== undefined) {
    assertSameDefinition(tables.definitions.get(state, position)!.work, op.work);
    // The Claim's line still names the Work, so that readback finds every output in one place.
    return fromClaim ? undefined : "unchanged";
  }
  const worker = tables.workerByName(state, op.work.worker);
  ensure(op.contract === worker.contract, "Work must take its worker's current contract");
  ensure(fromClaim || op.pool === worker.pool, "Work must join its worker's pool");
  const parent = op.claim_id && tables.workOfClaim(state, op.claim_id);
  // Work that an agent submits lands in the way that was chosen for its own.
  const route = parent ? { via: op.work.land === undefined ? undefined : parent.via } : {};
  admit(context, op.work, { pool: op.pool, parent_terms, ...route }, op.claim_id);
};

/** Creates Work under its worker's current contract, at the end of ledger order. */
export function admit(
  { state, stamp }: Context,
  definition: WorkDefinition,
  inherited: Pick<WorkRecord, "pool"> & Partial<WorkRecord>,
  claim_id?: string,
): WorkRecord {
  // A Claim's outputs are part of its finish, which a pause must not turn into a failure.
  if (claim_id === undefined && tables.queueOf(state).paused.admission) {
    throw new RepriseError("admission_paused", "Admission is paused", "reprise resume --admission");
  }
  const { id, worker, key, priority, expires_at, branch, pull_request } = definition;
  const deployed = tables.workerByName(state, worker);
  const { contract, max_activations } = deployed;
  assertWorkBounds(definition);
  assertSatisfiable(definition, tables.contractOf(state, deployed));
  const bytes = canonicalBytes(definition) + WORK_OVERHEAD_BYTES;
  // A review is admitted as a return is settled, which a full queue must not refuse.
  if (inherited.reviews === undefined) {
    assertRoomForWork(state, contract, bytes + unreadBytes(inherited), "New Work");
  }

  const position = tables.increment(state, "work");
  const unmet = linkEdges(state, definition, position);
  const record: WorkRecord = {
    id,
    position,
    worker,
    contract,
    key,
    priority,
    via: definition.via,
    ...inherited,
    target: pull_request === undefined ? branch : `#${pull_request}`,
    land: definition.land,
    expires_at,
    phase: { kind: unmet === 0 ? "ready" : "blocked" },
    unmet,
    attempts: 0,
    activations: 0,
    budget: definition.max_activations ?? max_activations,
    max_tokens: definition.max_tokens ?? deployed.max_tokens,
    max_cost: definition.max_cost ?? deployed.max_cost,
    max_idle_yields: definition.max_idle_yields ?? deployed.max_idle_yields,
    idle_yields: 0,
    bytes: { definition: bytes, resume: 0, reserved: 0 },
  };
  tables.positions.set(state, [id], position);
  tables.definitions.set(state, [position], { work: definition, admitted: stamp, claim_id });
  if (tables.pools.get(state, record.pool) === undefined) {
    tables.pools.set(state, [record.pool], { name: record.pool, logical: 0, native: 0 });
  }
  saveWork(state, record);
  return record;
}

/** Notes the Work as delivered by its Claim, and returns the terms that bound it. */
function recordOutput({ state, actor, format }: Context, op: WorkOp): WorkerTerms {
  ensure(op.claim_id !== undefined, "A worker submits Work only as an output of its Claim");
  const claim = pendingClaim(state, op.claim_id);
  const { work: parent } = heldBy(state, claim, actor);
  const { id, priority, key } = op.work;
  ensure(
    op.pool === parent.pool && priority === parent.priority && key === parent.key,
    "Work that a worker submits inherits its pool, priority and key",
  );
  // A landing brings only the parent's own pin, so what lands on its branch could miss the target.
  const targets = format >= 6 ? [parent.land ?? parent.target] : [parent.land, parent.target];
  ensure(
    [undefined, ...targets].includes(op.work.land),
    "Work that a worker submits lands only on that worker's target, or on its branch if it has none",
  );
  const terms = termsOf(state, parent);
  ensure(
    (op.work.allow ?? []).every((kind) => terms.allow?.includes(kind)),
    "Work that a worker submits is allowed no more than the worker's own Work",
  );
  const item = { type: "work", work_id: id, digest: digestOf(op.work) };
  const submitted = claim.submitted ?? [];
  if (submitted.includes(id) || !claim.completion.inventory.some((i) => sameJson(i, item))) {
    const message = `Claim ${claim.id} has no Work ${quote(id)} left to deliver`;
    throw new RepriseError("inventory_mismatch", message);
  }
  saveClaim(state, { ...claim, submitted: [...submitted, id] });
  if (format >= 6) saveWork(state, { ...parent, has_submitted: true });
  return terms;
}

function assertSameDefinition(existing: WorkDefinition, offered: WorkDefinition): void {
  // Work that was admitted before its worker could push, or by an older release, got no branch.
  if (sameJson(withOwnBranch(existing), offered)) return;
  const fields = Object.keys({ ...existing, ...offered }) as (keyof WorkDefinition)[];
  const differing = fields.filter((field) => !sameJson(existing[field], offered[field])).sort();
  if (differing.length === 0) return;
  throw new RepriseError(
    "work_conflict",
    `${nameOf(existing)} exists with a different ${differing.join(" and ")}`,
    "Work never changes; submit this under another id",
  );
}

/** Refuses requirements that no Claim could meet, before any is spent on them. */
function assertSatisfiable(work: WorkDefinition, contract: Contract): void {
  const hasTarget = work.branch !== undefined || work.pull_request !== undefined;
  for (const { type, min = 0, max = Infinity } of work.outputs ?? []) {
    const possible = type === "push_to_pull_request_branch" && !hasTarget
      ? 0
      : Math.min(max, declaredMax(contract, type));
    if (min <= possible) continue;
    throw new RepriseError(
      "output_contract",
      `${nameOf(work)} requires ${min} ${type}, and at most ${possible} can be delivered`,
      "declare the output in the worker file; a push also needs a branch",
    );
  }
}

/** Records what new Work waits for, and returns how many such things there are. */
function linkEdges(state: Layer, work: WorkDefinition, position: number): number {
  const unmet = new Set(work.after.flatMap((edge): (number | string)[] => {
    if (typeof edge !== "string") return [watch(state, edge)];
    // An edge can only point back in ledger order, so no ledger can hold a cycle.
    if (tables.positions.get(state, edge) === undefined) {
      const message = `${nameOf(work)} waits for ${quote(edge)}, which does not exist`;
      const hint = "submit that Work first, or in the same file";
      throw new RepriseError("edge_missing", message, hint);
    }
    const predecessor = tables.currentWork(state, edge);
    return predecessor.phase.kind === "done" ? [] : [predecessor.position];
  }));
  for (const awaited of unmet) tables.dependents.set(state, [awaited, position], position);
  recordSuccessor(state, work, position);
  return unmet.size;
}

/** Lists Work under each of its predecessors, so that it is found if one of them is sent back. */
export function recordSuccessor(state: Layer, work: WorkDefinition, position: number): void {
  for (const edge of work.after.filter((edge) => typeof edge === "string")) {
    tables.successors.set(state, [tables.positions.get(state, edge)!, position], position);
  }
}

/** Moves unclaimed Work to another class, where it keeps its place in ledger order. */
export const applyWorkPriority: Rule<"WorkPriority"> = ({ state }, { work_id, priority }) => {
  const work = tables.workById(state, work_id);
  if (stageOf(work) !== "idle") {
    throw wrongState("prioritize", work, "only unfinished Work between Claims can be moved");
  }
  if (work.priority === priority) return "unchanged";
  saveWork(state, { ...work, priority });
};

/** Names a Work's backing Issue, once. */
export const applyIssueLink: Rule<"IssueLink"> = ({ state }, { work_id, repository, number }) => {
  const work = tables.workById(state, work_id);
  const issue = { repository, number };
  if (sameJson(work.issue, issue)) return "unchanged";
  ensure(work.issue === undefined, `${nameOf(work)} already has an Issue`);
  saveWork(state, { ...work, issue });
};

/** Ends Work for good. A process that still runs for it keeps its native slot until Release. */
export const applyWorkCancellation: Rule<"WorkCancellation"> = (
  context,
  { work_id, cause, detail },
) => {
  const work = tables.workById(context.state, work_id);
  if (cause === "operator") {
    assertRole(context.actor, ["producer", "administrator"], "Cancelling");
  } else ensure(hasCome(work.expires_at, context.stamp.at), "The Work has not expired");
  // Work that ran out of attempts asks for a person until it is retried, or given up by a cancel.
  const givesUp = cause === "operator" && isReplaceable(context.state, work);
  if (work.phase.kind === "cancelled" && !givesUp) return "unchanged";
  if (work.phase.kind === "done") throw wrongState("cancel", work);
  assertNotDelivering("cancel", work);
  cancelWork(context, work, { cause, detail });
};

/** Cancels Work, with its open Claim and its open gate. */
export function cancelWork(
  context: Context,
  work: WorkRecord,
  why: Omit<Phase & { kind: "cancelled" }, "kind">,
): void {
  const { state, stamp } = context;
  const gate = openGateOf(state, work.position);
  if (gate !== undefined) closeGate(state, gate, { at: stamp.at, source: "cancellation" });
  if (stageOf(work) === "active") {
    cancelClaim(state, work.last_claim!, { ...stamp, cause: "work_cancelled" });
  }
  if (work.unmet > 0) unwatch(state, work);
  saveWork(state, { ...work, phase: { kind: "cancelled", ...why } });
  dropReview(context, work);
}

/** Cancels a review that has nothing left to judge. One that is being delivered cannot be cancelled. */
export function dropReview(context: Context, reviewed: WorkRecord): void {
  const review = openReviewOf(context.state, reviewed);
  if (review === undefined || review.phase.kind === "delivering") return;
  const detail = `${nameOf(reviewed)} no longer needs this review`;
  cancelWork(context, review, { cause: "operator", detail });
}
