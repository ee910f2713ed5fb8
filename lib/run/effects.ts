/** The outputs of a Claim: how each type is prepared, and how each is sent at most once. @module */

import type { Finding } from "../../verify/verdict.ts";
import type { Unsent, Workspace } from "../host/workspace.ts";
import type { StagedOutput } from "../outputs/staged.ts";
import type { Delivering, EffectOutcome, Preparation, Staged } from "../ports/delivery.ts";
import { digestOf, sameJson } from "../protocol/canonical.ts";
import type {
  ClaimId,
  ForgeOutput,
  InventoryItem,
  OutputType,
  Snapshot,
} from "../protocol/types/mod.ts";
import { dispatchById } from "../queue/state/tables.ts";
import { assignmentOfClaim } from "./dispatches.ts";
import { asCancel, luckOf, PATIENCE_MS, patiently, retryPauseMs } from "./luck.ts";
import { snapshotOf } from "./plan.ts";
import type { Runtime } from "./runtime.ts";
import {
  deliveryOf,
  isOutside,
  isPending,
  readOutput,
  readUntilSure,
  type Trouble,
  unknown,
} from "./settle.ts";

/** An output that is in the inventory. Those that the Completion's own commit holds need no more. */
export interface Effect {
  item: InventoryItem;
  /** What the agent staged. A landing's push has no such thing. */
  output?: StagedOutput;
  perform?(): Promise<EffectOutcome>;
}

/** What becomes of a staged output. */
type Prepared = Exclude<Preparation, { kind: "ready" }> | { kind: "ready" } & Effect;

/** Checks one type of output, and says what delivering it will take. */
type Publisher<Output = StagedOutput> = (
  runtime: Runtime,
  output: Output,
  of: Delivering,
) => Prepared | Promise<Prepared>;

/** The Claim whose effects are being sent. */
interface Sending {
  runtime: Runtime;
  snapshot: Snapshot;
  claim_id: ClaimId;
}

const onForge: Publisher<Staged<ForgeOutput["type"]>> = ({ forge }, output, of) =>
  forge?.outputs.prepare(output, of) ??
    { kind: "refused", detail: `${output.type} needs a forge, and none is configured` };

/** The publisher of each type of output. The compiler holds the table to be complete. */
const PUBLISHERS: { [Type in OutputType]: Publisher<Staged<Type>> } = {
  result: (_runtime, { type, value }) => (
    { kind: "ready", item: { type, digest: digestOf(value) } }
  ),
  work: (_runtime, { type, work }) => (
    { kind: "ready", item: { type, work_id: work.id, digest: digestOf(work) } }
  ),
  push_to_pull_request_branch: ({ branches }, { message }, { started, push }) =>
    started && push
      ? branches.preparePush(started, push, message)
      : { kind: "refused", detail: "There is no checkout to push from" },
  add_comment: onForge,
  create_issue: onForge,
  create_pull_request: onForge,
};

/** Checks a staged output with trusted code, and says what delivering it will take. */
export function prepare(
  job: { runtime: Runtime; signal?: AbortSignal },
  output: StagedOutput,
  of: Delivering,
): Promise<Prepared> {
  const publisher = PUBLISHERS[output.type] as Publisher;
  return patiently(job, "ran", async () => await publisher(job.runtime, output, of))
    .catch(asCancel);
}

function isPush({ item }: Effect): boolean {
  return item.type === "push_to_pull_request_branch";
}

/**
 * Performs each effect once, pushes first, so that nothing announces work that did not land. It
 * stops at the first that fails, and returns what went wrong and what was skipped for it.
 */
export async function perform(
  sending: Sending,
  effects: Effect[],
  withinMs: number = PATIENCE_MS,
): Promise<Trouble | undefined> {
  const { runtime, claim_id } = sending;
  const todo = effects.filter((effect) => effect.perform)
    .sort((a, b) => Number(isPush(b)) - Number(isPush(a)));
  const [first] = todo;
  const untilMs = runtime.clock.elapsed() + withinMs;
  for (let effect = todo.shift(); effect !== undefined; effect = todo.shift()) {
    // The effects that follow get no other chance, so not even an interruption cuts this short.
    const readBack = async (): Promise<Finding | undefined> => {
      const delivery = await runtime.ledger.read((state) => deliveryOf(state, claim_id));
      const index = effects.indexOf(effect);
      return await readUntilSure(runtime, delivery, () => readOutput(runtime, delivery, index));
    };
    const outcome = await performWhenPossible(sending, effect, readBack, untilMs);
    if (outcome === undefined) return { detail: "the Claim was settled meanwhile" };
    // What follows a push speaks of it, so there even a success is not taken on trust.
    const doubted = outcome.kind === "unknown" || isPush(effect) && outcome.kind === "done";
    const landed = doubted && todo.length > 0
      ? (await readBack())?.kind === "verified"
      : outcome.kind === "done";
    if (landed) continue;
    const trouble = outcome.kind === "done"
      ? "could not be read back"
      : `was ${outcome.kind} (${outcome.detail})`;
    const skipped = todo.map((other) => other.item.type).join(", ");
    const detail = `${effect.item.type} ${trouble}${skipped && `, so ${skipped} was skipped`}`;
    if (outcome.kind !== "rejected") return { detail };
    if (effect === first) return { detail, cause: outcome.cause ?? "late_bad_luck" };
    return outcome.isPassing ? await postpone(sending, detail) : { detail };
  }
}

/**
 * A write that was never sent, or that met a rate limit, is made later. So is a guarded one that got
 * no answer, once `readBack` has found it absent. Undefined means too late.
 */
async function performWhenPossible(
  { runtime, claim_id }: Sending,
  effect: Effect,
  readBack: () => Promise<Finding | undefined>,
  untilMs: number,
): Promise<EffectOutcome | undefined> {
  const { clock } = runtime;
  let unanswered: EffectOutcome | undefined;
  for (let tries = 1; await isPending(runtime, claim_id); tries++) {
    const waitMs = retryPauseMs(tries);
    const outcome: EffectOutcome = await effect.perform!().catch(unknown);
    let mayPass = outcome.kind === "rejected" && outcome.isPassing;
    if (outcome.kind === "unknown" && outcome.isGuarded) {
      unanswered = outcome;
      const finding = await readBack();
      mayPass = finding?.kind === "refuted" && finding.absent;
    }
    if (!mayPass || clock.elapsed() + waitMs > untilMs) {
      // The second may have been rejected because the first has landed after all.
      return outcome.kind === "rejected" ? unanswered ?? outcome : outcome;
    }
    await clock.sleep(waitMs);
  }
}

/**
 * Puts on record the comments, Issues and pull requests that a run has not begun to send. If it dies
 * after its Completion, those provably did not happen, so recovery sends them. A push needs no
 * record, since it is guarded and can always be made again.
 */
export function noteUnsent(sending: Sending, effects: Effect[]): Effect[] {
  const { claim_id } = sending;
  const noted: Unsent[] = [];
  const guarded = effects.map((effect, index) => {
    if (!effect.perform || !effect.output || isPush(effect)) return effect;
    noted.push({ claim_id, index, output: effect.output });
    return sentOnce(sending, noted.at(-1)!, effect);
  });
  if (noted.length > 0) updateUnsent(sending, (one) => one.claim_id === claim_id, noted);
  return guarded;
}

/** The effect, made to leave the record of what is unsent before it is tried. */
function sentOnce(sending: Sending, unsent: Unsent, effect: Effect): Effect {
  const isIt = ({ claim_id, index }: Unsent): boolean =>
    claim_id === unsent.claim_id && index === unsent.index;
  return {
    item: effect.item,
    async perform(): Promise<EffectOutcome> {
      updateUnsent(sending, isIt, []);
      const outcome = await effect.perform!();
      if (outcome.kind === "rejected" && outcome.isPassing) updateUnsent(sending, isIt, [unsent]);
      return outcome;
    },
  };
}

/**
 * Leaves the rest of a delivery to recovery, which it can wait for only if that is on record. A
 * workflow's job keeps no record beyond its own end.
 */
async function postpone(sending: Sending, detail: string): Promise<Trouble> {
  const { runtime: { ledger, workspaces }, snapshot, claim_id } = sending;
  const { dispatch_id } = snapshot.assignment;
  const { run } = await ledger.read((state) => dispatchById(state, dispatch_id));
  if (run.kind === "local") {
    const postponed = [...new Set(workspaces.find(dispatch_id)?.postponed).add(claim_id)];
    updateRecord(sending, (record) => record.postponed = postponed);
  }
  return { detail, canWait: workspaces.find(dispatch_id)?.postponed?.includes(claim_id) };
}

/** Goes on with the effects of a Claim whose run is known to be dead, or has postponed them. */
export async function sendUnsent(
  runtime: Runtime,
  claim_id: ClaimId,
  signal: AbortSignal,
): Promise<Trouble | undefined> {
  const { snapshot, delivery } = await runtime.ledger.read((state) => {
    const assignment = assignmentOfClaim(state, claim_id);
    return {
      snapshot: snapshotOf(runtime, state, assignment),
      delivery: deliveryOf(state, claim_id),
    };
  });
  const sending = { runtime, snapshot, claim_id };
  const { unsent, postponed } = runtime.workspaces.find(snapshot.assignment.dispatch_id) ?? {};
  const claim = snapshot.claims.find((view) => view.claim_id === claim_id)!;
  const maybeSent = (): Promise<EffectOutcome> => Promise.resolve(unknown("its run ended"));
  const effects = delivery.inventory.map((item): Effect =>
    isOutside(item) ? { item, perform: maybeSent } : { item }
  );
  for (const [index, { item }] of effects.entries()) {
    const one = unsent?.find((one) => one.claim_id === claim_id && one.index === index);
    if (one === undefined || !isOutside(item)) continue;
    // The record is not flushed, so after a power cut it may be older than the truth.
    if ((await readOutput(runtime, delivery, index)).kind === "verified") continue;
    const again = await prepare({ runtime, signal }, one.output, { snapshot, claim, index });
    if (again.kind === "cancel") {
      return await postpone(sending, `${item.type} could not be sent (${again.detail})`);
    }
    if (again.kind === "ready" && sameJson(again.item, item)) {
      effects[index] = sentOnce(sending, one, again);
    }
  }
  if (signal?.aborted) return await postpone(sending, "interrupted");
  // The reconciler pauses between the tries of what was postponed.
  return await perform(sending, effects, postponed?.includes(claim_id) ? 0 : undefined);
}

/** The record matters only after a crash or an outage, so a disk that has no room for it stops nothing. */
function updateRecord(
  { runtime: { workspaces }, snapshot }: Sending,
  change: (record: Workspace) => void,
): void {
  try {
    const record = workspaces.ensure(snapshot.assignment.dispatch_id, snapshot.worker_agent_id);
    change(record);
    workspaces.save(record);
  } catch (error) {
    if (luckOf(error) === undefined) throw error;
  }
}

function updateUnsent(sending: Sending, isDropped: (one: Unsent) => boolean, add: Unsent[]): void {
  updateRecord(sending, (record) => {
    record.unsent = [...record.unsent?.filter((one) => !isDropped(one)) ?? [], ...add];
  });
}
