/** What trusted code makes of an agent's intents. @module */

import type { DeliveryRecord, Snapshot } from "../protocol/types/mod.ts";
import type { DispatchRequest, StagedClaim, StagedOutput } from "./claim.ts";
import { absorb, currentClaims, startStaging } from "./staging.ts";

export type { DispatchRequest, StagedClaim, StagedOutput };

/**
 * Checks every intent again, as the agent could have altered them, and adds them up. It never
 * throws. The Claims come in the snapshot's order. A landing has no agent: once it has found its
 * start, it delivers the Work's pin, whatever the intents say.
 */
export function foldIntents(
  snapshot: Snapshot,
  intents: unknown[],
): { claims: StagedClaim[]; delivered: DeliveryRecord } {
  const staging = startStaging(snapshot);
  const { landing } = snapshot.claims[0]!;
  if (landing !== undefined) {
    const [nothing] = currentClaims(staging);
    const push = { type: "push_to_pull_request_branch", commit: landing.commit } as const;
    const finish = snapshot.checkout &&
      { outcome: "completed" as const, outputs: [push], discard: true as const };
    return { claims: [{ ...nothing!, ...finish }], delivered: {} };
  }
  for (const intent of intents) absorb(staging, intent);
  return { claims: currentClaims(staging), delivered: staging.delivery.delivered };
}
