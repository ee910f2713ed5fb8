import type { StoredTables } from "../../protocol/stored/tables.ts";
import { type Layer, scan, type State } from "./layer.ts";

/** A number in a key is padded, so that key order is numeric order. */
type Part = string | number;

/** The leading parts of a key. */
type Prefix<K extends Part[]> = Partial<K>;

/** The entries of the state whose keys begin with one name, with their types. */
export interface Table<K extends Part[], V> {
  get(state: State, ...key: K): V | undefined;
  /** Undefined deletes the entry. */
  set(state: Layer, key: K, value: V | undefined): void;
  first(state: State, ...prefix: Prefix<K>): V | undefined;
  /** The values under a prefix, in key order. */
  values(state: State, ...prefix: Prefix<K>): Generator<V>;
  /** The values that a layer holds in place of its base's, in no order. */
  written(state: Layer): V[];
  clear(state: Layer): void;
}

/** The tables that the newest format declares with values of this type. */
type NameFor<V> = {
  [Name in keyof StoredTables]: [V] extends [StoredTables[Name]] ? Name : never;
}[keyof StoredTables];

const NUMBER_DIGITS = 12;

/** Declares a table. Only the last part of a key may contain a space, which is the separator. */
export function table<K extends Part[], V>(name: NameFor<V>): Table<K, V> {
  const join = (parts: readonly (Part | undefined)[]): string => {
    let key: string = name;
    for (const part of parts) {
      key += typeof part === "number"
        ? ` ${String(part).padStart(NUMBER_DIGITS, "0")}`
        : ` ${part}`;
    }
    return key;
  };
  // A rule reads a record several times and then writes it. Text that is used again is hashed once.
  let last = { part: undefined as Part | undefined, key: name as string };
  const keyOf = (parts: K): string => {
    if (parts.length !== 1) return join(parts);
    if (parts[0] !== last.part) last = { part: parts[0], key: join(parts) };
    return last.key;
  };
  // "!" is the character after the space.
  const range = (prefix: readonly (Part | undefined)[]): [string, string] => {
    const key = join(prefix);
    return [`${key} `, `${key}!`];
  };
  return {
    get: (state, ...key) => state.get(keyOf(key)) as V | undefined,
    set: (state, key, value) =>
      value === undefined ? state.delete(keyOf(key)) : state.set(keyOf(key), value),
    first: (state, ...prefix) => state.first(...range(prefix))?.[1] as V | undefined,
    *values(state, ...prefix) {
      for (const [, value] of scan(state, ...range(prefix))) yield value as V;
    },
    written(state) {
      const [start] = range([]);
      const values: V[] = [];
      for (const [key, value] of state.changes()) {
        if (value !== null && key.startsWith(start)) values.push(value as V);
      }
      return values;
    },
    clear(state): void {
      for (const [key] of scan(state, ...range([]))) state.delete(key);
    },
  };
}
