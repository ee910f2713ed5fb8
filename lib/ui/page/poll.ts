/** Asks the server every second how the queue stands, and knows when the answer is old. @module */
import { useEffect, useState } from "preact/hooks";
import type { Problem } from "../failure.ts";
import type { Overview } from "../views/overview.ts";
import { problemOf, reader } from "./api.ts";

/** The last that the server said. */
export interface Poll {
  overview?: Overview;
  /** Why there is nothing newer. */
  failure?: Problem;
}

const POLL_MS = 1_000;
/** A suspended server fails no request. It only stays silent. */
const SILENCE_MS = 3_000;
const SILENT: Problem = { code: "server_silent", message: "The server is slow to answer" };

let wake = (): void => {};

/** Polls at once, so that an action's effect shows without a wait. */
export function pollNow(): void {
  wake();
}

/** Follows the queue, as it is now or as it was at a queue commit. */
export function usePoll(at: string | undefined): Poll {
  const [poll, setPoll] = useState<Poll>({});
  useEffect(() => {
    const visit = new AbortController();
    follow(at, visit.signal, (change) => {
      if (!visit.signal.aborted) setPoll((before) => ({ ...before, ...change }));
    });
    return () => visit.abort();
  }, [at]);
  return poll;
}

async function follow(
  at: string | undefined,
  signal: AbortSignal,
  report: (change: Poll) => void,
): Promise<void> {
  const get = reader(at, signal);
  while (!signal.aborted) {
    const silence = setTimeout(() => report({ failure: SILENT }), SILENCE_MS);
    await get("queue").then(
      (overview) => report({ overview, failure: undefined }),
      (error) => report({ failure: problemOf(error) }),
    );
    clearTimeout(silence);
    if (!signal.aborted) await pause();
  }
}

/** Frames stop while the tab is hidden, and so does the polling. */
function pause(): Promise<unknown> {
  const { promise, resolve } = Promise.withResolvers<unknown>();
  wake = () => resolve(undefined);
  setTimeout(() => requestAnimationFrame(resolve), POLL_MS);
  return promise;
}
