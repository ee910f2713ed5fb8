/**
 * Readings of what Work waits for outside the ledger: a subject, or a red target.
 *
 * A target is red while it fails a check with no Work's change in it. No agent starts for it then.
 * A landing is still tried once, since its merge may pass, and waits if it does not.
 *
 * Only a check can show that the target passes again. So when it has moved, or after a pause, one
 * landing that waits is let go as a probe. If that lands, all the other Work goes on.
 *
 * @module
 */
import { type Backoff, backoffMs, later } from "../../protocol/time.ts";
import type { CheckVerdict, GitOid, Timestamp } from "../../protocol/types/mod.ts";
import { nextStepOf, stageOf } from "../lifecycle/phases.ts";
import { subjectName, targetEdge } from "../lifecycle/waits.ts";
import { satisfyEdge, satisfyEdges, saveWork } from "../lifecycle/work.ts";
import { queuedPositions } from "../scheduler/lanes.ts";
import type { Layer, State } from "../state/layer.ts";
import type { ClaimRecord, RedTarget, WorkRecord } from "../state/records.ts";
import * as tables from "../state/tables.ts";
import type { Rule } from "./rule.ts";

/** A reading satisfies only the Work that waits at that moment. Later Work needs a fresh one. */
export const applyObservation: Rule<"Observation"> = ({ state }, op) => {
  const name = subjectName(op.subject);
  const watch = tables.watches.get(state, name);
  if (watch === undefined || watch.state === op.state) return "unchanged";
  if (op.state !== "ready") return tables.watches.set(state, [name], { ...watch, state: op.state });
  tables.watches.set(state, [name], undefined);
  satisfyEdges(state, name);
};

/** Several machines may watch one red target, and only the first to report has an effect. */
export const applyTargetRetry: Rule<"TargetRetry"> = (
  { state, stamp: { at } },
  { branch, tip },
) => {
  const red = tables.redTargets.get(state, branch);
  if (red === undefined || !isRetryDue(state, red, tip, at)) return "unchanged";
  const retries = tip === red.tip ? red.retries + 1 : 0;
  sendProbe(state, { ...red, tip, retries, retry_at: pauseAfter(retries, at) });
};

/** A target can recover without moving, as when a service that its tests need comes back. */
const RETRY_PAUSES: Backoff = { firstMs: 60_000, maxMs: 1_800_000 };

/** Records what a verdict says of the target of its Claim's Work. */
export function noteTargetFailure(
  state: Layer,
  { id: claim_id, position }: ClaimRecord,
  { name: check, target_fails: failure }: CheckVerdict,
  at: Timestamp,
): void {
  if (failure === undefined || failure.outdated) return;
  const { branch, commit: tip } = failure;
  const before = tables.redTargets.get(state, branch);
  const retries = before?.tip === tip ? before.retries : 0;
  const probe = before?.probe === position ? undefined : before?.probe;
  const next = { tip, retries, retry_at: pauseAfter(retries, at), probe };
  tables.redTargets.set(state, [branch], { ...failure, check, claim_id, ...next });
  if (before !== undefined) return;
  // Saving ready Work makes it wait, if it must.
  for (const queued of queuedPositions(state)) {
    const work = tables.workAt(state, queued);
    if (work.land === branch) saveWork(state, work);
  }
}

/** Whether a red target whose branch is at `tip` is to be tried again now. */
export function isRetryDue(
  state: State,
  red: RedTarget,
  tip: GitOid | undefined,
  now: Timestamp,
): boolean {
  if (red.probe !== undefined && stageOf(tables.workAt(state, red.probe)) === "active") {
    return false;
  }
  if (tip !== red.tip) return true;
  // With no landing to try, only a paid agent could tell whether the same commit passes now.
  return now >= red.retry_at && (red.probe !== undefined || nextProbe(state, red) !== undefined);
}

/** Lets one landing go. With none to try, the agents go on, and their checks will tell. */
export function sendProbe(state: Layer, red: RedTarget): void {
  const probe = nextProbe(state, red);
  if (probe === undefined) return endWait(state, red);
  tables.redTargets.set(state, [red.branch], { ...red, probe });
  satisfyEdge(state, targetEdge(red.branch), probe);
}

/** A landing that has passed the check has made its target pass it too. */
export function noteLanded(state: Layer, { land, worker, position }: WorkRecord): void {
  const red = tables.redTargets.get(state, land!);
  if (red === undefined) return;
  const hasCheck = tables.workerByName(state, worker).checks?.some(({ name }) =>
    name === red.check
  );
  if (hasCheck || red.probe === position) endWait(state, red);
}

/** A probe that goes back to its agent, or is parked, leaves the question to the next one. */
export function noteNotLanded(state: Layer, { land, landing, phase, position }: WorkRecord): void {
  const red = tables.redTargets.get(state, land!);
  if (red?.probe === position && (!landing || phase.kind === "parked")) sendProbe(state, red);
}

function endWait(state: Layer, { branch }: RedTarget): void {
  tables.redTargets.set(state, [branch], undefined);
  satisfyEdges(state, targetEdge(branch));
}

function nextProbe(state: State, { branch }: RedTarget): number | undefined {
  return tables.dependents.values(state, targetEdge(branch)).find((position) => {
    const work = tables.workAt(state, position);
    const isHeldOnlyByTarget = work.phase.kind === "blocked" && work.unmet === 1 && !work.paused;
    return isHeldOnlyByTarget && nextStepOf(work) === "landing";
  });
}

function pauseAfter(retries: number, at: Timestamp): Timestamp {
  return later(at, backoffMs(RETRY_PAUSES, retries + 1));
}
