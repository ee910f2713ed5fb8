/** Opens the tools of an activation from its two files. @module */

import { dirname, join } from "node:path";
import { exists } from "../lib/git/files.ts";
import { openIntents } from "../lib/outputs/intents_file.ts";
import { openSession, type Session } from "../lib/outputs/session.ts";
import { orNothing, RepriseError } from "../lib/protocol/errors.ts";
import { PROMPT_FILE } from "../lib/protocol/names.ts";
import { assertVersion, SCHEMAS } from "../lib/protocol/shapes.ts";
import type { Snapshot } from "../lib/protocol/types/mod.ts";
import { assertSchema } from "../lib/protocol/validate.ts";
import { readText } from "../lib/workers/text.ts";

/** The session of a snapshot file, which appends to an intents file until it is closed. */
export function openActivation(
  snapshotPath: string,
  intentsPath: string,
): { session: Session; close(): void } {
  const snapshot = readSnapshot(snapshotPath);
  const promptPath = join(dirname(snapshotPath), PROMPT_FILE);
  const prompt = exists(promptPath) ? readText(promptPath) : undefined;
  const log = openIntents(intentsPath);
  return { session: openSession(snapshot, log, { prompt }), close: log.close };
}

/** Enough to tell a wrong file. Trusted code wrote it, and its whole schema is slow to compile. */
const SNAPSHOT_OUTLINE: object = {
  type: "object",
  required: (SCHEMAS.snapshot as { required: string[] }).required,
};

function readSnapshot(path: string): Snapshot {
  const text = readText(path);
  const value: unknown = orNothing(() => JSON.parse(text));
  if (value === undefined) throw new RepriseError("json_invalid", `${path} is not JSON`);
  assertVersion(value, path);
  assertSchema(SNAPSHOT_OUTLINE, value, `${path}: snapshot`, "input_invalid");
  return value as Snapshot;
}
