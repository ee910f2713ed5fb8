const MAX_RUN_KEYS = 512;

/** The first index whose item is not `before`, in a list where all such items come first. */
function partitionPoint<T>(items: readonly T[], before: (item: T) => boolean): number {
  let low = 0;
  let high = items.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (before(items[middle]!)) low = middle + 1;
    else high = middle;
  }
  return low;
}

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
export class SortedKeys {
  readonly #runs: string[][] = [];

  /** Adds a key that is not in the set. */
  add(key: string): void {
    const index = Math.min(this.#runOf(key), this.#runs.length - 1);
    const run = this.#runs[index];
    if (run === undefined) return void this.#runs.push([key]);
    run.splice(countBelow(run, key), 0, key);
    if (run.length > MAX_RUN_KEYS) this.#runs.splice(index + 1, 0, run.splice(MAX_RUN_KEYS / 2));
  }

  /** Removes a key that is in the set. */
  delete(key: string): void {
    const index = this.#runOf(key);
    const run = this.#runs[index]!;
    run.splice(countBelow(run, key), 1);
    if (run.length === 0) this.#runs.splice(index, 1);
  }

  /** The least key that is not below `from`. */
  ceiling(from: string): string | undefined {
    const run = this.#runs[this.#runOf(from)];
    return run?.[countBelow(run, from)];
  }

  #runOf(key: string): number {
    return partitionPoint(this.#runs, (run) => run[run.length - 1]! < key);
  }
}
