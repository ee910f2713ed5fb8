import { hash, timingSafeEqual } from "node:crypto";
import {
  createMcpHandler,
  isLegacyRequest,
  type McpHttpHandler,
  WebStandardStreamableHTTPServerTransport,
} from "@modelcontextprotocol/server";
import type { Session } from "../lib/outputs/session.ts";
import { messageOf, RepriseError } from "../lib/protocol/errors.ts";
import { createServer, frameReader, invalid, MAX_FRAME_BYTES } from "./server.ts";

const PATH = "/mcp";
const LOOPBACK_NAMES = ["127.0.0.1", "localhost", "[::1]"];
const EVERY_INTERFACE = ["0.0.0.0", "[::]"];
/** An oversized body is read this far, in the hope of finding whom to answer. */
const MAX_DRAINED_BYTES = 4 * MAX_FRAME_BYTES;

export interface HttpServing {
  url: string;
  /** What clients send as `Authorization: Bearer`. */
  secret: string;
  /** Settles when the server has stopped. */
  closed: Promise<void>;
  close(): Promise<void>;
}

/** Serves Streamable HTTP with no MCP sessions: the intents are the only state. */
export function serveHttp(
  session: Session,
  { host = "127.0.0.1", port, secret }: { host?: string; port: number; secret: string },
): HttpServing {
  const name = (host.includes(":") ? `[${host}]` : host).toLowerCase();
  const modern = createMcpHandler(() => createServer(session), { legacy: "reject" });
  const handle = (request: Request): Response | Promise<Response> =>
    turnAway(request, name, secret) ?? answer(request, session, modern);
  try {
    const server = Deno.serve({ hostname: host, port, onListen(): void {} }, handle);
    const reachable = EVERY_INTERFACE.includes(name) ? "localhost" : name;
    const url = `http://${reachable}:${server.addr.port}${PATH}`;
    const close = (): Promise<void> => modern.close().then(() => server.shutdown());
    return { url, secret, closed: server.finished, close };
  } catch (error) {
    const message = `Cannot listen on ${name}:${port}: ${messageOf(error)}`;
    throw new RepriseError("input_invalid", message, "use port 0 to take any free port");
  }
}

/** A web page can reach loopback through a name that it controls, so the names are checked too. */
function turnAway(
  { headers, method, url }: Request,
  name: string,
  secret: string,
): Response | void {
  const isOwn = (address: string): boolean =>
    [name, ...LOOPBACK_NAMES].includes(URL.parse(address)?.hostname ?? "");
  const origin = headers.get("origin");
  if (origin !== null && !isOwn(origin)) return failure(403, "The Origin is not allowed");
  if (!EVERY_INTERFACE.includes(name) && !isOwn(`http://${headers.get("host") ?? ""}`)) {
    return failure(403, "The Host is not this server");
  }
  const given = /^Bearer +(\S+)$/i.exec(headers.get("authorization") ?? "")?.[1] ?? "";
  if (!timingSafeEqual(hash("sha256", given, "buffer"), hash("sha256", secret, "buffer"))) {
    return failure(401, "The bearer secret is missing or wrong", { "www-authenticate": "Bearer" });
  }
  if (URL.parse(url)?.pathname !== PATH) return failure(404, `The endpoint is ${PATH}`);
  if (method !== "POST") return failure(405, "Only POST is served", { allow: "POST" });
}

async function answer(
  request: Request,
  session: Session,
  modern: McpHttpHandler,
): Promise<Response> {
  const reader = frameReader();
  let bytes = 0;
  for await (const chunk of request.body ?? []) {
    bytes += chunk.length;
    if (bytes > MAX_DRAINED_BYTES) return failure(413, `The limit is ${MAX_FRAME_BYTES} bytes`);
    reader.add(chunk);
  }
  const frame = reader.take();
  if (frame === undefined) return failure(400, "The body is empty");
  if ("response" in frame) {
    const status = "result" in frame.response ? 200 : bytes > MAX_FRAME_BYTES ? 413 : 400;
    return Response.json(frame.response, { status });
  }
  const parsedBody = frame.message;
  // The SDK reads a request's signal, and Deno prints a warning if that is its own server's.
  const head = new Request(request.url, { method: request.method, headers: request.headers });
  if (!await isLegacyRequest(head, parsedBody)) return await modern.fetch(head, { parsedBody });
  // The SDK's own fallback for earlier revisions would answer with a stream, and not with plain JSON.
  const transport = new WebStandardStreamableHTTPServerTransport({ enableJsonResponse: true });
  await createServer(session).connect(transport);
  try {
    return await transport.handleRequest(head, { parsedBody });
  } finally {
    await transport.close();
  }
}

function failure(status: number, message: string, headers?: HeadersInit): Response {
  return Response.json(invalid(null, message).response, { status, headers });
}
