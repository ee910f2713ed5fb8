/** What a tool is, and what the calls of tools add up to for a Claim. @module */

import { RepriseError } from "../protocol/errors.ts";
import type * as protocol from "../protocol/types/mod.ts";
import type { JsonObject, Snapshot } from "../protocol/types/mod.ts";

export const FINISH = "work_queue_claim_finish";

/** A tool as `tools/list` shows it. */
export interface ToolDescription {
  name: string;
  description: string;
  inputSchema: JsonObject;
}

/** What every tool has. Arguments reach it only after they fit its schema. */
interface ToolBase extends ToolDescription {
  /** The output that it stages. A worker has the tool only if it may deliver that. */
  output?: protocol.OutputType;
  /** Whatever of the description depends on the worker. */
  advertise?(snapshot: Snapshot): Partial<ToolDescription> | undefined;
}

/** A tool that only reads the snapshot. */
export interface QueryTool<A = JsonObject> extends ToolBase {
  /** The answer, and the digests of the sections in it. */
  answer(
    query: { snapshot: Snapshot; claims: StagedClaim[]; args: A },
    options: SessionOptions,
  ): { reply: object; sent?: protocol.DeliveryRecord };
}

/** A tool that changes what a Claim has staged. */
export interface StagingTool<A = JsonObject> extends ToolBase {
  /** Looks outside the snapshot, in a live call only. The intent records what it returns. */
  observe?(call: Call<A>, options: SessionOptions): JsonObject | Promise<JsonObject | undefined>;
  /** The Claim after the call, or the same object for a repeat. It is pure, and is the only check. */
  stage(call: Call<A>): StagedClaim;
  /** The answer to the agent, given the Claim that `stage` returned. The default names the output. */
  reply?(call: Call<A>, options: SessionOptions): object;
}

export type Tool = StagingTool | QueryTool;

/** A call for one Claim. */
export interface Call<A = JsonObject> {
  snapshot: Snapshot;
  view: protocol.ClaimView;
  claim: StagedClaim;
  args: A;
  /** What `observe` returned. In a stored intent, the agent may have written it. */
  observed: JsonObject;
}

/** What a session knows beyond its snapshot. */
export interface SessionOptions {
  /** The worker's prompt, which a read with `full: true` sends again. */
  prompt?: string;
  /** False when no continuation can follow, so that reads need not be digested or recorded. */
  resumable?: boolean;
  /** The clock, in milliseconds since the epoch. */
  now?: () => number;
}

/** The position of the Claim that a handle selects. */
export function claimIndex({ claims }: Snapshot, handle: unknown): number {
  if (handle === undefined && claims.length === 1) return 0;
  const index = claims.findIndex((claim) => claim.claim_handle === handle);
  if (index !== -1) return index;
  const handles = claims.map((claim) => claim.claim_handle).join(", ");
  throw invalidCall(
    handle === undefined
      ? "claim_handle is required, as this assignment has several Claims"
      : "claim_handle is not a Claim of this assignment",
    `use one of ${handles}`,
  );
}

/** What a Claim has staged, by the types that `work_queue_discard` takes. */
export function stagedTypes({ outputs, wait, dispatch_next }: StagedClaim): string[] {
  return [
    ...outputs.map((output) => output.type),
    ...wait === undefined ? [] : ["wait"],
    ...dispatch_next.map(() => "dispatch_next"),
  ];
}

/** The refusal of a call. The message starts with the argument's path, and never has its value. */
export function invalidCall(message: string, hint?: string): RepriseError {
  return new RepriseError("intent_invalid", message, hint);
}

/** Something that a Claim asks trusted code to deliver. */
export type StagedOutput =
  | { type: "result"; value: JsonObject }
  | { type: "work"; work: protocol.WorkDefinition }
  | { type: "push_to_pull_request_branch"; commit: protocol.GitOid; message?: string }
  | { type: "add_comment"; repository: string; number: number; body: string }
  | { type: "create_issue"; repository: string; title: string; body: string; labels: string[] }
  | {
    type: "create_pull_request";
    repository: string;
    head: string;
    base?: string;
    title: string;
    body: string;
    draft: boolean;
  };

/** A request for grants, once the Claim has finished. */
export type DispatchRequest = { pool: string; max_claims: number; max_dispatches: number };

/** What the calls for one Claim add up to. */
export interface StagedClaim {
  claim_id: protocol.ClaimId;
  /** Absent until the Claim finishes. A cancelled Claim keeps nothing that it staged. */
  outcome?: "yielded" | "completed" | "cancelled";
  /** Whether its finish leaves commits undelivered on purpose. */
  discard?: true;
  /** Why the agent finished as it did, if it said. */
  reason?: string;
  /** Some of the edits that the server saw at its finish. This is advice, and decides nothing. */
  uncommitted?: string[];
  /** In the order in which they were staged. */
  outputs: StagedOutput[];
  /** A question counts only in the epoch in which it was asked. */
  wait?: protocol.Wait;
  dispatch_next: DispatchRequest[];
  /** Why an intent failed the checks of a live call. Nothing of such a Claim may be delivered. */
  refused?: string;
}
