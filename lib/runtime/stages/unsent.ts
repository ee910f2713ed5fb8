/**
 * Remembers which comments, Issues and pull requests a run has not begun to send. If it dies after
 * its Completion, those provably did not happen, so recovery sends them.
 *
 * @module
 */
import type { EffectOutcome } from "../../ports/delivery.ts";
import { sameJson } from "../../protocol/canonical.ts";
import type { ClaimId, Snapshot } from "../../protocol/types/mod.ts";
import { luckOf } from "../luck.ts";
import type { Runtime } from "../runtime.ts";
import type { Unsent } from "../workspace.ts";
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
  return effects.map((effect, index) =>
    unsent.some((one) => one.index === index)
      ? struckOffFirst(runtime, snapshot, { claim_id, index }, effect)
      : effect
  );
}

/** Goes on with the effects of a Claim whose run is known to be dead. */
export async function sendUnsent(
  runtime: Runtime,
  snapshot: Snapshot,
  claim_id: ClaimId,
  signal?: AbortSignal,
): Promise<Trouble | undefined> {
  const { unsent = [] } = runtime.workspaces.find(snapshot.assignment.dispatch_id) ?? {};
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
    effects.push(
      again && again.kind === "ready" && sameJson(again.item, item)
        ? struckOffFirst(runtime, snapshot, one, again)
        : { item, perform: () => Promise.resolve(MAYBE_SENT) },
    );
  }
  return signal?.aborted ? undefined : await perform(runtime, claim_id, effects);
}

function struckOffFirst(
  runtime: Runtime,
  snapshot: Snapshot,
  { claim_id, index }: Omit<Unsent, "output">,
  effect: Effect,
): Effect {
  const isOther = (one: Unsent): boolean => one.claim_id !== claim_id || one.index !== index;
  return {
    item: effect.item,
    perform(): Promise<EffectOutcome> {
      update(runtime, snapshot, (all) => all.filter(isOther));
      return effect.perform!();
    },
  };
}

function update(
  { workspaces }: Runtime,
  { assignment, worker_agent_id }: Snapshot,
  change: (unsent: Unsent[]) => Unsent[],
): void {
  try {
    const workspace = workspaces.ensure(assignment.dispatch_id, worker_agent_id);
    workspaces.save({ ...workspace, unsent: change(workspace.unsent ?? []) });
  } catch (error) {
    // The record matters only after a crash, so a disk that has no room for it stops nothing.
    if (luckOf(error) === undefined) throw error;
  }
}
