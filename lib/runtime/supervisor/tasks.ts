import type { Clock } from "../../protocol/clock.ts";

/** The things that a supervisor has under way, each under a key, and its means to wait for them. */
export class Tasks {
  /** What the first task to fail threw. */
  failure: { error: unknown } | undefined;
  readonly #running = new Map<string, Promise<void>>();
  readonly #clock: Clock;
  #woken = false;
  #sleeping: AbortController | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** How many are under way. */
  get size(): number {
    return this.#running.size;
  }

  /** Whether anything has happened since the last {@link sleep} began. */
  get woken(): boolean {
    return this.#woken;
  }

  has(key: string): boolean {
    return this.#running.has(key);
  }

  /** Starts a task, unless one with the key is under way. Its end wakes the supervisor. */
  start(key: string, task: () => Promise<void>): void {
    if (this.#running.has(key)) return;
    const done = Promise.try(task).catch((error) => void (this.failure ??= { error })).then(() => {
      this.#running.delete(key);
      this.wake();
    });
    this.#running.set(key, done);
  }

  wake(): void {
    this.#woken = true;
    this.#sleeping?.abort(null);
  }

  /** Waits that long, or until something has happened. */
  async sleep(ms: number): Promise<void> {
    if (!this.#woken) {
      this.#sleeping = new AbortController();
      await this.#clock.sleep(ms, this.#sleeping.signal);
      this.#sleeping = undefined;
    }
    this.#woken = false;
  }

  /** Waits for every task. */
  async finish(): Promise<void> {
    while (this.#running.size > 0) await Promise.all(this.#running.values());
  }
}
