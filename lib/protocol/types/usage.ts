import type { Count, Positive } from "./scalars.ts";

/**
 * A number of tokens.
 * @asType integer
 * @minimum 0
 */
export type Tokens = number;

/**
 * An amount of US dollars.
 * @minimum 0
 */
export type Dollars = number;

/** What an engine reports that it used. A field that is absent is unknown, which is not zero. */
export interface Usage {
  /** Input that was not read from the provider's cache. */
  input_tokens?: Tokens;
  /** Input that was read from the provider's cache. No budget counts it. */
  cached_tokens?: Tokens;
  output_tokens?: Tokens;
  cost_usd?: Dollars;
}

/** What some runs have used together. A run is one start or resumption of an agent. */
export interface Spending {
  usage: Usage;
  /** How long their engines ran. */
  run_ms: Count;
  runs: Count;
  /** The runs that reported no tokens, and those that reported no cost. `usage` lacks their share. */
  runs_without_tokens: Count;
  runs_without_cost: Count;
}

/** What may be used. An absent field sets no bound. Tokens are input and output, less cached input. */
export interface Allowance {
  tokens?: Tokens;
  cost_usd?: Dollars;
}

/**
 * A bound in US dollars.
 * @exclusiveMinimum 0
 * @maximum 1000000000
 */
export type CostLimit = number;

/** What a Work may use before it is parked. */
export interface Budgets {
  /** Input and output tokens, less cached input. */
  max_tokens?: Positive;
  /** In US dollars. */
  max_cost?: CostLimit;
  /** Yields in a row that change nothing. The default is 5. */
  max_idle_yields?: Positive;
}
