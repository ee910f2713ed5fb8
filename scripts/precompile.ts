/** Has Ajv write the validators of the agent's server ahead, so that no agent waits for them. @module */

import { Ajv } from "ajv";
import standalone from "ajv/dist/standalone/index.js";
import { SENT } from "../lib/outputs/delivery.ts";
import { GIT_OID } from "../lib/outputs/schema.ts";
import { TOOLS } from "../lib/outputs/tools.ts";
import { SCHEMAS } from "../lib/protocol/shapes.ts";
import { AJV_OPTIONS, keyOf } from "../lib/protocol/validate.ts";
import { SNAPSHOT_OUTLINE } from "../mcp/activation.ts";

/** Any other schema, such as that of a worker's result, is compiled when it is first used. */
export const SERVER_SCHEMAS: object[] = [
  ...TOOLS.values().map(({ inputSchema }) => inputSchema),
  ...[SCHEMAS.intent, SNAPSHOT_OUTLINE, GIT_OID, SENT],
];

/** The code of an object that has a function for each schema, which makes its validator. */
export function precompile(schemas: object[]): string {
  const members = schemas.map((schema) => {
    const ajv = new Ajv({ ...AJV_OPTIONS, code: { source: true } });
    const source = standalone.default(ajv, ajv.compile(schema))
      .replaceAll('require("ajv/dist/runtime/ucs2length").default', "(text) => [...text].length");
    if (source.includes("require(")) throw new Error("A validator needs more of Ajv's runtime");
    return `"${keyOf(schema)}": () => { const module = {}; ${source}; return module.exports; }`;
  });
  return `{\n${members.join(",\n")}\n}`;
}
