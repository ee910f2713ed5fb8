import { DELIVERY_WINDOW_MS } from "../../protocol/limits.ts";
import { commandLine, dollars, grouped, shellWord } from "../../protocol/text.ts";
import { later } from "../../protocol/time.ts";
import type { Reason, Timestamp } from "../../protocol/types/mod.ts";
import { isBadLuck } from "../lifecycle/costs.ts";
import { subjectName, subjectsOf } from "../lifecycle/edges.ts";
import { openGateOf } from "../lifecycle/gate.ts";
import { setbackOf } from "../lifecycle/setback.ts";
import { parkingCause, stageOf, stateOf } from "../lifecycle/work.ts";
import { busyBranch, laneOf, obstacleOf } from "../scheduler/lanes.ts";
import { STOPS } from "../scheduler/stops.ts";
import type { State } from "../state/layer.ts";
import type { Phase, WorkRecord } from "../state/records.ts";
import * as tables from "../state/tables.ts";
import { whyDayIsSpent, whyStopped } from "./holds.ts";
import { whyLandingParked, whyTargetInUse } from "./landing.ts";

const quote = (text: string): string => JSON.stringify(text);

/** What the Work waits for, or why it ended badly. Work that is simply in line has no reason. */
export function reasonOf(state: State, work: WorkRecord, now: Timestamp): Reason | undefined {
  const { phase } = work;
  if (work.superseded_by !== undefined) {
    return { code: "superseded", message: `replaced by ${quote(work.superseded_by)}` };
  }
  if (isHeldByPause(state, work)) return whyWorkPaused(work);
  if ("until" in phase && phase.until !== undefined && phase.until <= now) {
    if (work.unmet > 0) return whyBlocked(state, work);
    const cause = parkingCause(work);
    return cause === undefined
      ? whyNotEligible(state, work, now)
      : whyParked(state, work, { kind: "parked", cause });
  }
  switch (phase.kind) {
    case "ready":
      return whyNotEligible(state, work, now);
    case "blocked":
      return whyBlocked(state, work);
    case "backoff":
      return whyPausing(state, work, phase);
    case "waiting":
      return whyWaiting(state, phase, now);
    case "suspended":
      return whySuspended(state, work, phase, now);
    case "parked":
      return whyParked(state, work, phase);
    case "delivering":
      return whyUnsettled(state, work, now);
    case "failed":
    case "cancelled":
      return whyEnded(state, work, phase);
    default:
      return undefined;
  }
}

/** What needs a person in any case, an open gate or parking, is named ahead of a pause. */
function isHeldByPause(state: State, work: WorkRecord): boolean {
  const { paused, phase, position } = work;
  if (!paused || phase.kind === "parked" || openGateOf(state, position) !== undefined) return false;
  return stageOf(work) === "idle" || phase.kind === "suspended";
}

/** Why Work that is paused is so. */
export function whyWorkPaused({ id }: WorkRecord): Reason {
  const message = `paused; \`reprise resume --work=${shellWord(id)}\` lifts that`;
  return { code: "work_paused", message };
}

function whyNotEligible(state: State, work: WorkRecord, now: Timestamp): Reason | undefined {
  const lane = laneOf(work);
  const code = obstacleOf(state, lane);
  if (code === undefined) {
    if (tables.queueOf(state).paused.grants) return STOPS.grants_paused();
    return work.landing ? undefined : whyDayIsSpent(state, now);
  }
  if (code === "worker_paused" || code === "worker_held") {
    return whyStopped(tables.workerByName(state, work.worker));
  }
  const messages = {
    worker_incompatible: () =>
      `worker ${work.worker} has another contract now; ` +
      `\`${commandLine("retry", work.id)}\` adopts it`,
    branch_busy: () => {
      const branch = busyBranch(state, lane)!;
      const holder = tables.workAt(state, tables.holders.get(state, branch)!);
      return `Work ${quote(holder.id)} holds ${branch}`;
    },
  };
  return { code, message: messages[code]() };
}

function whyBlocked(state: State, work: WorkRecord): Reason {
  const definition = tables.definitionOf(state, work).work;
  const predecessors = definition.after.filter((edge) => typeof edge === "string")
    .map((edge) => tables.currentWork(state, edge)).filter(({ phase }) => phase.kind !== "done");
  const watches = subjectsOf({ ...definition, land: work.land }).map(subjectName)
    .filter((name) => tables.dependents.get(state, name, work.position) !== undefined)
    .map((name) => tables.watches.get(state, name)!);
  if (watches[0]?.subject.kind === "branch") {
    if (watches[0].subject.name === work.land) return whyTargetInUse(work);
    const message = `the branch ${definition.branch} is checked out; switch away from it to go on`;
    return { code: "branch_checked_out", message };
  }
  const names = [
    ...predecessors.map((other) => `${quote(other.id)} (${stateOf(other)})`),
    ...watches.map((watch) => `${subjectName(watch.subject)} (${watch.state})`),
  ];
  const failed = predecessors.some((other) => stageOf(other) === "ended") ||
    watches.some((watch) => watch.state === "failed");
  return {
    code: failed ? "edge_failed" : "edge_pending",
    message: `waits for ${names.join(", ")}`,
  };
}

function whySuspended(
  state: State,
  work: WorkRecord,
  phase: Phase & { kind: "suspended" },
  now: Timestamp,
): Reason {
  const isAsking = phase.gate_id !== undefined && !tables.gateById(state, phase.gate_id).closed;
  const stop = whyStopped(tables.workerByName(state, work.worker)) ?? whyDayIsSpent(state, now);
  if (stop !== undefined && !isAsking) return stop;
  if (phase.gate_id !== undefined) return whyWaiting(state, phase, now);
  return { code: "resumable", message: "its agent waited for its model; the next run resumes it" };
}

function whyWaiting(
  state: State,
  phase: Phase & { kind: "waiting" | "suspended" },
  now: Timestamp,
): Reason {
  if (phase.gate_id !== undefined) {
    const { id, question, deadline, closed } = tables.gateById(state, phase.gate_id);
    if (closed === undefined && deadline !== undefined && deadline <= now) {
      return { code: "gate", message: `gate ${id} timed out at ${deadline}; the next run goes on` };
    }
    const oneLine = question.replace(/\s+/g, " ");
    return closed === undefined
      ? { code: "gate", message: `waits for an answer to gate ${id}: ${quote(oneLine)}` }
      : {
        code: "gate_answered",
        message: `gate ${id} has closed; the next run resumes the worker`,
      };
  }
  const { signal, until } = phase as Phase & { kind: "waiting" };
  if (signal === undefined) return { code: "timer", message: `waits until ${until}` };
  return {
    code: "signal",
    message: `waits for the signal ${signal}${until ? ` until ${until}` : ""}`,
  };
}

function whyPausing(
  state: State,
  work: WorkRecord,
  { until, cause }: Phase & { kind: "backoff" },
): Reason {
  const again = `tries again at ${until}`;
  return isBadLuck(cause)
    ? { code: "bad_luck", message: `${again}, with no attempt spent: ${lastTrouble(state, work)}` }
    : { code: "backoff", message: `${again}, after ${cause}` };
}

/** A delivery is simply under way, until it has outlasted its time. */
function whyUnsettled(state: State, work: WorkRecord, now: Timestamp): Reason | undefined {
  const { at } = tables.claimById(state, work.last_claim!).completion!;
  if (now <= later(at, DELIVERY_WINDOW_MS)) return undefined;
  const message = `its delivery of ${at} has not been read back yet; \`reprise run\` keeps trying`;
  return { code: "readback_pending", message };
}

function lastTrouble(state: State, { last_claim }: WorkRecord): string {
  const { cause, detail } = setbackOf(tables.claimById(state, last_claim!))!;
  return detail ?? cause;
}

function whyParked(state: State, work: WorkRecord, { cause }: Phase & { kind: "parked" }): Reason {
  if (cause === "landing") return whyLandingParked(state, work);
  const next = `\`${commandLine("extend", work.id)}\` lets it go on`;
  if (cause === "bad_luck") {
    const message = `parked after a fault that did not pass: ${lastTrouble(state, work)}; ${next}`;
    return { code: "lasting_bad_luck", message };
  }
  if (cause === "tokens" || cause === "cost") {
    const budget = cause === "cost"
      ? dollars(work.max_cost!)
      : `${grouped(work.max_tokens!)} tokens`;
    return {
      code: "budget_spent",
      message: `parked with its budget of ${budget} used up; ${next}`,
    };
  }
  return cause === "budget"
    ? { code: "budget_spent", message: `parked with its budget of ${work.budget} used up; ${next}` }
    : {
      code: "no_progress",
      message: `parked after ${work.idle_yields} yields that changed nothing; ${next}`,
    };
}

function whyEnded(
  state: State,
  work: WorkRecord,
  phase: Phase & { kind: "failed" | "cancelled" },
): Reason {
  const last = work.last_claim === undefined ? undefined : tables.claimById(state, work.last_claim);
  if (last?.settlement?.kind === "failed" && phase.kind === "failed") {
    const { cause, detail } = last.settlement;
    const again = work.landing
      ? `; \`${commandLine("land", work.id)}\` with --into tries again`
      : "";
    return { code: "delivery_failed", message: `its delivery is ${cause}: ${detail}${again}` };
  }
  const { cause, detail } = phase as Phase & { kind: "cancelled" };
  const ending = last && setbackOf(last);
  const messages = {
    operator: detail ?? "cancelled on request",
    expired: `expired at ${work.expires_at}`,
    superseded: "replaced",
    attempts_exhausted: `ran out of attempts; the last ended with ${ending?.cause}` +
      (ending?.detail === undefined ? "" : `: ${ending.detail}`),
  };
  return { code: cause === "operator" ? "cancelled" : cause, message: messages[cause] };
}
