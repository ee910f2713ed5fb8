/**
 * Remembers which comments, Issues and pull requests a run has not begun to send. If it dies after
 * its Completion, those provably did not happen, so recovery sends them. So it does if the forge
 * stays out of reach after an earlier output has taken effect.
 *
 * @module
 */
import type { EffectOutcome } from "../../ports/delivery.ts";
import { sameJson } from "../../protocol/canonical.ts";
import type { ClaimId, DispatchId, Snapshot } from "../../protocol/types/mod.ts";
import type { State } from "../../queue/state/layer.ts";
import { claimById, dispatchById } from "../../queue/state/tables.ts";
import { luckOf } from "../luck.ts";
import type { Runtime } from "../runtime.ts";
import type { Unsent, Workspace } from "../workspace.ts";
import { perform, prepare, type Trouble } from "./effects.ts";
import type { Ending } from "./ending.ts";
import { type Effect, PUBLISHERS } from "./publishers.ts";
import { readOutput } from "./readback.ts";
import { deliveryOf } from "./verify.ts";

const MAYBE_SENT: EffectOutcome = { kind: "unknown", detail: "its run ended" };

/** Puts an ending's effects on record as unsent. Each that is returned takes itself off first. */
export function noteUnsent(runtime: Runtime, snapshot: Snapshot, ending: Ending): Effect[] {
  const { claim: { claim_id }, staged: { outputs }, effects } = ending;
  // A push needs no record, since it is guarded and can always be made again.
  const unsent = effects.flatMap(({ item, perform }, index) =>
    perform && !PUBLISHERS[item.type].isAnnounced
      ? [{ claim_id, index, output: outputs[index]! }]
      : []
  );
  if (unsent.length === 0) return effects;
  update(
    runtime,
    snapshot,
    (all) => [...all.filter((one) => one.claim_id !== claim_id), ...unsent],
  );
  return effects.map((effect, index) => {
    const one = unsent.find((one) => one.index === index);
    return one ? struckOffFirst(runtime, snapshot, one, effect) : effect;
  });
}

/**
 * Leaves the rest of a delivery to recovery, if its trouble can wait. Returns the trouble, which
 * still can only if that is on record. A workflow's job keeps no record beyond its own end.
 */
export async function postpone(
  runtime: Runtime,
  snapshot: Snapshot,
  claim_id: ClaimId,
  trouble: Trouble | undefined,
): Promise<Trouble | undefined> {
  if (!trouble?.canWait) return trouble;
  const { dispatch_id } = snapshot.assignment;
  const { run } = await runtime.ledger.read((state) => dispatchById(state, dispatch_id));
  if (run.kind === "local") {
    change(runtime, snapshot, ({ postponed }) => (
      { postponed: [...new Set(postponed).add(claim_id)] }
    ));
  }
  return { ...trouble, canWait: isPostponed(runtime, dispatch_id, claim_id) };
}

/** Whether this machine is to send the rest of a delivery, which its publisher no longer does. */
export function isPostponed({ workspaces }: Runtime, id: DispatchId, claim: ClaimId): boolean {
  return workspaces.find(id)?.postponed?.includes(claim) ?? false;
}

/** Whether a workspace must outlast its dispatch, because a pending delivery needs its record. */
export function hasOutputsToSend(state: State, { postponed = [] }: Workspace): boolean {
  return postponed.some((claim) => claimById(state, claim).settlement === undefined);
}

/** Goes on with the effects of a Claim whose run is known to be dead, or has postponed them. */
export async function sendUnsent(
  runtime: Runtime,
  snapshot: Snapshot,
  claim_id: ClaimId,
  signal?: AbortSignal,
): Promise<Trouble | undefined> {
  const { unsent = [], postponed = [] } =
    runtime.workspaces.find(snapshot.assignment.dispatch_id) ?? {};
  const claim = snapshot.claims.find((view) => view.claim_id === claim_id)!;
  const delivery = await runtime.ledger.read((state) => deliveryOf(state, claim_id));
  const effects: Effect[] = [];
  for (const [index, item] of delivery.inventory.entries()) {
    if (item.type === "result" || item.type === "work") {
      effects.push({ item });
      continue;
    }
    const one = unsent.find((one) => one.claim_id === claim_id && one.index === index);
    // The record is not flushed, so after a power cut it may be older than the truth.
    const isDue = one && (await readOutput(runtime, delivery, item, index)).kind !== "verified";
    const again = isDue && await prepare(runtime, one.output, { snapshot, claim, index }, signal);
    if (again && again.kind === "cancel") {
      const trouble = { detail: `${item.type} could not be sent (${again.detail})`, canWait: true };
      return await postpone(runtime, snapshot, claim_id, trouble);
    }
    effects.push(
      again && again.kind === "ready" && sameJson(again.item, item)
        ? struckOffFirst(runtime, snapshot, one, again)
        : { item, perform: () => Promise.resolve(MAYBE_SENT) },
    );
  }
  if (signal?.aborted) {
    return await postpone(runtime, snapshot, claim_id, { detail: "interrupted", canWait: true });
  }
  // The reconciler pauses between the tries of what was postponed.
  const patienceMs = postponed.includes(claim_id) ? 0 : undefined;
  const trouble = await perform(runtime, claim_id, effects, patienceMs);
  return await postpone(runtime, snapshot, claim_id, trouble);
}

function struckOffFirst(
  runtime: Runtime,
  snapshot: Snapshot,
  unsent: Unsent,
  effect: Effect,
): Effect {
  const { claim_id, index } = unsent;
  const isOther = (one: Unsent): boolean => one.claim_id !== claim_id || one.index !== index;
  return {
    item: effect.item,
    async perform(): Promise<EffectOutcome> {
      update(runtime, snapshot, (all) => all.filter(isOther));
      const outcome = await effect.perform!();
      if (outcome.kind === "rejected" && outcome.isPassing) {
        update(runtime, snapshot, (all) => [...all.filter(isOther), unsent]);
      }
      return outcome;
    },
  };
}

function update(runtime: Runtime, snapshot: Snapshot, to: (unsent: Unsent[]) => Unsent[]): void {
  change(runtime, snapshot, ({ unsent = [] }) => ({ unsent: to(unsent) }));
}

function change(
  { workspaces }: Runtime,
  { assignment, worker_agent_id }: Snapshot,
  to: (workspace: Workspace) => Partial<Workspace>,
): void {
  try {
    const workspace = workspaces.ensure(assignment.dispatch_id, worker_agent_id);
    workspaces.save({ ...workspace, ...to(workspace) });
  } catch (error) {
    // The record matters only after a crash or an outage, so a disk that has no room for it stops nothing.
    if (luckOf(error) === undefined) throw error;
  }
}
