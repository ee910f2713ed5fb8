import type {
  ClaimId,
  CommitId,
  InventoryItem,
  OutputReceipt,
  Timestamp,
} from "../lib/protocol/types/mod.ts";

/** A finished Claim, as a replica of the ledger has it. It is checked against the stored lines. */
export interface Delivery {
  queue_id: CommitId;
  claim_id: ClaimId;
  completion_id: CommitId;
  completed_at: Timestamp;
  inventory: InventoryItem[];
  /** Why publication refused what was staged. */
  refused?: string;
  /** The queue commit that is said to hold the inline result. */
  claim_result_id?: CommitId;
}

/** Why something is not verified. */
export type Doubt =
  /**
   * The destination was read, and it is wrong. `absent` means that it is exactly as it was before.
   * `moved` means that a branch lacks the commit, and that someone else has changed it.
   */
  | { kind: "refuted"; detail: string; absent?: true; moved?: true }
  /** The destination could not be read, or does not show yet. */
  | { kind: "unknown"; detail: string };

/** What a fresh read shows of one output. */
export type Finding = { kind: "verified"; receipt: OutputReceipt } | Doubt;

/** Reads one kind of output back from its destination. A throw counts as unknown. */
export type Readback<Item extends InventoryItem> = (
  item: Item,
  of: { delivery: Delivery; index: number },
) => Promise<Finding>;
