import { RepriseError } from "../../protocol/errors.ts";
import { DISPATCH_GRACE_MS } from "../../protocol/limits.ts";
import { later } from "../../protocol/time.ts";
import type { ReleaseOp } from "../../protocol/types/mod.ts";
import { isOpen } from "../lifecycle/claim.ts";
import { isLive, saveDispatch } from "../lifecycle/dispatch.ts";
import { endProbe } from "../lifecycle/hold.ts";
import type { DispatchRecord } from "../state/records.ts";
import { claimById, dispatchById } from "../state/tables.ts";
import { ensure, type Rule } from "./rule.ts";

/** Frees a native slot. It touches no Work, so a late one cannot harm a newer Claim. */
export const release: Rule<ReleaseOp> = {
  roles: ["reconciler"],
  apply({ state, stamp }, { dispatch_id, evidence }) {
    const dispatch = dispatchById(state, dispatch_id);
    if (!isLive(dispatch)) return "unchanged";
    const proven = {
      never_launched: dispatch.state === "reserved" || dispatch.state === "started",
      run_ended: true,
      deadline_passed: stamp.at > later(dispatch.deadline, DISPATCH_GRACE_MS),
    }[evidence];
    if (!proven) throw unproven(dispatch, evidence);
    ensure(
      !dispatch.claims.some((id) => isOpen(claimById(state, id))),
      `Dispatch ${dispatch_id} still has an open Claim`,
    );
    saveDispatch(state, { ...dispatch, state: "released" });
    endProbe(state, dispatch_id, stamp.at);
  },
};

/** The refusal of evidence that does not show the dispatch to have ended. */
export function unproven({ id, state }: DispatchRecord, evidence: string): RepriseError {
  const message = `Dispatch ${id} is ${state}, and "${evidence}" does not hold`;
  return new RepriseError("release_unproven", message);
}
