/** How a delivery is settled, as verified or as failed. @module */
import { RepriseError } from "../../protocol/errors.ts";
import { DELIVERY_WINDOW_MS } from "../../protocol/limits.ts";
import { assertDescriptorFits } from "../../protocol/outputs.ts";
import { later } from "../../protocol/time.ts";
import type * as protocol from "../../protocol/types/mod.ts";
import { type CompletedClaim, pendingClaim, saveClaim } from "../lifecycle/claim.ts";
import { sawReplacedReturn, type VerifiedClaim, withYield } from "../lifecycle/lineage.ts";
import { pinOf } from "../lifecycle/phases.ts";
import { openGate } from "../lifecycle/waits.ts";
import { awaitingLanding, finishWork, readyOrParked, saveWork } from "../lifecycle/work.ts";
import type { Layer, State } from "../state/layer.ts";
import type { WorkRecord } from "../state/records.ts";
import * as tables from "../state/tables.ts";
import { assertOutputs } from "./finish.ts";
import { setOutToLand } from "./land.ts";
import { unseenMessages } from "./message.ts";
import { noteLanded } from "./observation.ts";
import { ensure, type Rule } from "./rule.ts";
import { chargeSetback } from "./setback.ts";

/** What a Work forgets once it has landed. */
const NO_LANDING = {
  landing: undefined,
  not_landed: undefined,
  returns: undefined,
  setbacks: undefined,
  revert: undefined,
};

/** Settles a delivery as verified. Advancing the Work and lowering its barrier are one step. */
export const applyResult: Rule<"Result"> = (context, op) => {
  const { state, stamp } = context;
  const settling = claimToSettle(state, op);
  const { descriptor } = op;
  const settlement = { ...stamp, kind: "verified", descriptor } as const;
  const claim = { ...settling, outdated_by: outdatedBy(state, settling), settlement };
  const { inventory, refused, outcome } = claim.completion;
  const covered = refused === undefined && descriptor.outputs.length === inventory.length &&
    inventory.every((item, index) => proves(descriptor.outputs[index]!, item, claim));
  if (!covered) throw mismatch(claim.id);
  const before = tables.workAt(state, claim.position);
  if (!before.landing) assertOutputs(state, before, inventory);
  assertDescriptorFits(descriptor.outputs);

  saveClaim(state, claim);
  const signals = before.signals?.filter(({ number }) => number !== claim.inputs.signal);
  const work = {
    ...before,
    signals: signals?.length ? signals : undefined,
    messages: unseenMessages(before, claim),
  };
  if (work.landing) {
    noteLanded(state, work);
    const { branch, commit } = descriptor.outputs[0] as protocol.PushReceipt;
    const landed = { ...work, ...NO_LANDING, landed: { branch, commit } };
    if (claim.outdated_by === undefined) return finishWork(state, stamp.at, landed);
    return saveWork(state, readyOrParked(landed));
  }
  if (outcome === "yielded" || claim.outdated_by !== undefined) {
    tables.increment(state, "yields");
    return saveWork(state, afterYield(state, work, claim));
  }
  const returned = work.land && withYield(state, work, claim);
  if (returned && (pinOf(returned) || claim.completion.flags)) {
    return setOutToLand(context, awaitingLanding(returned, claim.id));
  }
  if (work.reviews !== undefined) {
    const reviewed = tables.claimById(state, claim.inputs.result_refs[0]!.claim_id);
    saveClaim(state, { ...reviewed, accepted_by: claim.id });
  }
  finishWork(state, stamp.at, { ...work, returned: undefined });
};

/** The Work after a yield, in the wait that it asked for. */
function afterYield(state: Layer, before: WorkRecord, claim: VerifiedClaim): WorkRecord {
  const work = withYield(state, before, claim);
  const { wait } = claim.completion;
  // A reviewer waits for its predecessor by the edge between them.
  const isOver = wait === undefined || wait.kind === "revision";
  if (isOver || work.signals?.some(({ name }) => name === work.awaited)) return readyOrParked(work);
  if (wait.kind !== "gate") {
    return { ...work, phase: { kind: "waiting", until: wait.until, signal: work.awaited } };
  }
  const gate_id = openGate(state, claim, wait.gate, claim.settlement.at);
  return { ...work, phase: { kind: "waiting", gate_id } };
}

/** A return does not end its Work if something came too late for the Claim. It counts as a yield. */
function outdatedBy(state: State, claim: CompletedClaim): CompletedClaim["outdated_by"] {
  if (claim.completion.outcome !== "completed") return undefined;
  const work = tables.workAt(state, claim.position);
  if (unseenMessages(work, claim) !== undefined) return "message";
  // The Work under review has gone back to its agent, and has not returned anew.
  if (work.reviews !== undefined && work.unmet > 0) return "predecessor";
  const returned = work.landing ? tables.claimById(state, work.returned!) : claim;
  // A revert names the return that it undoes, and is built on nothing that this one was.
  if (returned.position !== work.position) return undefined;
  return sawReplacedReturn(state, returned) ? "predecessor" : undefined;
}

/** The pending Claim that a settlement names, which must be about its exact Completion. */
function claimToSettle(
  state: State,
  op: { claim_id: string; completion_id: string },
): CompletedClaim {
  const claim = pendingClaim(state, op.claim_id);
  if (claim.completion.commit_id !== op.completion_id) throw mismatch(claim.id);
  return claim;
}

function proves(
  receipt: protocol.OutputReceipt,
  item: protocol.InventoryItem,
  claim: CompletedClaim,
): boolean {
  switch (item.type) {
    case "result":
      return receipt.type === item.type && receipt.digest === item.digest &&
        claim.result?.digest === item.digest;
    case "work":
      return receipt.type === item.type && receipt.work_id === item.work_id &&
        claim.submitted?.includes(item.work_id) === true;
    case "push_to_pull_request_branch":
      return receipt.type === item.type && receipt.repository === item.repository &&
        receipt.branch === item.branch && receipt.tree === item.tree &&
        receipt.commit === (item.commit ?? receipt.commit);
    default:
      return receipt.type === item.type && receipt.repository === item.repository &&
        receipt.number === (item.number ?? receipt.number);
  }
}

function mismatch(claim: string): RepriseError {
  const message = `The evidence does not cover exactly what Claim ${claim} must deliver`;
  return new RepriseError("inventory_mismatch", message);
}

/**
 * Settles a delivery as failed. Some effects may have happened, so nothing runs again by itself,
 * unless readback has proved that none did.
 */
export const applyDeliveryFailure: Rule<"DeliveryFailure"> = ({ state, stamp }, op) => {
  const claim = claimToSettle(state, op);
  const { cause, detail, counts_as } = op;
  ensure(
    cause === "refuted" || stamp.at >= later(claim.completion.at, DELIVERY_WINDOW_MS),
    "A delivery is given up as unverified only after its deadline",
  );
  const settlement = { ...stamp, kind: "failed", cause, detail, counts_as } as const;
  saveClaim(state, { ...claim, settlement });
  const work = tables.workAt(state, claim.position);
  if (counts_as !== undefined) {
    ensure(cause === "refuted", "Work goes on only after a delivery that provably did not happen");
    return chargeSetback(state, work, counts_as, stamp.at);
  }
  saveWork(state, { ...work, phase: { kind: "failed" } });
  tables.increment(state, "failures");
};
