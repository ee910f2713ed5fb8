/** A key and its value. Values are JSON, never null, and never changed in place. */
export type Entry = readonly [key: string, value: unknown];

/** The state of a queue: a map in key order, of which a request reads only what it touches. */
export interface State {
  get(key: string): unknown;
  /** The entry with the least key in `from <= key < to`. */
  first(from: string, to: string): Entry | undefined;
}

export const EMPTY_STATE: State = { get: () => undefined, first: () => undefined };

/** The entries in `from <= key < to`. The state may change between two steps. */
export function* scan(state: State, from = "", to = "\uffff"): Generator<Entry> {
  for (let entry = state.first(from, to); entry; entry = state.first(`${entry[0]}\0`, to)) {
    yield entry;
  }
}

/** A shorter run of deleted entries is cheaper to step over again than to remember. */
const MIN_SKIPPED_KEYS = 4;
const MAX_REMEMBERED_SKIPS = 64;

/** Changes on top of a state that stays as it is. */
export class Layer implements State {
  /** Null hides an entry of the base. */
  readonly #changes = new Map<string, unknown>();
  readonly #written = new SortedKeys();
  /**
   * Ranges in which every entry of the base is hidden, as start and end. Grants delete from the
   * front of an index, and each pick would otherwise step over all that went before it.
   */
  readonly #skips = new Map<string, string>();
  /** What each key that the innermost attempt has written was before it. */
  #undo: Map<string, unknown> | undefined;
  readonly #base: State;

  constructor(base: State, changes: Iterable<Entry> = []) {
    this.#base = base;
    for (const [key, value] of changes) this.#put(key, value);
  }

  get(key: string): unknown {
    const value = this.#changes.get(key);
    return value === undefined ? this.#base.get(key) : value ?? undefined;
  }

  first(from: string, to: string): Entry | undefined {
    const own = this.#written.ceiling(from);
    const end = own !== undefined && own < to ? own : to;
    return this.#firstInherited(from, end) ??
      (end === to ? undefined : [end, this.#changes.get(end)]);
  }

  set(key: string, value: unknown): void {
    if (this.#undo?.has(key) === false) this.#undo.set(key, this.#changes.get(key));
    this.#put(key, value);
  }

  delete(key: string): void {
    // Most index entries come and go within one layer, and so leave no trace in it.
    this.set(key, this.#base.get(key) === undefined ? undefined : null);
  }

  /** What differs from the base, in no order. A null value is a deletion. */
  changes(): Iterable<Entry> {
    return this.#changes;
  }

  /** Runs `change` and keeps its writes, unless it throws or `keep` rejects its result. */
  attempt<T>(change: () => T, keep: (result: T) => boolean = () => true): T {
    const outer = this.#undo;
    const undo = this.#undo = new Map<string, unknown>();
    let kept = false;
    try {
      const result = change();
      kept = keep(result);
      return result;
    } finally {
      this.#undo = outer;
      for (const [key, before] of kept && outer === undefined ? [] : undo) {
        if (!kept) this.#put(key, before);
        else if (outer?.has(key) === false) outer.set(key, before);
      }
    }
  }

  /** Takes over the changes of a layer that was built on this one, all or none. */
  absorb(upper: Layer): void {
    // Only a look at the base can fail, so those all come first.
    const unshadowed = new Set<string>();
    for (const [key, value] of upper.changes()) {
      if (value === null && this.#base.get(key) === undefined) unshadowed.add(key);
    }
    for (const [key, value] of upper.changes()) {
      this.set(key, unshadowed.has(key) ? undefined : value);
    }
  }

  #put(key: string, value: unknown): void {
    const wasWritten = (this.#changes.get(key) ?? null) !== null;
    const isWritten = (value ?? null) !== null;
    if (isWritten && !wasWritten) this.#written.add(key);
    if (wasWritten && !isWritten) this.#written.delete(key);
    if (value !== undefined) return void this.#changes.set(key, value);
    this.#changes.delete(key);
    for (const [from, to] of this.#skips) if (from <= key && key < to) this.#skips.set(from, key);
  }

  #firstInherited(from: string, to: string): Entry | undefined {
    const known = this.#skips.get(from);
    let start = known ?? from;
    let skipped = 0;
    let entry = this.#base.first(start, to);
    for (; entry !== undefined && this.#changes.has(entry[0]); skipped++) {
      start = `${entry[0]}\0`;
      entry = this.#base.first(start, to);
    }
    if (known === undefined && skipped < MIN_SKIPPED_KEYS) return entry;
    if (known === undefined && this.#skips.size === MAX_REMEMBERED_SKIPS) this.#skips.clear();
    this.#skips.set(from, start);
    return entry;
  }
}

const MAX_RUN_KEYS = 512;

/** How many of some sorted keys are less than `key`. Every look at the state comes here, so it makes no closure. */
export function countBelow(keys: readonly string[], key: string): number {
  let low = 0;
  let high = keys.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (keys[middle]! < key) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** A set of strings in order. It is kept in short runs so that an insertion moves little. */
class SortedKeys {
  readonly #runs: string[][] = [[]];
  /** The greatest key that each run may hold. The last has no such bound, and alone can be empty. */
  readonly #bounds: string[] = [];

  /** Adds a key that is not in the set. */
  add(key: string): void {
    const index = countBelow(this.#bounds, key);
    const run = this.#runs[index]!;
    run.splice(countBelow(run, key), 0, key);
    if (run.length <= MAX_RUN_KEYS) return;
    this.#runs.splice(index + 1, 0, run.splice(MAX_RUN_KEYS / 2));
    this.#bounds.splice(index, 0, run.at(-1)!);
  }

  /** Removes a key that is in the set. */
  delete(key: string): void {
    const index = countBelow(this.#bounds, key);
    const run = this.#runs[index]!;
    run.splice(countBelow(run, key), 1);
    if (run.length > 0 || index === this.#bounds.length) return;
    this.#runs.splice(index, 1);
    this.#bounds.splice(index, 1);
  }

  /** The least key that is not below `from`. */
  ceiling(from: string): string | undefined {
    const index = countBelow(this.#bounds, from);
    const run = this.#runs[index]!;
    return run[countBelow(run, from)] ?? this.#runs[index + 1]?.[0];
  }
}
