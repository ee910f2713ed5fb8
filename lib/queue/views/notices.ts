/**
 * Notices are read off the state before and after a change, and no rule or command sends one. So a
 * new reason to park Work or to pause a worker is noticed as soon as `blockers.ts` has words for it.
 *
 * @module
 */
import type { Notice } from "../../protocol/notice.ts";
import { commandLine, plainText, shellWord } from "../../protocol/text.ts";
import type { Reason, Timestamp } from "../../protocol/types/mod.ts";
import {
  isLasting,
  whyDayIsSpent,
  whyTargetIsRed,
  whyWorkerIsStopped,
  whyWorkIsPaused,
} from "../blockers.ts";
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
    ...ofDay(step),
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
  const reason = whyWorkIsPaused(work);
  const message = `${nameOf(work)} is ${reason.message}`;
  const next = `reprise resume --work=${shellWord(work.id)}`;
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
  const next = commandLine("answer", gate_id, gate.default ?? options[0] ?? "ANSWER");
  return [{ type: "gate", at, ...aboutWork(work), gate_id, question, options, message, next }];
}

/** A hold is told of when it starts, and as a pause when it looks like an outage or lasts a day. */
function ofWorker({ before, at }: Step, record: WorkerRecord): Notice[] {
  const { worker, paused, hold } = record;
  const reason = whyWorkerIsStopped(record);
  const earlier = tables.workers.get(before, worker);
  if (reason === undefined || earlier !== undefined && stopOf(earlier) === stopOf(record)) {
    return [];
  }
  const isBrief = paused === undefined && hold?.cause === "usage_limit" && !isLasting(hold);
  const next = `reprise resume --worker ${worker}`;
  return [{ type: isBrief ? "held" : "paused", at, worker, reason, message: reason.message, next }];
}

/** It differs whenever there is news. A probe that fails is none, and a new stated reset is. */
function stopOf({ paused, hold }: WorkerRecord): string | undefined {
  if (paused !== undefined || hold === undefined) return paused;
  return [hold.cause, hold.since, isLasting(hold), hold.stated && !isLasting(hold) && hold.until]
    .join();
}

/** A target is told of once, however much Work waits for it and however many commits it takes to mend. */
function ofRedTarget({ before, after, at }: Step, red: records.RedTarget): Notice[] {
  const { branch, claim_id, output } = red;
  if (tables.redTargets.get(before, branch) !== undefined) return [];
  const reason = whyTargetIsRed(red);
  const next = commandLine("show", tables.workOfClaim(after, claim_id).id);
  return [{ type: "paused", at, reason, message: reason.message, output, next }];
}

function ofDay({ before, after, at }: Step): Notice[] {
  const reason = whyDayIsSpent(after, at);
  if (reason === undefined || whyDayIsSpent(before, at) !== undefined) return [];
  return [{ type: "paused", at, reason, message: reason.message, next: "reprise stats" }];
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
  const scopes = [
    ["grants", stopFor("grants_paused"), "reprise resume"],
    ["admission", ADMISSION_PAUSED, "reprise resume --admission"],
  ] as const;
  return scopes.filter(([scope]) =>
    tables.queue.get(after)?.paused[scope] && !tables.queue.get(before)?.paused[scope]
  ).map(([, reason, next]) => ({ type: "paused", at, reason, message: reason.message, next }));
}

function aboutWork(
  { id, worker, last_claim }: WorkRecord,
): { work_id: string; worker: string; claim_id?: string } {
  return { work_id: id, worker, claim_id: last_claim };
}
