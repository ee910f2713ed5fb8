import { bearerSecret } from "../../mcp/secret.ts";
import type { QueueContext } from "../api/context.ts";
import { messageOf, RepriseError } from "../protocol/errors.ts";
import { ASSETS } from "./assets.ts";
import { failure, refusal } from "./failure.ts";
import { foreignRefusal, secretRefusal, SECURITY_HEADERS } from "./guard.ts";
import { Seeking } from "./history/segments.ts";
import { ROUTES } from "./routes.ts";
import { openSource, type Source } from "./source.ts";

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
  const source = openSource(context, readOnly);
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
      [Symbol.asyncDispose]: () => server.shutdown().then(source.close),
    };
  } catch (error) {
    const message = `Cannot listen on ${HOST}:${port}: ${messageOf(error)}`;
    throw new RepriseError("input_invalid", message, "leave out --port to take any free port");
  }
}

async function respond(request: Request, source: Source, secret: string): Promise<Response> {
  const foreign = foreignRefusal(request.headers);
  if (foreign !== undefined) return foreign;
  const { pathname, searchParams } = new URL(request.url);
  // The assets are the same for every queue, and the page needs them before it can read the secret.
  const asset = ASSETS.get(pathname);
  if (asset !== undefined) {
    return methodRefusal(request, "GET") ??
      new Response(asset.text(), { headers: { "content-type": asset.type } });
  }
  const unauthorized = secretRefusal(request.headers, secret);
  if (unauthorized !== undefined) return unauthorized;
  const route = ROUTES.get(pathname);
  if (route === undefined) return refusal(404, "route_unknown", "There is no such route");
  if (route.method === "POST" && source.readOnly) {
    return refusal(403, "read_only", "This server was started with --read-only");
  }
  try {
    return methodRefusal(request, route.method) ??
      Response.json(await route.answer(source, searchParams, request));
  } catch (error) {
    if (!(error instanceof Seeking)) throw error;
    return Response.json({ seeking: error.reached }, { status: 202 });
  }
}

function methodRefusal({ method }: Request, allow: string): Response | undefined {
  if (method === allow) return undefined;
  return refusal(405, "method_refused", `This route takes ${allow}`, { allow });
}
