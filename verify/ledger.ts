/**
 * Reads a Claim's own lines back from the authority. It parses the stored bytes and hashes them
 * itself, so that it does not depend on the store, its cache or the publisher's memory.
 *
 * @module
 */
import { Buffer } from "node:buffer";
import type { GitReader, Oid } from "../lib/git/port.ts";
import { oneAtATime } from "../lib/git/turns.ts";
import { digestOf } from "../lib/protocol/canonical.ts";
import { LEDGER_FILE, partPath } from "../lib/protocol/names.ts";
import type {
  CommitId,
  Operation,
  QueueCommit,
  ResultOutput,
  WorkOutput,
} from "../lib/protocol/types/mod.ts";
import type { Delivery, Finding } from "./verdict.ts";

const LINE_FEED = 0x0a;

/** The ledger as one fresh read found it. */
export interface LedgerReading {
  /** The operations of a queue commit, if the branch has it. */
  operationsOf(id: CommitId): Promise<Operation[] | undefined>;
}

/** Makes fresh reads of a ledger. Callers that ask before a read has begun share it. */
export function ledgerReader(git: GitReader, branch: string): () => Promise<LedgerReading> {
  const inTurn = oneAtATime();
  let next: Promise<LedgerReading> | undefined;
  return () =>
    next ??= inTurn(async () => {
      next = undefined;
      return readingAt(git, await git.head(branch));
    });
}

function readingAt(git: GitReader, head: Oid | undefined): LedgerReading {
  const files = new Map<Oid, Promise<LiveFile>>();
  const read = async (commit: Oid, path: string): Promise<Buffer> => {
    const { buffer, byteOffset, length } = await git.file(commit, path) ?? new Uint8Array();
    return Buffer.from(buffer, byteOffset, length);
  };
  return {
    async operationsOf(id): Promise<Operation[] | undefined> {
      for (let commit = head; commit !== undefined;) {
        if (!files.has(commit)) files.set(commit, read(commit, LEDGER_FILE).then(liveFile));
        const file = await files.get(commit)!;
        const line = file.find(id);
        if (line === undefined) {
          commit = file.foldedInto(id);
          continue;
        }
        const operations = [...line.operations];
        for (const digest of line.parts ?? []) {
          const text = (await read(commit, partPath(digest))).toString();
          for (const op of text.trimEnd().split("\n")) operations.push(JSON.parse(op));
        }
        return operations;
      }
    },
  };
}

interface LiveFile {
  find(id: CommitId): QueueCommit | undefined;
  /** The Git commit to look in next, if the file's checkpoint folds the queue commit. */
  foldedInto(id: CommitId): Oid | undefined;
}

/** Parses from the end, and only as far as it is asked to: the lines to verify are the newest. */
function liveFile(bytes: Buffer): LiveFile {
  const lines = new Map<CommitId, QueueCommit>();
  let end = bytes.lastIndexOf(LINE_FEED);
  let earliest: QueueCommit | undefined;
  return {
    find(id): QueueCommit | undefined {
      while (end > 0 && !lines.has(id)) {
        const before = bytes.lastIndexOf(LINE_FEED, end - 1);
        const line: QueueCommit = JSON.parse(bytes.toString("utf8", before + 1, end));
        lines.set(line.id, earliest = line);
        end = before;
      }
      return lines.get(id);
    },
    foldedInto(id): Oid | undefined {
      const op = earliest?.operations[0];
      const isFolded = op?.type === "Checkpoint" && parseInt(id.slice(1)) <= op.commits;
      return isFolded ? op.parent : undefined;
    },
  };
}

/** Looks for an inline result or submitted Work among the Claim's operations. */
export function findInLedger(
  item: ResultOutput | WorkOutput,
  { claim_id }: Delivery,
  operations: Operation[],
): Finding {
  const own = operations.filter((op) => "claim_id" in op && op.claim_id === claim_id);
  if (item.type === "result") {
    return own.some((op) => op.type === "ClaimResult" && digestOf(op.result) === item.digest)
      ? { kind: "verified", receipt: { type: "result", digest: item.digest } }
      : { kind: "refuted", detail: "the ledger does not hold the result that was announced" };
  }
  const { work_id, digest } = item;
  return own.some((op) =>
      op.type === "Work" && op.work.id === work_id && digestOf(op.work) === digest
    )
    ? { kind: "verified", receipt: { type: "work", work_id } }
    : { kind: "refuted", detail: `the ledger does not hold Work ${JSON.stringify(work_id)}` };
}
