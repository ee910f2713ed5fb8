import { Buffer } from "node:buffer";
import { ifPresent } from "../git/files.ts";
import { messageOf, RepriseError } from "../protocol/errors.ts";
import { parseJson } from "../protocol/parse.ts";
import type { Intent } from "../protocol/types/mod.ts";
import type { IntentLog } from "./session.ts";
import { FINISH } from "./tool.ts";

export const MAX_INTENTS_BYTES = 16 * 2 ** 20;
const MAX_INTENTS_LINES = 20_000;
/** Kept free, so that each Claim of an assignment can always finish. */
const FINISH_RESERVE_BYTES = 4_096;
const FINISH_RESERVE_LINES = 16;
const NEWLINE = 0x0a;

/**
 * The intents in a file that the agent could have altered. A missing file has none. A line that is
 * not strict JSON reads as null, and a last line that was never completed is left out.
 */
export function readIntents(path: string): unknown[] {
  return isUsable(path) ? parseLines(Deno.readFileSync(path)) : [];
}

/** Opens the file once, so that the caller can then give up its permission to write. */
export function openIntents(path: string): Required<IntentLog> & { close(): void } {
  isUsable(path);
  const file = open(path);
  let intents: unknown[] = [];
  let readBytes = 0;

  const read = (): unknown[] => {
    const { size } = file.statSync();
    assertSize(path, size);
    if (size < readBytes) [intents, readBytes] = [[], 0];
    const fresh = Buffer.alloc(size - readBytes);
    file.seekSync(readBytes, Deno.SeekMode.Start);
    for (let at = 0; at < fresh.length;) at += file.readSync(fresh.subarray(at)) ?? fresh.length;
    intents = intents.concat(parseLines(fresh));
    readBytes += fresh.lastIndexOf(NEWLINE) + 1;
    return intents;
  };

  const append = (intent: Intent): void => {
    const line = Buffer.from(`${JSON.stringify(intent)}\n`);
    const isFull = read().length >= MAX_INTENTS_LINES - FINISH_RESERVE_LINES ||
      readBytes + line.length > MAX_INTENTS_BYTES - FINISH_RESERVE_BYTES;
    if (isFull && intent.tool !== FINISH) {
      throw new RepriseError(
        "input_too_large",
        `One run can record at most ${MAX_INTENTS_LINES} calls and ${MAX_INTENTS_BYTES} bytes`,
        'finish with "yielded", and go on in the next Claim',
      );
    }
    // A writer that died may have left half a line, which would spoil this one.
    file.truncateSync(readBytes);
    file.seekSync(readBytes, Deno.SeekMode.Start);
    for (let at = 0; at < line.length;) at += file.writeSync(line.subarray(at));
  };

  const exclusively = <T>(step: () => T): T => {
    file.lockSync(true);
    try {
      return step();
    } finally {
      file.unlockSync();
    }
  };

  return { read, append, exclusively, close: () => file.close() };
}

export function appendIntent(path: string, intent: Intent): void {
  const log = openIntents(path);
  try {
    log.exclusively(() => log.append(intent));
  } finally {
    log.close();
  }
}

function open(path: string): Deno.FsFile {
  try {
    return Deno.openSync(path, { read: true, write: true, create: true, mode: 0o600 });
  } catch (error) {
    throw new RepriseError("file_unreadable", `Cannot open ${path}: ${messageOf(error)}`);
  }
}

/** Whether the file exists. A link could lead to a secret, and a pipe would never end. */
function isUsable(path: string): boolean {
  const stat = ifPresent(() => Deno.lstatSync(path));
  if (stat === undefined) return false;
  if (!stat.isFile) throw new RepriseError("file_unreadable", `${path} is not a regular file`);
  assertSize(path, stat.size);
  return true;
}

function assertSize(path: string, bytes: number): void {
  if (bytes <= MAX_INTENTS_BYTES) return;
  throw new RepriseError(
    "input_too_large",
    `${path} is ${bytes} bytes, and the limit is ${MAX_INTENTS_BYTES}`,
  );
}

function parseLines(bytes: Uint8Array): unknown[] {
  const decoder = new TextDecoder("utf-8", { fatal: true });
  const intents: unknown[] = [];
  let lines = 0;
  for (let start = 0, end; (end = bytes.indexOf(NEWLINE, start)) !== -1; start = end + 1) {
    if (++lines > MAX_INTENTS_LINES) {
      throw new RepriseError("input_too_large", `The intents pass ${MAX_INTENTS_LINES} lines`);
    }
    try {
      const text = decoder.decode(bytes.subarray(start, end));
      if (text.trim() !== "") intents.push(parseJson(text, "intent"));
    } catch {
      intents.push(null);
    }
  }
  return intents;
}
