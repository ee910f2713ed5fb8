import type { Step } from "../agents/events.ts";
import type { Clock } from "../protocol/clock.ts";
import type { Allowance, ClaimView, Usage } from "../protocol/types/mod.ts";
import { addUsage, leftOf, shareUsage } from "../protocol/usage.ts";
import type { ClaimEvent } from "./events.ts";

/** What a run's engine reported, over all its launches. */
export interface RunUsage {
  /** One for each Claim of the run, in order. */
  claims: Usage[];
  /** How long the engine ran. It is unknown after a crash. */
  run_ms?: number;
}

/** What a running agent has just done. Unlike a `RunEvent`, it is not in the ledger. */
export interface Activity extends ClaimEvent {
  /** Absent if only the usage has changed. */
  step?: Step;
  /** What this run has used so far. */
  usage: Usage;
  /** The run is over, and this is the last of its activity. */
  ended?: true;
}

/** Adds up one run. It outlives a launch, since a run can continue its agent. */
export class Meter {
  readonly #used: Usage[];
  #runMs: number | undefined;

  constructor(
    readonly runtime: { clock: Clock; onActivity?(activity: Activity): void },
    readonly claims: ClaimView[],
  ) {
    this.#used = claims.map(() => ({}));
  }

  /** Counts the time of a launch. */
  async timed<T>(launch: () => Promise<T>): Promise<T> {
    const { clock } = this.runtime;
    const start = clock.elapsed();
    this.#runMs ??= 0;
    try {
      return await launch();
    } finally {
      this.#runMs += Math.max(0, Math.round(clock.elapsed() - start));
    }
  }

  /** Counts more usage: that of the Claim at an index, or that of all the Claims, in even shares. */
  add(usage: Usage, index?: number): void {
    if (index === undefined) {
      return shareUsage(usage, this.claims.length).forEach((share, one) => this.add(share, one));
    }
    this.#used[index] = addUsage(this.#used[index]!, usage);
    this.tell(index);
  }

  /** Tells whoever watches the run what the Claim at an index has used, with any news. */
  tell(index: number, news?: Pick<Activity, "step" | "ended">): void {
    const { work_id, claim_id } = this.claims[index]!;
    this.runtime.onActivity?.({ work_id, claim_id, ...news, usage: { ...this.#used[index] } });
  }

  /** What the Claim at an index may still use. */
  left(index: number): Allowance {
    return leftOf(this.claims[index]!.left ?? {}, this.#used[index]);
  }

  /** Undefined if no engine was launched. */
  read(): RunUsage | undefined {
    return this.#runMs === undefined ? undefined : { claims: [...this.#used], run_ms: this.#runMs };
  }
}
