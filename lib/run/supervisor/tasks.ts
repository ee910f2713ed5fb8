import type { Presence } from "../../host/presence.ts";
import type { Clock } from "../../protocol/clock.ts";
import type { Launcher } from "../launchers/port.ts";
import type { Runtime } from "../runtime.ts";

/** What the parts of a supervisor share. */
export interface Supervision {
  runtime: Runtime;
  presence: Presence;
  tasks: Tasks;
  /** Reads the workers anew, and returns the same array while nothing has changed. */
  launchers(): Launcher[];
  /** Aborts when the run begins to end. */
  signal: AbortSignal;
}

/** The things that a supervisor has under way, each under a key, and its means to wait for them. */
export class Tasks {
  /** What the first task to fail threw. */
  failure: { error: unknown } | undefined;
  /** Whether anything has happened since the last {@link sleep} began. */
  woken = false;
  readonly #running = new Map<string, Promise<void>>();
  readonly #lastDue = new Map<string, number>();
  #sleeping: AbortController | undefined;

  /** An error that `forgive` accepts ends its task, and is not a {@link failure}. */
  constructor(readonly clock: Clock, readonly forgive: (error: unknown) => boolean = () => false) {}

  get size(): number {
    return this.#running.size;
  }

  has(key: string): boolean {
    return this.#running.has(key);
  }

  /** Starts a task, unless one with the key is under way. Its end wakes the supervisor. */
  start(key: string, task: () => Promise<void>): void {
    if (this.#running.has(key)) return;
    const done = Promise.try(task).catch((error) => {
      if (!this.forgive(error)) this.failure ??= { error };
    }).then(() => {
      this.#running.delete(key);
      this.wake();
    });
    this.#running.set(key, done);
  }

  /** True the first time that it is asked of a key, and then once in each interval. */
  isDue(key: string, intervalMs: number): boolean {
    const now = this.clock.elapsed();
    if (now - (this.#lastDue.get(key) ?? -Infinity) < intervalMs) return false;
    this.#lastDue.set(key, now);
    return true;
  }

  wake(): void {
    this.woken = true;
    this.#sleeping?.abort(null);
  }

  /** Waits that long, or until something has happened. */
  async sleep(ms: number): Promise<void> {
    if (!this.woken) {
      this.#sleeping = new AbortController();
      await this.clock.sleep(ms, this.#sleeping.signal);
      this.#sleeping = undefined;
    }
    this.woken = false;
  }

  /** Waits for every task, and then throws the {@link failure} if there is one. */
  async finish(): Promise<void> {
    while (this.#running.size > 0) await Promise.all(this.#running.values());
    if (this.failure !== undefined) throw this.failure.error;
  }
}
