/**
 * A job's disk does not last, so the workflow saves whatever is left of an outcome's commits after
 * publication as an artifact. They are removed only when nothing in them is undelivered.
 *
 * @module
 */

import { keptCommits } from "../../branches/kept.ts";
import { readUndelivered } from "../../branches/undelivered.ts";
import { remove } from "../../git/remove.ts";
import type { Snapshot } from "../../protocol/types/mod.ts";
import { claimById, dispatchById } from "../../queue/state/tables.ts";
import { keepCommits } from "../../runtime/leftovers.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { UNDELIVERED_ARTIFACT } from "../names.ts";
import type { Runner } from "./open.ts";

/** The runner's runtime, whose warnings of undelivered work point to the artifact if this is a job. */
export function pointingToArtifact({ runtime, job }: Runner): Runtime {
  if (job === undefined) return runtime;
  return {
    ...runtime,
    emit(event): void {
      const isKept = event.type === "warning" && event.code === "work_undelivered" && event.hint;
      const hint =
        `gh run download ${job.run_id} --name ${UNDELIVERED_ARTIFACT}, then give each .pack to git unpack-objects`;
      runtime.emit(isKept ? { ...event, hint } : event);
    },
  };
}

/** Follows publication. An agent that stopped at a gate may never go on, so its checkout is kept now. */
export async function leaveUndelivered(
  runner: Runner,
  { claims: [claim], checkout }: Snapshot,
): Promise<void> {
  if (checkout === undefined) return;
  const { claim_id } = claim!;
  const { ledger } = runner.runtime;
  const { completion, cancellation, dispatch_id } = await ledger.read((state) =>
    claimById(state, claim_id)
  );
  if (!completion && !cancellation) {
    const { handover } = await ledger.read((state) => dispatchById(state, dispatch_id));
    // A worker that was handed over may yet deliver these commits, so nobody is warned.
    const runtime = handover ? { ...runner.runtime, emit() {} } : pointingToArtifact(runner);
    await keepCommits(runtime, claim!, checkout);
  }
  const isNeeded = keptCommits(runner.project, claim_id) ?? readUndelivered(checkout.path);
  if (runner.job !== undefined && isNeeded === undefined) remove(checkout.path);
}
