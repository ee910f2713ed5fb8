/** What every rule and planner is given, and the refusals that they share. @module */
import { RepriseError } from "../../protocol/errors.ts";
import type * as protocol from "../../protocol/types/mod.ts";
import { nameOf, quote, stageOf, stateOf } from "../lifecycle/phases.ts";
import type { RequestParameters } from "../request.ts";
import type { Stop } from "../scheduler/stops.ts";
import type { Layer, State } from "../state/layer.ts";
import type { Stamp, WorkRecord } from "../state/records.ts";
import * as tables from "../state/tables.ts";

/** The queue commit that is being applied. */
export interface Context {
  state: Layer;
  actor: protocol.Actor;
  /** The format of its line. It is the newest, unless an older line is being replayed. */
  format: protocol.Format;
  /** Its id, and the publisher's clock: the only time that the core knows. */
  stamp: Stamp;
  /** The dispatches that it has reserved or resumed so far. */
  dispatches: protocol.DispatchId[];
}

/** Checks an operation and applies it. A refusal is thrown, and a no-op is left out of the ledger. */
export type Rule<Type extends protocol.Operation["type"]> = (
  context: Context,
  op: Extract<protocol.Operation, { type: Type }>,
) => "unchanged" | void;

export function assertRole(actor: protocol.Actor, roles: protocol.Role[], what: string): void {
  if (roles.includes(actor.role)) return;
  const message = `${what} needs the role ${roles.join(" or ")}, not ${actor.role}`;
  throw new RepriseError("role_forbidden", message);
}

/** Refuses an operation that no correct publisher would have written. */
export function ensure(condition: boolean, message: string): asserts condition {
  if (!condition) throw new RepriseError("operation_invalid", message);
}

/** The refusal of an action that the Work's state does not allow. */
export function wrongState(action: string, work: WorkRecord, hint?: string): RepriseError {
  const message = `Cannot ${action} ${nameOf(work)}: it is ${stateOf(work)}`;
  const replaced = work.superseded_by && `it was already replaced by ${quote(work.superseded_by)}`;
  return new RepriseError("work_state", message, replaced ?? hint);
}

/** A queue commit in the making. A planner reads the state and changes it only through `emit`. */
export interface Plan extends Context {
  requestId: string;
  /** Applies an operation, and records it unless it changed nothing. */
  emit(op: protocol.Operation): void;
  /** Runs `steps`, and takes back all that they emitted if they throw. */
  attempt(steps: () => void): void;
  stops: Stop[];
}

/** Turns a request into operations. */
export type Planner<Kind extends keyof RequestParameters> = (
  plan: Plan,
  parameters: RequestParameters[Kind],
) => void;

/** Refuses to act on a queue that has been handed over. */
export function assertNotMoved(moved_to: string | undefined): void {
  if (moved_to === undefined) return;
  throw new RepriseError(
    "queue_moved",
    `The queue has moved to ${moved_to}`,
    'name it as "remote" in .reprise/config.jsonc, or run `reprise move` again if that was interrupted',
  );
}

export function unfinishedWork(
  state: State,
  id: string,
  action: string,
  hint?: string,
): WorkRecord {
  const work = tables.workById(state, id);
  if (stageOf(work) === "ended") throw wrongState(action, work, hint);
  return work;
}

/** Refuses an action on Work whose delivery has raised its barrier. */
export function assertNotDelivering(action: string, work: WorkRecord): void {
  if (work.phase.kind !== "delivering") return;
  throw new RepriseError(
    "delivery_pending",
    `Cannot ${action} ${nameOf(work)} while its delivery is being verified`,
    "try again once it has settled; `reprise run` settles it",
  );
}
