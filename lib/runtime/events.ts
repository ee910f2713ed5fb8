import type { ErrorCode } from "../protocol/errors.ts";

/** The Claim that an event is about. */
export interface ClaimEvent {
  work_id: string;
  claim_id: string;
}

/** What a run reports as it goes. Each event is sent after the ledger has recorded it. */
export type RunEvent =
  | ClaimEvent & { type: "started"; worker: string; activation: number; resumed: boolean }
  | ClaimEvent & {
    type: "checked";
    name: string;
    passed: boolean;
    detail?: string;
    /** It failed, and that only turns the return into a yield. */
    yields?: true;
  }
  | ClaimEvent & { type: "verified"; outcome: "yielded" | "completed" }
  /** A landing has these two in place of `started` and `verified`. */
  | ClaimEvent & { type: "landing"; branch: string }
  | ClaimEvent & { type: "landed"; branch: string; commit: string }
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
