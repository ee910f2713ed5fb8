import type { ErrorCode } from "../protocol/errors.ts";

/** The Claim that an event is about. */
export interface ClaimEvent {
  work_id: string;
  claim_id: string;
}

/** What a run reports as it goes. Each event is sent after the ledger has recorded it. */
export type RunEvent =
  | ClaimEvent & { type: "started"; worker: string; activation: number; resumed: boolean }
  | ClaimEvent & { type: "verified"; outcome: "yielded" | "completed" }
  | ClaimEvent & { type: "failed"; detail: string }
  /** `exhausted` means that this was the Work's last attempt. */
  | ClaimEvent & { type: "cancelled"; cause: string; detail?: string; exhausted: boolean }
  | ClaimEvent & { type: "asked"; gate_id: string; question: string; options: string[] }
  | { type: "warning"; code?: ErrorCode; message: string; hint?: string };
