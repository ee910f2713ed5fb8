import type { StoredTables } from "../../protocol/stored/tables.ts";
import { type Layer, scan, type State } from "./layer.ts";

/** A number in a key is padded, so that key order is numeric order. */
type Part = string | number;

/** The entries of the state whose keys begin with one name, with their types. */
export interface Table<K extends Part[], V> {
  get(state: State, ...key: K): V | undefined;
  /** Undefined deletes the entry. */
  set(state: Layer, key: K, value: V | undefined): void;
  first(state: State, ...prefix: Partial<K>): V | undefined;
  /** The values under a prefix, in key order. */
  values(state: State, ...prefix: Partial<K>): Generator<V>;
  /** The values that a layer holds in place of its base's, in no order. */
  written(state: Layer): V[];
  clear(state: Layer): void;
}

const NUMBER_DIGITS = 12;

/** A round of runs touches each of its records a dozen times, and this many cover a round. */
const MAX_REMEMBERED_PLACES = 96;

/** A key or the start of one. Its text is kept, as it costs more to join and hash than to look up. */
class Place {
  inner: Map<Part | undefined, Place> | undefined;
  #range: [from: string, to: string] | undefined;

  constructor(readonly key: string) {}

  /** The keys that continue this one. "!" is the character after the space. */
  get range(): [from: string, to: string] {
    return this.#range ??= [[this.key, " "].join(""), [this.key, "!"].join("")];
  }
}

/**
 * Declares a table: the name under which the newest format has its values, and then its key. Only the
 * last part of a key may contain a space, which is the separator.
 */
export function table<Name extends keyof StoredTables>(
  name: Name,
): { by<K extends Part[]>(): Table<K, StoredTables[Name]> } {
  return { by: () => tableNamed(name) };
}

function tableNamed<K extends Part[], V>(name: string): Table<K, V> {
  let root = new Place(name);
  let places = 0;
  const placeOf = (parts: readonly (Part | undefined)[]): Place => {
    if (places > MAX_REMEMBERED_PLACES) [root, places] = [new Place(name), 0];
    let place = root;
    for (const part of parts) {
      const inner = place.inner ??= new Map();
      let next = inner.get(part);
      if (next === undefined) {
        const text = typeof part === "number" ? String(part).padStart(NUMBER_DIGITS, "0") : part;
        inner.set(part, next = new Place([place.key, String(text)].join(" ")));
        places++;
      }
      place = next;
    }
    return place;
  };
  return {
    get: (state, ...key) => state.get(placeOf(key).key) as V | undefined,
    set: (state, key, value) =>
      value === undefined ? state.delete(placeOf(key).key) : state.set(placeOf(key).key, value),
    first: (state, ...prefix) => state.first(...placeOf(prefix).range)?.[1] as V | undefined,
    *values(state, ...prefix) {
      for (const [, value] of scan(state, ...placeOf(prefix).range)) yield value as V;
    },
    written(state) {
      const [start] = placeOf([]).range;
      const values: V[] = [];
      for (const [key, value] of state.changes()) {
        if (value !== null && key.startsWith(start)) values.push(value as V);
      }
      return values;
    },
    clear(state): void {
      for (const [key] of scan(state, ...placeOf([]).range)) state.delete(key);
    },
  };
}
