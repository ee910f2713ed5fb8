/** Handlers for a promise's `catch`. Each throws again whatever it was not told to expect. @module */

import { type ErrorCode, isRepriseError, type RepriseError } from "../protocol/errors.ts";

/** Yields a failure that has one of the codes. With no codes, any named failure will do. */
export function expecting(...codes: ErrorCode[]): (error: unknown) => RepriseError {
  return (error) => {
    if (isRepriseError(error, ...codes)) return error;
    throw error;
  };
}

/** Yields nothing for a failure that has one of the codes. */
export function ignoring(...codes: ErrorCode[]): (error: unknown) => undefined {
  return (error) => void expecting(...codes)(error);
}
