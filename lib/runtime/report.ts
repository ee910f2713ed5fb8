import { nameSystemError } from "../git/faults.ts";
import { outputOfFailures, standingFailures } from "../protocol/checks.ts";
import { messageOf, RepriseError } from "../protocol/errors.ts";
import type { ClaimId, PushReceipt } from "../protocol/types/mod.ts";
import { isBadLuck } from "../queue/lifecycle/costs.ts";
import { openGateOf } from "../queue/lifecycle/gate.ts";
import { setbackOf } from "../queue/lifecycle/setback.ts";
import type { State } from "../queue/state/layer.ts";
import type { WorkRecord } from "../queue/state/records.ts";
import {
  claimById,
  dispatchById,
  numberOf,
  verdicts,
  workAt,
  workerByName,
} from "../queue/state/tables.ts";
import type { RunEvent } from "./events.ts";
import type { Runtime } from "./runtime.ts";

/** Tells the listener what the ledger now says of a Claim. */
export async function reportClaim(runtime: Runtime, claim_id: ClaimId): Promise<void> {
  for (const event of await runtime.ledger.read((state) => eventsOf(state, claim_id))) {
    runtime.emit(event);
  }
}

/** Tells the listener of a failure that does not stop the run. */
export function warn(runtime: Pick<Runtime, "emit">, thrown: unknown): void {
  const error = nameSystemError(thrown);
  const { code, hint } = error instanceof RepriseError ? error : {} as Partial<RepriseError>;
  runtime.emit({ type: "warning", code, message: messageOf(error), hint });
}

function eventsOf(state: State, claim_id: ClaimId): RunEvent[] {
  const claim = claimById(state, claim_id);
  const { position, completion, settlement } = claim;
  const setback = setbackOf(claim);
  const { id: work_id, phase, last_claim } = workAt(state, position);
  const about = { work_id, claim_id };
  const events: RunEvent[] = [];
  if (settlement?.kind === "verified" && claim.inputs.landing !== undefined) {
    const { branch, commit } = settlement.descriptor.outputs[0] as PushReceipt;
    return [{ type: "landed", ...about, branch, commit }];
  }
  if (settlement?.kind === "verified") {
    events.push({ type: "verified", ...about, outcome: completion!.outcome });
  }
  if (settlement?.kind === "failed" && setback === undefined) {
    events.push({ type: "failed", ...about, detail: settlement.detail });
  }
  if (setback !== undefined) {
    const { cause, detail } = setback;
    const exhausted = last_claim === claim_id && phase.kind === "cancelled" &&
      phase.cause === "attempts_exhausted";
    const wait = last_claim === claim_id && isBadLuck(cause) && {
      ...phase.kind === "backoff" && { retry_at: phase.until },
      ...phase.kind === "parked" && { parked: true as const },
    };
    const failures = standingFailures([...verdicts.values(state, numberOf(claim_id))]);
    const checked = cause === "check_failed" && { output: outputOfFailures(failures) };
    events.push({ type: "cancelled", ...about, cause, detail, ...checked, exhausted, ...wait });
  }
  if (phase.kind === "suspended" && phase.gate_id === undefined && last_claim === claim_id) {
    const { worker, refused } = dispatchById(state, claim.dispatch_id);
    const { hold, pause_detail } = workerByName(state, worker);
    const detail = pause_detail ?? hold?.detail;
    events.push({ type: "suspended", ...about, cause: refused!.cause, detail });
  }
  if (settlement?.kind === "verified" && claim.activation === 1) {
    events.push(...unbindingBudgets(workAt(state, position)));
  }
  const gate = "gate_id" in phase ? openGateOf(state, position) : undefined;
  if (gate?.claim_id === claim_id) {
    const { id: gate_id, question, options } = gate;
    events.push({ type: "asked", ...about, gate_id, question, options });
  }
  return events;
}

/** Whoever set a budget must not believe in it while the engine reports nothing that it counts. */
function unbindingBudgets({ id, max_tokens, max_cost, spent }: WorkRecord): RunEvent[] {
  const budgets = [
    ["tokens", max_tokens, spent?.runs_without_tokens],
    ["cost", max_cost, spent?.runs_without_cost],
  ] as const;
  return budgets.filter(([, budget, lacking]) => budget !== undefined && lacking === spent?.runs)
    .map(([what]) => ({
      type: "warning",
      message: `max-${what} does not bind Work ${
        JSON.stringify(id)
      }: its engine reported no ${what}`,
      hint: "an engine of your own reports in $REPRISE_REPORT_FILE, and a function with addUsage",
    }));
}
