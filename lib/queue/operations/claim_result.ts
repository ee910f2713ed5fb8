import { canonical, sha256, utf8Bytes } from "../../protocol/canonical.ts";
import { RepriseError } from "../../protocol/errors.ts";
import { assertResult } from "../../protocol/result.ts";
import type { ClaimResultOp } from "../../protocol/types/mod.ts";
import { assertHolder, pendingClaim, saveClaim } from "../lifecycle/claim.ts";
import { contracts, dispatchById, numberOf, results } from "../state/tables.ts";
import type { Rule } from "./rule.ts";

/** Fills a Claim's one result slot, under the contract that its dispatch froze. */
export const claimResult: Rule<ClaimResultOp> = {
  roles: ["worker"],
  apply({ state, actor, stamp }, { claim_id, result }) {
    const claim = pendingClaim(state, claim_id);
    const dispatch = dispatchById(state, claim.dispatch_id);
    assertHolder(dispatch, actor);
    if (claim.result !== undefined) {
      throw new RepriseError("result_exists", `Claim ${claim_id} already has a result`);
    }
    const declaration = contracts.get(state, dispatch.contract)!.result;
    if (declaration === undefined) {
      throw new RepriseError("result_invalid", `Worker ${dispatch.worker} declares no result`);
    }
    assertResult(declaration, result);

    const text = canonical(result);
    const digest = sha256(text);
    const { inventory } = claim.completion;
    const announced = inventory.find((item) => item.type === "result");
    if (announced !== undefined && announced.digest !== digest) {
      const message = `That is not the result that the Completion of Claim ${claim_id} announced`;
      throw new RepriseError("inventory_mismatch", message);
    }
    results.set(state, [numberOf(claim_id)], result);
    saveClaim(state, {
      ...claim,
      // A result that was not announced joins the inventory, which makes older evidence stale.
      completion: announced
        ? claim.completion
        : { ...claim.completion, inventory: [...inventory, { type: "result", digest }] },
      result: { commit_id: stamp.commit_id, digest, bytes: utf8Bytes(text) },
    });
  },
};
