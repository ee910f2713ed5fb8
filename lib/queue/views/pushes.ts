/** The pushes and landings of a Work, as far as the ledger describes them. @module */

import type * as protocol from "../../protocol/types/mod.ts";
import type { ClaimId, GitOid, PushReceipt, RefName } from "../../protocol/types/mod.ts";
import { movesNothing } from "../lifecycle/landing.ts";
import { pinOf } from "../lifecycle/phases.ts";
import type { State } from "../state/layer.ts";
import type { ClaimRecord, WorkRecord } from "../state/records.ts";
import * as tables from "../state/tables.ts";
import { claimsFrom } from "./claims.ts";

const PUSH = "push_to_pull_request_branch";

/** A commit on a branch. */
export type Pin = Omit<PushReceipt, "type" | "tree">;

/** A verified push, with what tells where its commits begin. */
export interface VerifiedPush extends Pin {
  claim_id: ClaimId;
  /** What it was built on: the head that it replaced, or else the Work's pin. Absent for the first. */
  start?: GitOid;
  /** The base that the Claim was given. Format 4 does not record it. */
  base?: GitOid;
  /** The base that the Work names, and when the Work was submitted. */
  base_name?: string;
  submitted_at: protocol.Timestamp;
}

/** The push that a Claim set out to make, and its receipt once that is verified. */
export function pushIn(
  { completion, settlement }: ClaimRecord,
): { item?: protocol.PushOutput; receipt?: PushReceipt } {
  const receipts = settlement?.kind === "verified" ? settlement.descriptor.outputs : [];
  return {
    item: completion?.inventory.find((item) => item.type === PUSH),
    receipt: receipts.find((output) => output.type === PUSH),
  };
}

export function barePin({ repository, branch, commit }: Pin): Pin {
  return { repository, branch, commit };
}

/** The push that an agent's Claim delivered, if it delivered one. */
export function pushOf(state: State, claim: ClaimRecord): VerifiedPush | undefined {
  const { item, receipt } = pushIn(claim);
  if (!item || !receipt || claim.inputs.landing !== undefined) return undefined;
  const { work, admitted } = tables.definitionOf(state, tables.workAt(state, claim.position));
  return {
    claim_id: claim.id,
    ...barePin(receipt),
    start: item.expected ?? pinOf(claim.inputs)?.commit,
    base: item.base,
    base_name: work.base,
    submitted_at: admitted.at,
  };
}

/** The pushes that led to a Work's pin, oldest first. Those that it inherited are among them. */
export function pushesOf(state: State, work_id: string): VerifiedPush[] {
  const { last_claim, replaces } = tables.workById(state, work_id);
  const last = last_claim ?? replaces?.checkout_ref?.claim_id;
  const claims = claimsFrom(state, last, ({ inputs }) => pinOf(inputs)?.claim_id);
  return [...claims].flatMap((claim) => pushOf(state, claim) ?? []).reverse();
}

/**
 * The bases of the Work's pushes. A predecessor's pin may have been merged too, and with it what that
 * Work got from the target. If it has landed there, it is the target's itself.
 */
export function basesOf(state: State, own: string, target: RefName): GitOid[] {
  const ids = new Set([own]);
  const bases: (GitOid | undefined)[] = [];
  for (const id of ids) {
    const pushes = pushesOf(state, id);
    const isPredecessor = id !== own;
    if (isPredecessor && tables.workById(state, id).landed?.branch === target) {
      bases.push(pushes.at(-1)?.commit);
      continue;
    }
    for (const { base, base_name = target, claim_id } of pushes) {
      if (!isPredecessor || base_name === target) bases.push(base);
      const { result_refs } = tables.claimById(state, claim_id).inputs;
      for (const { work_id } of result_refs) ids.add(work_id);
    }
  }
  return [...new Set(bases)].filter((base) => base !== undefined);
}

/** What a verified landing pushed. One that found its change on the target pushed nothing. */
export function landedBy(claim: ClaimRecord): PushReceipt | undefined {
  const { item, receipt } = claim.inputs.landing === undefined ? {} : pushIn(claim);
  return item && !movesNothing(item) ? receipt : undefined;
}

/** The landings of a Work up to one of its Claims, and of the Work that it goes on from. */
export function earlierLandings(
  state: State,
  work: WorkRecord,
  last: ClaimId | undefined,
): protocol.EarlierLanding[] | undefined {
  const landings: protocol.EarlierLanding[] = [];
  for (;;) {
    for (const claim of claimsFrom(state, work.landed && last)) {
      const { branch, commit } = landedBy(claim) ?? {};
      if (branch && commit) landings.unshift({ branch, commit, pin: pinOf(claim.inputs)!.commit });
    }
    if (work.replaces === undefined) return landings.length > 0 ? landings : undefined;
    work = tables.workById(state, work.replaces.work_id);
    last = work.last_claim;
    const { merged_at, onto } = work.proposal ?? {};
    if (merged_at) {
      landings.unshift({ ...work.landed!, pin: pinOf(work)!.commit, ...onto && { onto } });
    }
  }
}
