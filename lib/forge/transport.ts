/** The `fetch` under Octokit. It closes the gaps by which a reply could be misread. @module */

/** GitHub gives up on a request after ten seconds. The rest is for a slow link. */
const REQUEST_TIMEOUT_MS = 60_000;
const MAX_KEPT_REPLIES = 1000;
const DEFAULT_PAUSE_SECONDS = "60";

/** How Octokit sends a request. */
export type Fetcher = (url: string, init: RequestInit) => Promise<Response>;

/**
 * Makes a sender of requests that are safe to repeat. It asks whether its last reply is still
 * current, because GitHub does not count a "yes" against the rate limit.
 */
export function readFetcher(): Fetcher {
  const replies = new Map<string, { etag: string; text: string }>();
  return async (url, init) => {
    // A page's own text does not say whether another has come after it.
    const isSingle = init.method === "GET" && !url.includes("?");
    const known = isSingle ? replies.get(url) : undefined;
    const headers = new Headers(init.headers);
    if (known !== undefined) headers.set("if-none-match", known.etag);
    const response = await exchange(url, { ...init, headers });
    if (known !== undefined && response.status === 304) {
      response.headers.set("content-type", "application/json");
      return new Response(known.text, { headers: response.headers });
    }
    const etag = response.headers.get("etag");
    if (isSingle && response.ok && etag !== null) {
      if (replies.size >= MAX_KEPT_REPLIES) replies.clear();
      replies.set(url, { etag, text: await response.clone().text() });
    }
    return response;
  };
}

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
  if (response.ok && status !== 204 && !isJson(headers, text)) {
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
