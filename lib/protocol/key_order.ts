/**
 * Puts the keys of a value in canonical order, so that `JSON.stringify` writes its RFC 8785 text.
 * That takes a third of the time of `canonicalize`, and every line and record is written so.
 *
 * @module
 */

/** Deeper than any record, so only a cycle gets here. */
const MAX_DEPTH_LEVELS = 128;
/** An insertion sort is the quickest for the few keys of a record. */
const MAX_INSERTED_KEYS = 32;

/** Stands for a value that only `canonicalize` can write, or refuse. */
export const IRREGULAR: unique symbol = Symbol("irregular");

/** A copy of plain JSON data in which each object has its keys in order, or else {@link IRREGULAR}. */
export function inKeyOrder(value: unknown, depth = 0): unknown {
  if (typeof value === "string") return value.isWellFormed() ? value : IRREGULAR;
  if (typeof value === "number") return Number.isFinite(value) ? value : IRREGULAR;
  if (typeof value !== "object" || value === null) return value;
  if (depth === MAX_DEPTH_LEVELS) return IRREGULAR;
  if (Array.isArray(value)) {
    const items = value.map((item) => inKeyOrder(item, depth + 1));
    return items.includes(IRREGULAR) ? IRREGULAR : items;
  }
  if (Object.getPrototypeOf(value) !== Object.prototype) return IRREGULAR;
  const copy: Record<string, unknown> = {};
  for (const key of sorted(Object.keys(value))) {
    const member = inKeyOrder((value as Record<string, unknown>)[key], depth + 1);
    if (member === IRREGULAR || !keepsItsPlace(key)) return IRREGULAR;
    if (member !== undefined) copy[key] = member;
  }
  return copy;
}

/** JavaScript lists a key such as "10" before all others, and takes `__proto__` for no key at all. */
function keepsItsPlace(key: string): boolean {
  const first = key.charAt(0);
  return !(first >= "0" && first <= "9") && key !== "__proto__" && key.isWellFormed();
}

function sorted(keys: string[]): string[] {
  if (keys.length > MAX_INSERTED_KEYS) return keys.sort();
  for (let next = 1; next < keys.length; next++) {
    const key = keys[next]!;
    let at = next;
    for (; at > 0 && keys[at - 1]! > key; at--) keys[at] = keys[at - 1]!;
    keys[at] = key;
  }
  return keys;
}
