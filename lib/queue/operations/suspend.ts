import type { SuspendOp } from "../../protocol/types/mod.ts";
import { assertHolder, openClaim } from "../lifecycle/claim.ts";
import { saveDispatch, useSlot } from "../lifecycle/dispatch.ts";
import { openGateOf } from "../lifecycle/gate.ts";
import { saveWork } from "../lifecycle/work.ts";
import { recordEngineSuccess } from "../lifecycle/worker.ts";
import { dispatchById, workAt } from "../state/tables.ts";
import { ensure, type Rule } from "./rule.ts";

/** Stops a worker at its gate. It keeps its Claim, identity and branch, and gives up its slots. */
export const suspend: Rule<SuspendOp> = {
  roles: ["worker"],
  apply({ state, actor }, { dispatch_id, epoch, delivered }) {
    const dispatch = dispatchById(state, dispatch_id);
    assertHolder(dispatch, actor);
    ensure(epoch === dispatch.epoch + 1, `The next epoch is ${dispatch.epoch + 1}`);
    ensure(dispatch.claims.length === 1, "Only a dispatch of one Claim can be suspended");
    const { position } = openClaim(state, dispatch.claims[0]!);
    const gate = openGateOf(state, position);
    ensure(gate !== undefined, "A worker is suspended only at an open gate");

    saveDispatch(state, { ...dispatch, state: "suspended", epoch, delivered });
    useSlot(state, dispatch.pool, "logical", -1);
    saveWork(state, { ...workAt(state, position), phase: { kind: "suspended", gate_id: gate.id } });
    recordEngineSuccess(state, dispatch.worker);
  },
};
