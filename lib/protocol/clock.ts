import { setImmediate } from "node:timers/promises";

/** Time and chance, behind one port so that tests and the simulator can supply their own. */
export interface Clock {
  /** The wall clock, in milliseconds since the epoch. */
  now(): number;
  /** Milliseconds from any start. It never jumps, and stands still while the machine sleeps. */
  elapsed(): number;
  /** Resolves after the time has elapsed, or as soon as the signal aborts. It never rejects. */
  sleep(ms: number, signal?: AbortSignal): Promise<void>;
  /** A number in [0, 1). */
  random(): number;
  /** Text that no other call, in any process, returns. */
  nonce(): string;
}

/** Timers overflow at 2^31 milliseconds, and would then fire at once. */
const MAX_TIMER_MS = 2 ** 31 - 1;

/**
 * Nonces name requests, whose receipts are stored in the order of their names. Nonces that rise put
 * new receipts side by side, where random ones would have each checkpoint rewrite them all.
 */
const NONCE_PREFIX = Date.now().toString(16) + crypto.getRandomValues(new Uint8Array(6)).toHex();
let nonces = 0;

/** The machine's own clock. */
export const systemClock: Clock = {
  now: () => Date.now(),
  elapsed: () => performance.now(),
  sleep(ms, signal): Promise<void> {
    if (ms <= 0 || signal?.aborted) return setImmediate();
    return new Promise((resolve) => {
      const wake = (): void => {
        clearTimeout(timer);
        signal?.removeEventListener("abort", wake);
        resolve();
      };
      const timer = setTimeout(wake, Math.min(ms, MAX_TIMER_MS));
      signal?.addEventListener("abort", wake);
    });
  },
  random: () => Math.random(),
  nonce: () => NONCE_PREFIX + (nonces++).toString(16).padStart(5, "0"),
};
