/** The log of a Claim's programs: written as they print, and read a page at a time meanwhile. @module */

import { Buffer } from "node:buffer";
import { appendFileSync, linkSync, mkdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { StringDecoder } from "node:string_decoder";
import { ifPresent } from "../git/files.ts";
import type { Project } from "../project/project.ts";
import { nextBoundary } from "../protocol/cut.ts";
import { orNothing } from "../protocol/errors.ts";
import type { ClaimId } from "../protocol/types/mod.ts";
import { type GivenSecrets, redacted } from "../safeguards/secrets.ts";

/** Of an output that is longer than both together, the middle is left out. */
const HEAD_BYTES = 4 * 2 ** 20;
const TAIL_BYTES = 2 ** 20;
/** A preset's events hold all that its tools returned, and an hour of them is no flood. */
export const EVENTS_HEAD_BYTES = 64 * 2 ** 20;

/** Takes a program's output as it comes. */
export type Sink = (chunk: Uint8Array) => void;

/** What an agent prints. It is for people, and is never a way to return anything. */
export interface OutputLog {
  write: Sink;
  close(): void;
}

/** Where the output of a Claim's agent is kept. */
export function logPath({ stateDir }: Pick<Project, "stateDir">, claim: ClaimId): string {
  return join(stateDir, "logs", `${claim}.log`);
}

/** Opens one log under each of the paths, for the Claims of one run. A full disk only loses output. */
export function openLog([path, ...aliases]: string[], headBytes: number = HEAD_BYTES): OutputLog {
  // A dry run has no Claim, and so no log.
  if (path === undefined) return { write(): void {}, close(): void {} };
  const append = (data: Uint8Array | string): void => orNothing(() => appendFileSync(path, data));
  orNothing(() => mkdirSync(dirname(path), { recursive: true }));
  append("");
  for (const alias of aliases) orNothing(() => linkSync(path, alias));

  const tail: Uint8Array[] = [];
  let [written, held, omitted] = [0, 0, 0];
  return {
    write(chunk): void {
      if (written < headBytes) {
        written += chunk.length;
        return append(chunk);
      }
      if (tail.length === 0) {
        // The head ends with a whole line, or else with a whole character.
        const rest = chunk.indexOf(LINE_FEED) + 1 || nextBoundary(chunk, 0);
        append(chunk.subarray(0, rest));
        append("\n[The output is too long to follow. Its end is added when the program exits]\n");
        chunk = chunk.subarray(rest);
      }
      tail.push(Buffer.from(chunk));
      for (held += chunk.length; held - tail[0]!.length >= TAIL_BYTES;) {
        held -= tail[0]!.length;
        omitted += tail.shift()!.length;
      }
    },
    close(): void {
      const end = Buffer.concat(tail);
      const start = omitted > 0 ? nextBoundary(end, 0) : 0;
      if (omitted > 0) append(`\n[${omitted + start} bytes of output are left out]\n`);
      append(end.subarray(start));
    },
  };
}

/** A log that never sees a given secret. It takes whole lines, as a chunk may end inside one. */
export function maskedLog(log: OutputLog, given: GivenSecrets | undefined): OutputLog {
  if (!given?.size) return log;
  const { write, close } = lineSplitter((lines) =>
    log.write(Buffer.from(redacted(`${lines.join("\n")}\n`, given)))
  );
  return {
    write,
    close(): void {
      close();
      log.close();
    },
  };
}

/** Hands on the whole lines of each chunk. */
export function lineSplitter(onLines: (lines: string[]) => void): OutputLog {
  const decoder = new StringDecoder();
  let rest = "";
  return {
    write(chunk): void {
      const lines = decoder.write(chunk).split("\n");
      lines[0] = rest + lines[0];
      rest = lines.pop()!;
      if (rest.length > MAX_EVENT_BYTES) {
        lines.push(rest);
        rest = "";
      }
      if (lines.length > 0) onLines(lines);
    },
    close(): void {
      const last = rest + decoder.end();
      if (last !== "") onLines([last]);
    },
  };
}

const PAGE_BYTES = 2 ** 18;
/** An event can hold a whole file or image. A longer line is passed on in pieces, as plain text. */
export const MAX_EVENT_BYTES = 2 ** 24;
const LINE_FEED = 0x0a;

/** Whole lines of a log. */
export interface LogPage {
  bytes: Buffer;
  /** Where the page starts and ends, and how long the log is now. */
  offset: number;
  next_offset: number;
  size: number;
}

/**
 * The page at an offset, or undefined if there is no such log. A negative offset counts from the
 * end. A last line with no line feed is held back while the log is `growing`.
 */
export function readPage(path: string, from: number, growing: boolean): LogPage | undefined {
  using file = ifPresent(() => Deno.openSync(path));
  if (file === undefined) return undefined;
  const { size } = file.statSync();
  const read = (start: number, length: number): Buffer => {
    const bytes = Buffer.alloc(Math.min(length, size - start));
    file.seekSync(start, Deno.SeekMode.Start);
    return bytes.subarray(0, file.readSync(bytes) ?? 0);
  };
  /** A page of whole lines, or else one long line, or else a piece of that. */
  const linesAt = (start: number): Buffer => {
    const page = read(start, PAGE_BYTES);
    if (start + page.length === size && !growing) return page;
    if (page.includes(LINE_FEED)) return page.subarray(0, page.lastIndexOf(LINE_FEED) + 1);
    const long = read(start, MAX_EVENT_BYTES);
    if (long.includes(LINE_FEED)) return long.subarray(0, long.indexOf(LINE_FEED) + 1);
    if (start + long.length < size) return long.subarray(0, nextBoundary(long, PAGE_BYTES));
    return growing ? Buffer.alloc(0) : long;
  };
  /** Half an event is unreadable, so a page starts with the line that its offset falls in. */
  const lineStart = (offset: number, reach: number): number => {
    const start = Math.max(0, offset - reach);
    const found = read(start, offset - start).lastIndexOf(LINE_FEED) + 1;
    return found > 0 || reach === MAX_EVENT_BYTES
      ? start + found
      : lineStart(offset, MAX_EVENT_BYTES);
  };
  const offset = from < 0 ? lineStart(Math.max(0, size + from), PAGE_BYTES) : Math.min(size, from);
  const bytes = linesAt(offset);
  return { bytes, offset, next_offset: offset + bytes.length, size };
}

export function linesOf({ bytes }: LogPage): string[] {
  return bytes.length === 0 ? [] : bytes.toString().replace(/\r?\n$/, "").split(/\r?\n/);
}
