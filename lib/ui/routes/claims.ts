/** A Work's Claims, each with the change in its result. @module */
import { diffArrays } from "diff";
import { stringify } from "yaml";
import type { QueueContext } from "../../api/context.ts";
import type { ShownClaim } from "../../api/replies.ts";
import { withLocalFacts } from "../../api/show.ts";
import type { CommitId, JsonObject, LastAttempt } from "../../protocol/types/mod.ts";
import type { State } from "../../queue/state/layer.ts";
import type { ClaimRecord } from "../../queue/state/records.ts";
import * as tables from "../../queue/state/tables.ts";
import { lastAttemptOf, resultOf } from "../../queue/views/claims.ts";
import { claimStory } from "../../queue/views/story.ts";
import { idIn, invalid } from "./http.ts";
import type { Moment } from "./source.ts";

/** A Claim in a timeline. */
export interface TimelineClaim extends ShownClaim {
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

const PAGE_CLAIMS = 20;

/** A Work's Claims, from the one with the number `cursor` back. */
export function claimsPage(
  { state, query, context }: Moment,
): { claims: TimelineClaim[]; next?: number } {
  const [id, cursor] = [idIn(query), query.cursor];
  const work = tables.workById(state, id);
  if (cursor !== undefined && tables.claims.get(state, cursor)?.position !== work.position) {
    invalid(`The cursor is not that of a Claim of ${JSON.stringify(id)}`);
  }
  const claims: TimelineClaim[] = [];
  let next = cursor === undefined ? work.last_claim : `c${cursor}`;
  while (next !== undefined && claims.length < PAGE_CLAIMS) {
    const claim = tables.claimById(state, next);
    claims.push(timelineClaim(context, state, claim));
    next = claim.previous;
  }
  return { claims, next: next === undefined ? undefined : tables.numberOf(next) };
}

function timelineClaim(context: QueueContext, state: State, claim: ClaimRecord): TimelineClaim {
  const story = withLocalFacts(context, claimStory(state, claim));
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

/** A line of the older text, the newer, or both. */
export interface DiffLine {
  kind: "same" | "removed" | "added";
  text: string;
}

/** The search costs the square of this. Past it every line is shown as replaced, which is still true. */
const MAX_CHANGED_LINES = 1_000;

/** Compares two results as YAML, in which an agent's prose keeps its lines. */
function diffResults(before: JsonObject | undefined, after: JsonObject): DiffLine[] {
  const options = { lineWidth: 0, sortMapEntries: true, aliasDuplicateObjects: false };
  const linesOf = (value: JsonObject): string[] =>
    stringify(value, options).split("\n").slice(0, -1);
  return diffLines(before === undefined ? [] : linesOf(before), linesOf(after));
}

/** The fewest removals and additions that turn one list of lines into another. */
export function diffLines(before: string[], after: string[]): DiffLine[] {
  const changes = diffArrays(before, after, { maxEditLength: MAX_CHANGED_LINES }) ??
    [{ added: false, removed: true, value: before }, { added: true, removed: false, value: after }];
  return changes.flatMap(({ added, removed, value }) =>
    value.map((text) => ({ kind: added ? "added" : removed ? "removed" : "same", text }))
  );
}
