import type { Run } from "./assignment.ts";
import type { Format, Operation } from "./operations.ts";
import type { CommitId, Count, Digest, Label, Timestamp } from "./scalars.ts";

/** A worker speaks as one identity, from one run, in one epoch. */
export interface WorkerActor {
  role: "worker";
  id: Label;
  run: Run;
  epoch: Count;
}

/**
 * Who made a request.
 * @discriminator role
 */
export type Actor =
  | { role: "observer" | "producer" | "dispatcher" | "reconciler" | "administrator"; id: Label }
  | WorkerActor;

/** What an actor may do. */
export type Role = Actor["role"];

/** One line of the ledger. Its operations apply together or not at all. */
export interface QueueCommit {
  /** The format that the line is written in, and replayed under. */
  version: Format;
  id: CommitId;
  previous: CommitId | null;
  request: {
    id: Label;
    /** @pattern ^[a-z_]{1,32}$ */
    kind: string;
    fingerprint: Digest;
  };
  actor: Actor;
  at: Timestamp;
  operations: Operation[];
  /** Files of further operations, one a line, named by the digest of their bytes. */
  parts?: Digest[];
}
