import { DELIVERY_WINDOW_MS } from "../../protocol/limits.ts";
import { later } from "../../protocol/time.ts";
import type { DeliveryFailureOp } from "../../protocol/types/mod.ts";
import { saveClaim } from "../lifecycle/claim.ts";
import { saveWork } from "../lifecycle/work.ts";
import { increment, workAt } from "../state/tables.ts";
import { claimToSettle } from "./result.ts";
import { ensure, type Rule } from "./rule.ts";

/** Settles a delivery as failed. Some effects may have happened, so nothing runs again by itself. */
export const deliveryFailure: Rule<DeliveryFailureOp> = {
  roles: ["reconciler"],
  apply({ state, stamp }, op) {
    const claim = claimToSettle(state, op);
    const { cause, detail } = op;
    ensure(
      cause === "refuted" || stamp.at >= later(claim.completion.at, DELIVERY_WINDOW_MS),
      "A delivery is given up as unverified only after its deadline",
    );
    saveClaim(state, { ...claim, settlement: { ...stamp, kind: "failed", cause, detail } });
    const work = workAt(state, claim.position);
    saveWork(state, { ...work, phase: { kind: "failed" }, bytes: { ...work.bytes, reserved: 0 } });
    increment(state, "failures");
  },
};
