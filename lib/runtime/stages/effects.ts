import type { StagedOutput } from "../../outputs/staged.ts";
import { digestOf } from "../../protocol/canonical.ts";
import { isRepriseError, messageOf } from "../../protocol/errors.ts";
import type { ClaimId, InventoryItem } from "../../protocol/types/mod.ts";
import { pendingClaim } from "../../queue/lifecycle/claim.ts";
import type { Delivering, EffectOutcome, Preparation } from "../ports.ts";
import type { Runtime } from "../runtime.ts";
import { deliveryOf } from "./verify.ts";

/** An output that is in the inventory. Those that the Completion's own commit holds need no more. */
export interface Effect {
  item: InventoryItem;
  perform?(): Promise<EffectOutcome>;
}

/** A destination that cannot be reached is given this long, since the agent's work is at stake. */
const PREPARE_RETRY_DELAYS_MS = [1_000, 4_000, 15_000];

/** Checks a staged output with trusted code, and says what delivering it will take. */
export async function prepare(
  runtime: Runtime,
  output: StagedOutput,
  of: Delivering,
): Promise<Exclude<Preparation, { kind: "ready" }> | { kind: "ready" } & Effect> {
  if (output.type === "result") {
    return { kind: "ready", item: { type: "result", digest: digestOf(output.value) } };
  }
  if (output.type === "work") {
    const { work } = output;
    return { kind: "ready", item: { type: "work", work_id: work.id, digest: digestOf(work) } };
  }
  for (let tries = 0;; tries++) {
    try {
      if (output.type === "push_to_pull_request_branch") {
        return await runtime.branches.prepare(output, of);
      }
      return await runtime.forge?.outputs.prepare(output, of) ??
        { kind: "refused", detail: `${output.type} needs a forge, and none is configured` };
    } catch (error) {
      if (!isRepriseError(error) || error.code === "storage_full") throw error;
      const delayMs = error.code.endsWith("_unreachable") && PREPARE_RETRY_DELAYS_MS[tries];
      if (!delayMs) return { kind: "cancel", cause: "input_resolution", detail: error.message };
      await runtime.clock.sleep(delayMs);
    }
  }
}

/**
 * Performs each effect once, pushes first, so that nothing announces work that did not land. It
 * stops at the first that fails, and returns what went wrong and what was skipped for it.
 */
export async function perform(
  runtime: Runtime,
  claim_id: ClaimId,
  effects: Effect[],
): Promise<string | undefined> {
  const isPush = ({ item }: Effect): number => Number(item.type === "push_to_pull_request_branch");
  const todo = effects.filter((effect) => effect.perform).sort((a, b) => isPush(b) - isPush(a));
  for (let effect = todo.shift(); effect !== undefined; effect = todo.shift()) {
    if (!await isPending(runtime, claim_id)) return "the Claim was settled meanwhile";
    const outcome = await effect.perform!().catch(
      (error): EffectOutcome => ({ kind: "unknown", detail: messageOf(error) }),
    );
    const { item } = effect;
    // What follows a push speaks of it, so there even a success is not taken on trust.
    const doubted = outcome.kind === "unknown" || isPush(effect) && outcome.kind === "done";
    const landed = doubted && todo.length > 0
      ? await hasLanded(runtime, claim_id, item, effects.indexOf(effect))
      : outcome.kind === "done";
    if (landed) continue;
    const trouble = outcome.kind === "done"
      ? "could not be read back"
      : `was ${outcome.kind} (${outcome.detail})`;
    const skipped = todo.map((other) => other.item.type).join(", ");
    return `${item.type} ${trouble}${skipped && `, so ${skipped} was skipped`}`;
  }
}

/** Authority is asked for afresh before each effect. */
export async function isPending({ ledger }: Runtime, claim_id: ClaimId): Promise<boolean> {
  await ledger.refresh();
  try {
    await ledger.read((state) => pendingClaim(state, claim_id));
    return true;
  } catch (error) {
    if (isRepriseError(error, "delivery_settled")) return false;
    throw error;
  }
}

async function hasLanded(
  { ledger, destinations }: Runtime,
  claim_id: ClaimId,
  item: InventoryItem,
  index: number,
): Promise<boolean> {
  if (item.type === "result" || item.type === "work") return true;
  const of = { delivery: await ledger.read((state) => deliveryOf(state, claim_id)), index };
  const finding = item.type === "push_to_pull_request_branch"
    ? destinations.branch(item, of)
    : destinations.forge(item, of);
  return finding.then(({ kind }) => kind === "verified", () => false);
}
