import { type DispatchRequest, foldIntents, type StagedClaim } from "../../outputs/staged.ts";
import { isRepriseError } from "../../protocol/errors.ts";
import { toDetail } from "../../protocol/text.ts";
import type { ClaimView, DeliveryRecord } from "../../protocol/types/mod.ts";
import type { Command } from "../../queue/requests/request.ts";
import { claimById } from "../../queue/state/tables.ts";
import type { Cancellation } from "../../ports/delivery.ts";
import { reportClaim } from "../report.ts";
import type { Runtime } from "../runtime.ts";
import type { Activation } from "./activate.ts";
import { type Effect, perform, prepare } from "./effects.ts";
import { together } from "./together.ts";

/** How a run ended. Its intents are not trusted. */
export interface RunEnd {
  intents: unknown[];
  /** What cancels a Claim that the agent neither finished nor stopped at a gate. */
  failure?: Cancellation;
}

/** What publication made of one Claim. */
export type Published =
  & { claim: ClaimView }
  & (
    /** Its delivery is pending. `trouble` is the publisher's own account of a failed effect. */
    | { kind: "finished"; trouble?: string; staged: StagedClaim; dispatch_next: DispatchRequest[] }
    | { kind: "asked" | "cancelled" }
    /** The run had lost the Claim, so nothing was written. */
    | { kind: "fenced" }
  );

/** The circumstances of {@link publish}. */
export interface PublishOptions {
  /** Ends the wait for a destination that does not answer. */
  signal?: AbortSignal;
  /**
   * Called once every Claim's last request is on its way, if those requests are all that the run
   * has left to do. A request that is made now is decided after them, and can share their commit.
   */
  onLastSent?(): void;
}

/**
 * Checks the intents again and publishes them. Each Claim of a batch succeeds or fails alone.
 * `beforeCancel` runs while the Work is still held, so that its next Claim sees what that saves.
 */
export function publish(
  runtime: Runtime,
  activation: Activation,
  end: RunEnd,
  beforeCancel: () => Promise<void> = () => Promise.resolve(),
  { signal, onLastSent }: PublishOptions = {},
): Promise<Published[]> {
  const { claims, delivered } = foldIntents(activation.snapshot, end.intents);
  let unsent = onLastSent && claims.every(endsInLedger) ? claims.length : Infinity;
  const onSent = (): void => {
    if (--unsent === 0) onLastSent!();
  };
  return together(activation.snapshot.claims.map(async (claim, index): Promise<Published> => {
    const publisher = { runtime, activation, claim, beforeCancel, signal, onSent };
    try {
      return await publishClaim(publisher, claims[index]!, delivered, end);
    } catch (error) {
      if (!isRepriseError(error, "claim_closed", "claim_authority")) throw error;
      const message = `${error.message}, so what its worker staged is dropped`;
      runtime.emit({ type: "warning", code: error.code, message });
      return { kind: "fenced", claim };
    }
  }));
}

/** A gate keeps its worker, and a request for grants may be for Work that waits for this one. */
function endsInLedger({ outcome, outputs, dispatch_next }: StagedClaim): boolean {
  return outcome !== undefined && dispatch_next.length === 0 &&
    outputs.every(({ type }) => type === "result" || type === "work");
}

interface Publisher {
  runtime: Runtime;
  activation: Activation;
  claim: ClaimView;
  beforeCancel(): Promise<void>;
  onSent(): void;
  signal?: AbortSignal;
}

async function publishClaim(
  publisher: Publisher,
  staged: StagedClaim,
  delivered: DeliveryRecord,
  end: RunEnd,
): Promise<Published> {
  const { runtime, claim } = publisher;
  const { outcome, wait, refused } = staged;
  if (outcome === "cancelled") return cancel(publisher, { cause: "cancelled" });
  if (outcome !== undefined) return finish(publisher, outcome, staged);
  if (wait?.kind !== "gate" || refused !== undefined) {
    const detail = refused ?? "the agent ended without calling work_queue_claim_finish";
    return cancel(publisher, end.failure ?? { cause: "missing_finish", detail });
  }
  const { claim_id } = claim;
  await send(publisher, { kind: "ask", parameters: { claim_id, gate: wait.gate, delivered } });
  await reportClaim(runtime, claim_id);
  return { kind: "asked", claim };
}

async function finish(
  publisher: Publisher,
  outcome: "yielded" | "completed",
  staged: StagedClaim,
): Promise<Published> {
  const { runtime, activation: { snapshot }, claim, signal } = publisher;
  const { claim_id } = claim;
  const { outputs, wait, dispatch_next } = staged;
  const effects: Effect[] = [];
  let { refused } = staged;
  for (let index = 0; index < outputs.length && refused === undefined; index++) {
    const prepared = await prepare(runtime, outputs[index]!, { snapshot, claim, index }, signal);
    if (prepared.kind === "cancel") return cancel(publisher, prepared);
    if (prepared.kind === "refused") refused = prepared.detail;
    else effects.push(prepared);
  }
  await send(publisher, {
    kind: "finish",
    parameters: refused === undefined
      ? {
        claim_id,
        outcome,
        wait,
        inventory: effects.map(({ item }) => item),
        result: outputs.find((output) => output.type === "result")?.value,
        work: outputs.flatMap((output) => output.type === "work" ? [output.work] : []),
      }
      : { claim_id, outcome, inventory: [], refused: toDetail(refused) },
  });
  // The queue itself can refuse an output, such as Work that conflicts, and then nothing is delivered.
  const accepted = await runtime.ledger.read((state) =>
    claimById(state, claim_id).completion?.refused === undefined
  );
  const trouble = accepted ? await perform(runtime, claim_id, effects) : undefined;
  return { kind: "finished", claim, trouble, staged, dispatch_next };
}

async function cancel(publisher: Publisher, { cause, detail }: Cancellation): Promise<Published> {
  const { runtime, claim } = publisher;
  const { claim_id } = claim;
  await publisher.beforeCancel();
  const op = {
    type: "ClaimCancellation",
    claim_id,
    cause,
    detail: detail && toDetail(detail),
  } as const;
  await send(publisher, { kind: "apply", parameters: { operations: [op] } });
  await reportClaim(runtime, claim_id);
  return { kind: "cancelled", claim };
}

/** The nonce makes the request this process's own, so that no second publisher repeats its effects. */
async function send(publisher: Publisher, command: Command): Promise<void> {
  const { runtime, activation, claim } = publisher;
  const id = `${claim.claim_id}/${runtime.clock.nonce()}`;
  const sent = runtime.ledger.request({ id, actor: activation.holder, ...command });
  publisher.onSent();
  await sent;
}
