import { DELIVERY_WINDOW_MS, DISPATCH_GRACE_MS } from "../../protocol/limits.ts";
import { commandLine } from "../../protocol/text.ts";
import { later } from "../../protocol/time.ts";
import type { Reason, Timestamp } from "../../protocol/types/mod.ts";
import { type Blocker, blockers } from "../blockers.ts";
import { isOpen, setbackOf } from "../lifecycle/claim.ts";
import { landingsAhead } from "../lifecycle/landing.ts";
import type { State } from "../state/layer.ts";
import type { Phase, WorkRecord } from "../state/records.ts";
import * as tables from "../state/tables.ts";

/** What the Work waits for, or why it ended badly. Work that is simply in line has no reason. */
export function reasonOf(state: State, work: WorkRecord, now: Timestamp): Reason | undefined {
  const { phase } = work;
  if (work.superseded_by !== undefined) {
    return { code: "superseded", message: `replaced by ${JSON.stringify(work.superseded_by)}` };
  }
  const [first] = blockers(state, work, now);
  if (first !== undefined) return { code: first.code, message: first.message };
  switch (phase.kind) {
    case "claimed":
      return work.landing && whereLandingStands(state, work);
    case "suspended":
      return whyStillSuspended(phase);
    case "delivering":
      return whyUnsettled(state, work, now);
    case "failed":
    case "cancelled":
      return whyEnded(state, work, phase);
    default:
      return undefined;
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
  const who = id === work.id ? "it is" : `it waits behind ${JSON.stringify(id)}, which is`;
  const where = run.kind === "local" ? `machine ${run.host}` : `workflow run ${run.run_id}`;
  const message = `${who} landing on ${work.land}, from ${where} since ${granted.at}; ` +
    `if that has died, another takes over at ${later(deadline, DISPATCH_GRACE_MS)}, ` +
    `or at once after \`${commandLine("retry", id)}\``;
  return { code: "landing", message };
}

function whyStillSuspended({ gate_id }: Phase & { kind: "suspended" }): Reason {
  return gate_id === undefined
    ? { code: "resumable", message: "its agent waited for its model; the next run resumes it" }
    : {
      code: "gate_answered",
      message: `gate ${gate_id} has closed; the next run resumes the worker`,
    };
}

/** A delivery is simply under way, until it has outlasted its time. */
function whyUnsettled(state: State, work: WorkRecord, now: Timestamp): Reason | undefined {
  const { at } = tables.claimById(state, work.last_claim!).completion!;
  if (now <= later(at, DELIVERY_WINDOW_MS)) return undefined;
  const message = `its delivery of ${at} has not been read back yet; \`reprise run\` keeps trying`;
  return { code: "readback_pending", message };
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
