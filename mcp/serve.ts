/**
 * The agent's server. It sees a snapshot and appends intents, and can do nothing else.
 *
 * @module
 */
import process from "node:process";
import { openActivation } from "./activation.ts";
import type { HttpServing } from "./http.ts";
import { serveStdio } from "./stdio.ts";

export type { HttpServing };

export interface ServeOptions {
  snapshotPath: string;
  intentsPath: string;
  /** Without it, the transport is stdio. A secret is made if none is given or saved. */
  http?: { host?: string; port: number; secret?: string; secretFile?: string };
}

/**
 * Serves one activation, and leaves the whole process with no permission but to read. Over stdio it
 * returns when the input closes; over HTTP, as soon as it listens.
 */
export async function serve(options: ServeOptions): Promise<HttpServing | undefined> {
  const { snapshotPath, intentsPath, http } = options;
  const { session, close } = openActivation(snapshotPath, intentsPath);

  if (http === undefined) {
    dropPermissions();
    await serveStdio(session).finally(close);
    return undefined;
  }
  const { serveHttp } = await import("./http.ts");
  const { bearerSecret } = await import("./secret.ts");
  const serving = serveHttp(session, { ...http, secret: bearerSecret(http) });
  // Nothing is awaited in between, so no request has been read yet.
  dropPermissions();
  return { ...serving, closed: serving.closed.finally(close) };
}

/** The open intents file and the listening socket stay usable. */
function dropPermissions(): void {
  // Libraries that load later look at the environment, and must find it empty and not forbidden.
  process.env = {};
  for (const name of ["env", "run", "net", "ffi", "write", "sys", "import"] as const) {
    Deno.permissions.revokeSync({ name });
  }
}
