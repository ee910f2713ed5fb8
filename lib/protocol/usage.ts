/** Arithmetic on usage, in which a field that nobody reported stays unknown. @module */
import type { Allowance, Spending, Usage } from "./types/usage.ts";

/** The fields of a report. */
export const USAGE_FIELDS = ["input_tokens", "cached_tokens", "output_tokens", "cost_usd"] as const;
/** Dollars are kept to nine decimal places, so that sums do not gather binary rounding errors. */
const PARTS_PER_DOLLAR = 1e9;

/** An amount rounded to the precision of the ledger, and held within what it can store. */
export function amount(value: number): number {
  const rounded = Number.isInteger(value)
    ? value
    : Math.round(value * PARTS_PER_DOLLAR) / PARTS_PER_DOLLAR;
  return Math.min(Math.max(0, rounded), Number.MAX_SAFE_INTEGER);
}

/** The sum of several reports. */
export function addUsage(...reports: Usage[]): Usage {
  return byField((field) => {
    let sum: number | undefined;
    for (const { [field]: value } of reports) if (value !== undefined) sum = (sum ?? 0) + value;
    return sum;
  });
}

/** What a running total has gained since an earlier one. */
export function usageSince(total: Usage, earlier: Usage): Usage {
  return byField((field) => total[field] && total[field] - (earlier[field] ?? 0));
}

/** The larger of two reports of the same thing, field by field. */
export function largerUsage(one: Usage, other: Usage): Usage {
  return byField((field) =>
    one[field] === undefined ? other[field] : Math.max(one[field], other[field] ?? 0)
  );
}

/** Even shares of a report that add up to it. */
export function shareUsage(usage: Usage, shares: number): Usage[] {
  return Array.from({ length: shares }, (_, index) =>
    byField((field) => {
      const whole = usage[field];
      if (whole === undefined) return undefined;
      if (field === "cost_usd") return whole / shares;
      return Math.floor(whole / shares) + (index < whole % shares ? 1 : 0);
    }));
}

/** The tokens that budgets count. Cached input is cheap and plentiful, and would trip them early. */
export function countedTokens({ input_tokens, output_tokens }: Usage): number | undefined {
  if (input_tokens === undefined && output_tokens === undefined) return undefined;
  return (input_tokens ?? 0) + (output_tokens ?? 0);
}

/** What remains of an allowance after some usage. */
export function leftOf({ tokens, cost_usd }: Allowance, used: Usage = {}): Allowance {
  return {
    ...tokens !== undefined && { tokens: amount(tokens - (countedTokens(used) ?? 0)) },
    ...cost_usd !== undefined && { cost_usd: amount(cost_usd - (used.cost_usd ?? 0)) },
  };
}

/** The spending of no run. */
export const NOTHING_SPENT: Spending = {
  usage: {},
  run_ms: 0,
  runs: 0,
  runs_without_tokens: 0,
  runs_without_cost: 0,
};

/** The sum of two spendings. */
export function addSpending(one: Spending = NOTHING_SPENT, other: Spending): Spending {
  return {
    usage: addUsage(one.usage, other.usage),
    run_ms: amount(one.run_ms + other.run_ms),
    runs: amount(one.runs + other.runs),
    runs_without_tokens: amount(one.runs_without_tokens + other.runs_without_tokens),
    runs_without_cost: amount(one.runs_without_cost + other.runs_without_cost),
  };
}

function byField(compute: (field: keyof Usage) => number | undefined): Usage {
  const usage: Usage = {};
  for (const field of USAGE_FIELDS) {
    const value = compute(field);
    if (value !== undefined) usage[field] = amount(value);
  }
  return usage;
}
