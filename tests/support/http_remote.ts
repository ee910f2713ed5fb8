/** A real smart-HTTP remote on loopback: `git http-backend`, with switches for faults. @module */

import { Buffer } from "node:buffer";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { git, GIT_ENV, tempDir } from "./git.ts";

/** What can go wrong. Set a field at any time. */
export interface Faults {
  /** Milliseconds added to each request. */
  delayMs: number;
  /** Answers every request with this status, without acting on it. */
  status?: number;
  /** Answers pushes with this status, without acting on them. */
  pushStatus?: number;
  /** Lets this many more pushes land, and breaks off the reply to each. */
  dropReplies: number;
  /** Breaks off this many more fetches halfway. */
  cutFetches: number;
  /** How far ahead the `Date` header is. */
  skewMs: number;
  /** Redirects every request to this URL. */
  redirectTo?: string;
  /** Ignores requests for protocol version 2. */
  oldProtocol?: boolean;
}

/** A running remote, which `await using` stops and removes. */
export interface HttpRemote extends AsyncDisposable {
  url: string;
  token: string | undefined;
  /** The bare repository behind the URL. Its HEAD is unborn. */
  gitDir: string;
  git(...args: string[]): Promise<string>;
  /** An authority for this remote, with a new cache unless one is named. */
  authority(cache?: string): { kind: "remote"; url: string; cacheDir: string; token?: string };
  faults: Faults;
  counts: { requests: number; pushes: number; fetches: number; bytesIn: number; bytesOut: number };
  /** Stops listening, so that connections are refused. */
  down(): Promise<void>;
  /** Listens again, on the same port. */
  up(): void;
  close(): Promise<void>;
}

/** Starts a remote. With a token, every request needs it as the password of Basic authentication. */
export async function httpRemote(
  { token, delayMs = 0 }: { token?: string; delayMs?: number } = {},
): Promise<HttpRemote> {
  const temp = await tempDir();
  const gitDir = join(temp.dir, "remote.git");
  await git(temp.dir, "init", "--quiet", "--bare", "--template=", "--initial-branch=main", gitDir);
  const faults: Faults = { delayMs, dropReplies: 0, cutFetches: 0, skewMs: 0 };
  const counts = { requests: 0, pushes: 0, fetches: 0, bytesIn: 0, bytesOut: 0 };

  async function backend(request: Request, body: Buffer) {
    const { pathname, search } = new URL(request.url);
    const child = new Deno.Command("git", {
      args: ["-c", "receive.autogc=false", "http-backend"],
      clearEnv: true,
      env: {
        ...GIT_ENV,
        PATH: Deno.env.get("PATH") ?? "",
        GIT_PROJECT_ROOT: temp.dir,
        GIT_HTTP_EXPORT_ALL: "1",
        GIT_PROTOCOL: faults.oldProtocol ? "" : request.headers.get("git-protocol") ?? "",
        REMOTE_USER: "test",
        REQUEST_METHOD: request.method,
        PATH_INFO: pathname,
        QUERY_STRING: search.slice(1),
        CONTENT_TYPE: request.headers.get("content-type") ?? "",
        HTTP_CONTENT_ENCODING: request.headers.get("content-encoding") ?? "",
      },
      stdin: "piped",
      stdout: "piped",
      stderr: "null",
    }).spawn();
    const feeding = ReadableStream.from([body]).pipeTo(child.stdin).catch(() => {});
    const output = Buffer.from((await child.output()).stdout);
    await feeding;
    const split = output.indexOf("\r\n\r\n");
    const lines = output.toString("latin1", 0, split).split("\r\n");
    const headers = new Headers(lines.map((line) => line.split(": ", 2) as [string, string]));
    const status = parseInt(headers.get("status") ?? "200");
    return { status, headers, reply: new Uint8Array(output.subarray(split + 4)) };
  }

  async function answer(request: Request): Promise<Response> {
    const body = Buffer.from(await request.arrayBuffer());
    // Git probes with a lone flush packet before a large push.
    const isPush = request.url.endsWith("/git-receive-pack") && body.length > 4;
    const isFetch = request.url.endsWith("/git-upload-pack") && body.includes("want ");
    counts.requests++;
    counts.bytesIn += body.length;
    if (faults.delayMs > 0) await sleep(faults.delayMs);
    if (faults.redirectTo) {
      const path = request.url.slice(request.url.indexOf(".git/") + ".git".length);
      return new Response(null, { status: 307, headers: { location: faults.redirectTo + path } });
    }
    const forced = faults.status ?? (isPush ? faults.pushStatus : undefined);
    if (forced) return new Response("A fault was switched on", { status: forced });
    const basic = request.headers.get("authorization")?.replace(/^Basic /i, "") ?? "";
    if (token && !Buffer.from(basic, "base64").toString().endsWith(`:${token}`)) {
      return new Response(null, { status: 401, headers: { "www-authenticate": "Basic" } });
    }
    if (isPush) counts.pushes++;
    if (isFetch) counts.fetches++;
    const { status, headers, reply } = await backend(request, body);
    counts.bytesOut += reply.length;
    if (isPush && faults.dropReplies > 0) {
      faults.dropReplies--;
      return new Response(new Uint8Array(), { status, headers });
    }
    if (isFetch && faults.cutFetches > 0) {
      faults.cutFetches--;
      return new Response(reply.slice(0, reply.length >> 1), { status, headers });
    }
    return new Response(reply, { status, headers });
  }

  const listen = (port: number) =>
    Deno.serve({ hostname: "127.0.0.1", port, onListen() {} }, async (request) => {
      // A client that was killed leaves a request whose body cannot be read.
      const response = await answer(request).catch((e) => new Response(`${e}`, { status: 500 }));
      response.headers.set("date", new Date(Date.now() + faults.skewMs).toUTCString());
      return response;
    });
  let server: Deno.HttpServer<Deno.NetAddr> | undefined = listen(0);
  const { port } = server.addr;
  const url = `http://127.0.0.1:${port}/remote.git`;

  async function down() {
    await server?.shutdown();
    server = undefined;
  }
  const close = () => down().then(temp.remove);
  return {
    url,
    token,
    gitDir,
    faults,
    counts,
    git: (...args) => git(gitDir, ...args),
    authority: (cache = crypto.randomUUID()) => (
      { kind: "remote", url, token, cacheDir: join(temp.dir, "caches", cache) }
    ),
    down,
    up: () => void (server ??= listen(port)),
    close,
    [Symbol.asyncDispose]: close,
  };
}
