import { RepriseError } from "../protocol/errors.ts";
import { DEFAULT_BUDGET_ACTIVATIONS } from "../protocol/limits.ts";
import type { Allowance } from "../protocol/types/mod.ts";
import type { Blocker } from "../queue/blockers.ts";
import { leftToWork } from "../queue/lifecycle/budgets.ts";
import type { State } from "../queue/state/layer.ts";
import { definitionOf, workById, workerByName } from "../queue/state/tables.ts";
import { blockersField } from "../queue/views/reason.ts";
import { type Change, control, type QueueContext, view } from "./context.ts";

/** What to add to a Work's budgets. */
export interface Extension extends Allowance {
  activations?: number;
}

/** What was added in tokens and dollars, and whatever still keeps the Work from running. */
export interface Extended extends Change, Allowance {
  blockers?: Blocker[];
}

/**
 * Adds to a Work's budgets. Unless tokens or dollars are named, each such budget that is used up is
 * given once more, so that the plain command always lets parked Work go on.
 */
export async function extend(
  context: QueueContext,
  work_id: string,
  asked: number | Extension = {},
): Promise<Extended> {
  const { activations, ...named } = typeof asked === "object" ? asked : { activations: asked };
  const isNamed = named.tokens !== undefined || named.cost_usd !== undefined;
  const more = await view(
    context,
    (state) => isNamed ? assertBudgeted(state, work_id, named) : renewals(state, work_id),
  );
  const change = await control(context, {
    action: "extend",
    work_id,
    activations: activations ?? (isNamed ? 0 : DEFAULT_BUDGET_ACTIVATIONS),
    ...isNamed ? named : more,
  });
  const left = await view(
    context,
    (state, now) => blockersField(state, workById(state, work_id), now),
  );
  return { ...change, ...more, ...left };
}

function renewals(state: State, id: string): Allowance {
  const work = workById(state, id);
  const { tokens, cost_usd } = leftToWork(work);
  const own = definitionOf(state, work).work;
  const worker = workerByName(state, work.worker);
  return {
    tokens: tokens === 0 ? own.max_tokens ?? worker.max_tokens ?? work.max_tokens : undefined,
    cost_usd: cost_usd === 0 ? own.max_cost ?? worker.max_cost ?? work.max_cost : undefined,
  };
}

/** Adding to a budget that the Work lacks would bound it for the first time. */
function assertBudgeted(state: State, id: string, more: Allowance): Allowance {
  const left = leftToWork(workById(state, id));
  for (const [part, unit] of [["tokens", "tokens"], ["cost_usd", "dollars"]] as const) {
    if (more[part] === undefined || left[part] !== undefined) continue;
    const message = `Work ${JSON.stringify(id)} has no budget in ${unit}, so nothing bounds those`;
    throw new RepriseError("input_invalid", message);
  }
  return more;
}
