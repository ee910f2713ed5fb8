import { DELIVERY_WINDOW_MS } from "../../protocol/limits.ts";
import { later } from "../../protocol/time.ts";
import type { DeliveryFailureOp } from "../../protocol/types/mod.ts";
import { saveClaim } from "../lifecycle/claim.ts";
import { chargeSetback } from "../lifecycle/setback.ts";
import { saveWork } from "../lifecycle/work.ts";
import { increment, workAt } from "../state/tables.ts";
import { assertCauseFits } from "./claim_cancellation.ts";
import { claimToSettle } from "./result.ts";
import { ensure, type Rule } from "./rule.ts";

/**
 * Settles a delivery as failed. Some effects may have happened, so nothing runs again by itself,
 * unless readback has proved that none did.
 */
export const deliveryFailure: Rule<DeliveryFailureOp> = {
  roles: ["reconciler"],
  apply({ state, stamp }, op) {
    const claim = claimToSettle(state, op);
    const { cause, detail, counts_as } = op;
    ensure(
      cause === "refuted" || stamp.at >= later(claim.completion.at, DELIVERY_WINDOW_MS),
      "A delivery is given up as unverified only after its deadline",
    );
    const settlement = { ...stamp, kind: "failed", cause, detail, counts_as } as const;
    saveClaim(state, { ...claim, settlement });
    const before = workAt(state, claim.position);
    const work = { ...before, bytes: { ...before.bytes, reserved: 0 } };
    if (counts_as !== undefined) {
      ensure(
        cause === "refuted",
        "Work goes on only after a delivery that provably did not happen",
      );
      assertCauseFits(state, work, counts_as);
      return chargeSetback(state, work, counts_as, stamp.at);
    }
    saveWork(state, { ...work, phase: { kind: "failed" } });
    increment(state, "failures");
  },
};
