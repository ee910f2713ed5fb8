/** What the ledger holds of a Claim, and the ways back through a Work's Claims. @module */

import { digestOf } from "../../protocol/canonical.ts";
import { describeFailures, outputOfFailures, standingFailures } from "../../protocol/checks.ts";
import { RepriseError } from "../../protocol/errors.ts";
import { flaggedAttempt } from "../../protocol/flags.ts";
import type * as protocol from "../../protocol/types/mod.ts";
import type { LastAttempt } from "../../protocol/types/mod.ts";
import { COSTS } from "../lifecycle/budgets.ts";
import { setbackOf, verdictsOf } from "../lifecycle/claim.ts";
import { pinOf } from "../lifecycle/phases.ts";
import type { State } from "../state/layer.ts";
import type { ClaimRecord, WorkRecord } from "../state/records.ts";
import * as tables from "../state/tables.ts";
import { doubtsOf } from "./approval.ts";

/** Every activation looks back, so its cost must not grow with the Work's history. */
const MAX_LOOK_BACK_CLAIMS = 16;

/** A Claim and those before it, newest first. By default, they are the Claims of one Work. */
export function* claimsFrom(
  state: State,
  id: string | undefined,
  before: (claim: ClaimRecord) => string | undefined = (claim) => claim.previous,
): Generator<ClaimRecord> {
  while (id !== undefined) {
    const claim = tables.claimById(state, id);
    yield claim;
    id = before(claim);
  }
}

/** The last few Claims before one, newest first, and on into the Work that its Work replaced. */
export function claimsBefore(state: State, claim: ClaimRecord): Iterable<ClaimRecord> {
  // A rewind or a fork leaves behind whatever came after its Claim.
  const before = ({ previous, inputs: { replaces } }: ClaimRecord): string | undefined =>
    previous ?? replaces?.claim_id ??
      (replaces && tables.workById(state, replaces.work_id).last_claim);
  return claimsFrom(state, before(claim), before).take(MAX_LOOK_BACK_CLAIMS);
}

/** Why a Claim delivered nothing, unless it was verified. */
export function troubleOf(claim: ClaimRecord): Pick<LastAttempt, "cause" | "detail"> | undefined {
  return setbackOf(claim) ?? (claim.settlement?.kind === "failed" ? claim.settlement : undefined);
}

function failureOf(state: State, claim: ClaimRecord): LastAttempt | undefined {
  const trouble = troubleOf(claim);
  if (trouble === undefined) return undefined;
  const output = outputOfFailures(standingFailures(verdictsOf(state, claim)));
  return { claim_id: claim.id, cause: trouble.cause, detail: trouble.detail, output };
}

/** The landing that refused the Work's last return, if one did. */
export function failedLanding(state: State, { not_landed }: WorkRecord): LastAttempt | undefined {
  if (not_landed !== undefined) return failureOf(state, tables.claimById(state, not_landed));
}

/**
 * The newest Claim that has failed since the last verified one. One that was lost to circumstance
 * says nothing about the job, so it does not hide a failure before it.
 */
export function lastAttemptOf(state: State, claim: ClaimRecord): LastAttempt | undefined {
  let newest: LastAttempt | undefined;
  for (const earlier of claimsBefore(state, claim)) {
    const attempt = failureOf(state, earlier);
    if (attempt === undefined) {
      return shortfallOf(state, earlier, claim) ?? newest ?? flagsOf(state, earlier);
    }
    const { cause, output } = attempt;
    const isCircumstance = COSTS[cause as protocol.CancellationCause]?.attempt === "kept";
    if (output !== undefined || !isCircumstance) return attempt;
    newest ??= attempt;
  }
  return newest;
}

/** The checks of a return that a verified Claim failed, on the tree that the next one starts from. */
function shortfallOf(
  state: State,
  verified: ClaimRecord,
  next: ClaimRecord,
): LastAttempt | undefined {
  const pin = pinOf(next.inputs);
  const failures = standingFailures(verdictsOf(state, verified));
  if (failures.length === 0) return undefined;
  const { checks = [] } = tables.dispatchById(state, verified.dispatch_id);
  const isShortfall = ({ name, tree }: protocol.CheckVerdict): boolean =>
    tree === (pin?.tree ?? tree) &&
    checks.some((check) => check.name === name && check.when === "complete");
  if (!failures.every(isShortfall)) return undefined;
  const [detail, output] = [describeFailures(failures), outputOfFailures(failures)];
  return { claim_id: verified.id, cause: "check_failed", detail, output, delivered: true };
}

/** The flags of a return that was not approved, and has gone back to an agent. */
function flagsOf(state: State, returned: ClaimRecord): LastAttempt | undefined {
  const { flags } = doubtsOf(state, returned);
  if (flags.length === 0 || returned.approved) return undefined;
  return { ...flaggedAttempt(returned.id, flags), delivered: true };
}

/** The inline result of a Claim, which must still be the one with the given digest. */
export function resultOf(state: State, claim_id: string, digest: string): protocol.JsonObject {
  const value = tables.results.get(state, tables.numberOf(claim_id));
  return value !== undefined && digestOf(value) === digest ? value : unreadable(claim_id);
}

export function messageViews(state: State, numbers: number[] = []): protocol.MessageView[] {
  return numbers.map((number) => tables.messages.get(state, number)!);
}

/** Refuses to go on with a Claim whose data cannot be read. */
export function unreadable(claim_id: string): never {
  const message = `The stored data of Claim ${claim_id} is missing or altered`;
  throw new RepriseError("input_resolution", message, "reprise replay");
}
