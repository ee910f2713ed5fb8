import type { Name, Reason } from "../../protocol/types/mod.ts";

/** Why a pool granted nothing more. */
export interface Stop extends Reason {
  pool: Name;
  /** The worker that cannot run here, and whether it was needed only for a landing. */
  worker?: Name;
  landing?: true;
}

/** The reasons that lie with the queue, the pool or the request, and not with any Work. */
const STOPS = {
  grants_paused: "grants are paused; `reprise resume` lifts that",
  nothing_eligible: "no Work is eligible",
  claims_full: "the pool has as many open Claims as it may",
  dispatches_full: "the pool has as many dispatches as it may",
  landings_full: "the pool has as many landings as it may",
  queue_full: "live state has no room for one more activation",
  request_limit: "the request asked for no more",
};

export function stopFor(code: keyof typeof STOPS): Reason {
  return { code, message: STOPS[code] };
}
