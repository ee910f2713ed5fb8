/** The verified pushes of a Work, as far as the ledger describes them. @module */

import type { ClaimId, GitOid, PushReceipt, Timestamp } from "../../protocol/types/mod.ts";
import type { State } from "../state/layer.ts";
import type { ClaimRecord } from "../state/records.ts";
import * as tables from "../state/tables.ts";

const PUSH = "push_to_pull_request_branch";

/** A verified push, with what tells where its commits begin. */
export interface VerifiedPush extends Omit<PushReceipt, "type" | "tree"> {
  claim_id: ClaimId;
  /** What it was built on: the head that it replaced, or else the Work's pin. Absent for the first. */
  start?: GitOid;
  /** The base that the Claim was given. Format 4 does not record it. */
  base?: GitOid;
  /** The base that the Work names, and when the Work was submitted. */
  base_name?: string;
  submitted_at: Timestamp;
}

/** The push that a Claim delivered, if it delivered one. */
export function pushOf(state: State, claim: ClaimRecord): VerifiedPush | undefined {
  const { id, settlement, completion, inputs, position } = claim;
  if (settlement?.kind !== "verified" || inputs.landing !== undefined) return undefined;
  const receipt = settlement.descriptor.outputs.find((output) => output.type === PUSH);
  const item = completion?.inventory.find((item) => item.type === PUSH);
  if (receipt === undefined || item === undefined) return undefined;
  const { work, admitted } = tables.definitionOf(state, tables.workAt(state, position));
  return {
    claim_id: id,
    repository: receipt.repository,
    branch: receipt.branch,
    commit: receipt.commit,
    start: item.expected ?? (inputs.checkout_ref ?? inputs.replaces?.checkout_ref)?.commit,
    base: item.base,
    base_name: work.base,
    submitted_at: admitted.at,
  };
}

/** The pushes that led to a Work's pin, oldest first. Those that it inherited are among them. */
export function pushesOf(state: State, work_id: string): VerifiedPush[] {
  const work = tables.workById(state, work_id);
  const pushes: VerifiedPush[] = [];
  let next = work.last_claim ?? work.replaces?.checkout_ref?.claim_id;
  while (next !== undefined) {
    const claim = tables.claimById(state, next);
    const push = pushOf(state, claim);
    if (push !== undefined) pushes.push(push);
    next = (claim.inputs.checkout_ref ?? claim.inputs.replaces?.checkout_ref)?.claim_id;
  }
  return pushes.reverse();
}
