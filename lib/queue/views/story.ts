/** The whole story of a Work and of each of its Claims, as `show` tells it. @module */

import type * as protocol from "../../protocol/types/mod.ts";
import { NOTHING_SPENT } from "../../protocol/usage.ts";
import type { Blocker } from "../blockers.ts";
import { verdictsOf } from "../lifecycle/claim.ts";
import { isReverted, revertOf, termsOf } from "../lifecycle/landing.ts";
import { replacedBy } from "../lifecycle/lineage.ts";
import { pinOf, stageOf } from "../lifecycle/phases.ts";
import type { State } from "../state/layer.ts";
import type { ClaimRecord, WorkRecord } from "../state/records.ts";
import * as tables from "../state/tables.ts";
import { type ReturnStanding, returnStanding } from "./approval.ts";
import { claimsFrom, failedLanding, messageViews, resultOf, troubleOf } from "./claims.ts";
import { type GateView, gateView } from "./gates.ts";
import { inheritedResult } from "./inputs.ts";
import { barePin, type Pin } from "./pushes.ts";
import { blockersField, summaryOf } from "./summary.ts";

/** What happened in one Claim. */
export interface ClaimStory<Result = protocol.JsonObject>
  extends protocol.Spending, protocol.Doubts {
  claim_id: string;
  dispatch_id: string;
  /** Null until a run binds the dispatch. */
  worker_agent_id: string | null;
  /** Which of its worker's engines ran it, if the worker has several. */
  engine?: string;
  granted_at: protocol.Timestamp;
  ended_at?: protocol.Timestamp;
  /** Null while the Claim is open. */
  outcome: "yielded" | "completed" | "cancelled" | null;
  delivery: "none" | "pending" | "verified" | "failed";
  /** Why the Claim was cancelled or its delivery failed. */
  cause?: string;
  detail?: string;
  /** Every verdict of a check, oldest first, with those of rounds that the agent went on to mend. */
  checks: protocol.CheckVerdict[];
  /** Present if it is a landing on this branch, for which no agent ran. */
  landing?: string;
  /** The references that its grant froze. */
  resume_ref?: protocol.ResumeRef;
  /** The messages that it was given. */
  messages?: protocol.MessageView[];
  /** What came too late for it, if it returned and its Work goes on all the same. */
  outdated_by?: ClaimRecord["outdated_by"];
  /** These three are shown only once they are verified. */
  result?: Result;
  outputs?: protocol.OutputReceipt[];
  wait?: protocol.Wait;
}

/** One Work, from its submission to now. */
export interface WorkStory<Result = protocol.JsonObject>
  extends
    protocol.WorkSummary,
    protocol.Spending,
    protocol.Budgets,
    protocol.Terms,
    Pick<
      protocol.WorkDefinition,
      "payload" | "after" | "branch" | "base" | "pull_request" | "reverts"
    >,
    Pick<
      WorkRecord,
      "land" | "via" | "review" | "reviews" | "expires_at" | "issue" | "attempts" | "superseded_by"
    >,
    ReturnStanding {
  /** All that keeps it from running, if anything does. The first is its `reason`. */
  blockers?: Blocker[];
  /** Whether its return is accepted, and only the landing remains. */
  landing?: true;
  /** The landing that refused its last return. */
  not_landed?: protocol.LastAttempt;
  /** Its last verified landing, unless that has been reverted. */
  landed?: protocol.Landed;
  /** The pull request that was opened for its landing. */
  pull?: protocol.Pull;
  /** The newest Work that is to undo its landing, and that Work's landing once it has. */
  revert?: string;
  reverted?: protocol.Landed & { by: string };
  submitted_at: protocol.Timestamp;
  /** The Claim that submitted it, if a worker did. */
  submitted_by?: string;
  max_activations: number;
  replaces?: string;
  forked_from?: { work_id: string; claim_id: string };
  /** The Claim that a rewind took it back to. */
  rewound_to?: string;
  /** Whether it is unfinished, and a person has paused it. */
  paused: boolean;
  /** The messages that no verified delivery has seen, oldest first. */
  messages: protocol.MessageView[];
  /** The last verified inline value. */
  result?: Result;
  /** The last verified commit. */
  pin?: Pin;
  /** The checks of its worker that are known to be flaky, if there are any. */
  flaky_checks?: protocol.FlakyCheck[];
  /** The names of the signals that have not been consumed. */
  signals: string[];
  /** Oldest first, like the Claims. */
  gates: GateView[];
  claims: ClaimStory<Result>[];
}

/** The story of a Work, with at most its newest `maxClaims` Claims. */
export function storyOf(
  state: State,
  id: string,
  now: protocol.Timestamp,
  maxClaims: number = Infinity,
): WorkStory {
  const work = tables.workById(state, id);
  const definition = tables.definitionOf(state, work);
  const { payload, after, branch, base, pull_request, expires_at } = definition.work;
  const claims = claimsFrom(state, work.last_claim).take(maxClaims).map((claim) =>
    claimStory(state, claim)
  ).toArray();
  const last = claims[0]?.landing === undefined ? claims[0] : undefined;
  const start = work.replaces;
  const revert = revertOf(state, work);
  const reverted = isReverted(state, work) ? { by: revert!.id, ...revert!.landed! } : undefined;
  const flaky_checks = tables.flakyChecks.values(state, work.worker).toArray();
  const carried = work.resume_ref?.result;
  const pin = last?.outputs?.find((output) => output.type === "push_to_pull_request_branch") ??
    pinOf(work);
  return {
    ...summaryOf(state, work, now),
    ...blockersField(state, work, now),
    payload,
    after,
    branch,
    base,
    land: work.land,
    landing: stageOf(work) === "ended" ? undefined : work.landing,
    not_landed: failedLanding(state, work),
    landed: reverted ? undefined : work.landed,
    via: work.via,
    pull: work.proposal?.pull,
    revert: revert?.id,
    reverted,
    reverts: definition.work.reverts,
    ...termsOf(state, work),
    ...returnStanding(state, work),
    review: work.review && tables.currentWork(state, work.review).id,
    reviews: work.reviews,
    pull_request,
    expires_at,
    issue: work.issue,
    submitted_at: definition.admitted.at,
    submitted_by: definition.claim_id,
    max_activations: work.budget,
    max_tokens: work.max_tokens,
    max_cost: work.max_cost,
    max_idle_yields: work.max_idle_yields,
    ...work.spent ?? NOTHING_SPENT,
    attempts: work.attempts,
    replaces: replacedBy(state, work)?.id,
    forked_from: start?.kind === "fork"
      ? { work_id: start.work_id, claim_id: start.claim_id! }
      : undefined,
    rewound_to: start?.kind === "rewind" ? start.claim_id : undefined,
    paused: work.paused === true && stageOf(work) !== "ended",
    messages: messageViews(state, work.messages?.map(({ number }) => number)),
    superseded_by: work.superseded_by,
    result: last?.result ?? (carried && resultOf(state, carried.claim_id, carried.digest)) ??
      inheritedResult(state, work)?.value,
    pin: pin && barePin(pin),
    ...flaky_checks.length > 0 && { flaky_checks },
    signals: work.signals?.map(({ name }) => name) ?? [],
    gates: Array.from(tables.asked.values(state, work.position), (gate) => gateView(state, gate))
      .reverse(),
    claims: claims.reverse(),
  };
}

export function claimStory(state: State, claim: ClaimRecord): ClaimStory {
  const { id, dispatch_id, completion, cancellation, settlement, result } = claim;
  const dispatch = tables.dispatchById(state, dispatch_id);
  const trouble = troubleOf(claim);
  return {
    claim_id: id,
    dispatch_id,
    worker_agent_id: dispatch.worker_agent_id ?? null,
    ...dispatch.engine && { engine: dispatch.engine },
    granted_at: dispatch.granted.at,
    ended_at: (completion ?? cancellation)?.at,
    outcome: completion?.outcome ?? (cancellation ? "cancelled" : null),
    delivery: settlement?.kind ?? (completion ? "pending" : "none"),
    cause: trouble?.cause,
    detail: trouble?.detail,
    checks: verdictsOf(state, claim),
    flags: completion?.flags,
    agent_reason: completion?.agent_reason,
    ...claim.spent ?? NOTHING_SPENT,
    landing: claim.inputs.landing,
    resume_ref: claim.inputs.resume_ref,
    messages: claim.inputs.messages && messageViews(state, claim.inputs.messages),
    outdated_by: claim.outdated_by,
    ...settlement?.kind === "verified" && {
      result: result && resultOf(state, id, result.digest),
      outputs: settlement.descriptor.outputs,
      wait: completion?.wait,
    },
  };
}
