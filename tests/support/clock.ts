import { type Clock, systemClock } from "../../lib/protocol/clock.ts";

/** A clock whose date moves only when it is told to. Sleeping stays real, so that polling works. */
export function manualClock(start = "2027-01-01T00:00:00Z") {
  let now = Date.parse(start);
  let awake = 0;
  const clock: Clock = { ...systemClock, now: () => now, elapsed: () => awake + performance.now() };
  return {
    ...clock,
    /** Lets time pass. */
    advance(ms: number) {
      now += ms;
      awake += ms;
    },
    /** Lets time pass with the machine asleep. */
    suspend: (ms: number) => void (now += ms),
  };
}

export const MINUTE = 60_000;
export const DAY = 24 * 60 * MINUTE;
