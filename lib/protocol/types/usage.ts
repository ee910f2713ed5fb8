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
