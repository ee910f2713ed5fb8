import assignment from "../../schemas/assignment.json" with { type: "json" };
import config from "../../schemas/config.json" with { type: "json" };
import intent from "../../schemas/intent.json" with { type: "json" };
import commit from "../../schemas/queue_commit.json" with { type: "json" };
import snapshot from "../../schemas/snapshot.json" with { type: "json" };
import work from "../../schemas/work.json" with { type: "json" };
import worker from "../../schemas/worker.json" with { type: "json" };
import { type ErrorCode, RepriseError } from "./errors.ts";
import { PROTOCOL_VERSION } from "./limits.ts";
import type * as types from "./types/mod.ts";
import { assertSchema } from "./validate.ts";

/** The type that each published schema describes. */
export interface Shapes {
  assignment: types.Assignment;
  config: types.Config;
  intent: types.Intent;
  commit: types.QueueCommit;
  snapshot: types.Snapshot;
  work: types.WorkInput;
  worker: types.WorkerFile;
}

/** The published schemas. */
export const SCHEMAS: Record<keyof Shapes, object> = {
  assignment,
  config,
  intent,
  commit,
  snapshot,
  work,
  worker,
};

/** Returns the value as its type, or throws `code` with the place where it differs. */
export function asShape<K extends keyof Shapes>(
  shape: K,
  value: unknown,
  root: string,
  code: ErrorCode = "input_invalid",
): Shapes[K] {
  assertSchema(SCHEMAS[shape], value, root, code);
  return value as Shapes[K];
}

/** Refuses another protocol version by name, before its shape can produce a vaguer error. */
export function assertVersion(value: unknown, what: string): void {
  if (typeof value !== "object" || value === null || !("version" in value)) return;
  if (value.version === PROTOCOL_VERSION) return;
  const version = typeof value.version === "number" ? value.version : "unknown";
  throw new RepriseError(
    "version_unsupported",
    `${what} has protocol version ${version}, and this release reads only ${PROTOCOL_VERSION}`,
    "nothing was changed; use the program that wrote it, or another branch",
  );
}
