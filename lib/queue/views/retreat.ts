/**
 * A retreat is what a rewind does to a branch. This file is the one place that decides whether a
 * branch may be moved back. The ledger is enough for that, as it records each push with the head
 * that the push replaced.
 *
 * @module
 */
import { RepriseError } from "../../protocol/errors.ts";
import { commandLine } from "../../protocol/text.ts";
import type { GitOid, RepositoryName } from "../../protocol/types/mod.ts";
import { setbackOf } from "../lifecycle/claim.ts";
import { lineageOf, type VerifiedClaim, verifiedClaimOf } from "../lifecycle/lineage.ts";
import { pinOf, quote } from "../lifecycle/phases.ts";
import type { State } from "../state/layer.ts";
import type { ClaimRecord, WorkRecord } from "../state/records.ts";
import * as tables from "../state/tables.ts";
import { claimsFrom } from "./claims.ts";
import { type Pin, pushIn } from "./pushes.ts";

/** One push of a Claim. */
interface Push extends Pin {
  /** The head that it replaced. Absent if it created the branch. */
  before?: GitOid;
}

/** Where a rewind takes a branch, and the Work's own pushes that it may undo on the way. */
export interface Retreat extends Omit<Pin, "commit"> {
  /** Absent if the branch did not exist yet. */
  to?: GitOid;
  /** Newest first. */
  pushes: Push[];
}

/** The retreat of a rewind to a Claim, unless the Work has never delivered to a branch. */
export function retreatTo(state: State, work: WorkRecord, claim_id: string): Retreat | undefined {
  const claim = verifiedClaimOf(state, work, claim_id);
  const since = claimsAfter(state, work, claim);
  // A landing whose outcome is unknown may have happened too.
  const landing = since.find((later) =>
    later.inputs.landing && later.completion && !setbackOf(later)
  );
  if (landing !== undefined) {
    const cause = `Claim ${landing.id} has landed its commits on "${landing.inputs.landing}"`;
    throw rewindRefused({ work_id: work.id, claim_id }, cause);
  }
  const pushes = pushesOf(since);
  const pin = attemptedPush(claim) ?? ownPin(state, work, claim);
  const place = pin ?? pushes[0];
  if (place === undefined) return undefined;
  const { repository, branch } = place;
  return { repository, branch, to: pin?.commit ?? pushes.at(-1)!.before, pushes };
}

/**
 * What is known of where a Claim without a pin left the code: at the head that the next push
 * replaced. Undefined means that the Claim has a pin.
 */
export function unpinnedAt(
  state: State,
  work: WorkRecord,
  claim_id: string,
): { next?: Push } | undefined {
  const claim = verifiedClaimOf(state, work, claim_id);
  if (attemptedPush(claim) ?? pinOf(claim.inputs)) return undefined;
  return { next: pushesOf(claimsAfter(state, work, claim)).at(-1) };
}

/**
 * Refuses unless all that lies between the branch's tip and the retreat's end is the Work's own.
 * Returns the heads that the retreat undoes.
 */
export function assertRetreat(
  { repository, branch, to, pushes }: Retreat,
  tip: GitOid,
  rewind: { work_id: string; claim_id: string },
): GitOid[] {
  // Each push that made a head leads to the head before it. An older push never follows a newer.
  const heads = new Set<GitOid | undefined>([tip]);
  for (const { before, commit } of pushes) if (heads.has(commit)) heads.add(before);
  if (heads.delete(to)) return [...heads].filter((head) => head !== undefined);
  const cause = `"${branch}" has later commits that are not this Work's own, ` +
    "or no longer holds that Claim's commit";
  throw rewindRefused(rewind, cause, repository);
}

/** The refusal of a rewind, with what would serve in its place. No fork delivers to `repository`. */
export function rewindRefused(
  { work_id, claim_id }: { work_id: string; claim_id: string },
  cause: string,
  repository?: RepositoryName,
): RepriseError {
  const instead = repository === undefined
    ? `\`${commandLine("fork", work_id)}\` with --at ${claim_id} --id NEW ` +
      "goes on from there on another branch"
    : `to have the agent revert its commits, use \`${commandLine("tell", work_id)}\`, ` +
      "or `reopen` if the Work has ended";
  return new RepriseError(
    "rewind_refused",
    `Cannot rewind Work ${quote(work_id)} to ${claim_id}: ${cause}`,
    `nothing was changed; ${instead}`,
  );
}

/** The Claims of the Work's lineage that came after one, newest first. */
function claimsAfter(state: State, work: WorkRecord, first: ClaimRecord): ClaimRecord[] {
  const all = [...lineageOf(state, work).flatMap((one) => claimsFrom(state, one.last_claim))];
  return all.slice(0, all.findIndex(({ id }) => id === first.id));
}

function pushesOf(claims: ClaimRecord[]): Push[] {
  return claims.filter(({ inputs }) => !inputs.landing).flatMap((one) => attemptedPush(one) ?? []);
}

/** A push counts even if its delivery failed, since it may have happened all the same. */
function attemptedPush(claim: ClaimRecord): Push | undefined {
  const { item, receipt } = pushIn(claim);
  const commit = receipt?.commit ?? item?.commit;
  if (item === undefined || commit === undefined) return undefined;
  return { repository: item.repository, branch: item.branch, before: item.expected, commit };
}

/** The pin that a Claim started from, unless a fork took that from the branch of its original. */
function ownPin(state: State, work: WorkRecord, { inputs }: VerifiedClaim): Push | undefined {
  const pin = pinOf(inputs);
  const pinnedBy = pin && tables.claimById(state, pin.claim_id).position;
  return lineageOf(state, work).some(({ position }) => position === pinnedBy) ? pin : undefined;
}
