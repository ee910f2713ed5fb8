/** Adds up an agent's intents. A live call and a stored one pass the same checks here. @module */

import { assertStrictJson, childPath, isObject } from "../protocol/canonical.ts";
import { isRepriseError, RepriseError } from "../protocol/errors.ts";
import { MAX_RECORD_DEPTH_LEVELS, PROTOCOL_VERSION } from "../protocol/limits.ts";
import { assertDescriptorFits, assertOutputCounts } from "../protocol/outputs.ts";
import { assertVersion, asShape } from "../protocol/shapes.ts";
import { toDetail } from "../protocol/text.ts";
import type * as protocol from "../protocol/types/mod.ts";
import type { Intent, JsonObject, Snapshot } from "../protocol/types/mod.ts";
import { findViolation, formatViolation } from "../protocol/validate.ts";
import { afterCall, type Delivery, sentBy } from "./delivery.ts";
import { adviceFor } from "./schema.ts";
import {
  type Call,
  claimIndex,
  FINISH,
  invalidCall,
  type StagedClaim,
  type StagedOutput,
  type StagingTool,
  type Tool,
} from "./tool.ts";
import { isOffered, TOOLS } from "./tools/mod.ts";

export type { DispatchRequest, StagedClaim, StagedOutput } from "./tool.ts";

/** No tool has this name, so no call can write it. */
export const REOPEN = "(reopen)";

/** An argument lies this far inside its intent. */
const ARGUMENT_DEPTH_LEVELS = 2;
const WRONG_EPOCH = "intent.epoch is not the epoch that held the Claim";

/** The sum of some intents. */
export interface Staging {
  snapshot: Snapshot;
  /** In the snapshot's order. */
  claims: StagedClaim[];
  delivery: Delivery;
  /** How many intents it holds, and the epoch of the latest that was accepted. */
  count: number;
  epoch: number;
  /** Whether an intent comes from an epoch after the snapshot's. */
  superseded?: boolean;
}

/** What trusted code makes of an agent's intents. It never throws. */
export function foldIntents(
  snapshot: Snapshot,
  intents: unknown[],
): { claims: StagedClaim[]; delivered: protocol.DeliveryRecord } {
  const { claims, delivery } = addUp(snapshot, intents);
  return { claims, delivered: delivery.delivered };
}

/** A call as the log stores it. */
export function intentOf({ epoch }: Snapshot, tool: string, args: JsonObject): Intent {
  return { version: PROTOCOL_VERSION, epoch, tool, arguments: args };
}

/**
 * The intent by which trusted code takes a finish back, so that the same agent can mend its work and
 * finish again. What it staged stays. An agent that forges one only undoes its own finish.
 */
export function reopening(snapshot: Snapshot): Intent {
  return intentOf(snapshot, REOPEN, {});
}

/**
 * Checks each intent again, as the agent could have altered them. One that a live call could not have
 * written marks its Claim as refused. The sum of an `earlier` part of the same intents is continued.
 */
export function addUp(snapshot: Snapshot, intents: unknown[], earlier?: Staging): Staging {
  const staging: Staging = earlier && earlier.count <= intents.length ? earlier : {
    snapshot,
    claims: snapshot.claims.map(({ claim_id }) => ({ claim_id, outputs: [], dispatch_next: [] })),
    delivery: { delivered: snapshot.delivered },
    count: 0,
    epoch: 0,
  };
  while (staging.count < intents.length) {
    const stored = intents[staging.count++];
    try {
      add(staging, stored);
    } catch (error) {
      const cause = isRepriseError(error) ? `${error.code}: ${error.message}` : "intent_invalid";
      const handle = (stored as Partial<Intent> | null)?.arguments?.claim_handle;
      const owner = snapshot.claims.findIndex((claim) => claim.claim_handle === handle);
      staging.claims = staging.claims.map((claim, index) =>
        owner === -1 || owner === index ? { refused: toDetail(cause), ...claim } : claim
      );
    }
  }
  enterEpoch(staging, snapshot.epoch);
  return staging;
}

function add(staging: Staging, stored: unknown): void {
  const { snapshot } = staging;
  if (typeof stored !== "object" || stored === null) {
    throw invalidCall("An intent is not an object of strict JSON");
  }
  assertVersion(stored, "An intent");
  assertStrictJson(stored, "intent", MAX_RECORD_DEPTH_LEVELS);
  const intent = asShape("intent", stored, "intent", "intent_invalid");
  if (intent.tool === REOPEN) return void (staging.claims = staging.claims.map(reopened));
  const tool = TOOLS.get(intent.tool);
  if (tool === undefined || !isOffered(tool, snapshot)) {
    throw new RepriseError("tool_unknown", "intent.tool is not a tool of this worker");
  }
  assertArguments(tool, intent.arguments);

  const { epoch } = intent;
  staging.superseded ||= epoch > snapshot.epoch;
  if (epoch > snapshot.epoch || epoch < staging.epoch && "stage" in tool) {
    throw new RepriseError("claim_authority", WRONG_EPOCH);
  }
  enterEpoch(staging, epoch);
  const sent = "answer" in tool ? sentBy(intent) : undefined;
  if ("stage" in tool) {
    const call = callOf(staging, tool, intent.arguments, intent.observed);
    const next = stageCall(tool, call);
    staging.claims = staging.claims.map((claim) => claim === call.claim ? next : claim);
  }
  // What earlier epochs delivered is in the snapshot already.
  if (epoch === snapshot.epoch) staging.delivery = afterCall(snapshot, staging.delivery, sent);
}

function reopened(finished: StagedClaim): StagedClaim {
  const { outcome: _outcome, discard: _discard, uncommitted: _uncommitted, ...claim } = finished;
  return claim;
}

/**
 * A new epoch follows an answer, so the question is spent. Everything else survives the gate, but
 * for a finish: a Claim that had finished would not have stopped there.
 */
function enterEpoch(staging: Staging, epoch: number): void {
  if (epoch <= staging.epoch) return;
  staging.epoch = epoch;
  staging.claims = staging.claims.map(({ wait, outcome, ...claim }) => ({
    ...outcome && { refused: `claim_authority: ${WRONG_EPOCH}` },
    ...claim,
    ...wait && wait.kind !== "gate" && { wait },
  }));
}

/** Refuses arguments that are not strict JSON or do not fit the tool's schema. */
export function assertArguments(tool: Tool, args: unknown): asserts args is JsonObject {
  if (!isObject(args)) throw invalidCall("arguments must have type object");
  for (const [key, value] of Object.entries(args)) {
    if (value === undefined) continue;
    assertStrictJson(value, childPath("", key), MAX_RECORD_DEPTH_LEVELS - ARGUMENT_DEPTH_LEVELS);
  }
  const violation = findViolation(tool.inputSchema, args);
  if (violation === undefined) return;
  const hint = tool.name === FINISH && violation.keys[0] === "result"
    ? "stage it first with the result tool, if you have one"
    : adviceFor(tool.inputSchema, args, violation);
  throw invalidCall(formatViolation(violation, ""), hint);
}

/** The call of a staging tool, for a Claim that can still take it. */
export function callOf(
  { snapshot, claims }: Staging,
  tool: StagingTool,
  args: JsonObject,
  observed: JsonObject = {},
): Call {
  const index = claimIndex(snapshot, args.claim_handle);
  const claim = claims[index]!;
  if (claim.outcome !== undefined && tool.name !== FINISH) {
    const message = `The Claim has already finished as ${claim.outcome}`;
    throw new RepriseError("claim_closed", message, "nothing more can be staged for it");
  }
  return { snapshot, view: snapshot.claims[index]!, claim, args, observed };
}

/** The Claim after a call. Outputs that could be published but never settled are refused. */
export function stageCall(tool: StagingTool, call: Call): StagedClaim {
  const { snapshot, view, claim } = call;
  const next = tool.stage(call);
  if (next.outputs === claim.outputs) return next;
  assertOutputCounts(snapshot.contract, view.outputs, next.outputs, "staging");
  assertDescriptorFits(next.outputs.map((output) => largestReceipt(output, snapshot)));
  return next;
}

/** No receipt that readback gives for an output takes more bytes than this one. */
function largestReceipt(output: StagedOutput, { checkout }: Snapshot): protocol.OutputReceipt {
  // The forge chooses the numbers, so room is kept for the longest.
  const longest = Number.MAX_SAFE_INTEGER;
  switch (output.type) {
    case "result":
      return { type: output.type, digest: "0".repeat(64) };
    case "work":
      return { type: output.type, work_id: output.work.id };
    case "push_to_pull_request_branch": {
      const { repository, branch } = checkout!;
      const { type, commit } = output;
      return { type, repository, branch: branch!, commit, tree: commit };
    }
    case "add_comment": {
      const { type, repository, number } = output;
      return { type, repository, number, comment_id: longest };
    }
    case "create_issue":
    case "create_pull_request":
      return { type: output.type, repository: output.repository, number: longest };
  }
}
