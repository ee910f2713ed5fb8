import { assertStrictJson, canonical, sha256, utf8Bytes } from "../protocol/canonical.ts";
import { type ErrorCode, isRepriseError, messageOf, RepriseError } from "../protocol/errors.ts";
import { assertKnownFormat } from "../protocol/formats.ts";
import { MAX_BLOB_BYTES, MAX_LINE_BYTES, MAX_RECORD_DEPTH_LEVELS } from "../protocol/limits.ts";
import { assertEnvelope, assertOperation } from "../protocol/line_shapes.ts";
import type { CheckpointOp, Digest, Operation, QueueCommit } from "../protocol/types/mod.ts";

/** A queue commit, with the text that stores it. */
export interface StoredCommit {
  commit: QueueCommit;
  /** Its line, without the line end. */
  line: string;
  /** The files that hold its operations if the line cannot, by digest. */
  parts: Map<Digest, string>;
}

/** A request with this many operations is unlikely to fit a line, so that is not tried. */
const MAX_INLINE_OPERATIONS = 1_024;

const TOO_LONG = `the line is longer than ${MAX_LINE_BYTES} bytes`;

export function encodeCommit(commit: QueueCommit): StoredCommit {
  if (commit.operations.length <= MAX_INLINE_OPERATIONS) {
    const line = canonical(commit);
    if (utf8Bytes(line) <= MAX_LINE_BYTES) return { commit, line, parts: new Map() };
  }
  const files: string[][] = [];
  let bytes = Infinity;
  for (const operation of commit.operations) {
    const line = `${canonical(operation)}\n`;
    const size = utf8Bytes(line);
    if (size > MAX_LINE_BYTES) {
      const message = `One ${operation.type} is ${size} bytes, and the limit is ${MAX_LINE_BYTES}`;
      throw new RepriseError("input_too_large", message);
    }
    if (bytes + size > MAX_BLOB_BYTES) {
      files.push([]);
      bytes = 0;
    }
    files.at(-1)!.push(line);
    bytes += size;
  }
  const parts = files.map((lines) => lines.join("")).map((text) => [sha256(text), text] as const);
  const line = canonical({ ...commit, operations: [], parts: parts.map(([digest]) => digest) });
  return { commit, line, parts: new Map(parts) };
}

/** Reads a line of the ledger. Its operations are checked as they are applied. */
export function decodeLine(line: string): QueueCommit {
  const value = parseCanonical(line, assertKnownFormat);
  assertHeader(value, "ledger_malformed");
  return value;
}

/** Checks a queue commit, apart from its operations. Deadlines are reckoned from its time. */
export function assertHeader(value: unknown, code: ErrorCode): asserts value is QueueCommit {
  assertEnvelope(value, code);
  if (new Date(value.at).toJSON() === value.at) return;
  throw new RepriseError(code, "at is not a time on the calendar");
}

/** Every operation of a queue commit, given the text of the parts that it names. */
export function* operationsOf(
  commit: QueueCommit,
  parts: ReadonlyMap<Digest, string>,
): Generator<Operation> {
  yield* commit.operations;
  for (const digest of commit.parts ?? []) {
    const text = parts.get(digest);
    if (text === undefined || sha256(text) !== digest || !text.endsWith("\n")) {
      throw new RepriseError("ledger_malformed", `Part ${digest} is missing or altered`);
    }
    for (const line of text.slice(0, -1).split("\n")) yield parseCanonical(line) as Operation;
  }
}

/** Text that equals its own canonical form has no duplicate key, and only one reading. */
function parseCanonical(line: string, checkFirst?: (value: unknown) => void): unknown {
  try {
    if (line.length > MAX_BLOB_BYTES) throw new Error(TOO_LONG);
    const value: unknown = JSON.parse(line);
    // Other formats have other limits, and are refused by name first.
    checkFirst?.(value);
    if (utf8Bytes(line) > MAX_LINE_BYTES) throw new Error(TOO_LONG);
    assertStrictJson(value, "the line", MAX_RECORD_DEPTH_LEVELS);
    if (canonical(value) !== line) throw new Error("the line is not in canonical form");
    return value;
  } catch (error) {
    if (isRepriseError(error, "version_unsupported")) throw error;
    const cause = error instanceof SyntaxError ? "the line is not JSON" : messageOf(error);
    throw new RepriseError("ledger_malformed", cause);
  }
}

/** The Checkpoint of a queue commit that is one, with its shape checked. */
export function asCheckpoint(commit: QueueCommit): CheckpointOp | undefined {
  const [op] = commit.operations;
  if (op?.type !== "Checkpoint") return undefined;
  try {
    assertOperation(op, commit.version);
  } catch (error) {
    throw new RepriseError("checkpoint_invalid", messageOf(error));
  }
  return op;
}
