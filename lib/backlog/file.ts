/** What the readers of a backlog share. @module */

import { RepriseError } from "../protocol/errors.ts";
import { grouped } from "../protocol/text.ts";
import type { Priority } from "../protocol/types/mod.ts";
import { lineAt } from "../workers/place.ts";

export interface BacklogFile {
  /** Its lines end in line feeds. */
  text: string;
  /** What messages call the file. */
  source: string;
  /** The most entries that it may have. */
  maxEntries: number;
  /** Whether the entries must name their worker, as the caller has named none. */
  needsWorker: boolean;
}

/** What a reader makes of a file: entries with the fields of Work, or another tool's jobs. */
export type Parsed = ({ entries: Entry[] } | Jobs) & { warning?: string };

/** One entry of a file. Its place is worked out only for an error. */
export interface Entry<Value = unknown> {
  value: Value;
  place(): string;
}

/** One entry of another tool's file. */
export interface Job {
  /** What other entries call it. */
  ref: string;
  title: string;
  /** The paragraphs below the title. */
  body: string[];
  /** Why it is no work, if it is none. An edge to it is then satisfied, unless it is deferred. */
  skip?: "finished" | "cancelled" | "deferred" | "epic" | "pinned" | "under no numbered heading";
  after?: string[];
  /** The `ref` of its epic. */
  parent?: string;
  priority?: Priority;
}

/** What a format's mapping makes of a file. */
export interface Jobs {
  /** What the file was taken for, such as "Task Master". */
  format: string;
  jobs: Job[];
  /** Whether each job waits for the one before it. */
  ordered?: boolean;
  /**
   * Absent if each `ref` is unique to a tracker, and so serves as an id. Otherwise the next file
   * will use it again, and an id is made of the title, the file's path and this.
   */
  series?: string;
  /** Whether people other than the user may have written the entries. */
  public?: boolean;
}

/** The priorities that trackers and spreadsheets write as words. */
export const PRIORITY_WORDS: ReadonlyMap<string, Priority | undefined> = new Map([
  ...["urgent", "highest", "critical", "blocker"].map((word) => [word, 1] as const),
  ...["high", "major"].map((word) => [word, 2] as const),
  ...["medium", "normal"].map((word) => [word, 3] as const),
  ...["low", "minor"].map((word) => [word, 4] as const),
  ...["lowest", "trivial"].map((word) => [word, 5] as const),
  ...["none", "no priority"].map((word) => [word, undefined] as const),
]);

/** The file and the line that hold an offset, for a message. */
export function placeAt({ text, source }: BacklogFile, offset: number): string {
  return `${source}:${lineAt(text, offset)}`;
}

/** Refuses a file as soon as it is known to be too long, before its entries fill the memory. */
export function assertCount({ source, maxEntries }: BacklogFile, entries: number): void {
  if (entries <= maxEntries) return;
  throw new RepriseError(
    "input_too_large",
    `${source} has more than ${grouped(maxEntries)} entries, which is all that the queue holds`,
    "submit it in parts",
  );
}

/** The error for a file that is unclear. */
export function invalid(message: string, hint?: string): RepriseError {
  return new RepriseError("input_invalid", message, hint);
}

export function noWorker(message: string): RepriseError {
  return invalid(message, "name the worker of every entry: reprise submit WORKER --file FILE");
}
