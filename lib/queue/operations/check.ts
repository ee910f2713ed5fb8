import type { CheckOp } from "../../protocol/types/mod.ts";
import { assertHolder, openClaim, saveClaim } from "../lifecycle/claim.ts";
import * as tables from "../state/tables.ts";
import type { Rule } from "./rule.ts";

/** Records what the checks found. The run that holds the Claim writes it, before the Claim ends. */
export const check: Rule<CheckOp> = {
  roles: ["worker"],
  apply({ state, actor }, { claim_id, verdicts }) {
    const claim = openClaim(state, claim_id);
    assertHolder(tables.dispatchById(state, claim.dispatch_id), actor);
    const before = claim.verdicts ?? 0;
    for (const [index, verdict] of verdicts.entries()) {
      tables.verdicts.set(state, [tables.numberOf(claim_id), before + index], verdict);
    }
    saveClaim(state, { ...claim, verdicts: before + verdicts.length });
  },
};
