/** The one rule set, by which a writer checks a line and every reader replays it. @module */
import { RepriseError } from "../protocol/errors.ts";
import { assertOperation } from "../protocol/line_shapes.ts";
import type { Operation, QueueCommit, Role } from "../protocol/types/mod.ts";
import { type Chain, commitId, extend } from "./chain.ts";
import { quote } from "./lifecycle/phases.ts";
import { operationsOf, type StoredCommit } from "./line.ts";
import { applyControl, applyDeployment, applyPolicy } from "./operations/control.ts";
import { applyDispatch, applyRelease } from "./operations/dispatch.ts";
import { applyCheck, applyClaimResult, applyCompletion } from "./operations/finish.ts";
import { applyGate, applyGateAnswer, applyResume, applySuspend } from "./operations/gate.ts";
import { applyClaim, applyWake } from "./operations/grant.ts";
import { applyApprove, applyLand, applyRevert } from "./operations/land.ts";
import { applyMessage, applySignal } from "./operations/message.ts";
import { applyObservation, applyTargetRetry } from "./operations/observation.ts";
import { applyPullRequest } from "./operations/pull_request.ts";
import { applyFork, applySupersede } from "./operations/replace.ts";
import { applyDeliveryFailure, applyResult } from "./operations/result.ts";
import { assertNotMoved, assertRole, type Context, ensure, type Rule } from "./operations/rule.ts";
import { applySchedule } from "./operations/schedule.ts";
import { applyClaimCancellation, applyUsage } from "./operations/setback.ts";
import { applyUpgrade } from "./operations/upgrade.ts";
import {
  applyIssueLink,
  applyWork,
  applyWorkCancellation,
  applyWorkPriority,
} from "./operations/work.ts";
import type { Layer } from "./state/layer.ts";
import { writeInFormat } from "./state/older_formats.ts";
import type { Receipt } from "./state/records.ts";
import * as tables from "./state/tables.ts";

const PEOPLE: Role[] = ["producer", "administrator"];

/**
 * The rule of each operation, and who may perform it. A checkpoint changes how the state is stored
 * and nothing in it, so it has none.
 */
const RULES: { [Type in Exclude<Operation["type"], "Checkpoint">]: [Rule<Type>, Role[]] } = {
  Policy: [applyPolicy, PEOPLE],
  Deployment: [applyDeployment, ["producer", "dispatcher", "administrator"]],
  Control: [applyControl, ["administrator"]],
  Work: [applyWork, [...PEOPLE, "worker"]],
  Supersede: [applySupersede, ["administrator"]],
  Fork: [applyFork, ["administrator"]],
  Land: [applyLand, PEOPLE],
  Revert: [applyRevert, ["administrator"]],
  PullRequest: [applyPullRequest, ["reconciler"]],
  Approve: [applyApprove, PEOPLE],
  Message: [applyMessage, PEOPLE],
  WorkPriority: [applyWorkPriority, ["administrator"]],
  Claim: [applyClaim, ["dispatcher"]],
  Dispatch: [applyDispatch, ["dispatcher"]],
  Check: [applyCheck, ["worker"]],
  Completion: [applyCompletion, ["worker"]],
  ClaimResult: [applyClaimResult, ["worker"]],
  Result: [applyResult, ["reconciler"]],
  DeliveryFailure: [applyDeliveryFailure, ["reconciler"]],
  ClaimCancellation: [applyClaimCancellation, ["worker", "reconciler"]],
  WorkCancellation: [applyWorkCancellation, [...PEOPLE, "dispatcher", "reconciler"]],
  Release: [applyRelease, ["reconciler"]],
  Observation: [applyObservation, ["reconciler"]],
  TargetRetry: [applyTargetRetry, ["reconciler"]],
  Gate: [applyGate, ["worker"]],
  GateAnswer: [applyGateAnswer, [...PEOPLE, "dispatcher", "reconciler"]],
  Signal: [applySignal, PEOPLE],
  Suspend: [applySuspend, ["worker"]],
  Resume: [applyResume, ["dispatcher"]],
  Usage: [applyUsage, ["worker", "reconciler"]],
  Wake: [applyWake, ["dispatcher", "reconciler"]],
  IssueLink: [applyIssueLink, ["reconciler"]],
  Schedule: [applySchedule, PEOPLE],
  Upgrade: [applyUpgrade, ["administrator", "producer", "dispatcher", "reconciler", "worker"]],
};

/** Checks an operation and applies it. This is the one rule set, for publication and replay. */
export function applyOperation(context: Context, op: Operation): "unchanged" | void {
  const { state, format } = context;
  assertOperation(op, format);
  ensure(op.type !== "Checkpoint", "A checkpoint stands alone, on the first line of the live file");
  const creates = op.type === "Policy" && tables.queue.get(state) === undefined;
  const moves = op.type === "Control" && ["move", "arrive"].includes(op.control.action);
  // A move that an older release left half done is upgraded as it is finished.
  if (!creates && !moves && op.type !== "Upgrade") assertNotMoved(tables.queueOf(state).moved_to);
  ensure(
    creates || op.type === "Upgrade" || format === tables.formatOf(state),
    "Only an Upgrade changes the format of a queue",
  );
  const [apply, roles] = RULES[op.type] as [Rule<typeof op.type>, Role[]];
  assertRole(context.actor, roles, op.type);
  return apply(context, op);
}

/**
 * Applies a stored queue commit by the rules that its publisher had to follow. After a refusal the
 * layer may hold part of the commit.
 */
export function replayCommit(
  state: Layer,
  chain: Chain,
  { commit, line, parts }: StoredCommit,
): Chain {
  const { version: format, id, at, actor, request } = commit;
  if (commit.previous !== chain.last || id !== commitId(chain.commits + 1, request, at)) {
    const message = `${id} does not follow ${chain.last ?? "the start"}`;
    throw new RepriseError("ledger_malformed", message);
  }
  if (tables.receipts.get(state, request.id) !== undefined) {
    throw new RepriseError("request_reused", `Request ${quote(request.id)} appears twice`);
  }
  ensure(commit.operations.length > 0 || Boolean(commit.parts?.length), `${id} has no operation`);
  writeInFormat(state, format, (state) => {
    const context: Context = { state, actor, format, stamp: { commit_id: id, at }, dispatches: [] };
    for (const op of operationsOf(commit, parts)) {
      ensure(applyOperation(context, op) !== "unchanged", `A ${op.type} changes nothing`);
    }
    seal(context, commit);
  });
  return extend(chain, id, line);
}

/** Ends a queue commit whose operations have been applied, and stores its receipt. */
export function seal({ state, stamp, dispatches }: Context, { request }: QueueCommit): Receipt {
  for (const id of dispatches) {
    ensure(tables.dispatchById(state, id).claims.length > 0, `Dispatch ${id} has no Claim`);
  }
  const receipt: Receipt = { ...stamp, fingerprint: request.fingerprint };
  if (dispatches.length > 0) receipt.dispatches = dispatches;
  tables.receipts.set(state, [request.id], receipt);
  return receipt;
}
