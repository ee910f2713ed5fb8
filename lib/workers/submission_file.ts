/** One entry of a file. Its line is worked out only for an error. */
export type Entry = [value: unknown, line: () => number];

/** What a format reads from. */
export interface SubmissionFile {
  text: string;
  /** What messages call the file. */
  source: string;
  /** The worker of the entries that name none. With it, a table needs no such column. */
  worker?: string;
  /** Points out text that is valid, and may not mean what its author thinks. */
  warn(offset: number, message: string): void;
}
