import { hash, timingSafeEqual } from "node:crypto";
import { bearerSecret } from "../../mcp/secret.ts";
import type { QueueContext } from "../api/context.ts";
import { messageOf, RepriseError } from "../protocol/errors.ts";
import { ASSETS, IMPORT_MAP } from "./assets.ts";
import { Seeking } from "./routes/history.ts";
import { problemOf } from "./routes/http.ts";
import { ROUTES } from "./routes/routes.ts";
import { Source } from "./routes/source.ts";

const HOST = "127.0.0.1";

/** A page that is being served. Disposing of it waits for the requests under way. */
export interface UiServer extends AsyncDisposable {
  /** The secret is in the fragment, which a browser puts in no request and no Referer. */
  url: string;
  /** What clients of the routes send as `Authorization: Bearer`. */
  secret: string;
}

/** How to serve the page. */
export interface UiOptions {
  /** The default is any free one. */
  port?: number;
  /** Refuses every action, answers included. */
  readOnly?: boolean;
}

/** Serves the page and its routes on loopback. */
export function serveUi(context: QueueContext, options: UiOptions = {}): UiServer {
  const { port = 0, readOnly = false } = options;
  const secret = bearerSecret({});
  const source = new Source(context, readOnly);
  const handle = async (request: Request): Promise<Response> => {
    const response = await respond(request, source, secret).catch(failure);
    for (const [name, value] of Object.entries(SECURITY_HEADERS)) response.headers.set(name, value);
    return response;
  };
  try {
    const server = Deno.serve({ hostname: HOST, port, onListen(): void {} }, handle);
    return {
      url: `http://${HOST}:${server.addr.port}/#secret=${secret}`,
      secret,
      [Symbol.asyncDispose]: () => server.shutdown().then(() => source.close()),
    };
  } catch (error) {
    const message = `Cannot listen on ${HOST}:${port}: ${messageOf(error)}`;
    throw new RepriseError("input_invalid", message, "leave out --port to take any free port");
  }
}

async function respond(request: Request, source: Source, secret: string): Promise<Response> {
  const { headers, method } = request;
  // Other pages are turned away, among them those on another port and those whose name leads here.
  const host = headers.get("host")?.toLowerCase() ?? "";
  if (!LOOPBACK_HOST.test(host)) return refusal(403, "host_refused", "The Host is not this server");
  if (![null, `http://${host}`].includes(headers.get("origin"))) {
    return refusal(403, "origin_refused", "The Origin is not this server's page");
  }

  // The assets are the same for every queue, and the page needs them before it can read the secret.
  const { pathname } = new URL(request.url);
  const asset = ASSETS.get(pathname);
  if (asset !== undefined) {
    if (method !== "GET") return methodRefusal("GET");
    return new Response(asset.text(), { headers: { "content-type": asset.type } });
  }

  if (!hasSecret(headers, secret)) {
    const challenge = { "www-authenticate": "Bearer" };
    return refusal(401, "secret_refused", "The secret is missing or wrong", challenge);
  }
  const route = ROUTES.get(pathname);
  if (route === undefined) return refusal(404, "route_unknown", "There is no such route");
  if (route.method === "POST" && source.readOnly) {
    return refusal(403, "read_only", "This server was started with --read-only");
  }
  if (method !== route.method) return methodRefusal(route.method);
  return Response.json(await route.answer(source, request));
}

/** The secret is not a cookie, which every port would be sent. */
function hasSecret(headers: Headers, secret: string): boolean {
  const digest = (text: string): Uint8Array => hash("sha256", text, "buffer");
  const given = headers.get("authorization")?.replace(/^bearer +/i, "Bearer ") ?? "";
  return timingSafeEqual(digest(given), digest(`Bearer ${secret}`));
}

function refusal(status: number, code: string, message: string, headers?: HeadersInit): Response {
  return Response.json({ error: { code, message } }, { status, headers });
}

function methodRefusal(allow: string): Response {
  return refusal(405, "method_refused", `This route takes ${allow}`, { allow });
}

function failure(thrown: unknown): Response {
  if (thrown instanceof Seeking) return Response.json({ seeking: thrown.reached }, { status: 202 });
  const error = problemOf(thrown);
  const status = STATUSES.find(([codes]) => codes.test(error.code))?.[1] ?? 400;
  return Response.json({ error }, { status });
}

/** Any other error is a fault of the request. */
const STATUSES: [RegExp, number][] = [
  [/^input_too_large$/, 413],
  [/^gate_option$/, 400],
  [/^(remote|forge)_|^publication_timeout$/, 502],
  [/_unknown$|^queue_missing$/, 404],
  [/^(gate|work|queue|format)_|_(state|pending|paused|refused|limit)$/, 409],
  [/^(ledger|checkpoint|git|storage|machine|clock|version)_|^internal$/, 500],
];

/** Any port will do, so that the page works through a forwarded one. */
const LOOPBACK_HOST = /^(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?$/;

/** Sent with every response. Trusted Types leave the page no way to turn text into markup. */
const SECURITY_HEADERS: Record<string, string> = {
  "content-security-policy": [
    "default-src 'none'",
    `script-src 'self' 'sha256-${hash("sha256", IMPORT_MAP, "base64")}'`,
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
  ].join("; "),
  "cache-control": "no-store",
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-resource-policy": "same-origin",
  "referrer-policy": "no-referrer",
  "x-content-type-options": "nosniff",
};
