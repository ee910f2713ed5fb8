import { RepriseError } from "../protocol/errors.ts";

/** The agent's commits are not allowed, or are not what it said. Trying again would not help. */
export function refusal(message: string): RepriseError {
  return new RepriseError("push_refused", message);
}
