import type { DispatchRequest } from "../outputs/staged.ts";
import type { CheckoutView, ClaimView } from "../protocol/types/mod.ts";
import { dispatchById } from "../queue/state/tables.ts";
import { warn } from "./report.ts";
import type { Runtime } from "./runtime.ts";
import type { Activation } from "./stages/activate.ts";
import { publish, type Published, type RunEnd } from "./stages/publish.ts";
import { release } from "./stages/release.ts";
import { judge, settle, type Settlement } from "./stages/settle.ts";
import { inSharedLine } from "./stages/shared_line.ts";
import { together } from "./stages/together.ts";
import type { Workspace } from "./workspace.ts";

/** The circumstances of {@link conclude}. */
export interface ConcludeOptions {
  workspace?: Workspace;
  /** An interruption leaves a delivery that is still unknown for the next run. */
  signal?: AbortSignal;
  onFreed?(requests: DispatchRequest[]): void;
  /**
   * Lets a run with no checkout and no outside effect give up its slot along with its finish, which
   * saves a Git commit. The slot then goes to other Work, since this Work is not verified yet.
   */
  releaseEarly?: boolean;
}

/** All that follows an agent's end: publish, verify, settle, clean up and release. */
export async function conclude(
  runtime: Runtime,
  activation: Activation,
  end: RunEnd,
  { workspace, signal, onFreed, releaseEarly }: ConcludeOptions,
): Promise<void> {
  const { assignment: { dispatch_id }, epoch, claims, checkout } = activation.snapshot;
  const keep = (): Promise<void> => keepCommits(runtime, claims[0]!, checkout);
  const interrupt = signal?.reason?.cause === "timeout" ? undefined : signal;
  let released: Promise<boolean> | undefined;
  const ended = { dispatch_id, evidence: "run_ended" } as const;
  const releaseAlone = (): Promise<boolean> =>
    release(runtime, { ...ended, epoch, cause: "run_lost" });
  const freeSlot = (): void => {
    released = inSharedLine(runtime, { type: "Release", ...ended }).then((done) =>
      done || releaseAlone()
    );
    // Its failure is met below, unless the finish has failed first.
    released.catch(() => {});
    onFreed?.([]);
  };
  const onLastSent = releaseEarly && checkout === undefined ? freeSlot : undefined;
  const published = await publish(runtime, activation, end, keep, {
    signal: interrupt,
    onLastSent,
  });
  if (published.length === 1 && published[0]!.kind === "asked") return onFreed?.([]);

  const finished = published.filter((claim) => claim.kind === "finished");
  const settlements = await together(
    finished.map(({ claim, trouble }) =>
      judge(runtime, claim.claim_id, { trouble, signal: interrupt })
    ),
  );
  const delivered = checkout && deliveredCommit(published[0]!, settlements[0]);
  if (checkout !== undefined && published[0]!.kind !== "cancelled" && delivered === undefined) {
    await keep();
  }

  // These go out together, and with the next grants, in one Git commit.
  const written = Promise.all([
    ...settlements.map((settlement) =>
      settlement && settle(runtime, settlement, released !== undefined)
    ),
    released ?? releaseAlone(),
  ]);
  onFreed?.(finished.flatMap((claim) => claim.dispatch_next));
  await written;
  if (checkout !== undefined && delivered !== undefined) {
    await runtime.branches.forget(claims[0]!.claim_id, claims[0]!.work_id);
    await keepCommits(runtime, claims[0]!, { ...checkout, commit: delivered });
  }
  if (workspace !== undefined) await removeIfReleased(runtime, workspace);
}

/** A release changes nothing once the worker has reached a gate or gone on, and then it is in use. */
export async function removeIfReleased(runtime: Runtime, workspace: Workspace): Promise<void> {
  const { ledger, workspaces } = runtime;
  const { state } = await ledger.read((state) => dispatchById(state, workspace.dispatch_id));
  if (state !== "released") return;
  workspaces.stopAgent(workspace);
  await workspaces.remove(workspace);
}

/** Saves what a checkout has beyond the commit that it names. A failure here must not cost a Claim. */
export async function keepCommits(
  runtime: Runtime,
  claim: ClaimView,
  checkout: CheckoutView | undefined,
): Promise<void> {
  if (checkout === undefined) return;
  await runtime.branches.keep(claim, checkout).catch((error) => warn(runtime, error));
}

/** The agent's own commit, if a push of it was verified. */
function deliveredCommit(
  published: Published,
  settlement: Settlement | undefined,
): string | undefined {
  if (published.kind !== "finished" || settlement?.type !== "Result") return undefined;
  return published.staged.outputs.find((output) => output.type === "push_to_pull_request_branch")
    ?.commit;
}
