/** A bare API client, for GitHub and Gitea alike. It knows nothing of queues or outputs. @module */

import { Octokit } from "@octokit/core";
import { paginateRest } from "@octokit/plugin-paginate-rest";
import { retry } from "@octokit/plugin-retry";
import { throttling } from "@octokit/plugin-throttling";
import { RepriseError } from "../protocol/errors.ts";
import { timestamp } from "../protocol/time.ts";
import { nameFailure, RateLimited } from "./failure.ts";
import type { ForgeSettings } from "./locate.ts";
import { fetchWrite, readFetcher } from "./transport.ts";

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

/** Parameters of a URL's query. */
export type Query = Record<string, string | number | undefined>;

/** Paths are relative to the API's root, with their parts already escaped. */
export interface Client {
  get<T>(path: string): Promise<T>;
  /** Reads a page only when the items before it have been used. */
  list<T>(path: string, query?: Query): AsyncGenerator<T>;
  /** Is sent again only after a rate limit, which proves that the forge did not act. */
  write<T>(method: "POST" | "PATCH" | "DELETE", path: string, data?: object): Promise<T>;
  /** A mutation is a write, and a query is a read. */
  graphql<T>(document: string, variables?: Record<string, unknown>): Promise<T>;
  allowance(): { remaining: number; resetMs: number } | undefined;
}

const READ_RETRIES = 2;
/** GitHub's shortest penalty is a minute, and a delivery has five. */
const MAX_PAUSE_SECONDS = 65;
const MAX_REQUEST_PAUSES = 2;
const PAGE_ITEMS = 100;
const GITHUB_API_VERSION = "2022-11-28";
const FINAL_STATUSES = Array.from({ length: 100 }, (_, index) => 400 + index);

const Api = Octokit.plugin(paginateRest, retry, throttling);

/** Takes the place of a throttling group, and holds nothing back. */
const UNPACED = {
  key: () => ({
    schedule: (_: unknown, job: (input: unknown) => unknown, input: unknown) => job(input),
  }),
};

/** Whether GitHub runs the forge, and so limits how fast content is created. */
export function isHosted({ api_url }: ForgeSettings): boolean {
  return /\.(github|ghe)\.com$/.test(new URL(api_url).hostname);
}

/** Makes a client. Nothing is sent until it is used. */
export function createClient(
  settings: ForgeSettings,
  token: string | undefined,
  {
    readRetries = READ_RETRIES,
    maxPauseSeconds = MAX_PAUSE_SECONDS,
    secondMs = 1000,
    isPaced = isHosted(settings),
  }: ClientOptions = {},
): Client {
  let pausedUntilMs = 0;
  let allowance: ReturnType<Client["allowance"]>;

  function onLimit(seconds: number, _: unknown, __: unknown, pauses: number): boolean {
    if (seconds <= maxPauseSeconds && pauses < MAX_REQUEST_PAUSES) return true;
    pausedUntilMs = Date.now() + Math.max(seconds, 1) * secondMs;
    return false;
  }

  function connect(fetch: typeof fetchWrite, retries: number): InstanceType<typeof Api> {
    const ignore = (): void => {};
    const log = { debug: ignore, info: ignore, warn: ignore, error: ignore };
    const octokit = new Api({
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
        ...!isPaced &&
          { global: UNPACED, write: UNPACED, notifications: UNPACED } as object,
      },
    });
    octokit.hook.before("request", ({ headers }) => {
      if (settings.kind === "github") headers["x-github-api-version"] = GITHUB_API_VERSION;
    });
    octokit.hook.after("request", ({ headers }) => {
      const { "x-ratelimit-remaining": remaining, "x-ratelimit-reset": reset } = headers;
      if (remaining === undefined || headers["x-ratelimit-resource"] === "graphql") return;
      allowance = { remaining: Number(remaining), resetMs: Number(reset) * 1000 };
    });
    return octokit;
  }

  async function send<T>(
    effect: "read" | "write",
    what: string,
    call: () => Promise<T>,
  ): Promise<T> {
    const limited = (): RateLimited =>
      new RateLimited(
        `The forge's rate limit lasts until ${timestamp(pausedUntilMs)}`,
        pausedUntilMs,
      );
    // GitHub can ban a client that goes on asking during a pause.
    const before = pausedUntilMs;
    if (Date.now() < before) throw limited();
    try {
      return await call();
    } catch (error) {
      const failure = nameFailure(error, { effect, what, token });
      const isLimit = pausedUntilMs !== before && failure.code === "forge_refused";
      throw isLimit ? limited() : failure;
    }
  }

  const apis = { read: connect(readFetcher(), readRetries), write: connect(fetchWrite, 0) };
  return {
    get: (url) =>
      send(
        "read",
        `GET ${url}`,
        async () => (await apis.read.request({ url, method: "GET" })).data,
      ),
    async *list<T>(path: string, query: Query = {}): AsyncGenerator<T> {
      const size = { [settings.kind === "gitea" ? "limit" : "per_page"]: PAGE_ITEMS };
      const pages = apis.read.paginate.iterator<T>(`GET ${path}`, { ...query, ...size })
        [Symbol.asyncIterator]();
      for (;;) {
        const page = await send("read", `GET ${path}`, () => pages.next());
        if (page.done) return;
        // The plugin answers a 409 with an empty page of its own, which would read as absence.
        if (page.value.url === undefined) {
          throw new RepriseError("forge_unreachable", `The forge did not answer GET ${path}: 409`);
        }
        yield* page.value.data;
      }
    },
    write: (method, url, data) =>
      send(
        "write",
        `${method} ${url}`,
        async () => (await apis.write.request({ method, url, data })).data,
      ),
    graphql<T>(document: string, variables?: Record<string, unknown>): Promise<T> {
      const effect = document.startsWith("mutation") ? "write" : "read";
      return send(effect, "POST /graphql", () => apis[effect].graphql<T>(document, variables));
    },
    allowance: () => allowance,
  };
}
