/** Reads what a request says, and puts a failure into words. @module */
import { Buffer } from "node:buffer";
import { isRepriseError, messageOf, RepriseError } from "../../protocol/errors.ts";
import { parseJson } from "../../protocol/parse.ts";
import type { JsonObject } from "../../protocol/types/mod.ts";
import { assertSchema } from "../../protocol/validate.ts";

/** The longest task fits, with every character escaped. */
const MAX_BODY_BYTES = 2 ** 21;

type Filter = "state" | "lot" | "worker" | "pool" | "key" | "search";

/** The parameters of a request. One that is left out does not narrow the reply. */
export interface Query extends Partial<Record<"at" | "id" | "claim" | "path" | Filter, string>> {
  cursor?: number;
  offset?: number;
}

/** Reads the parameters. An empty one counts as absent, as it does in a form. */
export function readQuery({ url }: Request): Query {
  const given = new URL(url).searchParams;
  const whole = (name: string, form: RegExp, bound = ""): number | undefined => {
    const text = given.get(name);
    if (!text) return undefined;
    return form.test(text)
      ? +text
      : invalid(`The parameter ${name} must be a whole number${bound}`);
  };
  return {
    ...Object.fromEntries(given.keys().map((name) => [name, given.get(name) || undefined])),
    cursor: whole("cursor", /^[1-9]\d{0,11}$/, ", 1 or more"),
    offset: whole("offset", /^-?\d{1,12}$/),
  };
}

/** The parameter `id`, for a route that must have it. */
export function idIn({ id }: Query): string {
  return id ?? invalid("The parameter id is required");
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

/** An error as the routes give it. */
export interface Problem {
  code: string;
  message: string;
  hint?: string;
}

/** What to tell a person about anything that was thrown. */
export function problemOf(error: unknown): Problem {
  if (isRepriseError(error)) return { code: error.code, message: error.message, hint: error.hint };
  return { code: "internal", message: messageOf(error), hint: "this is a bug in Reprise" };
}
