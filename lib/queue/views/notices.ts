/**
 * Notices are read off the state before and after a change, and no rule or command sends one. So a
 * new reason to park Work or to pause a worker is noticed as soon as `blockers.ts` has words for it.
 *
 * @module
 */
import type { Notice } from "../../protocol/notice.ts";
import { commandLine, plainText } from "../../protocol/text.ts";
import type { Reason, Timestamp } from "../../protocol/types/mod.ts";
import * as blockers from "../blockers.ts";
import { isReplaceable } from "../lifecycle/lineage.ts";
import { nameOf } from "../lifecycle/phases.ts";
import { stopFor } from "../scheduler/stops.ts";
import type { Layer, State } from "../state/layer.ts";
import type * as records from "../state/records.ts";
import type { WorkerRecord, WorkRecord } from "../state/records.ts";
import * as tables from "../state/tables.ts";
import { reasonOf } from "./summary.ts";

/** One step of the ledger. `after` is a layer on `before`. */
export interface Step {
  before: State;
  after: Layer;
  at: Timestamp;
}

const ADMISSION_PAUSED: Reason = {
  code: "admission_paused",
  message: "admission is paused; `reprise resume --admission` lifts that",
};

/** What can stop the whole queue, and what to type then. */
const QUEUE_STOPS: [(state: State, at: Timestamp) => Reason | false | undefined, string][] = [
  [(state) => tables.queue.get(state)?.paused.grants && stopFor("grants_paused"), "reprise resume"],
  [
    (state) => tables.queue.get(state)?.paused.admission && ADMISSION_PAUSED,
    "reprise resume --admission",
  ],
  [blockers.whyDayIsSpent, "reprise stats"],
];

/** What a step brought about. It costs no more than reading what the step wrote. */
export function noticesOf(step: Step): Notice[] {
  const { after } = step;
  return [
    ...tables.work.written(after).flatMap((work) => ofWork(step, work)),
    ...tables.work.written(after).flatMap((work) => ofPausedWork(step, work)),
    ...tables.gates.written(after).flatMap((gate) => ofGate(step, gate)),
    ...tables.workers.written(after).flatMap((worker) => ofWorker(step, worker)),
    ...tables.schedules.written(after).flatMap((schedule) => ofSchedule(step, schedule)),
    ...tables.redTargets.written(after).flatMap((red) => ofRedTarget(step, red)),
    ...ofQueue(step),
  ].map((notice) => ({ ...notice, message: plainText(notice.message) }));
}

function ofWork(step: Step, work: WorkRecord): Notice[] {
  if (work.landing && work.phase.kind === "blocked") return ofBlockedLanding(step, work);
  const { before, after, at } = step;
  const type = fateOf(work);
  if (type === undefined) return [];
  const earlier = tables.work.get(before, work.position);
  if (earlier !== undefined && fateOf(earlier) === type) return [];
  const { id } = work;
  const about = { at, ...aboutWork(work) };
  if (type === "done") {
    return [{ type, ...about, message: `${nameOf(work)} is done`, next: commandLine("show", id) }];
  }
  const reason = reasonOf(after, work, at)!;
  const message = `${nameOf(work)}: ${reason.message}`;
  const unpark = reason.code === "needs_approval" ? "approve" : "extend";
  const remedy = type === "parked" ? unpark : isReplaceable(after, work) ? "retry" : "show";
  return [{ type, ...about, reason, message, next: commandLine(remedy, id) }];
}

function ofPausedWork({ before, at }: Step, work: WorkRecord): Notice[] {
  if (!work.paused || tables.work.get(before, work.position)?.paused) return [];
  const reason = blockers.whyWorkIsPaused(work);
  const message = `${nameOf(work)} is ${reason.message}`;
  const next = blockers.resumeWork(work);
  return [{ type: "paused", at, ...aboutWork(work), reason, message, next }];
}

/** A target that is checked out stays so until a person leaves it. */
function ofBlockedLanding({ before, after, at }: Step, work: WorkRecord): Notice[] {
  const reason = reasonOf(after, work, at)!;
  const isNews = tables.work.get(before, work.position)?.phase.kind !== "blocked";
  if (!isNews || reason.code !== "branch_checked_out") return [];
  const message = `${nameOf(work)}: ${reason.message}`;
  return [{ type: "parked", at, ...aboutWork(work), reason, message, next: "git switch --detach" }];
}

/** Work that someone cancelled or replaced on purpose has not failed. */
function fateOf({ phase }: WorkRecord): "done" | "failed" | "parked" | undefined {
  const { kind } = phase;
  if (kind === "done" || kind === "failed" || kind === "parked") return kind;
  if (kind === "cancelled" && !["operator", "superseded"].includes(phase.cause)) return "failed";
}

/** A gate's record is written again only when it closes. */
function ofGate({ after, at }: Step, gate: records.GateRecord): Notice[] {
  if (gate.closed !== undefined) return [];
  const { id: gate_id, question, options } = gate;
  const work = tables.workAt(after, gate.position);
  const choices = options.length === 0 ? "" : ` (${options.join(", ")})`;
  const message = `${nameOf(work)} asks: ${question}${choices}`;
  const next = blockers.answerGate(gate);
  return [{ type: "gate", at, ...aboutWork(work), gate_id, question, options, message, next }];
}

/** A hold is told of when it starts, and as a pause when it looks like an outage or lasts a day. */
function ofWorker({ before, at }: Step, record: WorkerRecord): Notice[] {
  const { worker, paused, hold } = record;
  const reason = blockers.whyWorkerIsStopped(record);
  const earlier = tables.workers.get(before, worker);
  if (reason === undefined || earlier !== undefined && stopOf(earlier) === stopOf(record)) {
    return [];
  }
  const isBrief = paused === undefined && hold?.cause === "usage_limit" &&
    !blockers.isLasting(hold);
  const next = blockers.resumeWorker(record);
  return [{ type: isBrief ? "held" : "paused", at, worker, reason, message: reason.message, next }];
}

/** It differs whenever there is news. A probe that fails is none, and a new stated reset is. */
function stopOf({ paused, hold }: WorkerRecord): string | undefined {
  if (paused !== undefined || hold === undefined) return paused;
  const isLasting = blockers.isLasting(hold);
  return [hold.cause, hold.since, isLasting, hold.stated && !isLasting && hold.until].join();
}

/** A target is told of once, however much Work waits for it and however many commits it takes to mend. */
function ofRedTarget({ before, after, at }: Step, red: records.RedTarget): Notice[] {
  const { branch, claim_id, output } = red;
  if (tables.redTargets.get(before, branch) !== undefined) return [];
  const reason = blockers.whyTargetIsRed(red);
  const next = commandLine("show", tables.workOfClaim(after, claim_id).id);
  return [{ type: "paused", at, reason, message: reason.message, output, next }];
}

function ofSchedule(
  { after, at }: Step,
  { name, time, work_id }: records.ScheduleRecord,
): Notice[] {
  if (work_id === undefined) return [];
  const work = tables.workById(after, work_id);
  const message = `schedule ${name} submitted ${nameOf(work)}`;
  const next = commandLine("show", work_id);
  return [{ type: "fired", at, ...aboutWork(work), schedule: name, time, message, next }];
}

function ofQueue({ before, after, at }: Step): Notice[] {
  return QUEUE_STOPS.flatMap(([why, next]) => {
    const reason = why(after, at);
    if (!reason || why(before, at)) return [];
    return { type: "paused", at, reason, message: reason.message, next };
  });
}

function aboutWork(
  { id, worker, last_claim }: WorkRecord,
): { work_id: string; worker: string; claim_id?: string } {
  return { work_id: id, worker, claim_id: last_claim };
}
