/**
 * Turns the references that a grant froze into the data that a worker reads. It follows only those
 * references, never the Work's present state, so an old assignment always reads the same.
 *
 * @module
 */
import { digestOf } from "../../protocol/canonical.ts";
import { RepriseError } from "../../protocol/errors.ts";
import type * as protocol from "../../protocol/types/mod.ts";
import { findViolation } from "../../protocol/validate.ts";
import { termsOf } from "../lifecycle/landing.ts";
import type { State } from "../state/layer.ts";
import type { WorkRecord } from "../state/records.ts";
import * as tables from "../state/tables.ts";
import { reviewView } from "./approval.ts";
import { lastAttemptOf } from "./attempts.ts";
import { answersOf } from "./gates.ts";
import { earlierLandings, failedLanding, landingView } from "./landing.ts";
import { messageViews } from "./messages.ts";
import { poolNames } from "./pools.ts";
import { bareSummaryOf } from "./summary.ts";

/** A snapshot is written for every activation, so it cannot list a large queue whole. */
const MAX_SNAPSHOT_WORK = 500;

/** All that the worker of a Claim may know about it. */
export function claimView(state: State, assigned: protocol.AssignedClaim): protocol.ClaimView {
  const { claim_handle, claim_id, work_id, checkout_ref, replaces, signal } = assigned;
  const claim = tables.claimById(state, claim_id);
  const work = tables.workAt(state, claim.position);
  const { payload, branch, base, pull_request, outputs, issue } =
    tables.definitionOf(state, work).work;
  const inherited = inheritedResult(state, work);
  const { max_send_backs } = tables.contracts.get(state, work.contract)!;
  return {
    claim_handle,
    claim_id,
    work_id,
    payload,
    priority: work.priority,
    key: work.key,
    ...termsOf(state, work),
    branch,
    base,
    land: work.land,
    not_landed: failedLanding(state, work),
    landed_before: earlierLandings(state, work, claim.previous),
    landing: landingView(state, claim),
    pull_request,
    issue: issue ?? work.issue?.number,
    outputs,
    activation: claim.activation,
    max_activations: work.budget,
    result_refs: assigned.result_refs.map((ref) => predecessorView(state, ref)),
    resume: { ...inherited && { result: inherited }, ...resumeView(state, assigned.resume_ref) },
    checkout_ref,
    replaces: replaces && {
      work_id: replaces.work_id,
      kind: replaces.kind,
      claim_id: replaces.claim_id,
      resume: resumeView(state, replaces.resume_ref),
      checkout_ref: replaces.checkout_ref,
      land: work.land === undefined ? originalTarget(state, work) : undefined,
    },
    messages: assigned.messages && messageViews(state, assigned.messages),
    send_backs_left: max_send_backs && max_send_backs - (work.send_backs ?? 0),
    has_submitted: work.has_submitted,
    reviewing: reviewView(state, claim),
    answers: answersOf(state, work.position),
    signals: signal === undefined
      ? []
      : [tables.signals.get(state, signal) ?? unreadable(claim_id)],
    timed_out: claim.timed_out,
    last_attempt: lastAttemptOf(state, claim),
  };
}

/** The newest Work, and the workers that more can be submitted to. */
export function queueView(state: State, now: protocol.Timestamp): protocol.QueueView {
  const total = tables.totalsOf(state).work;
  const length = Math.min(total, MAX_SNAPSHOT_WORK);
  const workers = tables.workers.values(state).toArray();
  const pushing = workers.filter(({ contract }) =>
    tables.contracts.get(state, contract)!.outputs.push_to_pull_request_branch
  );
  return {
    total,
    work: Array.from(
      { length },
      (_, index) => bareSummaryOf(state, tables.workAt(state, total - length + index + 1), now),
    ),
    workers: workers.map(({ worker }) => worker),
    ...pushing.length > 0 && { pushing: pushing.map(({ worker }) => worker) },
    pools: poolNames(state),
  };
}

/** The inline result of a Claim, which must still be the one with the given digest. */
export function resultOf(state: State, claim_id: string, digest: string): protocol.JsonObject {
  const value = tables.results.get(state, tables.numberOf(claim_id));
  return value !== undefined && digestOf(value) === digest ? value : unreadable(claim_id);
}

/** The result that the Work started from, if its own worker's schema accepts that. */
export function inheritedResult(
  state: State,
  { replaces, contract }: WorkRecord,
): protocol.ResolvedResult | undefined {
  const ref = replaces?.resume_ref?.result;
  const schema = ref && tables.contracts.get(state, contract)!.result?.schema;
  if (ref === undefined || schema === undefined) return undefined;
  const value = resultOf(state, ref.claim_id, ref.digest);
  if (findViolation(schema, value) !== undefined) return undefined;
  const work_id = tables.workAt(state, tables.claimById(state, ref.claim_id).position).id;
  return { ...ref, value, work_id };
}

/** The target of the nearest Work that has one, among those that this Work goes on from. */
function originalTarget(state: State, work: WorkRecord): protocol.RefName | undefined {
  let land: protocol.RefName | undefined;
  while (land === undefined && work.replaces !== undefined) {
    work = tables.workById(state, work.replaces.work_id);
    land = tables.definitionOf(state, work).work.land;
  }
  return land;
}

function resumeView(state: State, ref: protocol.ResumeRef | undefined): protocol.ResumeView {
  if (ref === undefined) return { kind: "fresh" };
  const { yield_result, result } = ref;
  if (result === undefined) return { kind: "branch_only", yield_result };
  return {
    kind: result.claim_id === yield_result.claim_id ? "inline" : "carried_forward",
    yield_result,
    result: { ...result, value: resultOf(state, result.claim_id, result.digest) },
  };
}

function predecessorView(state: State, ref: protocol.ResultRef): protocol.PredecessorView {
  const { settlement, result, inputs, position } = tables.claimById(state, ref.claim_id);
  if (settlement?.kind !== "verified") return unreadable(ref.claim_id);
  const value = result && resultOf(state, ref.claim_id, result.digest);
  const { descriptor } = settlement;
  const last = descriptor.outputs.find((output) => output.type === "push_to_pull_request_branch") ??
    inputs.checkout_ref ?? inputs.replaces?.checkout_ref;
  const pin = last && { repository: last.repository, branch: last.branch, commit: last.commit };
  const { landed } = tables.workAt(state, position);
  return { ...ref, descriptor, ...pin && { pin }, ...landed && { landed }, value };
}

function unreadable(claim_id: string): never {
  const message = `The stored data of Claim ${claim_id} is missing or altered`;
  throw new RepriseError("input_resolution", message, "reprise replay");
}
