import type { Replaces, SupersedeOp } from "../../protocol/types/mod.ts";
import { redirectEdges } from "../lifecycle/edges.ts";
import { saveWork, stageOf } from "../lifecycle/work.ts";
import type { State } from "../state/layer.ts";
import type { WorkRecord } from "../state/records.ts";
import { definitionOf, positions, workById, workerByName } from "../state/tables.ts";
import { ensure, type Rule } from "./rule.ts";
import { admit } from "./work.ts";
import { cancelWork, hasExpired } from "./work_cancellation.ts";
import { wrongState } from "./work_state.ts";

/** Whether Work failed, ran out of attempts or no longer matches its worker, and has no successor. */
export function isReplaceable(state: State, work: WorkRecord): boolean {
  const { phase } = work;
  if (work.superseded_by !== undefined) return false;
  if (phase.kind === "cancelled") return phase.cause === "attempts_exhausted";
  if (phase.kind === "failed") return true;
  return stageOf(work) === "idle" && workerByName(state, work.worker).contract !== work.contract;
}

/** Replaces Work with a copy that starts from its last verified state. */
export const supersede: Rule<SupersedeOp> = {
  roles: ["administrator"],
  apply(context, { work_id, replacement_id }) {
    const { state } = context;
    const old = workById(state, work_id);
    // Format 4 hands a passed expiry on, so there the replacement could never run.
    const dropsExpiry = context.format >= 5 && hasExpired(old, context.stamp.at);
    if (!isReplaceable(state, old) && !(dropsExpiry && endedByExpiry(old))) {
      const hint = old.superseded_by === undefined
        ? "only Work that failed, expired, ran out of attempts or no longer matches its worker is retried"
        : `it was already replaced by ${JSON.stringify(old.superseded_by)}`;
      throw wrongState("retry", old, hint);
    }
    ensure(positions.get(state, replacement_id) === undefined, "The replacement's id is taken");
    // The old Work goes first, so that a full queue has room for its replacement.
    if (stageOf(old) !== "ended") cancelWork(context, old, { cause: "superseded" });
    const definition = { ...definitionOf(state, old).work, id: replacement_id };
    if (dropsExpiry) delete definition.expires_at;
    const { pool, priority } = old;
    const { position } = admit(context, definition, {
      pool,
      priority,
      replaces: lastVerifiedState(old),
    });
    saveWork(state, { ...workById(state, work_id), superseded_by: replacement_id });
    redirectEdges(state, old.position, position);
  },
};

function endedByExpiry({ phase, superseded_by }: WorkRecord): boolean {
  return phase.kind === "cancelled" && phase.cause === "expired" && superseded_by === undefined;
}

/**
 * The result and pin that a replacement starts from. The old Work may itself be a replacement with
 * no verified result or pin of its own. Then those that it started from are passed on.
 */
function lastVerifiedState({ id, resume_ref, checkout_ref, replaces }: WorkRecord): Replaces {
  const result = resume_ref?.result ?? replaces?.resume_ref?.result;
  return {
    work_id: id,
    resume_ref: resume_ref === undefined ? replaces?.resume_ref : { ...resume_ref, result },
    checkout_ref: checkout_ref ?? replaces?.checkout_ref,
  };
}
