import { isRepriseError } from "../protocol/errors.ts";

/** Whether the ledger could not be read, which says nothing about a request or a stored line. */
export function isReadFailure(error: unknown): boolean {
  return isRepriseError(error) && /^(git|remote|storage|machine)_/.test(error.code);
}
