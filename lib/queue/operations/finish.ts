/**
 * What a worker writes to finish its Claim: verdicts, the Completion and the inline result.
 *
 * @module
 */
import { canonical, sha256, utf8Bytes } from "../../protocol/canonical.ts";
import { checksFor } from "../../protocol/checks.ts";
import { type ErrorCode, isRepriseError, RepriseError } from "../../protocol/errors.ts";
import { assertOutputCounts } from "../../protocol/outputs.ts";
import { assertResult } from "../../protocol/result.ts";
import { toDetail } from "../../protocol/text.ts";
import type {
  CancellationCause,
  CheckVerdict,
  CompletionOp,
  FlakyCheck,
  FrozenInputs,
  InlineRef,
  InventoryItem,
  PushReceipt,
  Timestamp,
} from "../../protocol/types/mod.ts";
import { inEdgeOrder } from "../../protocol/work.ts";
import {
  heldBy,
  openClaim,
  pendingClaim,
  saveClaim,
  useClaimSlot,
  verdictsOf,
} from "../lifecycle/claim.ts";
import { landingsAhead, movesNothing } from "../lifecycle/landing.ts";
import { pinOf } from "../lifecycle/phases.ts";
import { assertQuestion, openGateOf } from "../lifecycle/waits.ts";
import { saveWork } from "../lifecycle/work.ts";
import { recordEngineSuccess } from "../lifecycle/worker.ts";
import type { Layer, State } from "../state/layer.ts";
import type { ClaimRecord, WorkRecord } from "../state/records.ts";
import * as tables from "../state/tables.ts";
import { noteTargetFailure } from "./observation.ts";
import { sendBack } from "./replace.ts";
import { ensure, type Planner, type Rule } from "./rule.ts";

/** The refusals that depend on the queue as it is at the finish, which the agent's tools cannot see. */
const UNFORESEEN: Partial<Record<ErrorCode, CancellationCause>> = {
  queue_full: "late_bad_luck",
  work_conflict: "output_refused",
  edge_missing: "output_refused",
  check_missing: "check_failed",
};

/**
 * Writes a Completion with its result and Work. If the queue refuses one of those, the Claim still
 * finishes, with none of them and the refusal on record, so that its delivery fails in the open. If
 * the agent could not have foreseen the refusal, the Claim is cancelled, and the Work goes on.
 */
export const planFinish: Planner<"finish"> = ({ state, emit, attempt }, parameters) => {
  const { result, work = [], usage, ...completion } = parameters;
  const { claim_id, outcome } = completion;
  if (usage !== undefined) emit(usage);
  try {
    attempt(() => {
      emit({ type: "Completion", ...completion });
      if (result !== undefined) emit({ type: "ClaimResult", claim_id, result });
      for (const definition of inEdgeOrder(work)) {
        const { pool } = tables.workOfClaim(state, claim_id);
        const { contract } = tables.workerByName(state, definition.worker);
        emit({ type: "Work", work: definition, pool, contract, claim_id });
      }
    });
  } catch (error) {
    if (!isRepriseError(error) || isRepriseError(error, "input_invalid")) throw error;
    // A finish that has no authority is refused again here, this time for good.
    const refused = toDetail(`${error.code}: ${error.message}`);
    let cause = UNFORESEEN[error.code];
    // A landing that lacks a verdict has failed no check, so its agent has nothing to mend.
    if (cause !== undefined && tables.claimById(state, claim_id).inputs.landing) {
      cause = "late_bad_luck";
    }
    if (cause !== undefined) emit({ type: "ClaimCancellation", claim_id, cause, detail: refused });
    else emit({ type: "Completion", claim_id, outcome, inventory: [], refused });
  }
};

/** Records what the checks found. The run that holds the Claim writes it, before the Claim ends. */
export const applyCheck: Rule<"Check"> = ({ state, actor, stamp }, { claim_id, verdicts }) => {
  const claim = openClaim(state, claim_id);
  const { dispatch, work: { land } } = heldBy(state, claim, actor);
  const before = claim.verdicts ?? 0;
  for (const [index, verdict] of verdicts.entries()) {
    tables.verdicts.set(state, [tables.numberOf(claim_id), before + index], verdict);
    const isOwnTarget = (verdict.target_fails?.branch ?? land) === land;
    ensure(isOwnTarget, "A verdict speaks only of the Work's own target");
    countFlakes(state, claim, dispatch.worker, verdict, stamp.at);
    noteTargetFailure(state, claim, verdict, stamp.at);
  }
  saveClaim(state, { ...claim, verdicts: before + verdicts.length });
};

/** Finishes a Claim. Until its delivery settles, the Work can be neither granted nor cancelled. */
export const applyCompletion: Rule<"Completion"> = (
  context,
  { type: _type, claim_id, ...finish },
) => {
  const { state, actor, stamp } = context;
  const claim = openClaim(state, claim_id);
  const { dispatch, work } = heldBy(state, claim, actor);
  const { inventory, wait } = finish;
  ensure(wait === undefined || finish.outcome === "yielded", "Only a yield can wait");
  ensure(claim.gate_id === undefined || !openGateOf(state, work.position), "A gate is open");
  if (wait?.kind === "gate") assertQuestion(wait.gate);
  if (work.landing) {
    const isLanding = finish.outcome === "completed" && isLandingPush(claim.inputs, inventory);
    ensure(isLanding, "A landing pushes one commit, on top of its target");
    ensure(landingsAhead(state, claim_id).length === 0, "Only the first landing in line finishes");
  } else if (finish.refused === undefined) {
    const definition = tables.definitionOf(state, work).work;
    assertOutputs(state, work, inventory);
    for (const item of inventory) {
      if (item.type !== "push_to_pull_request_branch") continue;
      const own = item.branch === definition.branch && item.repository === undefined;
      ensure(own || definition.pull_request !== undefined, "A push goes to the Work's own branch");
    }
  }
  if (finish.refused === undefined) assertChecked(state, claim, finish);
  saveClaim(state, { ...claim, completion: { ...stamp, ...finish } });
  useClaimSlot(state, dispatch, -1);
  saveWork(state, { ...work, phase: { kind: "delivering" } });
  if (!work.landing) recordEngineSuccess(state, dispatch, stamp.at);
  if (wait?.kind === "revision" && finish.refused === undefined) sendBack(context, claim, wait);
};

/** Refuses an inventory that has more or fewer outputs than the Work and its contract allow. */
export function assertOutputs(state: State, work: WorkRecord, inventory: InventoryItem[]): void {
  const { outputs } = tables.definitionOf(state, work).work;
  assertOutputCounts(tables.contractOf(state, work), outputs, inventory, "finished");
}

/** Fills a Claim's one result slot, under the contract that its dispatch froze. */
export const applyClaimResult: Rule<"ClaimResult"> = (
  { state, actor, stamp },
  { claim_id, result },
) => {
  const claim = pendingClaim(state, claim_id);
  const { dispatch } = heldBy(state, claim, actor);
  if (claim.result !== undefined) {
    throw new RepriseError("result_exists", `Claim ${claim_id} already has a result`);
  }
  const declaration = tables.contractOf(state, dispatch).result;
  if (declaration === undefined) {
    throw new RepriseError("result_invalid", `Worker ${dispatch.worker} declares no result`);
  }
  assertResult(declaration, result);

  const text = canonical(result);
  const digest = sha256(text);
  const { inventory } = claim.completion;
  const announced = inventory.find((item) => item.type === "result");
  if (announced !== undefined && announced.digest !== digest) {
    const message = `That is not the result that the Completion of Claim ${claim_id} announced`;
    throw new RepriseError("inventory_mismatch", message);
  }
  tables.results.set(state, [tables.numberOf(claim_id)], result);
  saveClaim(state, {
    ...claim,
    // A result that was not announced joins the inventory, which makes older evidence stale.
    completion: announced
      ? claim.completion
      : { ...claim.completion, inventory: [...inventory, { type: "result", digest }] },
    result: { commit_id: stamp.commit_id, digest, bytes: utf8Bytes(text) },
  });
};

/**
 * Whether an inventory is a landing's: one push to the target, of a commit on top of the head that
 * it replaces. A target that has the Work's changes already stays where it is.
 */
function isLandingPush(inputs: FrozenInputs, [push, ...others]: InventoryItem[]): boolean {
  if (push?.type !== "push_to_pull_request_branch" || others.length > 0) return false;
  if (push.branch !== inputs.landing || push.repository !== undefined) return false;
  if (push.expected === undefined || movesNothing(push)) return true;
  const [first, ...merged] = push.parents;
  return first === push.expected && merged.every((commit) => commit === pinOf(inputs)!.commit);
}

/** The inline result of the return that a landing lands, if that return had one. */
function returnedResult({ resume_ref }: FrozenInputs): InlineRef | undefined {
  const { result, yield_result } = resume_ref!;
  return result?.claim_id === yield_result.claim_id ? result : undefined;
}

/** One operation must not read the whole history. */
const MAX_SEARCHED_CLAIMS = 1_000;

/** Counts a pass of a check that has ever been flaky. */
function countFlakes(
  state: Layer,
  { id: claim_id }: ClaimRecord,
  worker: string,
  { name, passed, reused, flaky }: CheckVerdict,
  at: Timestamp,
): void {
  const known = tables.flakyChecks.get(state, worker, name);
  if (!passed || reused || known === undefined && !flaky) return;
  const before = known ??
    { worker, name, passes: 0, flaky: 0, first: { claim_id, at }, since: lastLanding(state) };
  const counts = { passes: before.passes + 1, flaky: before.flaky + (flaky ? 1 : 0) };
  tables.flakyChecks.set(state, [worker, name], { ...before, ...counts });
}

function lastLanding(state: State): FlakyCheck["since"] {
  for (const claim of tables.newestClaims(state).take(MAX_SEARCHED_CLAIMS)) {
    const { inputs, settlement, position } = claim;
    if (inputs.landing === undefined || settlement?.kind !== "verified") continue;
    const { commit } = settlement.descriptor.outputs[0] as PushReceipt;
    return { work_id: tables.workAt(state, position).id, commit };
  }
}

/**
 * Refuses a finish unless each check that it needs has passed on the very tree and result that it
 * delivers. With no push, the tree is that of the Work's pin. A landing is judged with the result
 * of the return that it lands.
 *
 * An agent whose target fails a check too may deliver to its own branch all the same, since its
 * landing must still pass.
 */
function assertChecked(
  state: State,
  claim: ClaimRecord,
  { outcome, inventory }: Pick<CompletionOp, "outcome" | "inventory">,
): void {
  const { checks = [] } = tables.dispatchById(state, claim.dispatch_id);
  const needed = checksFor(checks, outcome, inventory);
  if (needed.length === 0) return;
  const push = inventory.find((item) => item.type === "push_to_pull_request_branch");
  const isLanding = claim.inputs.landing !== undefined;
  if (isLanding && push !== undefined && movesNothing(push)) return;
  const work = tables.workAt(state, claim.position);
  const tree = push?.tree ?? pinOf(work)?.tree;
  const result = isLanding
    ? returnedResult(claim.inputs)?.digest
    : inventory.find((item) => item.type === "result")?.digest;
  const verdicts = verdictsOf(state, claim)
    .filter((verdict) => (tree ?? verdict.tree) === verdict.tree && verdict.result === result);
  for (const { name } of needed) {
    const { passed, target_fails } = verdicts.findLast((verdict) => verdict.name === name) ?? {};
    if (passed || target_fails && !isLanding && target_fails.branch === work.land) continue;
    const message = `The check ${name} has not passed on what Claim ${claim.id} delivers`;
    throw new RepriseError("check_missing", message);
  }
}
