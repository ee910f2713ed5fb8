/**
 * Reads a Claim's own lines back from the authority. It parses the stored bytes and hashes them
 * itself, so that it does not depend on the store, its cache or the publisher's memory.
 *
 * @module
 */
import type { GitReader, Oid } from "../lib/git/port.ts";
import { digestOf } from "../lib/protocol/canonical.ts";
import { LEDGER_FILE, partPath } from "../lib/protocol/names.ts";
import type { CommitId, Operation, QueueCommit } from "../lib/protocol/types/mod.ts";
import type { ResultOutput, WorkOutput } from "../lib/protocol/types/mod.ts";
import type { Delivery, Finding } from "./verdict.ts";

/** The ledger as one fresh read found it. */
export interface LedgerReading {
  /** The operations of a queue commit, if the branch has it. */
  operationsOf(id: CommitId): Promise<Operation[] | undefined>;
}

/** Makes fresh reads of a ledger. Callers that ask before a read has begun share it. */
export function ledgerReader(git: GitReader, branch: string): () => Promise<LedgerReading> {
  let running: Promise<unknown> = Promise.resolve();
  let next: Promise<LedgerReading> | undefined;
  return () =>
    next ??= running.then(() => {
      next = undefined;
      const reading = git.head(branch).then((head) => readingAt(git, head));
      running = reading.catch(() => {});
      return reading;
    });
}

function readingAt(git: GitReader, head: Oid | undefined): LedgerReading {
  const files = new Map<Oid, Promise<string>>();
  const read = async (commit: Oid, path: string): Promise<string> =>
    new TextDecoder().decode(await git.file(commit, path));
  return {
    async operationsOf(id): Promise<Operation[] | undefined> {
      for (let commit = head; commit !== undefined;) {
        if (!files.has(commit)) files.set(commit, read(commit, LEDGER_FILE));
        const file = await files.get(commit)!;
        const line = findLine(file, id);
        if (line === undefined) {
          commit = foldedInto(file, id);
          continue;
        }
        const operations = [...line.operations];
        for (const digest of line.parts ?? []) {
          const text = await read(commit, partPath(digest));
          for (const op of text.trimEnd().split("\n")) operations.push(JSON.parse(op));
        }
        return operations;
      }
    },
  };
}

function lineAround(file: string, offset: number): QueueCommit {
  const start = file.lastIndexOf("\n", offset) + 1;
  return JSON.parse(file.slice(start, file.indexOf("\n", offset)));
}

/** The text can also occur inside a payload, so only the line's own id counts. */
function findLine(file: string, id: CommitId): QueueCommit | undefined {
  const needle = `"id":"${id}"`;
  for (let at = file.lastIndexOf(needle); at > 0; at = file.lastIndexOf(needle, at - 1)) {
    const line = lineAround(file, at);
    if (line.id === id) return line;
  }
}

/** The Git commit to look in next, if the file's checkpoint folds the queue commit. */
function foldedInto(file: string, id: CommitId): Oid | undefined {
  const [op] = file.length === 0 ? [] : lineAround(file, 0).operations;
  return op?.type === "Checkpoint" && parseInt(id.slice(1)) <= op.commits ? op.parent : undefined;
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
