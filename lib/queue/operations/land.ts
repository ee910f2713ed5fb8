/**
 * How Work sets out to land. A landing is a Claim that trusted code runs in place of an agent. It
 * joins the line of the Work's target and pushes one commit to that, which merges the Work's pin.
 * Work that is to land takes turns: a verified return makes its next Claim a landing, and a landing
 * that fails on its merits hands it back.
 *
 * A revert is Work like any other, whose first commit trusted code has made. It is admitted as if
 * its agent had just returned, so it lands under the same rules, and an agent runs only if that
 * fails.
 *
 * @module
 */
import { canonicalBytes } from "../../protocol/canonical.ts";
import { RepriseError } from "../../protocol/errors.ts";
import { commandLine } from "../../protocol/text.ts";
import type { WorkInput } from "../../protocol/types/mod.ts";
import { assertLandable, defineWork } from "../../protocol/work.ts";
import { assertRoomForWork } from "../lifecycle/budgets.ts";
import { saveClaim } from "../lifecycle/claim.ts";
import {
  dueReviewer,
  isReverted,
  lackOf,
  movesNothing,
  openReviewOf,
  revertOf,
} from "../lifecycle/landing.ts";
import {
  freeId,
  lineageOf,
  recordAfter,
  verifiedClaimOf,
  waitAgain,
} from "../lifecycle/lineage.ts";
import {
  awaitedBy,
  nameOf,
  pinOf,
  proposalLeftBy,
  quote,
  returnOf,
  stageOf,
} from "../lifecycle/phases.ts";
import {
  awaitingLanding,
  finishWork,
  liveBytes,
  readyOrParked,
  saveWork,
} from "../lifecycle/work.ts";
import type { State } from "../state/layer.ts";
import type { WorkRecord } from "../state/records.ts";
import * as tables from "../state/tables.ts";
import { claimsFrom } from "../views/claims.ts";
import { type Context, type Rule, wrongState } from "./rule.ts";
import { admit, dropReview } from "./work.ts";

/** Lets the return that is held land. No worker has this role, so no agent can approve. */
export const applyApprove: Rule<"Approve"> = (context, { work_id, claim_id }) => {
  const { state, actor, stamp } = context;
  const work = tables.workById(state, work_id);
  const claim = tables.claimById(state, claim_id);
  const awaited = awaitedBy(work);
  if (awaited !== undefined && claim_id !== work.returned) {
    throw new RepriseError(
      "work_state",
      `Cannot approve ${nameOf(work)} as Claim ${claim_id} left it: ` +
        `what waits now is the return of Claim ${work.returned}`,
      commandLine("show", work_id),
    );
  }
  const isOnItsWay = work.landing || work.phase.kind === "done";
  if (isOnItsWay && claim_id === work.returned && claim.approved) return "unchanged";
  if (awaited !== "approval") throw notAwaitingApproval(state, work);
  saveClaim(state, { ...claim, approved: { by: actor.id, at: stamp.at } });
  setOutToLand(context, work);
};

export function notAwaitingApproval(state: State, work: WorkRecord): RepriseError {
  const review = awaitedBy(work) === "review" && openReviewOf(state, work);
  const hint = review
    ? `its review comes first; to judge it yourself, run \`${commandLine("cancel", review.id)}\``
    : "only Work that waits as needs_approval is approved";
  return wrongState("approve", work, hint);
}

/** Stores Work that has `returned` as in line for its target, or as waiting for what it lacks. */
export function setOutToLand(context: Context, returned: WorkRecord): void {
  const { state } = context;
  const reviewer = dueReviewer(state, returned);
  if (reviewer === undefined) dropReview(context, returned);
  const work = reviewer === undefined ? returned : withReview(context, returned, reviewer);
  const lacks = lackOf(state, work);
  if (lacks || pinOf(work)) saveWork(state, readyOrParked({ ...work, lacks }));
  else finishWork(state, context.stamp.at, { ...work, landing: undefined, lacks });
}

/** A review that has sent the Work back is still open, and judges the new return too. */
function withReview(context: Context, work: WorkRecord, worker: string): WorkRecord {
  const { state } = context;
  const reviewer = tables.workers.get(state, worker);
  if (reviewer === undefined || openReviewOf(state, work)) return work;
  const id = freeId(state, `${work.id}/review`);
  const { payload, base } = tables.definitionOf(state, work).work;
  const { priority, key } = work;
  const definition = { id, worker, payload, priority, key, after: [work.id], base };
  admit(context, definition, { pool: reviewer.pool, reviews: work.id }, work.returned);
  return { ...work, review: id };
}

/** Puts Work that is done, or whose landing is stuck, in line for a target. */
export const applyLand: Rule<"Land"> = (context, { work_id, branch, via }) => {
  const { state, format } = context;
  const before = tables.workById(state, work_id);
  if (before.superseded_by !== undefined) throw wrongState("land", before);
  const isDone = before.phase.kind === "done";
  if (isReverted(state, before)) {
    const message = `Cannot land ${nameOf(before)}: it was reverted`;
    const hint = commandLine("revert", revertOf(state, before)!.id);
    throw new RepriseError("work_state", message, hint);
  }
  if (isDone && before.landed?.branch === branch) return "unchanged";
  // Even a landing whose outcome is unknown can be repeated, as it adds nothing that is there.
  const isStuck = before.landing && !awaitedBy(before) &&
    ["parked", "failed"].includes(before.phase.kind);
  if (!isDone && !isStuck) {
    if (before.land === branch && stageOf(before) !== "ended") return "unchanged";
    const hint = "only Work that is done, or whose landing is parked or has failed, is landed";
    throw wrongState("land", before, hint);
  }
  assertLandable({ ...tables.definitionOf(state, before).work, land: branch });
  const returned = isDone ? withItsReturn(state, before) : before;
  if (format >= 6) assertNoChildLeftOut(state, returned);
  const fresh = {
    land: branch,
    via,
    proposal: proposalLeftBy(before),
    returns: undefined,
    setbacks: undefined,
    expires_at: undefined,
  };
  const work = awaitingLanding({ ...returned, ...fresh }, returnOf(before)!);
  if (stageOf(before) === "ended") {
    assertRoomForWork(state, work.contract, liveBytes(work), "A landing");
  }
  saveWork(state, work);
  if (isDone) waitAgain(state, work);
  setOutToLand(context, work);
};

/** Done Work with the result and pin of its return, from which an agent could go on. */
function withItsReturn(state: State, done: WorkRecord): WorkRecord {
  const claim = verifiedClaimOf(state, done, returnOf(done)!);
  const work = done.returned === undefined ? recordAfter(state, claim) : done;
  if (pinOf(work) !== undefined) return work;
  const message = `${nameOf(done)} delivered no commit, so it has nothing to land`;
  throw new RepriseError("input_invalid", message, commandLine("show", done.id));
}

/** Only the pin lands. So Work that this one submitted to land on its branch must be in the pin. */
function assertNoChildLeftOut(state: State, parent: WorkRecord): void {
  const isAfterPin = (claim: string): boolean =>
    tables.numberOf(claim) > tables.numberOf(pinOf(parent)!.claim_id);
  const isLeftOut = (child: WorkRecord): boolean =>
    child.landed === undefined ? stageOf(child) !== "ended" : isAfterPin(child.last_claim!);
  const child = childrenLandingOn(state, parent, parent.target).find(isLeftOut);
  if (child === undefined) return;
  const reopen = commandLine("reopen", parent.id);
  throw new RepriseError(
    "work_state",
    `Cannot land ${nameOf(parent)}: it submitted ${quote(child.id)} to ` +
      `land on ${parent.target}, and its last commit does not include that`,
    `once that Work is done, have the agent merge it: ${reopen} --note TEXT`,
  );
}

/** The Work that a lineage has submitted to land on a branch, and so on down. */
function childrenLandingOn(state: State, parent: WorkRecord, branch?: string): WorkRecord[] {
  const family = new Map([[parent.id, parent]]);
  for (const work of family.values()) {
    const claims = lineageOf(state, work).flatMap(({ last_claim }) =>
      claimsFrom(state, last_claim)
    );
    for (const id of claims.flatMap(({ submitted = [] }) => submitted)) {
      const child = tables.currentWork(state, id);
      if (child.land === branch && !family.has(child.id)) family.set(child.id, child);
    }
  }
  return [...family.values()].slice(1);
}

/** Leaves room in an id for its prefix. */
const MAX_REVERTED_ID_CHARS = 40;

/** Admits the Work that undoes a landing. */
export const applyRevert: Rule<"Revert"> = (context, { work_id, commit, tree }) => {
  const { state } = context;
  const original = tables.workById(state, work_id);
  const input = revertInput(state, original);
  if (input === undefined) return "unchanged";
  const work = admit(context, { ...defineWork(input), reverts: work_id }, { pool: original.pool });
  // The commit comes of the original's return, but that return's result says nothing of it.
  const resume_ref = { yield_result: original.resume_ref!.yield_result };
  const checkout_ref = { ...pinOf(original)!, branch: work.target!, commit, tree };
  const bytes = { ...work.bytes, resume: canonicalBytes(resume_ref.yield_result.descriptor) };
  const returned = { ...work, resume_ref, checkout_ref, bytes };
  saveWork(state, awaitingLanding(returned, original.returned!));
  saveWork(state, { ...original, revert: work.id });
};

/** The Work that would revert a landing. Undefined if one has done so, or is on its way. */
export function revertInput(state: State, original: WorkRecord): WorkInput | undefined {
  const { id, worker, priority, key, via, landed } = original;
  if (original.phase.kind !== "done" || landed === undefined) {
    throw wrongState("revert", original, "only Work that is done and has landed is reverted");
  }
  const earlier = revertOf(state, original);
  if (earlier && stageOf(earlier) !== "ended" || isReverted(state, original)) return undefined;
  if (!via && hasMovedNothing(state, original)) {
    const message = `Work ${quote(id)} added no commit to "${landed.branch}"`;
    throw new RepriseError("work_state", message, commandLine("show", id));
  }
  const name = `revert-${[...id].slice(0, MAX_REVERTED_ID_CHARS).join("").trimEnd()}`;
  return {
    id: freeId(state, name),
    worker,
    task: `Revert ${quote(id)}\n\nThis undoes ${landed.commit}, and nothing else that ` +
      `${landed.branch} has.`,
    priority,
    key,
    land: landed.branch,
    via,
    // It takes out the tests that came with the change, and is the usual cure for a broken target.
    allow: ["red_target", "tests_changed"],
  };
}

function hasMovedNothing(state: State, { last_claim }: WorkRecord): boolean {
  const { inputs, completion } = tables.claimById(state, last_claim!);
  const [push] = inputs.landing === undefined ? [] : completion?.inventory ?? [];
  return push?.type === "push_to_pull_request_branch" && movesNothing(push);
}
