/** All that follows an agent's end: publish, verify, settle, release and clean up. @module */

import type { DispatchRequest } from "../outputs/staged.ts";
import type { Settled } from "../ports/delivery.ts";
import type { Snapshot } from "../protocol/types/mod.ts";
import { keepCommits, removeIfReleased, settledBy } from "./leftovers.ts";
import { reportClaim } from "./report.ts";
import type { RunEnd } from "./run_end.ts";
import type { Runtime } from "./runtime.ts";
import type { Activation } from "./stages/activate.ts";
import { decideEndings, type Ending } from "./stages/ending.ts";
import { publish } from "./stages/publish.ts";
import { release } from "./stages/release.ts";
import { judge, settle, type Settlement } from "./stages/settle.ts";
import { inSharedLine } from "./stages/shared_line.ts";
import { together } from "./stages/together.ts";
import { recordVerdicts } from "./stages/verdicts.ts";
import type { Workspace } from "./workspace.ts";

/** The room that a dispatch takes up in the process that launched it. */
export interface Slot {
  /** Whether other dispatches ran beside this one. A lone one keeps its slot, so its Work goes next. */
  isShared: boolean;
  /**
   * Called when the dispatch's last requests are on their way, so that a grant can join their Git
   * commit. `requests` are the grants that the worker asked for.
   */
  free(requests: DispatchRequest[]): void;
}

/** The circumstances of {@link conclude}. */
export interface ConcludeOptions {
  workspace?: Workspace;
  /** An interruption leaves a delivery that is still unknown for the next run. */
  signal?: AbortSignal;
  slot?: Slot;
}

/** Takes a run from its report to its release. */
export async function conclude(
  runtime: Runtime,
  activation: Activation,
  end: RunEnd,
  { workspace, signal, slot }: ConcludeOptions,
): Promise<void> {
  const { snapshot } = activation;
  const { claims, checkout } = snapshot;
  const keep = (settled?: Settled): Promise<void> =>
    keepCommits(runtime, claims[0]!, checkout, settled);

  const endings = await decideEndings(runtime, snapshot, end, signal);
  // This comes while the Work is still held, so that its next Claim sees the commits.
  if (endings[0]!.kind === "cancelled") await keep();
  await recordVerdicts(runtime, activation, end);
  const publishing = together(endings.map((ending) => publish(runtime, activation, ending)));
  const isEarly = slot?.isShared && checkout === undefined && endings.every(endsInLedger);
  const earlyRelease = isEarly ? releaseEarly(runtime, snapshot, publishing) : undefined;
  if (isEarly) slot.free([]);
  const published = await publishing;
  if (published.length === 1 && waits(published[0]!)) return slot?.free([]);

  const finished = published.filter((claim) => claim.kind === "finished");
  const settlements = await together(
    finished.map(({ claim, trouble }) => judge(runtime, claim.claim_id, { trouble, signal })),
  );
  const [first] = settlements;
  const settled = settledBy(first?.type === "Result" ? first.descriptor : undefined);
  // The workspace of a postponed delivery stays, and what it leaves is known only at its settlement.
  const stays = workspace !== undefined && first === undefined && finished[0]?.trouble?.canWait;
  if (checkout !== undefined && endings[0]!.kind !== "cancelled" && !stays) await keep(settled);

  // These go out together, and with the next grants, in one Git commit.
  const write = isEarly ? settleInSharedLine : settle;
  const written = Promise.all([
    ...settlements.map((settlement) => settlement && write(runtime, settlement)),
    earlyRelease ?? releaseEnded(runtime, snapshot),
  ]);
  slot?.free(finished.flatMap(({ staged }) => staged.dispatch_next));
  await written;
  if (settled === "pushed") await runtime.branches.forget(claims[0]!.claim_id, claims[0]!.work_id);
  // Publication makes a workspace for its record of what is unsent, if the run had none.
  const hadEffects = endings.some(({ effects }) => effects.some(({ perform }) => perform));
  const { dispatch_id } = snapshot.assignment;
  const used = workspace ?? (hadEffects ? runtime.workspaces.find(dispatch_id) : undefined);
  if (used !== undefined) await removeIfReleased(runtime, used);
}

/** Whether the agent stays, with its workspace, to go on later. */
function waits({ kind }: { kind: string }): boolean {
  return kind === "asked" || kind === "suspended";
}

/** A wait keeps its worker, and a request for grants may be for Work that waits for this one. */
function endsInLedger({ kind, effects, staged }: Ending): boolean {
  return !waits({ kind }) && staged.dispatch_next.length === 0 &&
    effects.every(({ perform }) => perform === undefined);
}

function releaseEnded(runtime: Runtime, { assignment, epoch }: Snapshot): Promise<boolean> {
  const { dispatch_id } = assignment;
  return release(runtime, { dispatch_id, epoch, evidence: "run_ended", cause: "run_lost" });
}

/**
 * A run that has nothing to do outside the ledger gives up its slot in the Git commit of its finish,
 * which saves a commit. The slot then goes to other Work, since this Work is not verified yet.
 */
function releaseEarly(
  runtime: Runtime,
  snapshot: Snapshot,
  publishing: Promise<unknown>,
): Promise<boolean> {
  const { dispatch_id } = snapshot.assignment;
  const released = inSharedLine(runtime, { type: "Release", dispatch_id, evidence: "run_ended" })
    .then((done) => done || publishing.then(() => releaseEnded(runtime, snapshot)));
  // Its failure is met when it is awaited, unless the finish has failed first.
  released.catch(() => {});
  return released;
}

async function settleInSharedLine(runtime: Runtime, settlement: Settlement): Promise<void> {
  if (await inSharedLine(runtime, settlement)) await reportClaim(runtime, settlement.claim_id);
  else await settle(runtime, settlement);
}
