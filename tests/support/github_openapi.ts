/** GitHub's own description of its REST API, as a router, a checker and a source of filler. @module */

import { createRequire } from "node:module";
import { Ajv } from "ajv";

// deno-lint-ignore no-explicit-any
export type Loose = any;

// The package's entry point would load every edition of the API, 400 MB in all.
const path = createRequire(import.meta.url).resolve(
  "@octokit/openapi/generated/api.github.com.json",
);
const api: Loose = JSON.parse(Deno.readTextFileSync(path));
const options = {
  strict: false,
  validateFormats: false,
  validateSchema: false,
  code: { optimize: false },
};
const exact = new Ajv(options);
const coercing = new Ajv({ ...options, coerceTypes: true });
const expanded = new WeakMap<object, Loose>();

function resolve(node: Loose): Loose {
  if (node?.$ref === undefined) return node;
  return resolve(node.$ref.split("/").slice(1).reduce((at: Loose, key: string) => at[key], api));
}

/** An OpenAPI 3.0 schema as plain JSON Schema. */
function expand(node: Loose): Loose {
  const source = resolve(node);
  if (typeof source !== "object") return source;
  if (expanded.has(source)) return expanded.get(source);
  const { nullable, example: _, discriminator: __, ...schema } = source;
  for (const key of ["items", "additionalProperties"]) schema[key] &&= expand(schema[key]);
  for (const key of ["allOf", "anyOf", "oneOf"]) schema[key] &&= schema[key].map(expand);
  schema.properties &&= Object.fromEntries(
    Object.entries(schema.properties).map(([name, property]) => [name, expand(property)]),
  );
  const result = nullable ? { anyOf: [{ type: "null" }, schema] } : schema;
  expanded.set(source, result);
  return result;
}

/** The value, with the simplest filler in every required property that it leaves out. */
function fill(schema: Loose, value?: Loose): Loose {
  if (value === null || schema === undefined) return value;
  if (schema.allOf) return schema.allOf.reduce((sum: Loose, part: Loose) => fill(part, sum), value);
  const choices = schema.anyOf ?? schema.oneOf;
  if (choices) return fill(value === undefined ? choices[0] : choices.at(-1), value);
  if (schema.type === "array") return (value ?? []).map((item: Loose) => fill(schema.items, item));
  if (schema.properties) {
    const names = new Set<string>([...schema.required ?? [], ...Object.keys(value ?? {})]);
    return Object.fromEntries(
      [...names].map((key) => [key, fill(schema.properties[key], value?.[key])]),
    );
  }
  const simplest: Loose = { string: "", integer: 0, number: 0, boolean: false, object: {} };
  return value ?? schema.enum?.[0] ?? simplest[schema.type] ?? null;
}

function faults(ajv: Ajv, schema: Loose, value: unknown, name: string): string[] {
  const check = ajv.compile(schema);
  return check(value) ? [] : [ajv.errorsText(check.errors, { dataVar: name })];
}

/** One operation of the API, such as `GET /repos/{owner}/{repo}`. */
export function operation(route: string) {
  const [method, template] = route.split(" ") as [string, string];
  const spec = api.paths[template]?.[method.toLowerCase()];
  if (spec === undefined) throw new Error(`GitHub has no operation ${route}`);
  const pattern = new RegExp(`^${method} ${template.replace(/\{(\w+)\}/g, "(?<$1>[^/]+)")}$`);
  const parameters: Loose[] = (spec.parameters ?? []).map(resolve);
  const jsonOf = (part: Loose) => expand(resolve(part)?.content?.["application/json"]?.schema);
  return {
    /** The path's parameters, if the request is for this operation. */
    match(line: string): Record<string, string> | undefined {
      const groups = line.match(pattern)?.groups;
      return groups &&
        Object.fromEntries(Object.entries(groups).map(([k, v]) => [k, decodeURIComponent(v)]));
    },
    /** What is wrong with a request. A name that GitHub would silently ignore counts too. */
    checkRequest(values: Record<string, string>, body: Loose): string[] {
      const found = Object.entries(values).flatMap(([name, value]) => {
        const schema = expand(parameters.find((parameter) => parameter.name === name)?.schema);
        if (schema === undefined) return [`${name} is not a parameter`];
        return faults(coercing, schema.oneOf ? schema.oneOf.at(-1) : schema, value, name);
      });
      const schema = jsonOf(spec.requestBody);
      if (schema === undefined) return body === undefined ? found : [...found, "a body was sent"];
      const unknown = Object.keys(body ?? {}).filter((key) =>
        schema.properties && !schema.properties[key]
      );
      return [
        ...found,
        ...unknown.map((key) => `body.${key} is unknown`),
        ...faults(exact, schema, body, "body"),
      ];
    },
    /** Completes a reply, and says what is wrong with it. */
    reply(status: number, partial: unknown): { body: unknown; faults: string[] } {
      // Any operation can fail, though few list every way in which it can.
      const failure = status >= 400 ? { $ref: "#/components/responses/forbidden" } : undefined;
      const response = spec.responses[status] ?? failure;
      if (response === undefined) return { body: partial, faults: [`${status} is not a reply`] };
      const schema = jsonOf(response);
      if (schema === undefined) return { body: undefined, faults: [] };
      const body = fill(schema, partial);
      return { body, faults: faults(exact, schema, body, "reply") };
    },
  };
}
