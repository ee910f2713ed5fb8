import type { GitReader, Oid } from "../git/port.ts";
import { sha256 } from "../protocol/canonical.ts";
import { RepriseError } from "../protocol/errors.ts";
import {
  childrenOf,
  type Fold,
  parseShard,
  type Shard,
  shardPath,
  type ShardRef,
  shardsUnder,
  shardText,
} from "../queue/state/shards.ts";
import type { Files } from "./files.ts";

/** Two generations hold the index of 100,000 ids, which a bulk submission reads in no order. */
const MAX_GENERATION_SHARDS = 192;
const MAX_UNSAVED_SHARDS = 128;
/** After this many misses, fetching every shard is cheaper than starting over for each. */
const MAX_SINGLE_MISSES = 32;

/** The core reads without waiting, so a shard that only Git has interrupts it with this. */
class ShardMissing extends Error {
  constructor(readonly ref: ShardRef) {
    super(`Shard ${ref.shard} is not in the cache`);
  }
}

/** The shards that this clone has at hand: a few in memory, the rest in files named by digest. */
export class ShardCache {
  readonly #files: Files;
  readonly #git: GitReader;
  readonly #onDemand: boolean;
  /** A shard stays in memory while it is used in each generation. A checkpoint ends one. */
  #used = new Map<string, Shard>();
  #ageing = new Map<string, Shard>();
  /** Most shards are replaced by the next checkpoint, so files follow only at {@link flush}. */
  readonly #unsaved = new Map<string, Shard>();
  readonly #obsolete = new Set<string>();

  /** With `onDemand`, each shard may be a download, so none is fetched before it is needed. */
  constructor(files: Files, git: GitReader, onDemand: boolean) {
    this.#files = files;
    this.#git = git;
    this.#onDemand = onDemand;
  }

  /** Finds a shard. Use it only under {@link withShards}. */
  readonly load = (ref: ShardRef): Shard => {
    const known = this.#used.get(ref.digest);
    if (known !== undefined) return known;
    const ageing = this.#ageing.get(ref.digest) ?? this.#unsaved.get(ref.digest);
    if (ageing !== undefined) return this.#remember(ref, ageing);
    const text = this.#files.read(`shards/${ref.digest}`);
    if (text === undefined || sha256(text) !== ref.digest) throw new ShardMissing(ref);
    return this.#remember(ref, parseShard(text));
  };

  /** Runs `step`, and again whenever it missed a shard, which is then read from the commit. */
  async withShards<T>(at: () => { head?: Oid; root?: ShardRef }, step: () => T): Promise<T> {
    for (let misses = 1;; misses++) {
      try {
        return step();
      } catch (error) {
        if (!(error instanceof ShardMissing)) throw error;
        const { head, root } = at();
        if (!this.#onDemand && misses % MAX_SINGLE_MISSES === 0) {
          await this.#fetchTree(head!, root!);
        } else await this.#fetch(head!, error.ref);
      }
    }
  }

  /** Takes in the shards of a checkpoint, and lets go of those that it replaced. */
  adopt({ written, dropped }: Fold): void {
    [this.#ageing, this.#used] = [this.#used, new Map()];
    for (const { digest } of dropped) {
      if (!this.#unsaved.delete(digest)) this.#obsolete.add(digest);
      this.#ageing.delete(digest);
    }
    for (const { ref, shard } of written) this.#save(ref, shard);
    for (const { ref, shard } of written.slice(-MAX_GENERATION_SHARDS)) {
      this.#ageing.set(ref.digest, shard);
    }
  }

  /** Brings the files up to date. What cannot be written, as on a full disk, stays in memory. */
  flush(): void {
    for (const digest of this.#obsolete) this.#files.remove(`shards/${digest}`);
    this.#obsolete.clear();
    for (const [digest, shard] of this.#unsaved) {
      if (!this.#files.write(`shards/${digest}`, shardText(shard))) return;
      this.#unsaved.delete(digest);
    }
  }

  /** Deletes the files that the root does not need, which crashes and slow readers leave. */
  sweep(root: ShardRef): void {
    const needed = new Set(shardsUnder(root, this.load).map(({ digest }) => digest));
    for (const name of this.#files.list("shards")) {
      if (!needed.has(name)) this.#files.remove(`shards/${name}`);
    }
  }

  async #fetch(head: Oid, ref: ShardRef): Promise<Shard> {
    const text = new TextDecoder().decode(await this.#git.file(head, shardPath(ref)));
    if (sha256(text) !== ref.digest) {
      const message = `${shardPath(ref)} in commit ${head} is missing or altered`;
      throw new RepriseError("checkpoint_invalid", message, "reprise replay");
    }
    const shard = parseShard(text);
    this.#save(ref, shard);
    return this.#remember(ref, shard);
  }

  async #fetchTree(head: Oid, ref: ShardRef): Promise<void> {
    for (const child of childrenOf(await this.#fetch(head, ref))) {
      await this.#fetchTree(head, child);
    }
  }

  #save({ digest }: ShardRef, shard: Shard): void {
    this.#obsolete.delete(digest);
    this.#unsaved.set(digest, shard);
    if (this.#unsaved.size > MAX_UNSAVED_SHARDS) this.flush();
  }

  #remember({ digest }: ShardRef, shard: Shard): Shard {
    if (this.#used.size >= MAX_GENERATION_SHARDS) {
      [this.#ageing, this.#used] = [this.#used, new Map()];
    }
    this.#used.set(digest, shard);
    return shard;
  }
}
