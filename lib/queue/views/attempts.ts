/** What a Claim is told of the Claims before it: what went wrong, and what has passed its checks. @module */

import { describeFailures, outputOfFailures, standingFailures } from "../../protocol/checks.ts";
import { flaggedAttempt } from "../../protocol/flags.ts";
import type {
  CancellationCause,
  ChecksView,
  CheckVerdict,
  LastAttempt,
} from "../../protocol/types/mod.ts";
import { setbackOf, verdictsOf } from "../lifecycle/claim.ts";
import { COSTS } from "../lifecycle/budgets.ts";
import { termsOf } from "../lifecycle/landing.ts";
import type { State } from "../state/layer.ts";
import type { ClaimRecord, DispatchRecord } from "../state/records.ts";
import * as tables from "../state/tables.ts";
import { doubtsOf } from "./approval.ts";

/** Every activation looks back, so its cost must not grow with the Work's history. */
const MAX_LOOK_BACK_CLAIMS = 16;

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
    const isCircumstance = COSTS[cause as CancellationCause]?.attempt === "kept";
    if (output !== undefined || !isCircumstance) return attempt;
    newest ??= attempt;
  }
  return newest;
}

/** The checks of a return that a verified Claim failed, on the tree that the next one starts from. */
function shortfallOf(
  state: State,
  verified: ClaimRecord,
  { inputs: { checkout_ref, replaces } }: ClaimRecord,
): LastAttempt | undefined {
  const pin = checkout_ref ?? replaces?.checkout_ref;
  const failures = standingFailures(verdictsOf(state, verified));
  if (failures.length === 0) return undefined;
  const { checks = [] } = tables.dispatchById(state, verified.dispatch_id);
  const isShortfall = ({ name, tree }: CheckVerdict): boolean =>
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

/** Why a Claim delivered nothing, unless it was verified. */
export function failureOf(state: State, claim: ClaimRecord): LastAttempt | undefined {
  const { id, settlement } = claim;
  const ending = setbackOf(claim) ?? (settlement?.kind === "failed" ? settlement : undefined);
  if (ending === undefined) return undefined;
  const output = outputOfFailures(standingFailures(verdictsOf(state, claim)));
  return { claim_id: id, cause: ending.cause, detail: ending.detail, output };
}

/** The checks that a dispatch must pass, and the passes that it can build on. */
export function checksView(state: State, dispatch: DispatchRecord): ChecksView | undefined {
  if (dispatch.checks === undefined) return undefined;
  const claim = tables.claimById(state, dispatch.claims[0]!);
  const { checkout_ref: pin = claim.inputs.replaces?.checkout_ref } = claim.inputs;
  const passed: CheckVerdict[] = [];
  for (const earlier of claimsBefore(state, claim)) {
    // A check is told the commit that its Claim started from. The Claim that made the pin started
    // from another, so only its passes of the pin itself still hold.
    const madePin = earlier.id === pin?.claim_id;
    const holds = (verdict: CheckVerdict): boolean => !madePin || verdict.tree === pin.tree;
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

/** Newest first, and on into the Work that this Claim's Work replaced. */
function* claimsBefore(state: State, claim: ClaimRecord): Generator<ClaimRecord> {
  for (let count = 0; count < MAX_LOOK_BACK_CLAIMS; count++) {
    const { previous, inputs: { replaces } } = claim;
    // A rewind or a fork leaves behind whatever came after its Claim.
    const id = previous ?? replaces?.claim_id ??
      (replaces && tables.workById(state, replaces.work_id).last_claim);
    if (id === undefined) return;
    claim = tables.claimById(state, id);
    yield claim;
  }
}
