/** Why a worker or the whole queue starts no agents. @module */
import { dollars, grouped } from "../../protocol/text.ts";
import type { Reason, Timestamp } from "../../protocol/types/mod.ts";
import { isLasting } from "../lifecycle/hold.ts";
import { leftToday, nextDay, usedUp } from "../lifecycle/spending.ts";
import { isHeld } from "../scheduler/lanes.ts";
import type { State } from "../state/layer.ts";
import type { Hold, WorkerRecord } from "../state/records.ts";
import { queueOf } from "../state/tables.ts";

const PAUSES: Record<NonNullable<WorkerRecord["paused"]>, string> = {
  operator: "",
  engine_failures: " because its engine kept failing",
  bad_key: " because its key or login was refused",
  empty_account: " because its account is out of credit",
};

/** Why a worker starts no agents, if it is paused or held. */
export function whyStopped(record: WorkerRecord): Reason | undefined {
  const { worker, paused, pause_detail, hold } = record;
  const resume = `\`reprise resume --worker ${worker}\``;
  if (paused !== undefined) {
    const cause = PAUSES[paused] + quoted(pause_detail);
    return {
      code: "worker_paused",
      message: `worker ${worker} is paused${cause}; ${resume} lifts that`,
    };
  }
  if (hold === undefined || !isHeld(record)) return undefined;
  const rest = `${quoted(hold.detail)}; ${outlook(hold)}, and ${resume} ends the wait`;
  if (hold.cause === "outage") {
    const message = `worker ${worker} is paused${PAUSES.engine_failures}${rest}`;
    return { code: "worker_paused", message };
  }
  const since = isLasting(hold) ? ` for a day or more from ${hold.since}` : "";
  const message = `worker ${worker} is held${since} by a usage limit or a busy provider${rest}`;
  return { code: "worker_held", message };
}

/** Why nothing is granted for the rest of the day, if that is so. */
export function whyDayIsSpent(state: State, now: Timestamp): Reason | undefined {
  const spent = usedUp(leftToday(state, now));
  if (spent === undefined) return undefined;
  const { tokens_per_day, cost_per_day } = queueOf(state).policy.limits;
  const limit = spent === "tokens" ? `${grouped(tokens_per_day!)} tokens` : dollars(cost_per_day!);
  return {
    code: "daily_limit",
    message: `the daily limit of ${limit} is reached, so no agent starts until ${nextDay(now)}; ` +
      "to go on now, raise policy.limits and run `reprise policy --apply`",
  };
}

function outlook({ stated, until, probe }: Hold): string {
  if (probe !== undefined) return "one Work is trying again now";
  return stated ? `it goes on at ${until}` : `one Work tries again at ${until}`;
}

function quoted(detail: string | undefined): string {
  return detail ? ` (${JSON.stringify(detail)})` : "";
}
