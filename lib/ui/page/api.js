/** Calls the server's routes. @module */
/** @import { Problem } from "../failure.ts" */
/** @import { Query } from "./route.js" */
import { queryString } from "./route.js";

/**
 * @typedef {object} Replies
 * @property {import("../views/overview.ts").Overview} queue
 * @property {import("../views/status.ts").StatusPage} status
 * @property {Omit<import("../../queue/views/story.ts").WorkStory, "claims">} show
 * @property {import("../../queue/views/explain.ts").Explanation} explain
 * @property {import("../views/claims.ts").ClaimsPage} claims
 * @property {import("../views/graph.ts").Graph} graph
 * @property {import("../views/shares.ts").Shares} shares
 * @property {import("../views/gates.ts").GatesPage} gates
 * @property {import("../history/log.ts").LogPage} log
 * @property {import("../history/log.ts").CommitPage} commit
 */
/** @typedef {<Name extends keyof Replies>(name: Name, query?: Query) => Promise<Replies[Name]>} Get */

const SECRET_ITEM = "reprise-secret";
const SEEKING = 202;

/** A failure that the server named, or its silence. */
export class Refusal extends Error {
  /** @param {Problem} problem */
  constructor(problem) {
    super(problem.message);
    this.problem = problem;
  }
}

/** Moves the secret from the address to this origin's storage, so that a copied link lacks it. */
export function takeSecret() {
  const [, secret] = /^#secret=([\w-]+)$/.exec(location.hash) ?? [];
  if (secret === undefined) return;
  localStorage.setItem(SECRET_ITEM, secret);
  history.replaceState(null, "", "#/queue");
}

/**
 * Returns a function that reads routes at one moment.
 * @type {(at: string | undefined, signal: AbortSignal) => Get}
 */
export function reader(at, signal) {
  return (name, query) => call(`/api/${name}${queryString({ at, ...query })}`, { signal });
}

/** @type {(answer: import("../input.ts").Answer) => Promise<{ changed: boolean }>} */
export function sendAnswer(answer) {
  return call("/api/answer", { method: "POST", body: JSON.stringify(answer) });
}

/** @type {(error: unknown) => Problem} */
export function problemOf(error) {
  return error instanceof Refusal ? error.problem : { code: "internal", message: String(error) };
}

/** @type {<T>(path: string, init: RequestInit) => Promise<T>} */
async function call(path, init) {
  const headers = { authorization: `Bearer ${localStorage.getItem(SECRET_ITEM)}` };
  for (;;) {
    const response = await fetch(path, { ...init, headers }).catch(() => {
      const hint = "run `reprise ui` again, and open the address that it prints";
      throw new Refusal({ code: "server_gone", message: "The server does not answer", hint });
    });
    const body = await response.json();
    if (response.status === SEEKING) continue;
    if (response.ok) return body;
    if (body.error.code === "secret_refused") {
      body.error.hint = "open the whole address that `reprise ui` printed";
    }
    throw new Refusal(body.error);
  }
}
