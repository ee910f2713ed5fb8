import { later } from "../../protocol/time.ts";
import type { CancellationCause, ClaimCancellationOp } from "../../protocol/types/mod.ts";
import { abandonClaim, assertHolder, openClaim } from "../lifecycle/claim.ts";
import { watchSubject } from "../lifecycle/edges.ts";
import { closeGate, openGateOf } from "../lifecycle/gate.ts";
import { readyOrParked, saveWork } from "../lifecycle/work.ts";
import { recordEngineFailure, recordEngineSuccess } from "../lifecycle/worker.ts";
import { definitionOf, dispatchById, increment, queueOf } from "../state/tables.ts";
import { ensure, type Rule } from "./rule.ts";

/** Whose fault each cause is. A Claim lost to circumstance spends budget but no attempt. */
const FAULTS: Record<CancellationCause, "work" | "engine" | "circumstance"> = {
  cancelled: "work",
  missing_finish: "work",
  setup_failed: "work",
  input_resolution: "work",
  timeout: "engine",
  engine_failed: "engine",
  launch_failed: "engine",
  run_lost: "circumstance",
  interrupted: "circumstance",
  branch_moved: "circumstance",
  branch_checked_out: "circumstance",
  replaced: "circumstance",
};

/** Ends a Claim with nothing delivered. The Work's last verified state stays as it was. */
export const claimCancellation: Rule<ClaimCancellationOp> = {
  roles: ["worker", "reconciler"],
  apply({ state, actor, stamp }, { claim_id, cause, detail }) {
    const claim = openClaim(state, claim_id);
    if (actor.role === "worker") assertHolder(dispatchById(state, claim.dispatch_id), actor);
    const before = abandonClaim(state, { ...claim, cancellation: { ...stamp, cause, detail } });
    if (cause === "cancelled") recordEngineSuccess(state, before.worker);
    const fault = FAULTS[cause];
    const spent = fault === "work" ||
      fault === "engine" && recordEngineFailure(state, before) === "isolated";
    const work = readyOrParked({ ...before, attempts: before.attempts + (spent ? 1 : 0) });

    const { max_attempts, backoff_ms } = queueOf(state).policy.retry;
    const gate = openGateOf(state, work.position);
    if (spent && work.attempts >= max_attempts) {
      if (gate !== undefined) closeGate(state, gate, { at: stamp.at, source: "cancellation" });
      increment(state, "failures");
      return saveWork(state, {
        ...work,
        phase: { kind: "cancelled", cause: "attempts_exhausted" },
      });
    }
    if (gate !== undefined) {
      return saveWork(state, { ...work, phase: { kind: "waiting", gate_id: gate.id } });
    }
    if (cause === "branch_checked_out") {
      // A review can take days, and each new try would pay for an agent that cannot deliver.
      const { branch } = definitionOf(state, work).work;
      ensure(branch !== undefined, "The Work has no branch of its own");
      watchSubject(state, { kind: "branch", name: branch }, work.position);
      return saveWork(state, { ...work, unmet: 1, phase: { kind: "blocked" } });
    }
    if (!spent || backoff_ms === 0 || work.phase.kind === "parked") return saveWork(state, work);
    const until = later(stamp.at, backoff_ms);
    saveWork(state, { ...work, phase: { kind: "backoff", until, cause } });
  },
};
