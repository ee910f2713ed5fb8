/** Reads what a request says. @module */
import { Buffer } from "node:buffer";
import { RepriseError } from "../protocol/errors.ts";
import { parseJson } from "../protocol/parse.ts";
import type { JsonObject } from "../protocol/types/mod.ts";
import { assertSchema } from "../protocol/validate.ts";

/** The longest message fits, with every character escaped. */
const MAX_BODY_BYTES = 65_536;

/** A parameter. An empty one counts as absent, as it does in a form. */
export function optional(query: URLSearchParams, name: string): string | undefined {
  return query.get(name) || undefined;
}

/** A parameter that must be there. */
export function required(query: URLSearchParams, name: string): string {
  return optional(query, name) ?? invalid(`The parameter ${name} is required`);
}

/** A parameter that is a whole number from 1. */
export function positive(query: URLSearchParams, name: string): number | undefined {
  const text = optional(query, name);
  if (text === undefined) return undefined;
  if (/^[1-9]\d{0,11}$/.test(text)) return Number(text);
  return invalid(`The parameter ${name} must be a whole number, 1 or more`);
}

/** A parameter that is a whole number, of either sign. */
export function integer(query: URLSearchParams, name: string): number | undefined {
  const text = optional(query, name);
  if (text === undefined) return undefined;
  if (/^-?\d{1,12}$/.test(text)) return Number(text);
  return invalid(`The parameter ${name} must be a whole number`);
}

/** Refuses the request. */
export function invalid(message: string): never {
  throw new RepriseError("input_invalid", message);
}

/** Reads a JSON body, which must fit the schema. */
export async function readBody<Body>({ body }: Request, schema: JsonObject): Promise<Body> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of body ?? []) {
    if ((bytes += chunk.length) > MAX_BODY_BYTES) {
      throw new RepriseError("input_too_large", `The body is over ${MAX_BODY_BYTES} bytes`);
    }
    chunks.push(chunk);
  }
  const value: unknown = parseJson(new TextDecoder().decode(Buffer.concat(chunks)), "body");
  assertSchema(schema, value, "body", "input_invalid");
  return value as Body;
}
