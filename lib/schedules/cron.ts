import { Cron, CronPattern } from "croner";

/** The instants that a cron expression names in a time zone, in milliseconds since the epoch. */
export interface Times {
  /** The first one after `afterMs`. An expression that names a year can run out. */
  next(afterMs: number): number | undefined;
  /** The last one that is after `afterMs` and no later than `untilMs`. */
  latest(afterMs: number, untilMs: number): number | undefined;
}

/** Reads a cron expression. What it throws says what is wrong with it. */
export function cronTimes(expression: string, timezone: string): Times {
  // `Cron` by itself would take a date for a single time.
  new CronPattern(expression.trim());
  const cron = new Cron(expression.trim(), { timezone });
  const next: Times["next"] = (afterMs) => cron.nextRun(new Date(afterMs))?.getTime();
  return {
    next,
    // Bisection costs the same after a year's absence as after a minute's. It only ever looks
    // forward, so it agrees with `next` where daylight saving time begins and ends.
    latest(afterMs, untilMs) {
      let found: number | undefined;
      let [fromMs, toMs] = [afterMs, untilMs];
      for (let probeMs = fromMs; fromMs < toMs; probeMs = Math.floor((fromMs + toMs) / 2)) {
        const timeMs = next(probeMs) ?? Infinity;
        if (timeMs <= untilMs) found = fromMs = timeMs;
        else toMs = probeMs;
      }
      return found;
    },
  };
}

/** Whether a name is that of a time zone. */
export function isTimeZone(name: string): boolean {
  try {
    new Intl.DateTimeFormat("en", { timeZone: name });
    return true;
  } catch {
    return false;
  }
}
