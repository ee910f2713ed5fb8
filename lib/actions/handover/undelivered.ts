/**
 * Offers a run the commits that the Work's last run left undelivered, as one machine does from its
 * own disk. They travel as that run's bundle, which only an agent's stage reads.
 *
 * @module
 */
import { cpSync } from "node:fs";
import { join } from "node:path";
import { exists, listNames } from "../../git/files.ts";
import type { Oid } from "../../git/port.ts";
import type { ClaimId, Snapshot } from "../../protocol/types/mod.ts";
import type { State } from "../../queue/state/layer.ts";
import { claimById, dispatchById } from "../../queue/state/tables.ts";
import type { AgentPlan } from "../../run/plan.ts";
import { readInput, writeLines } from "../runner/files.ts";
import type { Runner } from "../runner/open.ts";

const ORIGIN_FILE = "origin.json";

/** The workflow run that may have left commits for a Claim. A verified delivery ends the search. */
export function earlierRun(state: State, claim: ClaimId): number | undefined {
  const { previous } = claimById(state, claim);
  if (previous === undefined) return undefined;
  const { settlement, dispatch_id } = claimById(state, previous);
  if (settlement?.kind === "verified") return undefined;
  const { run } = dispatchById(state, dispatch_id);
  return run?.kind === "actions" ? run.run_id : earlierRun(state, previous);
}

/** Says in a bundle whose it is, unless it is empty. */
export function signBundle(dir: string, { claims, checkout }: Snapshot, staged?: Oid): void {
  if (listNames(dir).length === 0) return;
  const origin = { claim_id: claims[0]!.claim_id, start: checkout?.commit, staged };
  writeLines(join(dir, ORIGIN_FILE), [origin]);
}

/** Keeps an earlier bundle's commits on this machine, where the checkout finds them. */
export async function offerBundle(
  { runtime }: Runner,
  { started, snapshot }: AgentPlan,
  dir: string,
): Promise<void> {
  if (started === undefined || snapshot.epoch > 0 || !exists(join(dir, ORIGIN_FILE))) return;
  const { claim_id, start, staged } = await readInput("origin", join(dir, ORIGIN_FILE));
  const earlier = {
    claim: { ...started.claim, claim_id },
    start: { ...started.start, commit: start },
  };
  await runtime.branches.keep(earlier, { kind: "bundle", dir }, "unverified", { staged });
}

/** An agent that made nothing, as one that is refused at once, leaves what it was offered for the next. */
export function passBundleOn(from: string, to: string): void {
  const isIdle = listNames(to).length === 0;
  if (isIdle && exists(join(from, ORIGIN_FILE))) cpSync(from, to, { recursive: true });
}
