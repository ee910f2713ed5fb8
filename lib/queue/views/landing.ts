/** What a Claim and a person are told of a Work's way to its target. @module */

import { commandLine, shellWord } from "../../protocol/text.ts";
import type { LandingView, LastAttempt, Reason } from "../../protocol/types/mod.ts";
import { pinOf } from "../lifecycle/landing.ts";
import { setbackOf } from "../lifecycle/setback.ts";
import type { State } from "../state/layer.ts";
import type { ClaimRecord, WorkRecord } from "../state/records.ts";
import * as tables from "../state/tables.ts";
import { failureOf } from "./attempts.ts";

/** What the Claim is to land, if it is a landing. */
export function landingView(state: State, claim: ClaimRecord): LandingView | undefined {
  const { landing: branch } = claim.inputs;
  if (branch === undefined) return undefined;
  const { contract, granted } = tables.dispatchById(state, claim.dispatch_id);
  const declared = tables.contracts.get(state, contract)!.outputs.push_to_pull_request_branch;
  // A forge cannot make a merge.
  const squash = declared?.squash === true || declared?.sign === "forge";
  return { branch, commit: pinOf(claim.inputs)!.commit, squash, at: granted.at };
}

/** The landing that refused the Work's last return, if one did. */
export function failedLanding(state: State, { not_landed }: WorkRecord): LastAttempt | undefined {
  return not_landed === undefined
    ? undefined
    : failureOf(state, tables.claimById(state, not_landed));
}

/** Why Work waits for a target that someone is using. */
export function whyTargetInUse({ land }: WorkRecord): Reason {
  const message = `cannot land while ${land} is checked out; switch to another branch there, ` +
    "or run `git switch --detach`, and the next `reprise run` lands it";
  return { code: "branch_checked_out", message };
}

/** Why a landing is parked: its agent has had it back often enough, or the target refuses it. */
export function whyLandingParked(state: State, work: WorkRecord): Reason {
  const { cause, detail = cause } = setbackOf(tables.claimById(state, work.last_claim!))!;
  const extend = `\`${commandLine("extend", work.id)}\``;
  if (cause !== "output_refused") {
    const message = `parked, not landed on ${work.land} after ${work.returns} returns to its ` +
      `agent: ${detail}; ${extend} tries again`;
    return { code: "landing_failed", message };
  }
  const byHand = `merge ${shellWord(pinOf(work)!.branch)} yourself`;
  const message = `parked, not landed on ${work.land}: ${detail}; ` +
    `let Reprise push there or ${byHand}, then run ${extend}`;
  return { code: "landing_refused", message };
}
