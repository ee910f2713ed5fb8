/**
 * What a Claim is told. Its inputs follow only the references that its grant froze, never the Work's
 * present state, so an old assignment always reads the same.
 *
 * @module
 */
import { standingFailures } from "../../protocol/checks.ts";
import { MAX_SHOWN_ANSWERS } from "../../protocol/limits.ts";
import type * as protocol from "../../protocol/types/mod.ts";
import { findViolation } from "../../protocol/validate.ts";
import { verdictsOf } from "../lifecycle/claim.ts";
import { termsOf } from "../lifecycle/landing.ts";
import { pinOf } from "../lifecycle/phases.ts";
import type { State } from "../state/layer.ts";
import type { ClaimRecord, DispatchRecord, WorkRecord } from "../state/records.ts";
import * as tables from "../state/tables.ts";
import { doubtsOf } from "./approval.ts";
import {
  claimsBefore,
  failedLanding,
  lastAttemptOf,
  messageViews,
  resultOf,
  unreadable,
} from "./claims.ts";
import { barePin, basesOf, earlierLandings, pushIn } from "./pushes.ts";
import { bareSummaryOf, namedWork } from "./summary.ts";

/** A snapshot is written for every activation, so its cost must not grow with the queue. */
const MAX_SNAPSHOT_WORK = 500;
const MAX_SEARCHED_CLAIMS = 200;
const MAX_NEIGHBOURS = 5;

/** All that the worker of a Claim may know about it. */
export function claimView(state: State, assigned: protocol.AssignedClaim): protocol.ClaimView {
  const { claim_handle, claim_id, work_id, checkout_ref, replaces, signal } = assigned;
  const claim = tables.claimById(state, claim_id);
  const work = tables.workAt(state, claim.position);
  const { payload, branch, base, pull_request, outputs, issue } =
    tables.definitionOf(state, work).work;
  const inherited = inheritedResult(state, work);
  const { max_send_backs } = tables.contractOf(state, work);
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

/** The result that the Work started from, if its own worker's schema accepts that. */
export function inheritedResult(
  state: State,
  work: WorkRecord,
): protocol.ResolvedResult | undefined {
  const ref = work.replaces?.resume_ref?.result;
  const schema = ref && tables.contractOf(state, work).result?.schema;
  if (ref === undefined || schema === undefined) return undefined;
  const value = resultOf(state, ref.claim_id, ref.digest);
  if (findViolation(schema, value) !== undefined) return undefined;
  return { ...ref, value, work_id: tables.workOfClaim(state, ref.claim_id).id };
}

/** The target of the nearest Work that has one, among those that this Work goes on from. */
function originalTarget(state: State, { replaces }: WorkRecord): protocol.RefName | undefined {
  const work = replaces && tables.workById(state, replaces.work_id);
  return work && (tables.definitionOf(state, work).work.land ?? originalTarget(state, work));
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
  const claim = tables.claimById(state, ref.claim_id);
  const { settlement, result } = claim;
  if (settlement?.kind !== "verified") return unreadable(ref.claim_id);
  const value = result && resultOf(state, ref.claim_id, result.digest);
  const pin = pushIn(claim).receipt ?? pinOf(claim.inputs);
  const { landed } = tables.workAt(state, claim.position);
  const { descriptor } = settlement;
  return { ...ref, descriptor, ...pin && { pin: barePin(pin) }, ...landed && { landed }, value };
}

function landingView(state: State, claim: ClaimRecord): protocol.LandingView | undefined {
  const { landing: branch } = claim.inputs;
  if (branch === undefined) return undefined;
  const dispatch = tables.dispatchById(state, claim.dispatch_id);
  const declared = tables.contractOf(state, dispatch).outputs.push_to_pull_request_branch;
  // A forge cannot make a merge.
  const squash = declared?.squash === true || declared?.sign === "forge";
  const bases = basesOf(state, tables.workAt(state, claim.position).id, branch);
  const { commit } = pinOf(claim.inputs)!;
  const { at } = dispatch.granted;
  return { branch, commit, squash, bases, ...claim.behind && { behind: true }, at };
}

/** What a Claim is to judge, if its Work is a review. */
function reviewView(
  state: State,
  { position, inputs: { result_refs: [ref] } }: ClaimRecord,
): protocol.ReviewView | undefined {
  if (tables.workAt(state, position).reviews === undefined) return undefined;
  const returned = tables.claimById(state, ref!.claim_id);
  const { id, land } = tables.workAt(state, returned.position);
  return { work_id: id, land, ...doubtsOf(state, returned) };
}

/** The newest answers that a Work has had, oldest first. */
function answersOf(state: State, position: number): protocol.AnswerView[] {
  const answers: protocol.AnswerView[] = [];
  for (const gate_id of tables.asked.values(state, position).take(MAX_SHOWN_ANSWERS)) {
    const { question, closed } = tables.gateById(state, gate_id);
    if (closed === undefined || closed.source === "cancellation") continue;
    const { source, option, note, by } = closed;
    answers.unshift({ gate_id, question, source, option, note, by });
  }
  return answers;
}

/** The checks that a dispatch must pass, and the passes that it can build on. */
export function checksView(
  state: State,
  dispatch: DispatchRecord,
): protocol.ChecksView | undefined {
  if (dispatch.checks === undefined) return undefined;
  const claim = tables.claimById(state, dispatch.claims[0]!);
  const pin = pinOf(claim.inputs);
  const passed: protocol.CheckVerdict[] = [];
  for (const earlier of claimsBefore(state, claim)) {
    // A check is told the commit that its Claim started from. The Claim that made the pin started
    // from another, so only its passes of the pin itself still hold.
    const madePin = earlier.id === pin?.claim_id;
    const holds = (verdict: protocol.CheckVerdict): boolean =>
      !madePin || verdict.tree === pin.tree;
    passed.push(...verdictsOf(state, earlier).filter((one) => one.passed && holds(one)));
    if (madePin) break;
  }
  const flaky = tables.flakyChecks.values(state, dispatch.worker).toArray();
  const work = tables.workAt(state, claim.position);
  const target = termsOf(state, work).allow?.includes("red_target") ? undefined : work.land;
  const unproven = claim.inputs.landing !== undefined &&
    standingFailures(verdictsOf(state, tables.claimById(state, work.returned!))).length > 0;
  return {
    required: dispatch.checks,
    passed,
    ...flaky.length > 0 && { flaky },
    ...target && { target },
    ...unproven && { unproven },
  };
}

/** The newest Work, and the workers that more can be submitted to. */
export function queueView(state: State, now: protocol.Timestamp): protocol.QueueView {
  const newest = tables.newestWork(state).take(MAX_SNAPSHOT_WORK).toArray();
  const workers = tables.workers.values(state).toArray();
  const pushing = workers.filter((worker) =>
    tables.contractOf(state, worker).outputs.push_to_pull_request_branch
  );
  return {
    total: tables.totalsOf(state).work,
    work: newest.reverse().map((work) => bareSummaryOf(state, work, now)),
    workers: workers.map(({ worker }) => worker),
    ...pushing.length > 0 && { pushing: pushing.map(({ worker }) => worker) },
    pools: poolNames(state),
  };
}

/** The pools that hold Work or that a deployed worker names. Any other name is probably mistyped. */
export function poolNames(state: State): string[] {
  const used = tables.pools.values(state).map(({ name }) => name);
  return [...new Set([...used, ...tables.workers.values(state).map(({ pool }) => pool)])];
}

/** The Work with the same target that is under way, and the newest that has landed since `work` started. */
export function neighboursOf(
  state: State,
  work: WorkRecord,
): Pick<protocol.QueueView, "running" | "landed"> {
  if (work.land === undefined) return {};
  const listed = (claims: ClaimRecord[]): protocol.NamedWork[] =>
    new Set(claims.map(({ position }) => position)).values().map((at) => tables.workAt(state, at))
      .filter(({ id, land }) => id !== work.id && land === work.land).take(MAX_NEIGHBOURS)
      .map((other) => namedWork(state, other)).toArray();

  const live = tables.liveDispatches.values(state).take(MAX_SEARCHED_CLAIMS)
    .flatMap((id) => tables.dispatchById(state, id).claims)
    .map((id) => tables.claimById(state, id)).filter(({ settlement }) => settlement === undefined);

  const recent = tables.newestClaims(state).take(MAX_SEARCHED_CLAIMS).toArray();
  const first = recent.find(({ position, previous }) => position === work.position && !previous);
  const started = first ? tables.dispatchById(state, first.dispatch_id).granted.at : "";
  const landings = recent.filter(({ inputs, settlement }) =>
    inputs.landing !== undefined && settlement?.kind === "verified" && settlement.at > started
  );
  return { running: listed(live.toArray()), landed: listed(landings) };
}
