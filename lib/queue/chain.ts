import { sha256 } from "../protocol/canonical.ts";
import type { CommitId, Digest, QueueCommit, Timestamp } from "../protocol/types/mod.ts";

/** How far a ledger has come. Compaction changes nothing here but `last`. */
export interface Chain {
  /** How many queue commits there are, checkpoints aside. */
  commits: number;
  last: CommitId | null;
  /** The running digest of their lines. */
  history: Digest;
}

/** The chain before the first line. */
export const EMPTY_CHAIN: Chain = { commits: 0, last: null, history: sha256("") };

const ID_HEX_CHARS = 16;

/**
 * The id of a queue commit. Its operations may need to refer to it, so it derives from the request
 * and not from them. It leaves out `previous`, so that the state is the same wherever checkpoints
 * fall.
 */
export function commitId(number: number, request: QueueCommit["request"], at: Timestamp): CommitId {
  const digest = sha256(`${request.id}\n${request.fingerprint}\n${at}`);
  return `q${number}-${digest.slice(0, ID_HEX_CHARS)}`;
}

/** The chain after one more line. */
export function extend(chain: Chain, id: CommitId, line: string): Chain {
  return { commits: chain.commits + 1, last: id, history: sha256(chain.history + line) };
}
