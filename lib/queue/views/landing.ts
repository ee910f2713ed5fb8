/** What a Claim is told of a Work's way to its target. @module */

import type { ClaimId, EarlierLanding, GitOid, LandingView } from "../../protocol/types/mod.ts";
import type { LastAttempt, PushOutput, PushReceipt, RefName } from "../../protocol/types/mod.ts";
import { movesNothing } from "../lifecycle/landing.ts";
import { pinOf } from "../lifecycle/phases.ts";
import type { State } from "../state/layer.ts";
import type { ClaimRecord, WorkRecord } from "../state/records.ts";
import * as tables from "../state/tables.ts";
import { failureOf } from "./attempts.ts";
import { pushesOf } from "./pushes.ts";

/** What the Claim is to land, if it is a landing. */
export function landingView(state: State, claim: ClaimRecord): LandingView | undefined {
  const { landing: branch } = claim.inputs;
  if (branch === undefined) return undefined;
  const { contract, granted } = tables.dispatchById(state, claim.dispatch_id);
  const declared = tables.contracts.get(state, contract)!.outputs.push_to_pull_request_branch;
  // A forge cannot make a merge.
  const squash = declared?.squash === true || declared?.sign === "forge";
  const bases = basesOf(state, tables.workAt(state, claim.position).id, branch);
  const { commit } = pinOf(claim.inputs)!;
  return { branch, commit, squash, bases, ...claim.behind && { behind: true }, at: granted.at };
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

/** The landings of a Work up to one of its Claims, and of the Work that it goes on from. */
export function earlierLandings(
  state: State,
  newest: WorkRecord,
  last: ClaimId | undefined,
): EarlierLanding[] | undefined {
  const landings: EarlierLanding[] = [];
  let work: WorkRecord | undefined = newest;
  for (; work; work = work.replaces && tables.workById(state, work.replaces.work_id)) {
    if (work !== newest && work.proposal?.merged_at !== undefined) {
      const { onto } = work.proposal;
      landings.unshift({ ...work.landed!, pin: pinOf(work)!.commit, ...onto && { onto } });
    }
    let id = work.landed && (work === newest ? last : work.last_claim);
    while (id !== undefined) {
      const { inputs, completion, settlement, previous } = tables.claimById(state, id);
      id = previous;
      if (inputs.landing === undefined || settlement?.kind !== "verified") continue;
      if (movesNothing(completion!.inventory[0] as PushOutput)) continue;
      const { branch, commit } = settlement.descriptor.outputs[0] as PushReceipt;
      landings.unshift({ branch, commit, pin: pinOf(inputs)!.commit });
    }
  }
  return landings.length > 0 ? landings : undefined;
}

/** The landing that refused the Work's last return, if one did. */
export function failedLanding(state: State, { not_landed }: WorkRecord): LastAttempt | undefined {
  return not_landed === undefined
    ? undefined
    : failureOf(state, tables.claimById(state, not_landed));
}
