/** What a Claim is given at its grant, and how Claims are packed into an assignment. @module */
import { canonicalBytes } from "../../protocol/canonical.ts";
import { MAX_ASSIGNMENT_BYTES, PROTOCOL_VERSION } from "../../protocol/limits.ts";
import { later } from "../../protocol/time.ts";
import type {
  AssignedClaim,
  Assignment,
  ClaimOp,
  FrozenInputs,
  ResultRef,
} from "../../protocol/types/mod.ts";
import type { State } from "../state/layer.ts";
import type { DispatchRecord, WorkRecord } from "../state/records.ts";
import * as tables from "../state/tables.ts";
import { returnOf } from "./phases.ts";

/** The inputs of a Work's next Claim. Planning and replay both derive them here. */
export function freezeInputs(state: State, work: WorkRecord): FrozenInputs {
  const result_refs = tables.definitionOf(state, work).work.after
    .filter((edge) => typeof edge === "string")
    .map((edge): ResultRef => {
      const claim = tables.claimById(state, returnOf(tables.currentWork(state, edge))!);
      return { work_id: edge, claim_id: claim.id, result_id: claim.settlement!.commit_id };
    });
  const signal = work.signals?.find(({ name }) => name === work.awaited)?.number;
  const messages = work.messages?.map(({ number }) => number);
  const landing = work.landing && work.land;
  return inputsOf({ ...work, result_refs, signal, messages, landing });
}

/** Just the frozen inputs of something that has them, with no key for those that are absent. */
export function inputsOf(source: FrozenInputs): FrozenInputs {
  const { result_refs, resume_ref, checkout_ref, replaces, signal, messages, landing } = source;
  return {
    result_refs,
    ...resume_ref && { resume_ref },
    ...checkout_ref && { checkout_ref },
    ...replaces && { replaces },
    ...signal && { signal },
    ...messages && { messages },
    ...landing && { landing },
  };
}

function assignedClaim(
  index: number,
  claim_id: string,
  work_id: string,
  inputs: FrozenInputs,
): AssignedClaim {
  return { claim_handle: `h${index + 1}`, claim_id, work_id, ...inputsOf(inputs) };
}

/** The assignment of a dispatch. It changes only when another runner is to continue the worker. */
export function assignmentOf(state: State, dispatch: DispatchRecord): Assignment {
  const { worker, revision, contract, granted, relaunch } = dispatch;
  return {
    version: PROTOCOL_VERSION,
    queue_id: tables.queueOf(state).id,
    grant_id: granted.commit_id,
    dispatch_id: dispatch.id,
    worker,
    revision,
    contract,
    deadline: later(granted.at, dispatch.timeout_ms),
    claims: dispatch.claims.map((id, index) => {
      const claim = tables.claimById(state, id);
      return assignedClaim(index, id, tables.workAt(state, claim.position).id, claim.inputs);
    }),
    ...relaunch,
  };
}

/** Whether a winner can join a dispatch: the same revision and key, with room in count and bytes. */
export function fits(
  state: State,
  dispatch: DispatchRecord,
  work: WorkRecord,
  claim: Omit<ClaimOp, "dispatch_id">,
): boolean {
  const worker = tables.workerByName(state, work.worker);
  if (dispatch.worker !== work.worker || dispatch.revision !== worker.revision) return false;
  if (dispatch.pool !== work.pool || dispatch.contract !== work.contract) return false;
  if (dispatch.claims.length >= worker.max_claims) return false;
  const [leader] = dispatch.claims;
  // The limits on names, edges and descriptors keep any one Claim within an assignment.
  if (leader === undefined) return true;
  if (dispatch.landing) return false;
  if (tables.workOfClaim(state, leader).key !== work.key) return false;
  const assignment = assignmentOf(state, dispatch);
  assignment.claims.push(assignedClaim(dispatch.claims.length, claim.claim_id, work.id, claim));
  return canonicalBytes(assignment) <= MAX_ASSIGNMENT_BYTES;
}
