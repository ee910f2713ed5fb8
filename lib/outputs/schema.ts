/** The schemas of the tools' arguments, and hints for arguments that break them. @module */

import { orNothing } from "../protocol/errors.ts";
import { SCHEMAS } from "../protocol/shapes.ts";
import type { Json, JsonObject } from "../protocol/types/mod.ts";
import type { Violation } from "../protocol/validate.ts";

/** Many models' clients do not follow `$ref`, so a tool's schema spells each definition out. */
function inline(schema: Json, definitions: JsonObject): Json {
  if (typeof schema !== "object" || schema === null) return schema;
  if (Array.isArray(schema)) return schema.map((item) => inline(item, definitions));
  const { $ref, $schema: _dialect, definitions: _definitions, pattern, ...rest } = schema;
  const name = typeof $ref === "string" ? $ref.split("/").at(-1)! : undefined;
  // Json refers to itself, and allows anything.
  const base = name === undefined || name === "Json" ? {} : inline(definitions[name]!, definitions);
  const own = Object.entries(rest).map(([key, value]) => [key, inline(value, definitions)]);
  // A refusal quotes the description beside a pattern, which must outlast a field's own.
  if (pattern !== undefined) own.push(["allOf", [{ pattern, description: rest.description! }]]);
  return { ...base as JsonObject, ...Object.fromEntries(own) };
}

/** A schema as a model sees it. Some providers refuse a whole request for one lookaround pattern. */
export function withoutPatterns(schema: JsonObject): JsonObject {
  return JSON.parse(JSON.stringify(schema, (key, value) => key === "allOf" ? undefined : value));
}

function published(shape: keyof typeof SCHEMAS, name?: string): JsonObject {
  const root = SCHEMAS[shape] as { definitions: JsonObject };
  const schema = name === undefined ? root : root.definitions[name]!;
  return inline(schema, root.definitions) as JsonObject;
}

export const NAME: JsonObject = published("work", "Name");
export const LABEL: JsonObject = published("work", "Label");
export const GIT_OID: JsonObject = published("commit", "GitOid");
export const DIGEST: JsonObject = published("commit", "Digest");
export const WORK_INPUT: JsonObject = published("work");
export const OUTPUT_TYPES = published("work", "OutputType").enum as string[];
export const QUESTION: JsonObject = published("commit", "Question");

/** The schema of an object that has no other keys. */
export function closed(properties: JsonObject, required: string[] = []): JsonObject {
  return { type: "object", properties, required, additionalProperties: false };
}

/** The arguments of a tool that acts for one Claim. */
export function claimArguments(properties: JsonObject, required: string[] = []): JsonObject {
  const claim_handle = { type: "string", description: "Needed only with several Claims." };
  return closed({ ...properties, claim_handle }, required);
}

// Hints for the slips that models make in arguments. A bare constraint such as "must have type
// string" invites a model to invent a string where it should send nothing.

/** The parts of a schema that a hint draws on. */
interface Outline {
  type?: string | string[];
  properties?: Record<string, Outline>;
  required?: string[];
  items?: Outline;
}

/** How to mend a value that breaks its schema, if the slip is a known one. It quotes no value. */
export function adviceFor(schema: object, value: Json, { keys }: Violation): string | undefined {
  let [outline, given]: [Outline | undefined, Json | undefined] = [schema, value];
  let parent: { outline?: Outline; given?: JsonObject } = {};
  for (const key of keys) {
    parent = { outline, given: given as JsonObject };
    outline = typeof key === "number" ? outline?.items : outline?.properties?.[key];
    given = parent.given![key];
  }
  const { properties = {}, required = [] } = parent.outline ?? {};
  const key = String(keys.at(-1));
  if (given === undefined && required.includes(key)) {
    return `give ${required.filter((name) => parent.given![name] === undefined).join(", ")}`;
  }
  const blank = Object.keys(properties).filter((name) =>
    !required.includes(name) && isBlank(parent.given![name])
  );
  if (blank.includes(key)) {
    return `leave out what you do not need, and send no null or "" for it: ${blank.join(", ")}`;
  }
  const wantsText = [outline?.type ?? "string"].flat().includes("string");
  if (typeof given === "string" && !wantsText && orNothing(() => JSON.parse(given)) !== undefined) {
    return "send the JSON value itself, not a string that contains it";
  }
}

function isBlank(value: Json | undefined): boolean {
  return value === null || value === "";
}
