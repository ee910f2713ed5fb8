import type { CODES } from "./codes.ts";

/** The stable name of a failure. Programs match on this and never on the message. */
export type ErrorCode = keyof typeof CODES;

/** A failure that Reprise expected and can name. Anything else that is thrown is a bug. */
export class RepriseError extends Error {
  override readonly name: string = "RepriseError";
  /** The stable name of the failure. */
  readonly code: ErrorCode;
  /** The next step, usually a command. */
  readonly hint: string | undefined;

  /** The message gives the cause, as one sentence with no final full stop. */
  constructor(code: ErrorCode, message: string, hint?: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
    this.hint = hint;
  }
}

/** Whether `error` is a {@link RepriseError}, with one of `codes` if any are given. */
export function isRepriseError<Code extends ErrorCode = ErrorCode>(
  error: unknown,
  ...codes: Code[]
): error is RepriseError & { code: Code } {
  if (!(error instanceof RepriseError)) return false;
  return codes.length === 0 || codes.some((code) => code === error.code);
}

/** A handler for `catch` that returns a failure with one of the codes, or with any if none is given. */
export function expecting(...codes: ErrorCode[]): (error: unknown) => RepriseError {
  return (error) => {
    if (isRepriseError(error, ...codes)) return error;
    throw error;
  };
}

/** Like {@link expecting}, for a failure of which nothing is needed. */
export function ignoring(...codes: ErrorCode[]): (error: unknown) => undefined {
  return (error) => void expecting(...codes)(error);
}

/** The message of anything that was thrown. */
export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** What a call returns, or undefined if it throws. It is for a failure whose cause changes nothing. */
export function orNothing<T>(call: () => T): T | undefined {
  try {
    return call();
  } catch {
    return undefined;
  }
}
