import type { CommitId, LastAttempt } from "../../protocol/types/mod.ts";
import type { State } from "../../queue/state/layer.ts";
import type { ClaimRecord } from "../../queue/state/records.ts";
import * as tables from "../../queue/state/tables.ts";
import { lastAttemptOf } from "../../queue/views/attempts.ts";
import { resultOf } from "../../queue/views/inputs.ts";
import { type ClaimStory, claimStory } from "../../queue/views/story.ts";
import { invalid } from "../input.ts";
import { type DiffLine, diffResults } from "./diff.ts";

/** A Claim in a timeline. */
export interface TimelineClaim extends ClaimStory {
  activation: number;
  /** The queue commits that granted it, and that settled or cancelled it. */
  granted_in: CommitId;
  ended_in?: CommitId;
  /** The pin that it was given to start from. */
  checkout_commit?: string;
  /** What it was told of the failed attempt before it. */
  last_attempt?: LastAttempt;
  /** Its verified result against the one that it started from, which is that of Claim `from`. */
  diff?: { from?: string; lines: DiffLine[] };
}

/** Claims of one Work, newest first. */
export interface ClaimsPage {
  claims: TimelineClaim[];
  next?: number;
}

const PAGE_CLAIMS = 20;

/** A Work's Claims, from the one with the number `cursor` back. */
export function claimsPage(state: State, id: string, cursor?: number): ClaimsPage {
  const work = tables.workById(state, id);
  if (cursor !== undefined && tables.claims.get(state, cursor)?.position !== work.position) {
    invalid(`The cursor is not that of a Claim of ${JSON.stringify(id)}`);
  }
  const claims: TimelineClaim[] = [];
  let next = cursor === undefined ? work.last_claim : `c${cursor}`;
  while (next !== undefined && claims.length < PAGE_CLAIMS) {
    const claim = tables.claimById(state, next);
    claims.push(timelineClaim(state, claim));
    next = claim.previous;
  }
  return { claims, next: next === undefined ? undefined : tables.numberOf(next) };
}

function timelineClaim(state: State, claim: ClaimRecord): TimelineClaim {
  const story = claimStory(state, claim);
  const { resume_ref, checkout_ref, replaces } = claim.inputs;
  const base = resume_ref?.result ?? replaces?.resume_ref?.result;
  return {
    ...story,
    activation: claim.activation,
    granted_in: tables.dispatchById(state, claim.dispatch_id).granted.commit_id,
    ended_in: (claim.settlement ?? claim.cancellation)?.commit_id,
    checkout_commit: (checkout_ref ?? replaces?.checkout_ref)?.commit,
    last_attempt: lastAttemptOf(state, claim),
    diff: story.result && {
      from: base?.claim_id,
      lines: diffResults(base && resultOf(state, base.claim_id, base.digest), story.result),
    },
  };
}
