/** What a run tells its listener, and how that is read off the ledger. @module */

import { nameSystemError } from "../git/faults.ts";
import { outputOfFailures, standingFailures } from "../protocol/checks.ts";
import { type ErrorCode, isRepriseError, messageOf, RepriseError } from "../protocol/errors.ts";
import type { ClaimId, PushReceipt } from "../protocol/types/mod.ts";
import { isBadLuck } from "../queue/lifecycle/budgets.ts";
import { setbackOf } from "../queue/lifecycle/claim.ts";
import { openGateOf } from "../queue/lifecycle/waits.ts";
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
import type { Ledger } from "../store/ledger.ts";

export interface ClaimEvent {
  work_id: string;
  claim_id: string;
}

/** What a run reports as it goes. Each event is sent after the ledger has recorded it. */
export type RunEvent =
  | ClaimEvent & { type: "started"; worker: string; activation: number; resumed: boolean }
  /** In place of `started`: no agent runs, because that of an earlier Claim had finished. */
  | ClaimEvent & { type: "redelivering"; finished_in: string }
  | ClaimEvent & {
    type: "checked";
    name: string;
    passed: boolean;
    detail?: string;
    /** It failed, and that only turns the return into a yield. */
    yields?: true;
    /** It passed only when it was run again. */
    flaky?: true;
    /** It failed, and so does the Work's target. */
    target_red?: true;
  }
  | ClaimEvent & { type: "verified"; outcome: "yielded" | "completed" }
  /** A landing has these two in place of `started` and `verified`. */
  | ClaimEvent & { type: "landing"; branch: string }
  | ClaimEvent & { type: "landed"; branch: string; commit: string }
  /** What has become of the pull request through which a Work lands. */
  | { type: "pull_request"; work_id: string; url: string; detail: string }
  | ClaimEvent & { type: "failed"; detail: string }
  | ClaimEvent & {
    type: "cancelled";
    cause: string;
    detail?: string;
    /** After a failed check: the end of what it printed. */
    output?: string;
    /** Whether this was the Work's last attempt. */
    exhausted: boolean;
    /** After bad luck: when the Work tries again, or that it waits for a person now. */
    retry_at?: string;
    parked?: true;
  }
  | ClaimEvent & { type: "asked"; gate_id: string; question: string; options: string[] }
  /** The agent's model cannot be had. It waits with its checkout, and goes on as itself. */
  | ClaimEvent & { type: "suspended"; cause: string; detail?: string }
  | { type: "warning"; code?: ErrorCode; message: string; hint?: string };

interface Listener {
  emit(event: RunEvent): void;
}

/** Tells the listener what the ledger now says of a Claim. */
export async function reportClaim(
  runtime: Listener & { ledger: Ledger },
  claim_id: ClaimId,
): Promise<void> {
  for (const event of await runtime.ledger.read((state) => eventsOf(state, claim_id))) {
    runtime.emit(event);
  }
}

/** Tells the listener of a failure that does not stop the run. */
export function warn(runtime: Listener, thrown: unknown): void {
  const error = nameSystemError(thrown);
  const { code, hint } = error instanceof RepriseError ? error : {} as Partial<RepriseError>;
  runtime.emit({ type: "warning", code, message: messageOf(error), hint });
}

/** Handles a rejection with a warning, unless it is a bug. */
export function warning(runtime: Listener): (error: unknown) => undefined {
  return (error) => {
    if (!isRepriseError(error)) throw error;
    warn(runtime, error);
  };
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
    const wait = last_claim === claim_id && (isBadLuck(cause) || cause === "setup_failed") && {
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
  const work = JSON.stringify(id);
  const budgets = [
    ["tokens", max_tokens, spent?.runs_without_tokens],
    ["cost", max_cost, spent?.runs_without_cost],
  ] as const;
  return budgets.filter(([, budget, lacking]) => budget !== undefined && lacking === spent?.runs)
    .map(([what]) => ({
      type: "warning",
      message: `max-${what} does not bind Work ${work}: its engine reported no ${what}`,
      hint: "an engine of your own reports in $REPRISE_REPORT_FILE, and a function with addUsage",
    }));
}
