import type { Finding } from "../../../verify/verdict.ts";
import { nameSystemError } from "../../git/faults.ts";
import type { StagedOutput } from "../../outputs/staged.ts";
import { isRepriseError } from "../../protocol/errors.ts";
import { DISPATCH_GRACE_MS } from "../../protocol/limits.ts";
import type {
  CancellationCause,
  ClaimId,
  ForgeOutput,
  InventoryItem,
  PushOutput,
} from "../../protocol/types/mod.ts";
import type { Delivering, EffectOutcome } from "../../ports/delivery.ts";
import { cancellationFor, luckOf } from "../luck.ts";
import { warn } from "../report.ts";
import type { Runtime } from "../runtime.ts";
import { type Effect, type Prepared, type Publisher, PUBLISHERS } from "./publishers.ts";
import { isPending, readOutput, readUntilSure, unknown } from "./readback.ts";
import { deliveryOf } from "./verify.ts";

/** The agent's work is at stake, so a destination gets most of the time that the Claim surely has. */
const PATIENCE_MS = DISPATCH_GRACE_MS * 0.8;
/** A fault that looks lasting still gets a second try. */
const BRIEF_PATIENCE_MS = 2_500;
const FIRST_RETRY_MS = 1_000;
const MAX_RETRY_MS = 30_000;

/** The publisher's own account of an effect that failed. */
export interface Trouble {
  detail: string;
  /** Present if that effect was the first, and surely did not happen, so that none did. */
  cause?: CancellationCause;
  /** It came after others and could not be sent, so only sending it later completes the delivery. */
  canWait?: boolean;
}

/** Checks a staged output with trusted code, and says what delivering it will take. */
export async function prepare(
  runtime: Runtime,
  output: StagedOutput,
  of: Delivering,
  signal?: AbortSignal,
): Promise<Prepared> {
  const publisher: Publisher = PUBLISHERS[output.type];
  const { clock } = runtime;
  const startMs = clock.elapsed();
  for (let waitMs = FIRST_RETRY_MS;; waitMs = longer(waitMs)) {
    try {
      return await publisher.prepare(runtime, output, of);
    } catch (thrown) {
      const error = nameSystemError(thrown);
      const cancellation = cancellationFor(error, "ran");
      const delayMs = Math.max(waitMs, pauseEndMs(error) - clock.now());
      if (clock.elapsed() + delayMs > startMs + patienceMs(error)) {
        // Nothing could be kept either. The workspace stays, and recovery publishes from it.
        if (isRepriseError(error, "storage_full")) throw error;
        return { kind: "cancel", ...cancellation };
      }
      if (waitMs === FIRST_RETRY_MS) warn(runtime, error);
      await clock.sleep(delayMs, signal);
      if (signal?.aborted) return { kind: "cancel", ...cancellation, cause: "interrupted" };
    }
  }
}

function longer(waitMs: number): number {
  return Math.min(2 * waitMs, MAX_RETRY_MS);
}

function patienceMs(error: unknown): number {
  const luck = luckOf(error);
  if (luck === undefined) return 0;
  const needsPerson = luck === "lasting" || isRepriseError(error, "storage_full");
  return needsPerson ? BRIEF_PATIENCE_MS : PATIENCE_MS;
}

/** A rate limit says when it ends. */
function pauseEndMs(error: unknown): number {
  return (error as { untilMs?: number }).untilMs ?? 0;
}

/**
 * Performs each effect once, pushes first, so that nothing announces work that did not land. It
 * stops at the first that fails, and returns what went wrong and what was skipped for it.
 */
export async function perform(
  runtime: Runtime,
  claim_id: ClaimId,
  effects: Effect[],
  withinMs: number = PATIENCE_MS,
): Promise<Trouble | undefined> {
  const isAnnounced = ({ item }: Effect): boolean => PUBLISHERS[item.type].isAnnounced;
  const todo = effects.filter((effect) => effect.perform)
    .sort((a, b) => Number(isAnnounced(b)) - Number(isAnnounced(a)));
  const [first] = todo;
  const untilMs = runtime.clock.elapsed() + withinMs;
  for (let effect = todo.shift(); effect !== undefined; effect = todo.shift()) {
    const { item } = effect;
    const read = (): Promise<Finding | undefined> =>
      readBack(runtime, claim_id, item as PushOutput | ForgeOutput, effects.indexOf(effect));
    const outcome = await performWhenPossible(runtime, claim_id, effect, read, untilMs);
    if (outcome === undefined) return { detail: "the Claim was settled meanwhile" };
    // What follows a push speaks of it, so there even a success is not taken on trust.
    const doubted = outcome.kind === "unknown" || isAnnounced(effect) && outcome.kind === "done";
    const landed = doubted && todo.length > 0
      ? (await read())?.kind === "verified"
      : outcome.kind === "done";
    if (landed) continue;
    const trouble = outcome.kind === "done"
      ? "could not be read back"
      : `was ${outcome.kind} (${outcome.detail})`;
    const skipped = todo.map((other) => other.item.type).join(", ");
    const detail = `${item.type} ${trouble}${skipped && `, so ${skipped} was skipped`}`;
    if (outcome.kind !== "rejected") return { detail };
    return effect === first
      ? { detail, cause: outcome.cause ?? "late_bad_luck" }
      : { detail, canWait: outcome.isPassing };
  }
}

/**
 * A write that was never sent, or that met a rate limit, is made later. So is a guarded one that got
 * no answer, once `read` has found it absent. Undefined means too late.
 */
async function performWhenPossible(
  runtime: Runtime,
  claim_id: ClaimId,
  effect: Effect,
  read: () => Promise<Finding | undefined>,
  untilMs: number,
): Promise<EffectOutcome | undefined> {
  const { clock } = runtime;
  let unanswered: EffectOutcome | undefined;
  for (let waitMs = FIRST_RETRY_MS; await isPending(runtime, claim_id); waitMs = longer(waitMs)) {
    const outcome: EffectOutcome = await effect.perform!().catch(unknown);
    let mayPass = outcome.kind === "rejected" && outcome.isPassing;
    if (outcome.kind === "unknown" && outcome.isGuarded) {
      unanswered = outcome;
      const finding = await read();
      mayPass = finding?.kind === "refuted" && finding.absent;
    }
    if (!mayPass || clock.elapsed() + waitMs > untilMs) {
      // The second may have been rejected because the first has landed after all.
      return outcome.kind === "rejected" ? unanswered ?? outcome : outcome;
    }
    await clock.sleep(waitMs);
  }
}

/** The effects that follow get no other chance, so not even an interruption cuts this short. */
async function readBack(
  runtime: Runtime,
  claim_id: ClaimId,
  item: PushOutput | ForgeOutput,
  index: number,
): Promise<Finding | undefined> {
  const delivery = await runtime.ledger.read((state) => deliveryOf(state, claim_id));
  const read = async (): Promise<Finding & { item: InventoryItem }> => (
    { ...await readOutput(runtime, delivery, item, index), item }
  );
  return await readUntilSure(runtime, delivery, read);
}
