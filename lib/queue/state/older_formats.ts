/**
 * Replays an older line to exactly the state that its own release computed, since every checkpoint
 * binds a digest of the state. The format's frozen schema decides what is stored, so a rule can fill
 * in a newer field, counter or table without asking which format it runs under.
 *
 * @module
 */
import format4 from "../../../schemas/format4/shard.json" with { type: "json" };
import format5 from "../../../schemas/format5/shard.json" with { type: "json" };
import { sameJson } from "../../protocol/canonical.ts";
import { RepriseError } from "../../protocol/errors.ts";
import type { Format } from "../../protocol/types/mod.ts";
import { Layer } from "./layer.ts";

/** The keywords that tell what a shape has. Bounds are left to the schemas of the operations. */
interface Schema {
  $ref?: string;
  anyOf?: Schema[];
  oneOf?: Schema[];
  type?: string;
  const?: unknown;
  enum?: unknown[];
  items?: Schema;
  properties?: Fields;
  additionalProperties?: Schema | false;
  definitions?: Record<string, Schema>;
}

type Fields = Record<string, Schema | undefined>;

/** Stands for a value that no removal of fields would fit, such as a newer cause or phase. */
const NO_FIT = Symbol("no fit");

/** What a shard may hold, for every format but the newest. */
const FROZEN: Partial<Record<Format, Schema>> = { 4: format4 as Schema, 5: format5 as Schema };

/** Runs `change`, and stores of what it writes only what the format declares. */
export function writeInFormat(state: Layer, format: Format, change: (state: Layer) => void): void {
  if (FROZEN[format] === undefined) return change(state);
  const layer = new OlderLayer(state, format);
  change(layer);
  state.absorb(layer);
}

class OlderLayer extends Layer {
  constructor(base: Layer, readonly format: Format) {
    super(base);
  }

  override set(key: string, value: unknown): void {
    if (value === undefined || value === null) return super.set(key, value);
    const [table] = key.split(" ", 1) as [string];
    const shard = FROZEN[this.format]!;
    const schema = shard.properties![table];
    if (schema === undefined) return;
    const stored = narrow(shard, schema, value);
    if (stored === NO_FIT) {
      const message = `Format ${this.format} has no such ${table} record`;
      throw new RepriseError("operation_invalid", message);
    }
    // A checkpoint rewrites each shard that was written to, even with the same value. So a write
    // that changes only newer fields must not happen at all.
    if (stored === value || !sameJson(stored, this.get(key))) super.set(key, stored);
  }
}

/** The value without the fields that the schema lacks. It is the same object if there are none. */
function narrow(root: Schema, schema: Schema, value: unknown): unknown {
  if (schema.$ref !== undefined) {
    const name = decodeURIComponent(schema.$ref.slice("#/definitions/".length));
    return name === "Json" ? value : narrow(root, root.definitions![name]!, value);
  }
  const branches = schema.anyOf ?? schema.oneOf;
  if (branches !== undefined) {
    for (const branch of branches) {
      const narrowed = narrow(root, branch, value);
      if (narrowed !== NO_FIT) return narrowed;
    }
    return NO_FIT;
  }
  if (!isOfKind(schema, value)) return NO_FIT;
  if (Array.isArray(value)) {
    const items = value.map((item) => narrow(root, schema.items!, item));
    if (items.includes(NO_FIT)) return NO_FIT;
    return items.every((item, index) => item === value[index]) ? value : items;
  }
  return schema.type === "object" ? narrowFields(root, schema, value!) : value;
}

function narrowFields(root: Schema, schema: Schema, record: object): unknown {
  const { properties = {}, additionalProperties } = schema;
  let narrowed = record;
  for (const [name, value] of Object.entries(record)) {
    if (value === undefined) continue;
    const field = Object.hasOwn(properties, name) ? properties[name] : additionalProperties;
    const kept = field ? narrow(root, field, value) : undefined;
    if (kept === NO_FIT) return NO_FIT;
    if (kept !== value) narrowed = { ...narrowed, [name]: kept };
  }
  return narrowed;
}

function isOfKind(schema: Schema, value: unknown): boolean {
  if (schema.const !== undefined) return value === schema.const;
  if (schema.enum !== undefined) return schema.enum.includes(value);
  const type = Array.isArray(value) ? "array" : typeof value;
  return type === (schema.type === "integer" ? "number" : schema.type);
}
