/** The verdicts of a Claim's checks, and the rule that nothing is delivered without them. @module */

import { checksFor } from "../../protocol/checks.ts";
import { RepriseError } from "../../protocol/errors.ts";
import type { CheckVerdict, CompletionOp } from "../../protocol/types/mod.ts";
import type { State } from "../state/layer.ts";
import type { ClaimRecord, WorkRecord } from "../state/records.ts";
import * as tables from "../state/tables.ts";
import { movesNothing, returnedResult } from "./landing.ts";

/** The verdicts on a Claim, oldest first. */
export function verdictsOf(state: State, { id, verdicts = 0 }: ClaimRecord): CheckVerdict[] {
  const number = tables.numberOf(id);
  return Array.from({ length: verdicts }, (_, index) => tables.verdicts.get(state, number, index)!);
}

/** The tree that a Work's next checkout starts with, if the ledger fixes it. */
export function pinnedTree({ checkout_ref, replaces }: WorkRecord): string | undefined {
  return (checkout_ref ?? replaces?.checkout_ref)?.tree;
}

/**
 * Refuses a finish unless each check that it needs has passed on the very tree and result that it
 * delivers. With no push, the tree is that of the Work's pin. A landing is judged with the result
 * of the return that it lands.
 */
export function assertChecked(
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
  const tree = push?.tree ?? pinnedTree(tables.workAt(state, claim.position));
  const result = isLanding
    ? returnedResult(claim.inputs)?.digest
    : inventory.find((item) => item.type === "result")?.digest;
  const verdicts = verdictsOf(state, claim)
    .filter((verdict) => (tree ?? verdict.tree) === verdict.tree && verdict.result === result);
  for (const { name } of needed) {
    if (verdicts.findLast((verdict) => verdict.name === name)?.passed) continue;
    const message = `The check ${name} has not passed on what Claim ${claim.id} delivers`;
    throw new RepriseError("check_missing", message);
  }
}
