/**
 * Hints for the slips that models make in arguments. A bare constraint such as "must have type
 * string" invites a model to invent a string where it should send nothing.
 *
 * @module
 */
import type { Json, JsonObject } from "../protocol/types/mod.ts";
import type { Violation } from "../protocol/validate.ts";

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
  if (typeof given === "string" && isEncoded(given, outline)) {
    return "send the JSON value itself, not a string that contains it";
  }
  return undefined;
}

function isBlank(value: Json | undefined): boolean {
  return value === null || value === "";
}

function isEncoded(text: string, outline: Outline | undefined): boolean {
  if (outline?.type === undefined || [outline.type].flat().includes("string")) return false;
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}
