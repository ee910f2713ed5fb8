import type { Finding } from "../../../verify/verdict.ts";
import type { StagedOutput } from "../../outputs/staged.ts";
import { isRepriseError, type RepriseError } from "../../protocol/errors.ts";
import { DISPATCH_GRACE_MS } from "../../protocol/limits.ts";
import type { ClaimId, InventoryItem } from "../../protocol/types/mod.ts";
import type { Delivering } from "../../ports/delivery.ts";
import type { Runtime } from "../runtime.ts";
import { type Effect, type Prepared, type Publisher, PUBLISHERS } from "./publishers.ts";
import { isPending, readUntilSure, unknown } from "./readback.ts";
import { deliveryOf } from "./verify.ts";

/** The agent's work is at stake, so a destination gets most of the time that the Claim surely has. */
const PREPARE_PATIENCE_MS = DISPATCH_GRACE_MS * 0.8;
const FIRST_PREPARE_RETRY_MS = 1_000;

/** Checks a staged output with trusted code, and says what delivering it will take. */
export async function prepare(
  runtime: Runtime,
  output: StagedOutput,
  of: Delivering,
  signal?: AbortSignal,
): Promise<Prepared> {
  const publisher: Publisher = PUBLISHERS[output.type];
  const { clock } = runtime;
  const untilMs = clock.elapsed() + PREPARE_PATIENCE_MS;
  for (let waitMs = FIRST_PREPARE_RETRY_MS;; waitMs *= 2) {
    try {
      return await publisher.prepare(runtime, output, of);
    } catch (error) {
      if (!isRepriseError(error) || error.code === "storage_full") throw error;
      const detail = error.message;
      const delayMs = retryDelayMs(error, waitMs, clock.now());
      if (clock.elapsed() + delayMs > untilMs) {
        return { kind: "cancel", cause: "input_resolution", detail };
      }
      await clock.sleep(delayMs, signal);
      if (signal?.aborted) return { kind: "cancel", cause: "interrupted", detail };
    }
  }
}

/** Infinity if waiting would not help. A rate limit says when it ends. */
function retryDelayMs(
  { code, untilMs = 0 }: RepriseError & { untilMs?: number },
  waitMs: number,
  nowMs: number,
): number {
  const passing = code.endsWith("_unreachable") || code === "forge_rate_limited";
  return passing ? Math.max(waitMs, untilMs - nowMs) : Infinity;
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
  const isAnnounced = ({ item }: Effect): boolean => PUBLISHERS[item.type].isAnnounced;
  const todo = effects.filter((effect) => effect.perform)
    .sort((a, b) => Number(isAnnounced(b)) - Number(isAnnounced(a)));
  for (let effect = todo.shift(); effect !== undefined; effect = todo.shift()) {
    if (!await isPending(runtime, claim_id)) return "the Claim was settled meanwhile";
    const outcome = await effect.perform!().catch(unknown);
    const { item } = effect;
    // What follows a push speaks of it, so there even a success is not taken on trust.
    const doubted = outcome.kind === "unknown" || isAnnounced(effect) && outcome.kind === "done";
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

/** The effects that follow get no other chance, so not even an interruption cuts this short. */
async function hasLanded(
  runtime: Runtime,
  claim_id: ClaimId,
  item: InventoryItem,
  index: number,
): Promise<boolean> {
  if (item.type === "result" || item.type === "work") return true;
  const { ledger, destinations } = runtime;
  const of = { delivery: await ledger.read((state) => deliveryOf(state, claim_id)), index };
  const read = async (): Promise<Finding & { item: InventoryItem }> => {
    const finding = item.type === "push_to_pull_request_branch"
      ? destinations.branch(item, of)
      : destinations.forge(item, of);
    return { ...await finding.catch(unknown), item };
  };
  return (await readUntilSure(runtime, of.delivery, read))?.kind === "verified";
}
