import { fileURLToPath } from "node:url";
import { createGenerator } from "ts-json-schema-generator";

/** Each file of `schemas/`, and the type that it is generated from. */
const ROOT_TYPES = {
  assignment: "Assignment",
  config: "Config",
  intent: "Intent",
  queue_commit: "QueueCommit",
  snapshot: "Snapshot",
  work: "WorkInput",
  worker: "WorkerFile",
};

/** The text of every published schema, by its path in the project. */
export function generateSchemas(): Map<string, string> {
  const generator = createGenerator({
    path: fileURLToPath(new URL("../lib/protocol/types/mod.ts", import.meta.url)),
    skipTypeCheck: true,
    topRef: false,
    discriminatorType: "open-api",
  });
  return new Map(
    Object.entries(ROOT_TYPES).map(([file, type]) => [
      `schemas/${file}.json`,
      `${JSON.stringify(generator.createSchema(type), null, 2)}\n`,
    ]),
  );
}
