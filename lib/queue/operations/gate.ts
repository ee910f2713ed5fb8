import type { GateOp } from "../../protocol/types/mod.ts";
import { assertHolder, openClaim, saveClaim } from "../lifecycle/claim.ts";
import { assertQuestion, openGate, openGateOf } from "../lifecycle/gate.ts";
import { dispatchById } from "../state/tables.ts";
import { ensure, type Rule } from "./rule.ts";

/** Asks a question from an open Claim. The same question asked again is a new gate. */
export const gate: Rule<GateOp> = {
  roles: ["worker"],
  apply({ state, actor, stamp }, op) {
    const claim = openClaim(state, op.claim_id);
    assertHolder(dispatchById(state, claim.dispatch_id), actor);
    ensure(openGateOf(state, claim.position) === undefined, "The Work already has an open gate");
    assertQuestion(op.gate);
    const gate_id = openGate(state, claim, op.gate, stamp.at);
    ensure(op.gate_id === gate_id, `The next gate is ${gate_id}`);
    saveClaim(state, { ...claim, gate_id });
  },
};
