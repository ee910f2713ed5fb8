/** Calls the server's routes. @module */
import type { ActionName, Body, Reply } from "../../routes/actions.ts";
import type { Problem } from "../../routes/http.ts";
import type { Replies } from "../../routes/routes.ts";
import { currentRoute, type Query, queryString } from "./route.ts";

export type { ActionName, Body, Replies, Reply };

export type Get = <Name extends keyof Replies>(name: Name, query?: Query) => Promise<Replies[Name]>;

const SECRET_ITEM = "reprise-secret";
const SEEKING = 202;

/** The secret of the address that this tab opened, until the server has accepted it. */
let untriedSecret: string | undefined;

/** The last action, for as long as it has had no reply. */
let unanswered: { request: string; key: string } | undefined;

/** A failure that the server named, or its silence. */
class Refusal extends Error {
  constructor(readonly problem: Problem) {
    super(problem.message);
  }
}

/** Takes the secret out of the address, so that a copied link lacks it. */
export function takeSecret(): void {
  const [, secret] = /^#secret=([\w-]+)$/.exec(location.hash) ?? [];
  if (secret === undefined) return;
  untriedSecret = secret;
  history.replaceState(null, "", "#/");
}

/** Returns a function that reads routes at one moment. */
export function reader(at: string | undefined, signal?: AbortSignal): Get {
  return (name, query) => call(`/api/${name}${queryString({ at, ...query })}`, { signal });
}

/** Reads every page of a route that looks through a large queue a stretch at a time. */
export async function allPages<Name extends "needs" | "counts" | "review">(
  get: Get,
  name: Name,
  query: Query = {},
  onPartial?: (pages: Replies[Name][]) => void,
): Promise<Replies[Name][]> {
  const pages: Replies[Name][] = [];
  for (;;) {
    pages.push(await get(name, { ...query, cursor: pages.at(-1)?.next }));
    if (pages.at(-1)!.next === undefined) return pages;
    onPartial?.([...pages]);
  }
}

/** Performs an action. If its reply was lost, sending it again does not perform it twice. */
export async function post<Name extends ActionName>(
  name: Name,
  fields: Body<Name>,
): Promise<Reply<Name>> {
  if (currentRoute().params.at !== undefined) {
    throw new Refusal({ code: "read_only", message: "Nothing can be changed in the past" });
  }
  const body = JSON.stringify(fields);
  const request = `${name} ${body}`;
  const key = unanswered?.request === request ? unanswered.key : crypto.randomUUID();
  unanswered = undefined;
  try {
    return await call<Reply<Name>>(`/api/${name}`, {
      method: "POST",
      body,
      headers: { "idempotency-key": key },
    });
  } catch (error) {
    if (problemOf(error).code !== "server_gone") throw error;
    unanswered = { request, key };
    const hint = "it may have gone through; sending it again from this page does not repeat it";
    throw new Refusal({ ...problemOf(error), hint });
  }
}

/** What to tell a person about anything that was thrown. */
export function problemOf(error: unknown): Problem {
  return error instanceof Refusal ? error.problem : { code: "internal", message: String(error) };
}

async function call<Value>(path: string, init: RequestInit): Promise<Value> {
  const secret = untriedSecret ?? localStorage.getItem(SECRET_ITEM);
  const headers = { ...init.headers, authorization: `Bearer ${secret}` };
  for (;;) {
    const response = await fetch(path, { ...init, headers }).catch(serverGone);
    const body = await response.json().catch(serverGone);
    if (body.error?.code === "secret_refused") {
      throw new Refusal({
        ...body.error,
        hint: "open the whole address that `reprise ui` printed",
      });
    }
    // Other tabs share the stored secret, so one that may be out of date must not replace it.
    if (secret === untriedSecret) {
      localStorage.setItem(SECRET_ITEM, secret);
      untriedSecret = undefined;
    }
    if (!response.ok) throw new Refusal(body.error);
    if (response.status !== SEEKING) return body;
  }
}

function serverGone(): never {
  const hint = "run `reprise ui` again, and open the address that it prints";
  throw new Refusal({ code: "server_gone", message: "The server does not answer", hint });
}
