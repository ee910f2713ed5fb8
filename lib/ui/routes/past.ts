/**
 * The state just after any queue commit: the checkpoint before it, with at most one live file
 * replayed on top. The store's own shard cache does not serve here, because after a few misses it
 * fetches the whole state, which suits a writer and not a glance.
 *
 * @module
 */
import { sha256 } from "../../protocol/canonical.ts";
import { RepriseError } from "../../protocol/errors.ts";
import { type Chain, EMPTY_CHAIN } from "../../queue/chain.ts";
import { decodeLine } from "../../queue/line.ts";
import { previewUpgrade } from "../../queue/operations/upgrade.ts";
import { replayCommit } from "../../queue/rules.ts";
import type { State } from "../../queue/state/layer.ts";
import { parseShard, type Shard, shardPath, type ShardRef } from "../../queue/state/shards.ts";
import type { Files } from "../../store/files.ts";
import { readParts } from "../../store/live_file.ts";
import { layerOn } from "../../store/replica.ts";
import type { History } from "./segments.ts";

/** Computes something from a state. The view may be run more than once. */
export type Read = <T>(view: (state: State) => T) => Promise<T>;

const MAX_KEPT_STATES = 4;
const MAX_KEPT_SHARDS = 512;

class NotLoaded extends Error {
  constructor(readonly ref: ShardRef) {
    super(`Shard ${ref.shard} is not loaded`);
  }
}

/** Returns a function that opens past states. It reads the clone's cache, and never writes to it. */
export function pastStates(cache: Files): (history: History, commits: number) => Promise<Read> {
  const states = new Map<number, Promise<Read>>();
  // Neighbouring states share nearly all their shards.
  const shards = new Map<string, Shard>();

  function adopt(ref: ShardRef, text: string | undefined): Shard | undefined {
    if (text === undefined || sha256(text) !== ref.digest) return undefined;
    return shards.set(ref.digest, parseShard(text)).get(ref.digest);
  }

  function load(ref: ShardRef): Shard {
    const shard = shards.get(ref.digest) ?? adopt(ref, cache.read(`shards/${ref.digest}`));
    if (shard === undefined) throw new NotLoaded(ref);
    return shard;
  }

  async function open({ git, segmentFrom }: History, commits: number): Promise<Read> {
    const { end, checkpoint, before, lines } = await segmentFrom(commits);
    const state = layerOn(checkpoint?.state, load);
    const read: Read = async (view) => {
      if (shards.size > MAX_KEPT_SHARDS) shards.clear();
      for (;;) {
        try {
          return view(state);
        } catch (error) {
          if (!(error instanceof NotLoaded)) throw error;
          const path = shardPath(error.ref);
          if (adopt(error.ref, new TextDecoder().decode(await git.file(end, path)))) continue;
          const message = `Commit ${end} has lost ${path}`;
          throw new RepriseError("checkpoint_invalid", message, "reprise replay");
        }
      }
    };
    let chain: Chain = checkpoint ? { ...checkpoint, last: checkpoint.id } : EMPTY_CHAIN;
    for (const line of lines.slice(0, commits - before)) {
      const commit = decodeLine(line);
      const stored = { commit, line, parts: await readParts(git, end, commit) };
      chain = await read(() => state.attempt(() => replayCommit(state, chain, stored)));
    }
    const shown = await read(previewUpgrade);
    return (view) => read(() => view(shown));
  }

  return (history, commits) => {
    const opening = states.get(commits) ?? open(history, commits);
    states.set(commits, opening);
    opening.catch(() => states.delete(commits));
    if (states.size > MAX_KEPT_STATES) states.delete(states.keys().next().value!);
    return opening;
  };
}
