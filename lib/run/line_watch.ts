/**
 * One process's watch on the line of a target. It reads the line once for each change of the ledger,
 * and wakes only the landings that the change concerns.
 *
 * It also keeps one chain of guesses. Each landing is expected to start at the merge of the one ahead
 * of it, so a new landing adds one merge, however long the line is. The chain leaves out a landing
 * that conflicts, and one whose merge has just failed a check, so that nobody need wait until that
 * failure is confirmed.
 *
 * @module
 */

import { nameSystemError } from "../git/faults.ts";
import type { Merge } from "../ports/delivery.ts";
import { isRepriseError } from "../protocol/errors.ts";
import type * as protocol from "../protocol/types/mod.ts";
import { landingsOn } from "../queue/lifecycle/landing.ts";
import type { State } from "../queue/state/layer.ts";
import { claimById } from "../queue/state/tables.ts";
import { claimView } from "../queue/views/inputs.ts";
import { assignmentOfClaim } from "./dispatches.ts";
import type { Runtime } from "./runtime.ts";

/** Another process's landing shows only once the branch is read again. */
const REFRESH_INTERVAL_MS = 2_000;

/** Where a landing is expected to start. */
interface Guess {
  /** Resolves once its merge has been made too. Undefined means that Git could not make the guess. */
  start: Promise<protocol.CheckoutView | undefined>;
  /** Aborted when the guess has turned out wrong or doubtful. */
  dropped: AbortController;
}

interface Link extends Guess {
  merge?: Merge & { kind: "clean" };
  /** Whether the next guess starts at that merge. Undefined until that has been decided. */
  isBuiltOn?: boolean;
}

/** A landing's place in the line, for as long as it waits there. */
interface Place extends AsyncDisposable {
  /** Aborts when the wait is over, with the reason `first`, `gone`, or an error of the ledger. */
  over: AbortSignal;
}

class LineWatch {
  /** The landings as last read, the first in line first. */
  claims: protocol.ClaimId[] = [];
  /** One for each of the first few `claims`. */
  readonly #chain: Link[] = [];
  readonly #failing = new Set<protocol.GitOid | undefined>();
  readonly #waiting = new Map<protocol.ClaimId, AbortController>();
  #watching: { stop: AbortController; stopped: Promise<void> } | undefined;
  #reading: Promise<unknown> = Promise.resolve();

  constructor(readonly runtime: Runtime, readonly target: protocol.RefName) {}

  /** Starts the wait of a landing that has been granted. */
  async enter(claim: protocol.ClaimId): Promise<Place> {
    await this.#read();
    const over = new AbortController();
    const index = this.claims.indexOf(claim);
    if (index <= 0) over.abort(index === 0 ? "first" : "gone");
    this.#waiting.set(claim, over);
    const stop = new AbortController();
    this.#watching ??= { stop, stopped: this.#watch(stop.signal) };
    return {
      over: over.signal,
      [Symbol.asyncDispose]: async (): Promise<void> => {
        this.#waiting.delete(claim);
        if (this.#waiting.size > 0) return;
        const watching = this.#watching;
        this.#watching = undefined;
        watching?.stop.abort(null);
        await watching?.stopped;
      },
    };
  }

  /** The guess for a landing that waits. It is the same until it is dropped. */
  guess(claim: protocol.ClaimId, contract: protocol.Contract): Guess {
    const index = this.claims.indexOf(claim);
    for (const id of this.claims.slice(this.#chain.length, index + 1)) {
      const ahead = this.#chain.at(-1);
      const link: Link = { start: Promise.resolve(undefined), dropped: new AbortController() };
      link.start = this.#merge(link, ahead, id, contract).catch((error) => {
        if (!isRepriseError(nameSystemError(error))) throw error;
        return undefined;
      });
      this.#chain.push(link);
    }
    return this.#chain[index]!;
  }

  /** Takes the hint of one run of a check on a merge, which may yet be run again. */
  noteRun(merge: protocol.GitOid, isFailing: boolean): void {
    if (isFailing) this.#failing.add(merge);
    else this.#failing.delete(merge);
    const fails = this.#chain.map((link) => this.#failing.has(link.merge?.commit));
    // While the merges behind it pass, a failure may be chance.
    const doubted = this.#chain.findIndex(({ merge, isBuiltOn }, index) =>
      fails[index] ? isBuiltOn && fails.includes(true, index + 1) : merge && isBuiltOn === false
    );
    if (doubted !== -1) this.#dropFrom(doubted + 1);
  }

  async #merge(
    link: Link,
    ahead: Link | undefined,
    id: protocol.ClaimId,
    contract: protocol.Contract,
  ): Promise<protocol.CheckoutView | undefined> {
    const { ledger, branches } = this.runtime;
    const claim = await ledger.read((state) =>
      claimView(state, assignmentOfClaim(state, id).claims[0]!)
    );
    // The line was read before the tip, so a landing that has landed in between just adds nothing.
    let start = await (ahead?.start ?? branches.findStart(claim, contract));
    if (start === undefined || link.dropped.signal.aborted) return undefined;
    if (ahead) {
      ahead.isBuiltOn = ahead.merge !== undefined && !this.#failing.has(ahead.merge.commit);
    }
    if (ahead?.isBuiltOn) {
      const { commit } = ahead.merge!;
      start = { ...start, commit, tip: commit, base: start.base && { ...start.base, commit } };
    }
    const merge = await branches.mergeAhead(claim, start);
    if (merge.kind === "clean") link.merge = merge;
    return start;
  }

  #dropFrom(index: number): void {
    for (const { dropped } of this.#chain.splice(index)) dropped.abort();
    if (index > 0) this.#chain.at(-1)!.isBuiltOn = undefined;
  }

  async #watch(stop: AbortSignal): Promise<void> {
    const { ledger, clock } = this.runtime;
    while (!stop.aborted) {
      const changed = ledger.nextChange();
      try {
        await this.#read();
        await clock.sleep(REFRESH_INTERVAL_MS, AbortSignal.any([changed, stop]));
        if (!changed.aborted && !stop.aborted) await ledger.refresh();
      } catch (error) {
        for (const over of this.#waiting.values()) over.abort(error);
        await clock.sleep(REFRESH_INTERVAL_MS, stop);
      }
    }
  }

  /** Readings take turns, so that an older one never follows a newer. */
  #read(): Promise<void> {
    const read = async (): Promise<void> => {
      const { claims, left } = await this.runtime.ledger.read((state) => {
        const claims = landingsOn(state, this.target);
        const gone = new Set(this.claims).difference(new Set(claims));
        return { claims, left: Array.from(gone, (id) => ({ id, tree: landedTree(state, id) })) };
      });
      for (const { id, tree } of left.toReversed()) {
        const index = this.claims.indexOf(id);
        const [link] = this.#chain.splice(index, 1);
        const isAsGuessed = link?.isBuiltOn !== undefined &&
          tree === (link.isBuiltOn ? link.merge!.tree : undefined);
        if (link && !isAsGuessed) this.#dropFrom(index);
        this.#waiting.get(id)?.abort("gone");
      }
      this.claims = claims;
      this.#waiting.get(claims[0]!)?.abort("first");
    };
    return this.#reading = this.#reading.then(read, read);
  }
}

const watches = new WeakMap<Runtime, Map<protocol.RefName, LineWatch>>();

/** The watch that a process's landings on a target share. */
export function lineOf(runtime: Runtime, target: protocol.RefName): LineWatch {
  const own = watches.getOrInsert(runtime, new Map());
  return own.getOrInsertComputed(target, () => new LineWatch(runtime, target));
}

/** Trees are compared, since a signature makes the commit that lands differ from the guess. */
function landedTree(state: State, id: protocol.ClaimId): protocol.GitOid | undefined {
  const { settlement } = claimById(state, id);
  if (settlement?.kind !== "verified") return undefined;
  return (settlement.descriptor.outputs[0] as protocol.PushReceipt).tree;
}
