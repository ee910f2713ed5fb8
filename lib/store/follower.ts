import type { GitReader, Oid } from "../git/port.ts";
import type { Clock } from "../protocol/clock.ts";
import { isRepriseError, RepriseError } from "../protocol/errors.ts";
import { MAX_BLOB_BYTES } from "../protocol/limits.ts";
import type { State } from "../queue/state/layer.ts";
import type { Files } from "./files.ts";
import * as replicas from "./replica.ts";
import { ShardCache } from "./shard_cache.ts";

export interface FollowerOptions {
  git: GitReader;
  branch: string;
  clock: Clock;
  /** Disposable: the verified state and its shards. */
  cache: Files;
  /** Not disposable: the newest head that this clone has seen. */
  memory: Files;
  /** Where `memory` is, for messages. */
  memoryPath?: string;
  /** A commit that trusted code has verified. A cold reader starts there and not at genesis. */
  anchor?: Oid;
  /** Whether to index what each checkpoint folds, so that a search need not read it again. */
  indexesHistory?: boolean;
  /** Called as Git commits are verified. */
  onProgress?(done: number, total: number): void;
}

/** Another process that starts now replays at most this much of what this one knows. */
const SAVE_INTERVAL_MS = 1_000;
const SWEEP_INTERVAL_CHECKPOINTS = 64;

/** Replay needs the schema compiler, which a reader whose cache is current never loads. */
const verifier = (): Promise<typeof import("./advance.ts")> => import("./advance.ts");
const DAMAGE = ["ledger_malformed", "ledger_forked", "checkpoint_invalid"] as const;

/** Keeps a verified replica of the ledger in step with its branch. */
export class Follower {
  readonly sources: replicas.Sources;
  readonly #options: FollowerOptions;
  #replica: replicas.Replica;
  /** False for a replica from the cache, until the branch has been found to contain it. */
  #confirmed = false;
  #saved: { head?: Oid; atMs: number };

  constructor(options: FollowerOptions) {
    this.#options = options;
    const { git, cache, anchor } = options;
    const shards = new ShardCache(cache, git, anchor !== undefined);
    this.sources = { git, shards };
    this.#replica = replicas.loadReplica(cache, shards.load) ?? replicas.emptyReplica();
    this.#saved = { head: this.#replica.head, atMs: options.clock.elapsed() };
  }

  /** The newest verified state. */
  get replica(): replicas.Replica {
    return this.#replica;
  }

  /** Computes something from the state. The view may be run more than once. */
  read<T>(view: (state: State) => T): Promise<T> {
    return this.sources.shards.withShards(() => this.#replica, () => view(this.#replica.state));
  }

  /** Asks the authority for the head, and verifies whatever is new. Calls must not overlap. */
  async refresh(): Promise<void> {
    const { git, branch, memory } = this.#options;
    // In this order, because another process may publish and record a newer head at any moment.
    const recorded = replicas.loadSeen(memory);
    await this.moveTo(await git.head(branch), recorded);
  }

  /** Verifies up to a commit, which must contain what this clone and this process have seen. */
  async moveTo(head: Oid | undefined, recorded?: replicas.Seen): Promise<void> {
    const { git, anchor } = this.#options;
    const lost = (seen: Oid): Promise<Error> => lostHistory(this.#options, head, seen);
    let start = this.#replica;
    const base = start.head ?? anchor;
    if (head !== undefined && base === undefined) {
      await (await verifier()).assertOwnFormat(git, head);
    }
    let path = await pathTo(git, head, base);
    if (!path.found) {
      if (this.#confirmed && start.head !== undefined) throw await lost(start.head);
      start = replicas.emptyReplica();
      if (anchor !== undefined) path = await pathTo(git, head, anchor);
    }
    if (start.head === undefined && anchor !== undefined) {
      if (!path.found) throw await lost(anchor);
      start = await (await verifier()).fromAnchor(this.sources, anchor);
    }
    if (recorded !== undefined && recorded.commits > start.chain.commits) {
      if (!path.commits.includes(recorded.head)) throw await lost(recorded.head);
    }
    this.#replica = start;
    this.#confirmed = true;
    if (path.commits.length > 0) await this.#verify(path.commits);
    if (head !== recorded?.head) await this.accept(this.#replica);
  }

  /** Takes a replica that is known to be on the branch. */
  async accept(replica: replicas.Replica): Promise<void> {
    const { memory, clock } = this.#options;
    const checkpointed = replica.root !== this.#replica.root;
    await this.#stepTo(replica);
    if (replica.head === undefined) return;
    replicas.saveSeen(memory, { head: replica.head, commits: replica.chain.commits });
    // A bulk submission is about to be folded, and until then is too large to be worth saving.
    const due = clock.elapsed() - this.#saved.atMs > SAVE_INTERVAL_MS;
    if (due && replica.liveBytes <= MAX_BLOB_BYTES) this.save();
    if (!checkpointed || clock.random() * SWEEP_INTERVAL_CHECKPOINTS >= 1) return;
    await this.read(() => this.sources.shards.sweep(this.#replica.root!)).catch(() => {});
  }

  /** Writes the replica to the cache, unless it is there already. */
  save(): void {
    const { head } = this.#replica;
    this.sources.shards.flush();
    if (!this.#confirmed || head === undefined || head === this.#saved.head) return;
    replicas.saveReplica(this.#options.cache, this.#replica);
    this.#saved = { head, atMs: this.#options.clock.elapsed() };
  }

  async #verify(commits: Oid[]): Promise<void> {
    const { advance } = await verifier();
    for (const [index, oid] of commits.entries()) {
      const next = await advance(this.sources, this.#replica, oid, () => commits.slice(index))
        .catch((error) => this.#refuse(error));
      await this.#stepTo(next);
      this.#options.onProgress?.(index + 1, commits.length);
    }
  }

  /** Goes on by one Git commit. */
  async #stepTo(next: replicas.Replica): Promise<void> {
    const { git, cache, indexesHistory } = this.#options;
    const { head, root, live } = this.#replica;
    this.#replica = next;
    if (!indexesHistory || head === undefined || next.root === root) return;
    const { indexStretch } = await import("./history.ts");
    // A search makes any entry that is missing.
    await indexStretch(git, cache, head, live).catch(() => {});
  }

  /** Throws the fault of a commit, with the way back to the last sound one. */
  async #refuse(error: unknown): Promise<never> {
    const { git, branch } = this.#options;
    const { head } = this.#replica;
    if (!isRepriseError(error, ...DAMAGE) || head === undefined) throw error;
    const hint = `nothing was changed; to drop all after the last sound commit, ` +
      await wayBack(git, branch, head);
    throw new RepriseError(error.code, error.message, hint, { cause: error });
  }
}

/** A commit of the branch is missing. */
export class HistoryGap extends RepriseError {}

/**
 * The commits after `base` up to `head`, oldest first. If `base` is not among the ancestors, it is
 * the whole history and `found` is false.
 */
export async function pathTo(
  git: GitReader,
  head: Oid | undefined,
  base: Oid | undefined,
): Promise<{ commits: Oid[]; found: boolean }> {
  const commits: Oid[] = [];
  let oid = head;
  while (oid !== undefined && oid !== base) {
    const commit = await git.commit(oid);
    if (commit === undefined) {
      const message = `Commit ${oid} of the queue's branch cannot be read`;
      const hint =
        "`git fetch --unshallow` if the clone is shallow, and otherwise `reprise doctor`";
      throw new HistoryGap("ledger_malformed", message, hint);
    }
    if (commit.parents.length > 1) {
      const message = `Commit ${oid} of the queue's branch is a merge`;
      const hint = "reset the branch to the parent that holds the queue's own history";
      throw new RepriseError("ledger_forked", message, hint);
    }
    commits.push(oid);
    oid = commit.parents[0];
  }
  return { commits: commits.reverse(), found: oid === base };
}

/** Whether a commit is the head or one of its ancestors, in a history with no merge. */
export async function contains(git: GitReader, head: Oid, commit: Oid): Promise<boolean> {
  try {
    return (await pathTo(git, head, commit)).found;
  } catch (error) {
    if (isRepriseError(error, "ledger_forked")) return false;
    throw error;
  }
}

/** Tells a user how to point the branch at a commit that it once had. */
export async function wayBack(git: GitReader, branch: string, commit: Oid): Promise<string> {
  const held = git.resetCommand && await git.commit(commit).catch(() => undefined);
  return held
    ? `put the branch back with \`${git.resetCommand!(branch, commit)}\``
    : `point ${branch} at ${commit} again`;
}

/** The error for a branch that lacks a head that it once had. */
async function lostHistory(
  { git, branch, memoryPath = "the clone's record" }: FollowerOptions,
  head: Oid | undefined,
  seen: Oid,
): Promise<RepriseError> {
  const hint = `nothing was changed; ${await wayBack(git, branch, seen)}, or accept the loss by ` +
    `deleting ${memoryPath}/${replicas.SEEN_FILE}`;
  if (head === undefined) {
    const message = `The branch ${branch} is gone, though this clone saw it at ${seen}`;
    return new RepriseError("ledger_deleted", message, hint);
  }
  const behind = await pathTo(git, seen, head).then(({ found }) => found, () => true);
  const [code, verb] = behind
    ? ["ledger_rewound", "rewound"] as const
    : ["ledger_forked", "rewritten"] as const;
  const message = `The branch ${branch} was ${verb}: its head ${head} does not contain ${seen}`;
  return new RepriseError(code, message, hint);
}
