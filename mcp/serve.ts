/**
 * The agent's server. It sees a snapshot and appends intents, and can do nothing else.
 *
 * @module
 */
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import process from "node:process";
import { openIntents } from "../lib/outputs/intents_file.ts";
import { openSession } from "../lib/outputs/session.ts";
import { RepriseError } from "../lib/protocol/errors.ts";
import { PROMPT_FILE } from "../lib/protocol/names.ts";
import { assertVersion, SCHEMAS } from "../lib/protocol/shapes.ts";
import type { Snapshot } from "../lib/protocol/types/mod.ts";
import { assertSchema } from "../lib/protocol/validate.ts";
import { readText } from "../lib/workers/text.ts";
import type { HttpServing } from "./http.ts";
import { bearerSecret } from "./secret.ts";
import { serveStdio } from "./stdio.ts";

export type { HttpServing };

/** What to serve, and how. */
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
  const snapshot = readSnapshot(snapshotPath);
  const promptPath = join(dirname(snapshotPath), PROMPT_FILE);
  const prompt = existsSync(promptPath) ? readText(promptPath) : undefined;
  const log = openIntents(intentsPath);
  const session = openSession(snapshot, log, { prompt });

  if (http === undefined) {
    dropPermissions();
    await serveStdio(session).finally(log.close);
    return undefined;
  }
  const { serveHttp } = await import("./http.ts");
  const serving = serveHttp(session, { ...http, secret: bearerSecret(http) });
  // Nothing is awaited in between, so no request has been read yet.
  dropPermissions();
  return { ...serving, closed: serving.closed.finally(log.close) };
}

/** Enough to tell a wrong file. Trusted code wrote it, and its whole schema is slow to compile. */
const SNAPSHOT_OUTLINE = {
  type: "object",
  required: (SCHEMAS.snapshot as { required: string[] }).required,
};

function readSnapshot(path: string): Snapshot {
  const text = readText(path);
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    throw new RepriseError("json_invalid", `${path} is not JSON`);
  }
  assertVersion(value, path);
  assertSchema(SNAPSHOT_OUTLINE, value, `${path}: snapshot`, "input_invalid");
  return value as Snapshot;
}

/** The open intents file and the listening socket stay usable. */
function dropPermissions(): void {
  // Libraries that load later look at the environment, and must find it empty and not forbidden.
  process.env = {};
  for (const name of ["env", "run", "net", "ffi", "write", "sys", "import"] as const) {
    Deno.permissions.revokeSync({ name });
  }
}
