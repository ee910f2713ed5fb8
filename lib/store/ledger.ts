import type { GitWriter, Oid } from "../git/port.ts";
import { isDeclinedPush } from "../git/remote/url.ts";
import { isRepriseError, RepriseError } from "../protocol/errors.ts";
import { NEWEST_FORMAT, upgradeRequired } from "../protocol/formats.ts";
import { MAX_BLOB_BYTES, MAX_CLOCK_SKEW_MS } from "../protocol/limits.ts";
import { timestamp } from "../protocol/time.ts";
import type { Request } from "../queue/request.ts";
import { Layer, type State } from "../queue/state/layer.ts";
import { Announcer } from "./announcer.ts";
import type { Draft, Outcome, Pending } from "./draft.ts";
import { Follower, type FollowerOptions } from "./follower.ts";
import { Pacing } from "./pacing.ts";

export interface LedgerOptions extends FollowerOptions {
  git: GitWriter;
  /** Zero, the default, sets no cap. */
  maxPushesPerMinute?: number;
  /** The size of the live file at which the next write starts with a checkpoint. */
  compactAtBytes?: number;
  /** Whether the first write upgrades a queue of an older format. Otherwise it is refused. */
  upgradesItself?: boolean;
}

export type { Outcome };

interface Waiting extends Pending, PromiseWithResolvers<Outcome> {
  sinceMs: number;
}

/** A request is retried for as long as the head advances, up to this. */
const PUBLICATION_DEADLINE_MS = 900_000;
const DEFAULT_OUTAGE_MS = 5_000;
const NOTABLE_OUTAGE_MS = 1_000;
const MAINTENANCE_INTERVAL_COMMITS = 256;
const MIN_THRESHOLD_BYTES = 196_608;
const MAX_THRESHOLD_BYTES = 524_288;
const COMMITS_PER_CHECKPOINT = 6;

/** The ledger on its branch. Requests that are made together are published in one Git commit. */
export class Ledger {
  /** How long to keep trying while the authority gives no answer. */
  outageMs: number = DEFAULT_OUTAGE_MS;
  /** Told once of an outage that is being waited out, unless it is brief. */
  onOutage: ((error: RepriseError) => void) | undefined;
  /** Tells of what the requests that are made here bring about. */
  readonly notices: Announcer;
  readonly #options: LedgerOptions;
  readonly #follower: Follower;
  readonly #pacing: Pacing;
  #waiting: Waiting[] = [];
  /** Each makes its request when called, which is just before the next commit is drafted. */
  #lastRequests: (() => void)[] = [];
  #compactions: PromiseWithResolvers<void>[] = [];
  #writing: Promise<void> | undefined;
  /** Reads and writes of the branch take turns. */
  #turn: Promise<unknown> = Promise.resolve();
  /** How many of the waiting requests go one to a Git commit, since the remote declined them together. */
  #suspects = 0;
  #published = 0;
  #appendedBytes = 0;
  #maintenance: Promise<void> | undefined;
  #changed: AbortController | undefined;
  /** What readers are shown of a queue that has an older format. */
  #preview: { head: Oid | undefined; state: State } | undefined;

  constructor(options: LedgerOptions) {
    this.#options = options;
    this.#follower = new Follower(options);
    this.notices = new Announcer(this.#follower);
    this.#pacing = new Pacing(options.clock, options.maxPushesPerMinute ?? 0);
  }

  /** The Git commit that {@link read} shows. Undefined while there is no queue. */
  get head(): Oid | undefined {
    return this.#follower.replica.head;
  }

  /** Computes something from the state as last read or written. It never shows what is not durable. */
  read<T>(view: (state: State) => T): Promise<T> {
    // A shard that is not in the cache may have to be downloaded.
    return this.#throughOutages(() =>
      this.#isOlder ? this.#readOlder(view) : this.#follower.read(view)
    );
  }

  /** Decides a request on a scratch copy of the state. It throws a refusal, and says if it would write. */
  async rehearse(request: Request): Promise<boolean> {
    const { decide } = await import("../queue/decide.ts");
    const { clock, upgradesItself: mayUpgrade } = this.#options;
    const { status } = await this.#throughOutages(() =>
      this.#follower.read((state) => {
        const { chain } = this.#follower.replica;
        return decide(new Layer(state), chain, { ...request, mayUpgrade }, timestamp(clock.now()));
      })
    );
    return status !== "unchanged";
  }

  /** Refuses at once if every write would be, so that nothing is begun that could not be recorded. */
  assertWritable(): void {
    if (this.#isOlder && !this.#options.upgradesItself) {
      throw upgradeRequired(this.#follower.replica.format);
    }
  }

  /** A signal that aborts when {@link head} next moves, by a write or by a refresh. */
  nextChange(): AbortSignal {
    return (this.#changed ??= new AbortController()).signal;
  }

  /** Catches up with the authority. */
  refresh(): Promise<void> {
    return this.#throughOutages(() => this.#inTurn(() => this.#refresh()));
  }

  /** Publishes a request, and resolves once it is durable. A refusal rejects. */
  request(request: Request): Promise<Outcome> {
    const { clock, upgradesItself: mayUpgrade } = this.#options;
    const waiting = {
      request: { ...request, mayUpgrade },
      sinceMs: clock.elapsed(),
      ...Promise.withResolvers<Outcome>(),
    };
    this.#waiting.push(waiting);
    this.#writing ??= this.#write();
    return waiting.promise;
  }

  /** Like {@link request}, but made at the last moment and decided after the others in its commit. */
  requestLast(make: () => Request): Promise<Outcome> {
    return new Promise((resolve) => {
      this.#lastRequests.push(() => resolve(Promise.try(() => this.request(make()))));
      this.#writing ??= this.#write();
    });
  }

  /** Writes a checkpoint, unless nothing has happened since the last one. */
  compact(): Promise<void> {
    const compaction = Promise.withResolvers<void>();
    this.#compactions.push(compaction);
    this.#writing ??= this.#write();
    return compaction.promise;
  }

  /** Waits for what is being written, and saves the cache. */
  async close(): Promise<void> {
    await this.#writing;
    await this.#turn;
    await this.notices.finish();
    await this.#maintenance;
    this.#follower.save();
    if (this.#published > 0) await this.#maintain();
    await this.#options.git.close();
  }

  get #isOlder(): boolean {
    return this.#follower.replica.format < NEWEST_FORMAT;
  }

  async #readOlder<T>(view: (state: State) => T): Promise<T> {
    const { previewUpgrade } = await import("../queue/operations/upgrade.ts");
    return this.#follower.read((stored) => {
      const { head } = this;
      if (this.#preview?.head !== head) this.#preview = { head, state: previewUpgrade(stored) };
      return view(this.#preview!.state);
    });
  }

  async #write(): Promise<void> {
    const { clock } = this.#options;
    do {
      // Even with no delay, this lets everything that is ready join the same commit.
      await clock.sleep(this.#pacing.delayMs());
      try {
        await this.#throughOutages(() => this.#inTurn(() => this.#attempt()));
      } catch (error) {
        this.#failed(error);
      }
      this.#expire();
    } while (this.#waiting.length + this.#lastRequests.length + this.#compactions.length > 0);
    this.#writing = undefined;
  }

  /** What a hook declines may be the content of one request, which must not fail the others. */
  #failed(error: unknown): void {
    if (isDeclinedPush(error) && this.#waiting.length > 0) {
      if (this.#suspects === 0) this.#suspects = this.#waiting.length;
      else this.#takeNext().reject(error);
      return;
    }
    for (const make of this.#lastRequests.splice(0)) make();
    const all = [...this.#waiting.splice(0), ...this.#compactions.splice(0)];
    this.#suspects = 0;
    for (const { reject } of all) reject(error);
  }

  #takeNext(): Waiting {
    this.#suspects = Math.max(0, this.#suspects - 1);
    return this.#waiting.shift()!;
  }

  /** One try. After a lost race or an unknown outcome the requests stay, to be decided again. */
  async #attempt(): Promise<void> {
    const { git, branch, clock } = this.#options;
    // The swap itself proves that the head was current, so a lone writer need not ask first.
    const assumed = this.#pacing.isAlone();
    if (!assumed) await this.#catchUp();
    for (const make of this.#lastRequests.splice(0)) make();
    const batch = this.#waiting.slice(0, this.#suspects > 0 ? 1 : undefined);
    const compactions = this.#compactions.length;
    let draft = await this.#draft(batch, compactions > 0);
    if (assumed && draft.changes.size === 0 && await this.#catchUp()) {
      draft = await this.#draft(batch, compactions > 0);
    }
    if (draft.changes.size > 0) {
      assertClock(git.clockSkewMs());
      await this.notices.propose(draft.news);
      const { changes, message } = draft;
      const start = clock.elapsed();
      const proposal = { branch, expected: this.head, changes, message, timeMs: clock.now() };
      const publication = await git.publish(proposal);
      this.#pacing.pushed(start, publication.kind === "published");
      if (publication.kind === "unknown") throw unanswered(publication.cause);
      if (publication.kind === "lost") return;
      await this.#landed(await draft.landed(publication.oid));
    }
    for (const { resolve } of this.#compactions.splice(0, compactions)) resolve();
    for (const verdict of draft.verdicts) {
      const { resolve, reject } = this.#takeNext();
      if ("refusal" in verdict) reject(verdict.refusal);
      else resolve(verdict);
    }
  }

  async #draft(batch: Pending[], compactNow: boolean): Promise<Draft> {
    const { draft } = await import("./draft.ts");
    const { clock, compactAtBytes = compactionThreshold(this.#appendedBytes) } = this.#options;
    const { sources, replica } = this.#follower;
    const at = timestamp(clock.now());
    return draft(sources, replica, batch, at, compactNow ? "now" : compactAtBytes);
  }

  async #landed(replica: Follower["replica"]): Promise<void> {
    const grownBytes = replica.liveBytes - this.#follower.replica.liveBytes;
    if (grownBytes > 0) this.#appendedBytes = grownBytes;
    await this.#follower.accept(replica);
    await this.notices.announce();
    // Until a bulk submission is folded, every new process would have to load all of it.
    if (replica.liveBytes > MAX_BLOB_BYTES) this.compact().catch(() => {});
    if (++this.#published % MAINTENANCE_INTERVAL_COMMITS !== 0) return;
    this.#maintenance ??= this.#maintain().finally(() => this.#maintenance = undefined);
  }

  async #refresh(): Promise<void> {
    await this.#follower.refresh();
    await this.notices.announce();
  }

  /** Reads the branch, and says whether someone else had moved it. */
  async #catchUp(): Promise<boolean> {
    const before = this.head;
    await this.#refresh();
    if (this.head !== before && this.#published > 0) this.#pacing.sawRival();
    return this.head !== before;
  }

  /** Housekeeping can wait for the next time, so its failure is not the caller's. */
  #maintain(): Promise<void> {
    return this.#options.git.maintain(this.#options.branch).catch(() => {});
  }

  #expire(): void {
    const cutoff = this.#options.clock.elapsed() - PUBLICATION_DEADLINE_MS;
    while (this.#waiting.length > 0 && this.#waiting[0]!.sinceMs < cutoff) {
      const message = `Other writers kept the branch busy for ${PUBLICATION_DEADLINE_MS} ms`;
      this.#takeNext().reject(new RepriseError("publication_timeout", message, "try again"));
    }
  }

  #inTurn<T>(step: () => Promise<T>): Promise<T> {
    const result = this.#turn.then(async () => {
      const before = this.head;
      try {
        return await step();
      } finally {
        if (this.head !== before) {
          this.#changed?.abort(null);
          this.#changed = undefined;
        }
      }
    });
    this.#turn = result.catch(() => {});
    return result;
  }

  async #throughOutages<T>(step: () => Promise<T>): Promise<T> {
    const { clock } = this.#options;
    let tell = this.onOutage;
    for (let since: number | undefined, tries = 1;; tries++) {
      try {
        return await step();
      } catch (error) {
        if (!isRepriseError(error, "remote_unreachable")) throw error;
        since ??= clock.elapsed();
        const leftMs = since + this.outageMs - clock.elapsed();
        if (tries > 1 && leftMs <= 0) throw error;
        if (clock.elapsed() - since >= NOTABLE_OUTAGE_MS) {
          tell?.(error);
          tell = undefined;
        }
        const backoffMs = Math.min(this.#pacing.backoffMs(), leftMs);
        await clock.sleep(Math.max(backoffMs, this.#pacing.delayMs()));
      }
    }
  }
}

/**
 * The size at which to compact. Every commit rewrites the live file, which argues for a small one,
 * but a checkpoint costs as much as several commits, so a busy writer lets the file grow further.
 */
function compactionThreshold(appendedBytes: number): number {
  const wanted = COMMITS_PER_CHECKPOINT * appendedBytes;
  return Math.min(MAX_THRESHOLD_BYTES, Math.max(MIN_THRESHOLD_BYTES, wanted));
}

/** A push with no reply. The next try reads the branch first, and finds the requests if it landed. */
function unanswered(cause: string): RepriseError {
  const hint = "run the same command again; a request that did land is not written twice";
  return new RepriseError("remote_unreachable", `A push got no clear answer: ${cause}`, hint);
}

/** Refuses to go on with a clock that is far from the remote's. */
export function assertClock(skewMs: number | undefined): void {
  if (skewMs === undefined || Math.abs(skewMs) <= MAX_CLOCK_SKEW_MS) return;
  const minutes = Math.round(Math.abs(skewMs) / 60_000);
  throw new RepriseError(
    "clock_skew",
    `This machine's clock is ${minutes} minutes ${skewMs > 0 ? "behind" : "ahead of"} the remote's`,
    "set the clock; deadlines in the ledger are judged by it",
  );
}
