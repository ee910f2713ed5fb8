/** A cache that forgets what was used longest ago, so that its weights add up to at most `capacity`. */
export class Recent<K, V> {
  readonly #entries = new Map<K, { value: V; weight: number }>();
  #total = 0;

  constructor(readonly capacity: number) {}

  get(key: K): V | undefined {
    const entry = this.#entries.get(key);
    if (entry !== undefined) this.set(key, entry.value, entry.weight);
    return entry?.value;
  }

  set(key: K, value: V, weight: number): V {
    this.delete(key);
    if (weight > this.capacity) return value;
    this.#entries.set(key, { value, weight });
    this.#total += weight;
    while (this.#total > this.capacity) this.delete(this.#entries.keys().next().value!);
    return value;
  }

  delete(key: K): void {
    this.#total -= this.#entries.get(key)?.weight ?? 0;
    this.#entries.delete(key);
  }
}
