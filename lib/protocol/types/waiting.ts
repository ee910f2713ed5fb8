import type { Label, Milliseconds, Name, Timestamp } from "./scalars.ts";

/** A question for a person. */
export interface Question {
  /**
   * @minLength 1
   * @maxLength 2000
   */
  question: string;
  /**
   * @minItems 1
   * @maxItems 16
   * @uniqueItems true
   */
  options: Label[];
  /** The option that a timeout takes. */
  default?: Label;
  timeout_ms?: Milliseconds;
}

/**
 * What a yield waits for before the next Claim.
 * @discriminator kind
 */
export type Wait =
  | { kind: "time"; until: Timestamp }
  | { kind: "signal"; name: Name; until?: Timestamp }
  | { kind: "gate"; gate: Question };
