/** What can be asked of the queue. A planner turns each kind of request into operations. @module */
import type * as protocol from "../protocol/types/mod.ts";
import type { Retreat } from "./views/retreat.ts";

export interface RequestParameters {
  /** Admits Work, all or none. The policy is used only if this creates the queue. */
  submit: {
    work: protocol.WorkDefinition[];
    deployments?: protocol.Deployment[];
    policy?: protocol.Policy;
  };
  /** Starts a schedule, or submits one of its firings. The policy is used as in `submit`. */
  fire: {
    name: protocol.Name;
    policy: protocol.Policy;
    firing?: { time: protocol.Timestamp; work: protocol.WorkDefinition };
  };
  /** Resumes answered workers, then grants fair winners until one does not fit. */
  dispatch: {
    owner: protocol.Run;
    /** How far each new dispatch goes in this commit. A local run can bind itself at once. */
    launch: "reserved" | "started" | "bound";
    /** Every pool, unless some are named. */
    pools?: protocol.Name[];
    max_claims?: number;
    max_dispatches?: number;
    /** The contract of each worker that the owner can launch. Without it, it can launch any. */
    workers?: Record<protocol.Name, protocol.Digest>;
    /** The owner's room and workers for landings. Without it, they count as agents' dispatches do. */
    landings?: { max_dispatches: number; workers: Record<protocol.Name, protocol.Digest> };
    /** The suspended dispatches that the owner can continue. */
    resume?: protocol.DispatchId[];
  };
  /** A Completion with its inline result and submitted Work. */
  finish: Omit<protocol.CompletionOp, "type"> & {
    result?: protocol.JsonObject;
    work?: protocol.WorkDefinition[];
    usage?: protocol.UsageOp;
  };
  /** Opens a gate and stops the worker at it. */
  ask: {
    claim_id: protocol.ClaimId;
    gate: protocol.Question;
    delivered: protocol.DeliveryRecord;
    handover?: protocol.JsonObject;
    usage?: protocol.UsageOp;
  };
  /** Cancels whatever a dispatch left open, and frees its slot, unless it has moved on since. */
  release: Omit<protocol.ReleaseOp, "type"> & {
    epoch: number;
    cause: protocol.CancellationCause;
    detail?: protocol.Detail;
  };
  /** Supersedes the named Work, or all that can be. */
  retry: { work_ids?: protocol.Label[] };
  /** Rewinds Work to a Claim, or reopens it. A rewind gives the retreat that its caller has made. */
  restart: {
    work_id: protocol.Label;
    from: protocol.ClaimId | "end";
    note?: protocol.MessageText;
    retreat?: Retreat;
  };
  /** Cancels expired Work and closes gates that have timed out. */
  sweep: Record<never, never>;
  /** Raises the queue to the newest format. */
  upgrade: Record<never, never>;
  /** Operations that need no planning. */
  apply: { operations: protocol.Operation[] };
}

/** What is asked of the queue. */
export type Command = {
  [Kind in keyof RequestParameters]: { kind: Kind; parameters: RequestParameters[Kind] };
}[keyof RequestParameters];

/** A command with its author. The id stays the same when the request is sent again. */
export type Request = Command & {
  id: string;
  actor: protocol.Actor;
  /** Whether a queue of an older format is upgraded along with this request, or refuses it. */
  mayUpgrade?: boolean;
};
