/** How the command line words tokens, cost and time. @module */

import { dollars, grouped } from "../protocol/text.ts";
import { durationText } from "../protocol/time.ts";
import type { Spending, Usage } from "../protocol/types/mod.ts";
import { countedTokens } from "../protocol/usage.ts";
import type { WorkStory } from "../queue/views/story.ts";
import { plural } from "./format.ts";

const UNKNOWN = "unknown";

/** The headings of {@link spendingCells}. */
export const SPENDING_TITLES = ["TOKENS", "COST", "TIME"];

/** Whether any engine reported anything. */
export function isReported({ usage }: Pick<Spending, "usage">): boolean {
  return Object.keys(usage).length > 0;
}

/** The tokens that budgets count and the cost, as far as they are known. */
export function usageParts(usage: Usage): string[] {
  const tokens = countedTokens(usage);
  return [
    ...tokens === undefined ? [] : [`${grouped(tokens)} tokens`],
    ...usage.cost_usd === undefined ? [] : [dollars(usage.cost_usd)],
  ];
}

/** Tokens, cost and time for a table. A plus sign marks a sum that lacks some runs. */
export function spendingCells(spent: Spending): [tokens: string, cost: string, time: string] {
  if (spent.runs === 0) return ["", "", ""];
  const [tokens, { cost_usd }] = [countedTokens(spent.usage), spent.usage];
  const mark = (lacking: number): string => lacking > 0 ? "+" : "";
  return [
    tokens === undefined ? UNKNOWN : grouped(tokens) + mark(spent.runs_without_tokens),
    cost_usd === undefined ? UNKNOWN : dollars(cost_usd) + mark(spent.runs_without_cost),
    durationText(spent.run_ms),
  ];
}

/** All that is known of a spending, in a line. */
export function spendingText(spent: Spending): string {
  const { usage: { input_tokens, cached_tokens, output_tokens }, runs } = spent;
  const [tokens, cost, time] = spendingCells(spent);
  const ran = `${time} in ${plural(runs, "run")}`;
  const figure = (count: number | undefined): string =>
    count === undefined ? UNKNOWN : grouped(count);
  const cached = cached_tokens === undefined ? "" : `, besides ${figure(cached_tokens)} cached`;
  const split = `(${figure(input_tokens)} in, ${figure(output_tokens)} out${cached})`;
  return [
    tokens === UNKNOWN ? "tokens unknown" : `${tokens} tokens ${split}`,
    cost === UNKNOWN ? "cost unknown" : cost,
    ran,
  ].join(", ");
}

/** How much of each of its budgets a Work has used. */
export function budgetText(work: WorkStory<unknown>): string {
  const { activations, max_activations, max_tokens, max_cost } = work;
  const [tokens, cost] = work.runs === 0 ? ["0", dollars(0)] : spendingCells(work);
  const parts = [
    `${activations} of ${max_activations} activations`,
    max_tokens !== undefined && `${tokens} of ${grouped(max_tokens)} tokens`,
    max_cost !== undefined && `${cost} of ${dollars(max_cost)}`,
  ];
  return `${parts.filter(Boolean).join(", ")} used`;
}
