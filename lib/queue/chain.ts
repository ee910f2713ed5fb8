/** How far a ledger has come, and the checkpoint that folds it up to there. @module */
import { createHash } from "node:crypto";
import { canonical, digestOf, sha256 } from "../protocol/canonical.ts";
import { RepriseError } from "../protocol/errors.ts";
import type {
  CheckpointOp,
  CommitId,
  Digest,
  Format,
  QueueCommit,
  Timestamp,
} from "../protocol/types/mod.ts";
import { scan, type State } from "./state/layer.ts";
import type { ShardRef } from "./state/shards.ts";

/** How far a ledger has come. Compaction changes nothing here but `last`. */
export interface Chain {
  /** How many queue commits there are, checkpoints aside. */
  commits: number;
  last: CommitId | null;
  /** The running digest of their lines. */
  history: Digest;
}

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

/** What a checkpoint binds. */
export interface Folded {
  /** The Git commit whose ledger is folded. */
  parent: string;
  chain: Chain;
  root: ShardRef;
  format: Format;
}

/** The checkpoint of a history. Apart from its time, there is only one. */
export function checkpointOf({ parent, chain, root, format }: Folded, at: Timestamp): QueueCommit {
  const { commits, history } = chain;
  const op: CheckpointOp = { type: "Checkpoint", parent, commits, history, state: root };
  const request = { id: `checkpoint/${parent}`, kind: "checkpoint", fingerprint: digestOf(op) };
  return {
    version: format,
    id: commitId(commits, request, at),
    previous: chain.last,
    request,
    actor: { role: "reconciler", id: "compaction" },
    at,
    operations: [op],
  };
}

/** Refuses a checkpoint that is not the one that the reader's own replay gives. */
export function assertCheckpoint(found: QueueCommit, folded: Folded): void {
  if (canonical(found) === canonical(checkpointOf(folded, found.at))) return;
  throw new RepriseError(
    "checkpoint_invalid",
    `Checkpoint ${found.id} does not match its Git parent, the history before it, or the state`,
  );
}

/** The digest of every entry in key order. It does not depend on where checkpoints fell. */
export function logicalDigest(state: State): Digest {
  const digest = createHash("sha256");
  for (const entry of scan(state)) digest.update(`${canonical(entry)}\n`);
  return digest.digest("hex");
}
