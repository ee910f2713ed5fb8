/** Reads the live file, which has the lines since the last checkpoint, and its parts. @module */
import type { GitReader, Oid } from "../git/port.ts";
import { sha256 } from "../protocol/canonical.ts";
import { isRepriseError, orNothing, RepriseError } from "../protocol/errors.ts";
import { LEDGER_FILE, partPath } from "../protocol/names.ts";
import type { Digest, QueueCommit } from "../protocol/types/mod.ts";
import { decodeLine, type StoredCommit } from "../queue/line.ts";

const utf8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

export async function readLive(git: GitReader, commit: Oid): Promise<Uint8Array> {
  const bytes = await git.file(commit, LEDGER_FILE);
  if (bytes !== undefined && bytes.length > 0) return bytes;
  throw new RepriseError(
    "ledger_malformed",
    `Commit ${commit} of the queue's branch has no ${LEDGER_FILE}, or an empty one`,
    'nothing was changed; if the branch is not a queue, name another as "branch" in the config',
  );
}

export function linesOf(bytes: Uint8Array): string[] {
  const lines = decode(bytes).split("\n");
  if (lines.pop() === "") return lines;
  throw new RepriseError("ledger_malformed", "the last line is cut short");
}

/** The first line of a live file, with its line end. */
export function firstLine(live: Uint8Array): Uint8Array {
  return live.subarray(0, live.indexOf(0x0a) + 1 || live.length);
}

/** The first queue commit of a live file. In every file but the first, it is a checkpoint. */
export function firstCommit(live: Uint8Array): QueueCommit {
  return decodeLine(new TextDecoder().decode(firstLine(live)).trimEnd());
}

/** The queue commits in part of a Git commit's live file, each with its parts. */
export async function* readCommits(
  git: GitReader,
  from: Oid,
  bytes: Uint8Array,
): AsyncGenerator<StoredCommit> {
  for (const line of linesOf(bytes)) {
    const commit = decodeLine(line);
    yield { commit, line, parts: await readParts(git, from, commit) };
  }
}

/** The parts that a queue commit names, from a Git commit that has its line. */
export async function readParts(
  git: GitReader,
  from: Oid,
  { parts = [] }: QueueCommit,
): Promise<Map<Digest, string>> {
  const found = new Map<Digest, string>();
  for (const digest of parts) {
    const bytes = await git.file(from, partPath(digest));
    if (bytes !== undefined) found.set(digest, decode(bytes));
  }
  return found;
}

/** The lines of one part, from a verified Git commit whose live file names it. */
export async function readPart(git: GitReader, from: Oid, digest: Digest): Promise<string[]> {
  const bytes = await git.file(from, partPath(digest));
  if (bytes !== undefined && sha256(bytes) === digest) return linesOf(bytes);
  throw new RepriseError("ledger_malformed", `Part ${digest} is missing or altered`);
}

function decode(bytes: Uint8Array): string {
  const text = orNothing(() => utf8.decode(bytes));
  if (text !== undefined) return text;
  throw new RepriseError("ledger_malformed", "the text is not UTF-8");
}

/** Whether the ledger could not be read, which says nothing about a request or a stored line. */
export function isReadFailure(error: unknown): boolean {
  return isRepriseError(error) && /^(git|remote|storage|machine)_/.test(error.code);
}
