import type { QueueContext } from "../../api/context.ts";
import { timestamp } from "../../protocol/time.ts";
import type { Timestamp } from "../../protocol/types/mod.ts";
import type { State } from "../../queue/state/layer.ts";
import { type CommitHeader, History, recent } from "./history.ts";
import { type Problem, problemOf, type Query } from "./http.ts";

/** How the last look at the authority went. */
export interface Check {
  /** When one last succeeded. */
  checked_at?: Timestamp;
  error?: Problem;
}

/** The queue at the moment that a request asks about. */
export interface Moment {
  state: State;
  now: Timestamp;
  /** The queue commit that it follows, unless it is the present. */
  at?: CommitHeader;
  query: Query;
  context: QueueContext;
}

/** A remote is asked this seldom, and so is a broken ledger, whose diagnosis walks its history. */
const COSTLY_CHECK_INTERVAL_MS = 5_000;
const MAX_KEPT_WARNINGS = 10;
const MAX_KEPT_REPLIES = 20;

/** What the routes read. While the authority fails, that is the last verified state. */
export class Source {
  /** For the library's reading. It shows what `check` last read, and never asks the authority. */
  readonly reading: QueueContext;
  readonly history: History;
  /** The newest warnings that belong to no reply, such as that of a `notify` command which failed. */
  readonly warnings: (Problem & { at: Timestamp })[] = [];
  /** Takes an action. If the key is that of a recent one, it gives that one's reply again. */
  readonly once = recent(MAX_KEPT_REPLIES);
  checked?: Check;
  #checking?: Promise<void>;
  #dueMs = -Infinity;

  /** With `readOnly`, every action is refused. */
  constructor(readonly context: QueueContext, readonly readOnly: boolean) {
    this.reading = { ...context, refreshedByOwner: true };
    this.history = new History(context);
    context.runWarners.add(this.#warn);
  }

  /** Catches up with the authority. If that is costly, only the first call waits for it. */
  async check(): Promise<void> {
    const { project, clock } = this.context;
    const isCheap = project.url === undefined && this.checked?.error === undefined;
    if (isCheap || this.checked === undefined) await (this.#checking ??= this.#refresh());
    else if (clock.elapsed() >= this.#dueMs) this.#checking ??= this.#refresh();
  }

  /** Computes something from the queue as it is now, or just after the queue commit `at`. */
  async read<T>(query: Query, view: (moment: Moment) => T): Promise<T> {
    const { context } = this;
    if (query.at === undefined) {
      return context.ledger.read((state) => view({ state, now: this.#now(), query, context }));
    }
    const { header: at } = await this.history.find(query.at);
    const read = await this.history.stateAfter(at.number);
    return read((state) => view({ state, now: at.at, at, query, context }));
  }

  async close(): Promise<void> {
    this.context.runWarners.delete(this.#warn);
    await this.#checking;
    await this.history.close();
  }

  readonly #warn = (problem: unknown): void => {
    this.warnings.push({ ...problemOf(problem), at: this.#now() });
    if (this.warnings.length > MAX_KEPT_WARNINGS) this.warnings.shift();
  };

  async #refresh(): Promise<void> {
    this.checked = await this.context.ledger.refresh().then(
      () => ({ checked_at: this.#now() }),
      (error) => ({ ...this.checked, error: problemOf(error) }),
    );
    this.#checking = undefined;
    this.#dueMs = this.context.clock.elapsed() + COSTLY_CHECK_INTERVAL_MS;
  }

  #now(): Timestamp {
    return timestamp(this.context.clock.now());
  }
}
