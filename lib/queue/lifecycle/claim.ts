/** Claims, the dispatches that run them, and the slots that both take. @module */
import { digestOf, sameJson } from "../../protocol/canonical.ts";
import { RepriseError } from "../../protocol/errors.ts";
import { poolPolicy } from "../../protocol/policy.ts";
import type { Actor, CheckVerdict } from "../../protocol/types/mod.ts";
import type { Layer, State } from "../state/layer.ts";
import type { ClaimRecord, DispatchRecord, WorkRecord } from "../state/records.ts";
import * as tables from "../state/tables.ts";

export type CompletedClaim = ClaimRecord & Required<Pick<ClaimRecord, "completion">>;

/** Stores a Claim, and lists it while its delivery is pending. */
export function saveClaim(state: Layer, claim: ClaimRecord): void {
  const number = tables.numberOf(claim.id);
  tables.claims.set(state, [number], claim);
  if (claim.completion === undefined) return;
  tables.pendingClaims.set(state, [number], claim.settlement ? undefined : claim.id);
}

export function isOpen(claim: ClaimRecord): boolean {
  return claim.completion === undefined && claim.cancellation === undefined;
}

/** The Claim, which must be open. */
export function openClaim(state: State, id: string): ClaimRecord {
  const claim = tables.claimById(state, id);
  if (isOpen(claim)) return claim;
  throw closed(claim);
}

/** The Claim, whose delivery must be pending. Only such a Claim can still have effects. */
export function pendingClaim(state: State, id: string): CompletedClaim {
  const claim = tables.claimById(state, id);
  if (claim.cancellation !== undefined) throw closed(claim);
  if (claim.completion === undefined) {
    throw new RepriseError("claim_open", `Claim ${id} has not finished`);
  }
  if (claim.settlement !== undefined) {
    throw new RepriseError("delivery_settled", `Claim ${id} is already ${claim.settlement.kind}`);
  }
  return claim as CompletedClaim;
}

function closed({ id, cancellation }: ClaimRecord): RepriseError {
  const how = cancellation === undefined ? "has finished" : `was cancelled (${cancellation.cause})`;
  return new RepriseError("claim_closed", `Claim ${id} ${how}`);
}

/** Refuses anyone but the identity, run and epoch that the dispatch is bound to. */
export function assertHolder(dispatch: DispatchRecord, actor: Actor): void {
  if (
    actor.role === "worker" && dispatch.state === "bound" && actor.epoch === dispatch.epoch &&
    actor.id === dispatch.worker_agent_id && sameJson(actor.run, dispatch.run)
  ) return;
  throw new RepriseError("claim_authority", `${actor.id} does not hold dispatch ${dispatch.id}`);
}

/** The dispatch and the Work of a Claim, which the actor must hold. */
export function heldBy(
  state: State,
  claim: ClaimRecord,
  actor: Actor,
): { dispatch: DispatchRecord; work: WorkRecord } {
  const dispatch = tables.dispatchById(state, claim.dispatch_id);
  assertHolder(dispatch, actor);
  return { dispatch, work: tables.workAt(state, claim.position) };
}

/** Cancels an open Claim, and frees its slot. The caller gives its Work the next phase. */
export function cancelClaim(
  state: Layer,
  id: string,
  cancellation: ClaimRecord["cancellation"],
): void {
  const claim = tables.claimById(state, id);
  saveClaim(state, { ...claim, cancellation });
  const dispatch = tables.dispatchById(state, claim.dispatch_id);
  // A suspended dispatch has no process to wait for, and so needs no Release.
  if (dispatch.state === "suspended") saveDispatch(state, { ...dispatch, state: "released" });
  else useClaimSlot(state, dispatch, -1);
}

/** Why a Claim was cancelled, or why its delivery never happened. */
export function setbackOf({ cancellation, settlement }: ClaimRecord): ClaimRecord["cancellation"] {
  if (settlement?.kind !== "failed" || settlement.counts_as === undefined) return cancellation;
  const { commit_id, at, counts_as: cause, detail } = settlement;
  return { commit_id, at, cause, detail };
}

/** The verdicts on a Claim, oldest first. */
export function verdictsOf(state: State, { id, verdicts = 0 }: ClaimRecord): CheckVerdict[] {
  const number = tables.numberOf(id);
  return Array.from({ length: verdicts }, (_, index) => tables.verdicts.get(state, number, index)!);
}

const IDENTITY_HEX_CHARS = 16;

/**
 * An agent's open Claim takes a logical slot, and its dispatch a native one while it may be running.
 * A landing takes neither. It has one slot of a third kind, of which there are as many as native ones.
 */
export type SlotKind = "logical" | "native" | "landing";

/** A dispatch, and the queue commit that reserved it. */
export type Granted = Pick<DispatchRecord, "id" | "granted">;

/** The one identity that a dispatch can bind. No other dispatch of any queue has it. */
export function agentIdOf(state: State, dispatch: Granted): string {
  const seed = digestOf([tables.queueOf(state).id, dispatch.granted.commit_id, dispatch.id]);
  return `agent-${seed.slice(0, IDENTITY_HEX_CHARS)}`;
}

export function hasSlot(state: State, pool: string, kind: SlotKind): boolean {
  const { concurrency, dispatches } = poolPolicy(tables.queueOf(state).policy, pool);
  const used = tables.pools.get(state, pool)?.[kind] ?? 0;
  return used < (kind === "logical" ? concurrency : dispatches);
}

function useSlot(state: Layer, pool: string, kind: SlotKind, change: 1 | -1): void {
  if (change === 1 && !hasSlot(state, pool, kind)) {
    throw new RepriseError("grant_unfair", `Pool ${pool} has no free ${kind} slot`);
  }
  const before = tables.pools.get(state, pool) ?? { name: pool, logical: 0, native: 0 };
  tables.pools.set(state, [pool], { ...before, [kind]: (before[kind] ?? 0) + change });
}

/** Takes the slot of a Claim that is opened or resumed, or gives it back. */
export function useClaimSlot(state: Layer, dispatch: DispatchRecord, change: 1 | -1): void {
  if (!dispatch.landing) useSlot(state, dispatch.pool, "logical", change);
}

/** Stores a dispatch, and takes or frees its slot as its state requires. */
export function saveDispatch(state: Layer, dispatch: DispatchRecord): void {
  const number = tables.numberOf(dispatch.id);
  const before = tables.dispatches.get(state, number);
  tables.dispatches.set(state, [number], dispatch);
  if (before?.state === "suspended") tables.answeredDispatches.set(state, [number], undefined);
  const live = isLive(dispatch);
  if (live === (before !== undefined && isLive(before))) return;
  useSlot(state, dispatch.pool, dispatch.landing ? "landing" : "native", live ? 1 : -1);
  tables.liveDispatches.set(state, [number], live ? dispatch.id : undefined);
}

/** Whether a process may be running for the dispatch. */
export function isLive(dispatch: DispatchRecord): boolean {
  return dispatch.state !== "suspended" && dispatch.state !== "released";
}

/** Whether an agent runs in an epoch. Each Suspend and each Resume adds one, so waits get the odd ones. */
export function isEpochOfRun(epoch: number): boolean {
  return epoch % 2 === 0;
}

export function assertDispatchState(
  dispatch: DispatchRecord,
  ...allowed: DispatchRecord["state"][]
): void {
  if (allowed.includes(dispatch.state)) return;
  const message = `Dispatch ${dispatch.id} is ${dispatch.state}, not ${allowed.join(" or ")}`;
  throw new RepriseError("dispatch_state", message);
}
