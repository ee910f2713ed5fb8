/** Requests to a smart-HTTP remote, and the packet lines that they are made of. @module */

import { Buffer } from "node:buffer";
import { startOf } from "../../protocol/cut.ts";
import { messageOf, RepriseError } from "../../protocol/errors.ts";
import { GIT_TIMEOUT_MS, type OpenOptions, type RemoteAuthority } from "../port.ts";
import { authorization, printable, refused, remedy, unreachable } from "./url.ts";

const UPLOAD_CHUNK_BYTES = 64 * 1024;
const MAX_EXCERPT_CHARS = 400;
const PASSING_STATUSES = new Set([408, 425, 429]);
/** A `Date` header drops the fraction of its second. */
const DATE_ROUNDING_MS = 500;

/** Ends a section of packet lines. */
export const FLUSH = "0000";

/** The first byte of a packet that shares its connection with others. */
export const BAND = { data: 1, progress: 2, error: 3 } as const;

interface HttpRequest {
  headers?: Record<string, string>;
  /** Makes the request a POST. */
  body?: Buffer;
  /** Keeps the runtime from sending the request again when its connection breaks. */
  once?: boolean;
}

/** A remote's HTTP endpoint. */
export interface HttpClient {
  kind: "http";
  url: string;
  /** Sends a request to a path under the URL, and gives the packets of a successful answer. */
  send(path: string, request: HttpRequest): AsyncGenerator<Buffer>;
  /** The remote's words, fit for an error message. */
  excerpt(text: string): string;
  clockSkewMs(): number | undefined;
}

/** What is known of a request that failed. It is the `cause` of the error. */
interface HttpFailure {
  /** False if the remote certainly did not act on the request. */
  mayHaveActed: boolean;
  status?: number;
}

/** Makes a client. It follows no redirect, so the token goes nowhere else. */
export function httpClient(authority: RemoteAuthority, options: OpenOptions): HttpClient {
  const { url, token } = authority;
  const timeoutMs = options.timeoutMs ?? GIT_TIMEOUT_MS;
  let skewMs: number | undefined;
  const excerpt = (text: string): string =>
    startOf(printable(text, token).trim().replace(/\s*\n\s*/g, "; "), MAX_EXCERPT_CHARS);
  const failure = (error: RepriseError, cause: HttpFailure): RepriseError =>
    Object.assign(error, { cause });

  async function statusError(response: Response): Promise<RepriseError> {
    const { status, headers } = response;
    const plain = headers.get("content-type")?.startsWith("text/plain");
    const said = plain ? await response.text() : headers.get("location") ?? "";
    const cause = excerpt(`HTTP ${status} ${status < 400 ? "redirect " : ""}${said}`);
    const passing = status >= 500 || PASSING_STATUSES.has(status) || headers.has("retry-after");
    const error = passing
      ? unreachable(url, cause)
      : refused(url, cause, remedy(authority, status));
    return failure(error, { status, mayHaveActed: status >= 500 });
  }

  async function* chunks(path: string, request: HttpRequest): AsyncGenerator<Uint8Array> {
    const { headers, body, once } = request;
    const abort = new AbortController();
    let timer: ReturnType<typeof setTimeout> | undefined;
    function restartTimer(): void {
      clearTimeout(timer);
      if (abort.signal.aborted) return;
      timer = setTimeout(() => abort.abort(new Error(`silent for ${timeoutMs} ms`)), timeoutMs);
    }
    function* upload(bytes: Buffer): Generator<Uint8Array> {
      for (let at = 0; at < bytes.length; at += UPLOAD_CHUNK_BYTES) {
        restartTimer();
        yield bytes.subarray(at, at + UPLOAD_CHUNK_BYTES);
      }
    }
    try {
      restartTimer();
      const response = await fetch(`${url.replace(/\/+$/, "")}/${path}`, {
        method: body === undefined ? "GET" : "POST",
        headers: {
          // Some servers speak the smart protocol only to an agent whose name starts this way.
          "user-agent": "git/reprise",
          "cache-control": "no-cache",
          ...body && {
            "content-type": `application/x-${path}-request`,
            "accept": `application/x-${path}-result`,
          },
          ...token && { authorization: authorization(token) },
          ...headers,
        },
        body: body && (once ? ReadableStream.from(upload(body)) : new Uint8Array(body)),
        redirect: "manual",
        signal: abort.signal,
      });
      const date = Date.parse(response.headers.get("date") ?? "");
      skewMs = Number.isNaN(date) ? undefined : date + DATE_ROUNDING_MS - Date.now();
      if (!response.ok) throw await statusError(response);
      if (!response.headers.get("content-type")?.startsWith("application/x-git-")) {
        const error = unreachable(url, "the answer is not that of a smart-HTTP Git server");
        throw failure(error, { status: response.status, mayHaveActed: true });
      }
      for await (const chunk of response.body ?? []) {
        restartTimer();
        yield chunk;
      }
    } catch (error) {
      if (error instanceof RepriseError) throw error;
      const cause = excerpt(messageOf((error as Error).cause ?? error));
      throw failure(unreachable(url, cause), { mayHaveActed: !cause.includes("(Connect)") });
    } finally {
      clearTimeout(timer);
      abort.abort();
    }
  }

  const send: HttpClient["send"] = (...request) => packets({ url, excerpt }, chunks(...request));
  return { kind: "http", url, send, excerpt, clockSkewMs: () => skewMs };
}

/** What is known of the request behind an error, if a request was behind it. */
export function httpFailure(error: unknown): HttpFailure | undefined {
  return error instanceof RepriseError ? error.cause as HttpFailure | undefined : undefined;
}

/** A line with its length before it. */
export function packet(line: string): string {
  return (Buffer.byteLength(line) + 4).toString(16).padStart(4, "0") + line;
}

/** The packets of an answer. One that does not end in a flush was cut short, and is an error. */
export async function* packets(
  { url, excerpt }: Pick<HttpClient, "url" | "excerpt">,
  chunks: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
): AsyncGenerator<Buffer> {
  let pending = Buffer.alloc(0);
  let flushed = false;
  for await (const chunk of chunks) {
    pending = Buffer.concat([pending, chunk]);
    while (pending.length >= 4) {
      const length = Number(`0x${pending.toString("latin1", 0, 4)}`);
      if (Number.isNaN(length)) throw unreachable(url, "its answer is malformed");
      if (length > pending.length) break;
      const line = pending.subarray(4, length);
      pending = pending.subarray(Math.max(4, length));
      flushed = length === 0;
      if (line.toString("latin1", 0, 4) === "ERR ") {
        throw refused(url, excerpt(line.toString("utf8", 4)));
      }
      if (line.length > 0) yield line;
    }
  }
  if (!flushed || pending.length > 0) throw unreachable(url, "its answer was cut short");
}
