/** One token's dealings with a forge, GitHub or Gitea: retries, rate limits and failures. @module */

import { Octokit } from "@octokit/core";
import { paginateRest } from "@octokit/plugin-paginate-rest";
import { retry } from "@octokit/plugin-retry";
import { throttling } from "@octokit/plugin-throttling";
import { RepriseError } from "../protocol/errors.ts";
import { timestamp } from "../protocol/time.ts";
import { nameFailure, RateLimited } from "./failure.ts";
import { type ForgeSettings, isHosted } from "./locate.ts";

/** How patient a client is. */
export interface ClientOptions {
  /** How often a read that failed is tried again. */
  readRetries?: number;
  /** The longest pause for a rate limit that is sat out. After a longer one the request fails. */
  maxPauseSeconds?: number;
  /** How long a second of any pause lasts. Tests shorten it. */
  secondMs?: number;
  /** Whether writes are spaced out. By default they are only where GitHub runs the forge. */
  isPaced?: boolean;
}

/** What is left of the rate limit, and when that is renewed. */
export interface Allowance {
  remaining: number;
  resetMs: number;
}

/** Parameters of a URL's query. */
export type Query = Record<string, string | number | undefined>;

/** Sends only GET. Paths are relative to the API's root, with their parts already escaped. */
export interface Reader {
  get<T>(path: string): Promise<T>;
  /** Reads a page only when the items before it have been used. */
  list<T>(path: string, query?: Query): AsyncGenerator<T>;
}

/** What the requests of one client share. */
interface Session extends Reader {
  /** Makes an Octokit that sends its requests through `fetch`, and tries only reads again. */
  connect(effect: "read" | "write", fetch: Fetcher): Connection;
  allowance(): Allowance | undefined;
}

interface Connection {
  api: InstanceType<typeof Api>;
  /** Makes a call unless the forge has asked for a pause, and names its failure. */
  send<T>(what: string, call: () => Promise<T>): Promise<T>;
}

type Fetcher = (url: string, init: RequestInit) => Promise<Response>;

/** GitHub gives up on a request after ten seconds. The rest is for a slow link. */
export const REQUEST_TIMEOUT_MS = 60_000;

const PAGE_ITEMS = 100;
const MAX_KEPT_REPLIES = 1000;
const DEFAULT_PAUSE_SECONDS = "60";
const READ_RETRIES = 2;
/** GitHub's shortest penalty is a minute, and a delivery has five. */
const MAX_PAUSE_SECONDS = 65;
const MAX_REQUEST_PAUSES = 2;
const GITHUB_API_VERSION = "2022-11-28";
const FINAL_STATUSES = Array.from({ length: 100 }, (_, index) => 400 + index);

const Api = Octokit.plugin(paginateRest, retry, throttling);

/** Takes the place of a throttling group, and holds nothing back. */
const UNPACED = {
  key: () => ({
    schedule: (_: unknown, job: (input: unknown) => unknown, input: unknown) => job(input),
  }),
};

/** Makes a client that has no way to write. The verifier has no other. */
export function createReader(...args: Parameters<typeof openSession>): Reader {
  const { get, list } = openSession(...args);
  return { get, list };
}

/** Makes a session. Nothing is sent until it is used. */
export function openSession(
  settings: ForgeSettings,
  token: string | undefined,
  {
    readRetries = READ_RETRIES,
    maxPauseSeconds = MAX_PAUSE_SECONDS,
    secondMs = 1000,
    isPaced = isHosted(settings),
  }: ClientOptions = {},
): Session {
  let pausedUntilMs = 0;
  let allowance: Allowance | undefined;

  function onLimit(seconds: number, _: unknown, __: unknown, pauses: number): boolean {
    if (seconds <= maxPauseSeconds && pauses < MAX_REQUEST_PAUSES) return true;
    pausedUntilMs = Date.now() + Math.max(seconds, 1) * secondMs;
    return false;
  }

  function limited(): RateLimited {
    const message = `The forge's rate limit lasts until ${timestamp(pausedUntilMs)}`;
    return new RateLimited(message, pausedUntilMs);
  }

  function connect(effect: "read" | "write", fetch: Fetcher): Connection {
    const retries = effect === "read" ? readRetries : 0;
    const ignore = (): void => {};
    const log = { debug: ignore, info: ignore, warn: ignore, error: ignore };
    const api = new Api({
      baseUrl: settings.api_url,
      auth: token,
      userAgent: "reprise",
      log,
      request: { fetch, log },
      retry: {
        enabled: retries > 0,
        retries,
        retryAfterBaseValue: secondMs,
        doNotRetry: FINAL_STATUSES,
      },
      throttle: {
        onRateLimit: onLimit,
        onSecondaryRateLimit: onLimit,
        retryAfterBaseValue: secondMs,
        ...!isPaced && { global: UNPACED, write: UNPACED, notifications: UNPACED } as object,
      },
    });
    api.hook.before("request", ({ headers }) => {
      if (settings.kind === "github") headers["x-github-api-version"] = GITHUB_API_VERSION;
    });
    api.hook.after("request", ({ headers }) => {
      const { "x-ratelimit-remaining": remaining, "x-ratelimit-reset": reset } = headers;
      if (remaining === undefined || headers["x-ratelimit-resource"] === "graphql") return;
      allowance = { remaining: Number(remaining), resetMs: Number(reset) * 1000 };
    });
    const send: Connection["send"] = async (what, call) => {
      // GitHub can ban a client that goes on asking during a pause.
      const before = pausedUntilMs;
      if (Date.now() < before) throw limited();
      return await call().catch((error) => {
        const failure = nameFailure(error, { effect, what, token });
        throw pausedUntilMs !== before && failure.code === "forge_refused" ? limited() : failure;
      });
    };
    return { api, send };
  }

  const read = connect("read", conditionalGet());

  async function* list<T>(path: string, query: Query = {}): AsyncGenerator<T> {
    const what = `GET ${path}`;
    const parameters = { ...query, [settings.kind === "gitea" ? "limit" : "per_page"]: PAGE_ITEMS };
    const pages = read.api.paginate.iterator<T>(what, parameters)[Symbol.asyncIterator]();
    for (;;) {
      const page = await read.send(what, () => pages.next());
      if (page.done) return;
      // The plugin answers a 409 with an empty page of its own, which would read as absence.
      if (page.value.url === undefined) {
        throw new RepriseError("forge_unreachable", `The forge did not answer ${what}: 409`);
      }
      yield* page.value.data;
    }
  }

  return { get: (path) => request(read, "GET", path), list, connect, allowance: () => allowance };
}

/** Sends one request, and gives the data of its reply. */
export function request<T>(to: Connection, method: string, url: string, data?: object): Promise<T> {
  return to.send(
    `${method} ${url}`,
    async () => (await to.api.request({ method, url, data })).data,
  );
}

/**
 * Makes a sender that turns any request into a GET. It asks whether its last reply is still current,
 * because GitHub does not count a "yes" against the rate limit.
 */
function conditionalGet(): Fetcher {
  const replies = new Map<string, { etag: string; text: string }>();
  return async (url, init) => {
    const known = replies.get(url);
    const headers = new Headers(init.headers);
    if (known !== undefined) headers.set("if-none-match", known.etag);
    const response = await exchange(url, { method: "GET", headers });
    if (known !== undefined && response.status === 304) {
      response.headers.set("content-type", "application/json");
      return new Response(known.text, { headers: response.headers });
    }
    const etag = response.headers.get("etag");
    // A page's own text does not say whether another has come after it.
    if (!url.includes("?") && response.ok && etag !== null) {
      if (replies.size >= MAX_KEPT_REPLIES) replies.clear();
      replies.set(url, { etag, text: await response.clone().text() });
    }
    return response;
  };
}

/** Gitea gives these the status 200 and no body. */
const ANSWERED_WITH_NOTHING = /\/pulls\/\d+\/(merge|update)(\?|$)/;

/** Sends a request, and checks its reply. */
export async function exchange(
  url: string,
  init: RequestInit & { client?: Deno.HttpClient },
): Promise<Response> {
  const response = await fetch(url, { ...init, signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) });
  const { status } = response;
  const headers = new Headers(response.headers);
  // Octokit takes a body that breaks off, or a proxy's page, for an empty list.
  const text = await response.text();
  const isEmpty = status === 204 || text === "" && ANSWERED_WITH_NOTHING.test(url);
  if (response.ok && !isEmpty && !isJson(headers, text)) {
    throw new Error("The reply is not JSON; check forge.api_url");
  }
  if (status === 429 || status === 403 && headers.has("retry-after")) {
    if (headers.get("x-ratelimit-remaining") !== "0") return secondaryLimit(status, headers);
  }
  // The next page keeps our address, so that the token cannot follow a link to another host.
  const next = headers.get("link")?.match(/<([^<>]+)>;\s*rel="next"/)?.[1];
  if (next !== undefined) {
    headers.set("link", `<${url.split("?")[0]}?${new URL(next, url).searchParams}>; rel="next"`);
  }
  const checked = new Response(text || null, { status, headers });
  return Object.defineProperty(checked, "url", { value: url });
}

function isJson(headers: Headers, text: string): boolean {
  try {
    JSON.parse(text);
    return headers.get("content-type")?.includes("application/json") ?? false;
  } catch {
    return false;
  }
}

/** The throttling plugin knows a pause only by GitHub's wording, which proxies do not use. */
function secondaryLimit(status: number, headers: Headers): Response {
  const pause = headers.get("retry-after")?.match(/^\d+$/)?.[0] ?? DEFAULT_PAUSE_SECONDS;
  const reply = { message: "A secondary rate limit was exceeded" };
  return Response.json(reply, { status, headers: { "retry-after": pause } });
}
