/** How tasks of one process share its time. @module */

import { setImmediate } from "node:timers/promises";

const TURN_MS = 4;

/** Makes a function that starts each task once the one before it has ended, however that went. */
export function oneAtATime(): <T>(task: () => T | Promise<T>) => Promise<T> {
  let last: Promise<unknown> = Promise.resolve();
  return (task) => {
    const result = last.then(task);
    last = result.catch(() => {});
    return result;
  };
}

/** Gives the items, and lets other tasks run whenever making and using them has taken a while. */
export async function* takingTurns<T>(items: Iterable<T>): AsyncGenerator<T> {
  let since = performance.now();
  for (const item of items) {
    yield item;
    if (performance.now() - since < TURN_MS) continue;
    await setImmediate();
    since = performance.now();
  }
}
