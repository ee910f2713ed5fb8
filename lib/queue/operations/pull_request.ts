/**
 * Work that lands through a pull request gets no landing Claim, since the forge makes its merge. It
 * waits, and trusted readings of the pull request end it or hand it back to its agent.
 *
 * @module
 */
import { sameJson } from "../../protocol/canonical.ts";
import { MAX_LANDING_RETURNS } from "../../protocol/limits.ts";
import type { Proposal, Pull, PullReading } from "../../protocol/types/mod.ts";
import { isProposed, openPullOf, stageOf } from "../lifecycle/phases.ts";
import { finishWork, readyOrParked, saveWork } from "../lifecycle/work.ts";
import type { Layer } from "../state/layer.ts";
import type { WorkRecord } from "../state/records.ts";
import * as tables from "../state/tables.ts";
import { leaveMessage } from "./message.ts";
import { ensure, type Rule } from "./rule.ts";
import { cancelWork, dropReview } from "./work.ts";

/** Any machine may read the forge, so a reading that another has overtaken changes nothing. */
export const applyPullRequest: Rule<"PullRequest"> = (
  context,
  { work_id, returned, pull, reading },
) => {
  const { state } = context;
  const before = tables.workById(state, work_id);
  if (stageOf(before) === "ended") return noteLeftOver(state, before, pull, reading);
  if (!isProposed(before) || before.returned !== returned) return "unchanged";
  const { returns, comments } = before.proposal ?? {};
  const work = { ...before, proposal: { pull, returns, comments } };
  switch (reading.state) {
    case "merged": {
      const landed = { branch: work.land!, commit: reading.commit };
      const settled = { landing: undefined, not_landed: undefined, lacks: undefined };
      dropReview(context, work);
      return finishWork(state, context.stamp.at, {
        ...work,
        ...settled,
        landed,
        proposal: { pull, merged_at: context.stamp.at, onto: reading.onto },
      });
    }
    case "closed": {
      ensure(pull !== undefined, "Only a pull request can be closed");
      const detail = `its pull request #${pull.number} was closed without a merge`;
      const proposal = { ...work.proposal, closed: true } as const;
      return cancelWork(context, { ...work, proposal }, { cause: "operator", detail });
    }
    case "feedback": {
      if (reading.comments.some((id) => comments?.includes(id))) return "unchanged";
      if ((returns ?? 0) >= MAX_LANDING_RETURNS) {
        return wait(state, before, { ...work.proposal, detail: reading.detail, stuck: true });
      }
      const told = [...comments ?? [], ...reading.comments];
      const proposal = { pull, returns: (returns ?? 0) + 1, comments: told };
      const back = readyOrParked({ ...work, proposal, landing: undefined });
      const author = pull ? { by: "the forge", pull_request: pull.number } : { by: "Reprise" };
      return leaveMessage(context, back, reading.text, author);
    }
    default: {
      const stuck = reading.state === "stuck" || undefined;
      return wait(state, before, { ...work.proposal, detail: reading.detail, stuck });
    }
  }
};

/** Work that has ended learns only that its pull request has too, or that one was opened meanwhile. */
function noteLeftOver(
  state: Layer,
  work: WorkRecord,
  pull: Pull | undefined,
  reading: PullReading,
): "unchanged" | void {
  if (pull === undefined || work.proposal?.merged_at !== undefined) return "unchanged";
  const closed = reading.state === "closed" || undefined;
  const isKnown = pull.number === work.proposal?.pull?.number;
  if (isKnown ? !closed || work.proposal!.closed : openPullOf(work)) return "unchanged";
  saveWork(state, { ...work, proposal: { pull, closed } });
}

function wait(state: Layer, work: WorkRecord, proposal: Proposal): "unchanged" | void {
  if (sameJson(work.proposal, proposal)) return "unchanged";
  saveWork(state, readyOrParked({ ...work, proposal }));
}
