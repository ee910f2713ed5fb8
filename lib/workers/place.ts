import { shortened } from "../protocol/cut.ts";
import { isRepriseError, RepriseError } from "../protocol/errors.ts";

const MAX_QUOTED_CHARS = 40;

/** Runs a check, and puts the place that `locate` finds in front of any error that it names. */
export function atPlace<T>(locate: (message: string) => string, check: () => T): T {
  try {
    return check();
  } catch (error) {
    if (!isRepriseError(error)) throw error;
    throw new RepriseError(error.code, `${locate(error.message)}: ${error.message}`, error.hint);
  }
}

/** The line, counted from 1, that holds an offset. */
export function lineAt(text: string, offset: number): number {
  let line = 1;
  for (let at = text.indexOf("\n"); at !== -1 && at < offset; at = text.indexOf("\n", at + 1)) {
    line++;
  }
  return line;
}

/** Enough of a piece of a file, in quotes, for its author to find it. */
export function quoted(text: string): string {
  return JSON.stringify(shortened(text, MAX_QUOTED_CHARS));
}
