/** Where a Work stands, in a line: its state, and what it waits for or why it ended badly. @module */

import { DELIVERY_WINDOW_MS, DISPATCH_GRACE_MS } from "../../protocol/limits.ts";
import { taskOf, titleOf } from "../../protocol/task.ts";
import { commandLine } from "../../protocol/text.ts";
import { later } from "../../protocol/time.ts";
import type * as protocol from "../../protocol/types/mod.ts";
import type { Reason, Timestamp, WorkSummary } from "../../protocol/types/mod.ts";
import { NOTHING_SPENT } from "../../protocol/usage.ts";
import { type Blocker, blockers } from "../blockers.ts";
import { isOpen, setbackOf } from "../lifecycle/claim.ts";
import { landingsAhead } from "../lifecycle/landing.ts";
import { quote, stateOf } from "../lifecycle/phases.ts";
import type { State } from "../state/layer.ts";
import type { Phase, WorkRecord } from "../state/records.ts";
import * as tables from "../state/tables.ts";
import { failedLanding, lastAttemptOf, troubleOf } from "./claims.ts";

/** Which Work to list. Whatever is left out does not narrow the list. */
export interface WorkFilter {
  states?: protocol.WorkState[];
  worker?: string;
  pool?: string;
  key?: string;
  /** How many matches to pass over, and the most to return. */
  offset?: number;
  limit?: number;
}

/** A Work in a list, with what its runs have used. */
export interface ListedWork extends WorkSummary, protocol.Spending {
  /** What its running agent has been told is wrong. */
  mending?: string;
}

export function summaryOf(state: State, work: WorkRecord, now: Timestamp): WorkSummary {
  const task = titleIn(state, work);
  return { ...bareSummaryOf(state, work, now), ...task && { task } };
}

/** The first line of a Work's task, if it has one. */
export function titleIn(state: State, work: WorkRecord): string | undefined {
  const task = taskOf(tables.definitionOf(state, work).work.payload);
  return task && titleOf(task);
}

export function namedWork(state: State, work: WorkRecord): protocol.NamedWork {
  return { id: work.id, task: titleIn(state, work) };
}

/** A summary with nothing of the payload, which is as much as other Work's agents may list. */
export function bareSummaryOf(state: State, work: WorkRecord, now: Timestamp): WorkSummary {
  const { id, worker, pool, priority, key, activations } = work;
  const summary = { id, state: stateOf(work), worker, pool, priority, key, activations };
  const reason = reasonOf(state, work, now);
  return reason === undefined ? summary : { ...summary, reason };
}

/** The Work that matches a filter, in ledger order. */
export function listWork(state: State, filter: WorkFilter, now: Timestamp): ListedWork[] {
  const { offset = 0, limit = Infinity } = filter;
  return tables.work.values(state).filter((work) => matchesFilter(work, filter))
    .drop(offset).take(limit)
    .map((work) => ({
      ...summaryOf(state, work, now),
      ...work.spent ?? NOTHING_SPENT,
      mending: mendingOf(state, work),
    })).toArray();
}

export function matchesFilter(work: WorkRecord, filter: WorkFilter): boolean {
  return (filter.states?.includes(stateOf(work)) ?? true) &&
    (["worker", "pool", "key"] as const).every((name) =>
      (filter[name] ?? work[name]) === work[name]
    );
}

function mendingOf(state: State, work: WorkRecord): string | undefined {
  if (work.phase.kind !== "claimed" || work.landing) return undefined;
  const attempt = failedLanding(state, work) ??
    lastAttemptOf(state, tables.claimById(state, work.last_claim!));
  return attempt && faultToMend(attempt);
}

/** What went wrong in an attempt, if that is something in the agent's change. */
export function faultToMend({ cause, detail = cause }: protocol.LastAttempt): string | undefined {
  return ["check_failed", "merge_conflict", "output_refused"].includes(cause) ? detail : undefined;
}

/** What the Work waits for, or why it ended badly. Work that is simply in line has no reason. */
export function reasonOf(state: State, work: WorkRecord, now: Timestamp): Reason | undefined {
  const { phase } = work;
  if (work.superseded_by !== undefined) {
    return { code: "superseded", message: `replaced by ${quote(work.superseded_by)}` };
  }
  const [first] = blockers(state, work, now);
  if (first !== undefined) return { code: first.code, message: first.message };
  switch (phase.kind) {
    case "claimed":
      return work.landing && whereLandingStands(state, work);
    case "suspended":
      return phase.gate_id === undefined
        ? { code: "resumable", message: "its agent waited for its model; the next run resumes it" }
        : {
          code: "gate_answered",
          message: `gate ${phase.gate_id} has closed; the next run resumes the worker`,
        };
    case "delivering":
      return whyUnsettled(state, work, now);
    case "failed":
      return whyFailed(state, work);
    case "cancelled":
      return whyCancelled(state, work, phase);
  }
}

/** The field in which a reply lists a Work's blockers. It is absent if there are none. */
export function blockersField(
  state: State,
  work: WorkRecord,
  now: Timestamp,
): { blockers?: Blocker[] } {
  const found = blockers(state, work, now);
  return found.length === 0 ? {} : { blockers: found };
}

/** The ledger cannot tell a dead machine from a slow one, so it says what a person needs to tell. */
function whereLandingStands(state: State, work: WorkRecord): Reason | undefined {
  const [first = work.last_claim!] = landingsAhead(state, work.last_claim!);
  const claim = tables.claimById(state, first);
  const { id } = tables.workAt(state, claim.position);
  if (!isOpen(claim)) return undefined;
  const { run, granted, deadline } = tables.dispatchById(state, claim.dispatch_id);
  const who = id === work.id ? "it is" : `it waits behind ${quote(id)}, which is`;
  const where = run.kind === "local" ? `machine ${run.host}` : `workflow run ${run.run_id}`;
  const message = `${who} landing on ${work.land}, from ${where} since ${granted.at}; ` +
    `if that has died, another takes over at ${later(deadline, DISPATCH_GRACE_MS)}, ` +
    `or at once after \`${commandLine("retry", id)}\``;
  return { code: "landing", message };
}

/** A delivery is simply under way, until it has outlasted its time. */
function whyUnsettled(state: State, work: WorkRecord, now: Timestamp): Reason | undefined {
  const { at } = tables.claimById(state, work.last_claim!).completion!;
  if (now <= later(at, DELIVERY_WINDOW_MS)) return undefined;
  const message = `its delivery of ${at} has not been read back yet; \`reprise run\` keeps trying`;
  return { code: "readback_pending", message };
}

function whyFailed(state: State, { id, last_claim, landing }: WorkRecord): Reason {
  const { cause, detail } = troubleOf(tables.claimById(state, last_claim!))!;
  const again = landing ? `; \`${commandLine("land", id)}\` with --into tries again` : "";
  return { code: "delivery_failed", message: `its delivery is ${cause}: ${detail}${again}` };
}

function whyCancelled(
  state: State,
  work: WorkRecord,
  phase: Phase & { kind: "cancelled" },
): Reason {
  const { cause: code, detail = "cancelled on request" } = phase;
  if (code === "operator") return { code: "cancelled", message: detail };
  if (code === "expired") return { code, message: `expired at ${work.expires_at}` };
  if (code === "superseded") return { code, message: "replaced" };
  const last = setbackOf(tables.claimById(state, work.last_claim!));
  const why = last?.detail === undefined ? last?.cause : `${last.cause}: ${last.detail}`;
  return { code, message: `ran out of attempts; the last ended with ${why}` };
}
