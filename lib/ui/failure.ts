import { type ErrorCode, isRepriseError, messageOf } from "../protocol/errors.ts";

/** An error as the routes give it. */
export interface Problem {
  code: string;
  message: string;
  hint?: string;
}

const STATUSES: [RegExp, number][] = [
  [/^input_too_large$/, 413],
  [/^(input_invalid|json_invalid|gate_option)$/, 400],
  [/^remote_/, 502],
  [/_unknown$|^queue_missing$/, 404],
  [/^(gate|work|queue|format)_|_(state|pending|paused|refused)$/, 409],
];

/** What to tell a person about anything that was thrown. */
export function problemOf(error: unknown): Problem {
  if (isRepriseError(error)) return { code: error.code, message: error.message, hint: error.hint };
  const code: ErrorCode = "internal";
  return { code, message: messageOf(error), hint: "this is a bug in Reprise" };
}

/** The response for anything that was thrown. */
export function failure(thrown: unknown): Response {
  const error = problemOf(thrown);
  const status = STATUSES.find(([codes]) => codes.test(error.code))?.[1] ?? 500;
  return Response.json({ error }, { status });
}

/** The response for a request that reaches no route. */
export function refusal(
  status: number,
  code: string,
  message: string,
  headers?: HeadersInit,
): Response {
  return Response.json({ error: { code, message } }, { status, headers });
}
