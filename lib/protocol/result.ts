import { assertStrictJson, canonicalBytes, childPath, isObject } from "./canonical.ts";
import { RepriseError } from "./errors.ts";
import { MAX_SCHEMA_BYTES } from "./limits.ts";
import type { Json, JsonObject, ResultDeclaration } from "./types/mod.ts";
import { assertSchema } from "./validate.ts";

const TYPES: Json[] = ["object", "array", "string", "number", "integer", "boolean", "null"];

const isSet = (value: Json): value is Json[] =>
  Array.isArray(value) && new Set(value).size === value.length;

type Keyword = [expected: string, holds: (value: Json) => boolean];
const NUMBER: Keyword = ["a number", (value) => typeof value === "number"];
const COUNT: Keyword = ["a whole number", (value) => Number.isInteger(value) && Number(value) >= 0];

/** The keywords that a result schema may use. Each is enforced, so none is silently ignored. */
const KEYWORDS = new Map<string, Keyword>(Object.entries(
  {
    type: [
      `one or more of ${TYPES.join(", ")}`,
      (value) => TYPES.includes(value) || isSet(value) && value.length > 0 && value.every(isType),
    ],
    description: ["text", (value) => typeof value === "string"],
    properties: ["a map of schemas", isObject],
    required: [
      "a list of distinct names",
      (v) => isSet(v) && v.every((n) => typeof n === "string"),
    ],
    additionalProperties: ["true or false", (value) => typeof value === "boolean"],
    items: ["a schema", isObject],
    enum: ["a list of distinct values", (value) => isSet(value) && value.length > 0],
    minimum: NUMBER,
    maximum: NUMBER,
    minLength: COUNT,
    maxLength: COUNT,
    minItems: COUNT,
    maxItems: COUNT,
  } satisfies Record<string, Keyword>,
));

function isType(value: Json): boolean {
  return TYPES.includes(value);
}

/** Refuses a result schema that is too large, is not an object's, or uses another keyword. */
export function assertResultSchema(schema: unknown, path: string): asserts schema is JsonObject {
  assertStrictJson(schema, path);
  const bytes = canonicalBytes(schema);
  if (bytes > MAX_SCHEMA_BYTES) {
    throw unsupported(`${path} is ${bytes} bytes, and the limit is ${MAX_SCHEMA_BYTES}`);
  }
  if (!isObject(schema) || schema.type !== "object") {
    throw unsupported(`${path}.type must be "object"`);
  }
  checkKeywords(schema, path);
}

function checkKeywords(schema: Json, path: string): void {
  if (!isObject(schema)) throw unsupported(`${path} must be a schema, such as { type: string }`);
  for (const [name, value] of Object.entries(schema)) {
    const place = childPath(path, name);
    const keyword = KEYWORDS.get(name);
    if (keyword === undefined) {
      const hint = `the keywords are ${[...KEYWORDS.keys()].join(", ")}`;
      throw unsupported(`${place} is not a supported keyword`, hint);
    }
    if (!keyword[1](value)) throw unsupported(`${place} must be ${keyword[0]}`);
    if (name === "items") checkKeywords(value, place);
    if (name !== "properties") continue;
    for (const [property, child] of Object.entries(value as JsonObject)) {
      // Ajv skips a property of this name, so its constraints would go unenforced.
      if (property === "__proto__") throw unsupported(`${place} cannot describe __proto__`);
      checkKeywords(child, childPath(place, property));
    }
  }
  if (schema.additionalProperties !== false) return;
  const forbidden = (schema.required as string[] | undefined)
    ?.find((name) => !Object.hasOwn(schema.properties as JsonObject ?? {}, name));
  if (forbidden === undefined) return;
  const name = JSON.stringify(forbidden);
  throw unsupported(`${path}.required has ${name}, which is not a property, so nothing could fit`);
}

function unsupported(message: string, hint?: string): RepriseError {
  return new RepriseError("schema_unsupported", message, hint);
}

/** The one check of an inline result, for staging, publication and replay alike. */
export function assertResult(
  declaration: ResultDeclaration,
  value: unknown,
): asserts value is JsonObject {
  assertStrictJson(value, "result");
  const bytes = canonicalBytes(value);
  if (bytes > declaration.max_bytes) {
    throw new RepriseError(
      "result_too_large",
      `result is ${bytes} bytes of canonical JSON, and the limit is ${declaration.max_bytes}`,
      "commit large state to the Work's branch, and keep only a cursor or paths in the result",
    );
  }
  assertSchema(declaration.schema, value, "result", "result_invalid");
}
