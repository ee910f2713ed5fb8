/** A bare API client, for GitHub and Gitea alike. It knows nothing of queues or outputs. @module */

import { endOf } from "../protocol/cut.ts";
import type { ForgeSettings } from "./locate.ts";
import {
  type Allowance,
  type ClientOptions,
  exchange,
  openSession,
  type Query,
  type Reader,
  request,
  REQUEST_TIMEOUT_MS,
} from "./session.ts";

type WriteMethod = "POST" | "PUT" | "PATCH" | "DELETE";

/** A reader that can also write. */
export interface Client extends Reader {
  settings: ForgeSettings;
  /** The path of the queue's own repository. */
  root: string;
  /** Reads every page of a list. */
  all<T>(path: string, query?: Query): Promise<T[]>;
  /** Is sent again only after a rate limit, which proves that the forge did not act. */
  write<T = void>(method: WriteMethod, path: string, data?: object): Promise<T>;
  /** A mutation is a write, and a query is a read. */
  graphql<T>(document: string, variables?: Record<string, unknown>): Promise<T>;
  /** The end of a reply that is plain text of any size, such as a log. */
  endOfText(path: string): Promise<string>;
  allowance(): Allowance | undefined;
}

const MAX_END_CHARS = 8_000;

/**
 * Deno silently sends a request again when a pooled connection closes before the reply, which would
 * post a comment twice. It never does so on a new connection.
 */
let unpooled: Deno.HttpClient | undefined;

/** Makes a client. Nothing is sent until it is used. */
export function createClient(
  settings: ForgeSettings,
  token: string | undefined,
  options?: ClientOptions,
): Client {
  const { connect, ...session } = openSession(settings, token, options);
  const [reads, writes] = [connect("read", exchange), connect("write", fetchWrite)];
  return {
    ...session,
    settings,
    root: `/repos/${settings.repository}`,
    all: (path, query) => Array.fromAsync(session.list(path, query)),
    write: (method, path, data) => request(writes, method, path, data),
    graphql(document, variables) {
      const { api, send } = document.startsWith("mutation") ? writes : reads;
      return send("POST /graphql", () => api.graphql(document, variables));
    },
    endOfText: (path) => reads.send(`GET ${path}`, () => fetchEnd(settings.api_url + path, token)),
  };
}

/** A redirect to another host, which is how GitHub serves a log, does not get the token. */
async function fetchEnd(url: string, token: string | undefined): Promise<string> {
  const headers = { "user-agent": "reprise", ...token && { authorization: `token ${token}` } };
  const response = await fetch(url, { headers, signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) });
  let end = "";
  for await (const text of response.body?.pipeThrough(new TextDecoderStream()) ?? []) {
    end = endOf(end + text, MAX_END_CHARS);
  }
  if (response.ok) return end;
  throw new Error(`The reply has the status ${response.status}`);
}

/** Sends a request at most once. */
function fetchWrite(url: string, init: RequestInit): Promise<Response> {
  unpooled ??= Deno.createHttpClient({ poolMaxIdlePerHost: 0 });
  // Gitea garbles a character whose bytes arrive in two reads, so the JSON is sent as ASCII.
  const body = (init.body as string | undefined)?.replace(
    /[\u0080-\uffff]/g,
    (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
  return exchange(url, { ...init, body, client: unpooled });
}
