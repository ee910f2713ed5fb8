/** How the command line words tokens, cost and time. @module */
import { dollars, grouped } from "../protocol/text.ts";
import { durationText } from "../protocol/time.ts";
import type { Spending, Usage } from "../protocol/types/mod.ts";
import { countedTokens } from "../protocol/usage.ts";
import { plural } from "./format.ts";

const UNKNOWN = "unknown";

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
  if (!isReported(spent)) return `${ran}; the engine reported no tokens or cost`;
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
