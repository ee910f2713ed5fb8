/** Names what went wrong with a request. Above all, it says whether a write may have happened. @module */

import { printable } from "../git/remote/url.ts";
import { ignoring, isRepriseError, messageOf, RepriseError } from "../protocol/errors.ts";
import { toDetail } from "../protocol/text.ts";

/** The failure `forge_rate_limited`, with the end of the pause. */
export class RateLimited extends RepriseError {
  readonly untilMs: number;

  constructor(message: string, untilMs: number) {
    super("forge_rate_limited", message);
    this.untilMs = untilMs;
  }
}

/** The parts of Octokit's errors that tell them apart. */
interface OctokitError {
  response?: { status?: number; data?: { errors?: { type?: string }[] } };
  errors?: { type?: string }[];
}

/** The GraphQL errors that are raised before a mutation acts. Any other may come after. */
const GRAPHQL_REFUSALS = new Set([
  "FORBIDDEN",
  "INSUFFICIENT_SCOPES",
  "NOT_FOUND",
  "RATE_LIMITED",
  "STALE_DATA",
  "UNPROCESSABLE",
  "BRANCH_PROTECTION_RULE_VIOLATION",
]);

/** Deno's words for a connection that was never made. */
const NEVER_SENT = "client error (Connect)";
const TOKEN_HINT = "check REPRISE_PUBLISH_TOKEN, its permissions, and `forge` in the config";
/** How to let a job's own token create pull requests. */
export const PULL_REQUEST_SETTING = 'turn on "Allow GitHub Actions to create and approve pull ' +
  'requests" under Settings, Actions, General, or set the secret REPRISE_PUBLISH_TOKEN';

/** The original is not kept as the cause, because it holds the request. */
export function nameFailure(
  error: unknown,
  { effect, what, token }: { effect: "read" | "write"; what: string; token: string | undefined },
): RepriseError {
  const { response, errors = response?.data?.errors } = error as OctokitError;
  const status = response?.status ?? 0;
  const words = printable(messageOf(error), token).replace(/\s+/g, " ");
  const isAnonymous = token === undefined && [401, 403, 404].includes(status);
  const cause = toDetail(status >= 400 ? `${status} ${words}` : words) +
    (isAnonymous ? " (REPRISE_PUBLISH_TOKEN is not set)" : "");
  if (status === 404 || status === 410) {
    return new RepriseError(
      "forge_missing",
      `The forge did not find ${what}: ${cause}`,
      TOKEN_HINT,
    );
  }
  const isRefusal = status >= 400
    ? status < 500 && status !== 408
    : errors?.every(({ type }) => GRAPHQL_REFUSALS.has(type ?? ""));
  if (isRefusal) {
    // The ledger keeps a message and no hint, so the remedy goes into the message.
    const isForbidden = /not permitted to create or approve pull requests/i.test(words);
    const remedy = isForbidden ? `; ${PULL_REQUEST_SETTING}` : "";
    return new RepriseError(
      "forge_refused",
      `The forge refused ${what}: ${cause}${remedy}`,
      TOKEN_HINT,
    );
  }
  if (effect === "read" || status === 0 && words.includes(NEVER_SENT)) {
    return new RepriseError("forge_unreachable", `The forge did not answer ${what}: ${cause}`);
  }
  return new RepriseError("forge_uncertain", `The outcome of ${what} is unknown: ${cause}`);
}

/** Whether the same request may succeed later with nothing changed. */
export function isPassing(error: unknown): boolean {
  return isRepriseError(error, "forge_unreachable", "forge_rate_limited", "forge_uncertain");
}

/** Whether a write that threw this surely did not happen. */
export function isRejection(error: unknown): boolean {
  return isRepriseError(error) && error.code !== "forge_uncertain";
}

/** The result of a request, or undefined if what it names does not exist. */
export function unlessMissing<T>(request: Promise<T>): Promise<T | undefined> {
  return request.catch(ignoring("forge_missing"));
}
