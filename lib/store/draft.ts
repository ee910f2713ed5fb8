import { Buffer } from "node:buffer";
import type { Oid } from "../git/port.ts";
import { canonical, utf8Bytes } from "../protocol/canonical.ts";
import { isRepriseError } from "../protocol/errors.ts";
import { MAX_BLOB_BYTES, MAX_LINE_BYTES } from "../protocol/limits.ts";
import { LEDGER_FILE, partPath } from "../protocol/names.ts";
import type { Timestamp } from "../protocol/types/mod.ts";
import { checkpointOf } from "../queue/chain.ts";
import { contentOf, decide, type Decision } from "../queue/decide.ts";
import type { Request } from "../queue/request.ts";
import { Layer } from "../queue/state/layer.ts";
import { type Fold, fold, shardPath } from "../queue/state/shards.ts";
import { noticesOf } from "../queue/views/notices.ts";
import type { News } from "./announcer.ts";
import { isReadFailure } from "./live_file.ts";
import { layerOn, type Replica } from "./replica.ts";
import type { ShardCache } from "./shard_cache.ts";

/** A request on its way to the branch. */
export interface Pending {
  request: Request;
  /** Fixed at the first try, so that every later one is the same request. */
  content?: string;
}

/** Most services build no commit that says "[skip ci]". Vercel goes only by this file of the branch. */
const NO_DEPLOYMENTS = [
  "vercel.json",
  Buffer.from('{"git":{"deploymentEnabled":false}}\n'),
] as const;

/** What becomes of a request if the draft is published. */
export type Verdict = { decision: Decision } | { refusal: unknown };

/** The next Git commit: as many requests as are ready, after a checkpoint if one is due. */
export interface Draft {
  /** For the first requests, in order. The rest did not fit and wait for the next commit. */
  verdicts: Verdict[];
  /** Empty when there is nothing to write. */
  changes: Map<string, Uint8Array | null>;
  message: string;
  /** What it would bring about, unless it decides no request. Ask before it has landed. */
  news(): Promise<News | undefined>;
  /** The replica once the draft is on the branch. */
  landed(oid: Oid): Promise<Replica>;
}

/** Decides requests on top of a replica, which stays as it is until the draft has landed. */
export async function draft(
  replica: Replica & { live: Uint8Array },
  shards: ShardCache,
  batch: Pending[],
  at: Timestamp,
  compaction: Compaction,
): Promise<Draft> {
  const withShards = <T>(step: () => T): Promise<T> => shards.withShards(() => replica, step);
  const changes: Draft["changes"] = new Map();
  let { chain, format, live, liveBytes, parts } = replica;
  let folded: Fold | undefined;
  if (compaction !== "never") {
    folded = await withShards(() => fold(replica.root, replica.state.changes(), shards.load));
    const checkpoint = checkpointOf(
      { parent: replica.head!, chain, root: folded.root, format },
      at,
    );
    for (const ref of folded.dropped) changes.set(shardPath(ref), null);
    for (const digest of parts) changes.set(partPath(digest), null);
    // The copies are Git's, since the cache frees its own.
    for (const { ref, shard } of folded.written) {
      changes.set(shardPath(ref), Buffer.copyBytesFrom(shard.file));
    }
    chain = { ...chain, last: checkpoint.id };
    live = Buffer.from(`${canonical(checkpoint)}\n`);
    [liveBytes, parts] = [live.length, []];
  }

  const layer = new Layer(replica.state);
  const verdicts: Verdict[] = [];
  const kinds: string[] = [];
  let text = "";
  let last: Omit<News, "notices"> | undefined;
  let fileBytes = live.length;
  for (const pending of batch) {
    if (fileBytes + MAX_LINE_BYTES >= MAX_BLOB_BYTES) break;
    const { request } = pending;
    try {
      const content = pending.content ??= contentOf(request);
      const decision = await withShards(() => decide(layer, chain, request, at, content));
      verdicts.push({ decision });
      if (decision.status !== "committed") continue;
      chain = decision.chain;
      last = { requestId: request.id, commit_id: decision.commit.id };
      format = decision.commit.version;
      const { operations } = decision.commit;
      if (request.kind !== "apply") kinds.push(request.kind);
      else for (const { type } of operations) kinds.push(type);
      text += `${decision.line}\n`;
      fileBytes += utf8Bytes(decision.line) + 1;
      for (const [digest, part] of decision.parts) {
        changes.set(partPath(digest), Buffer.from(part));
        [liveBytes, parts] = [liveBytes + utf8Bytes(part), [...parts, digest]];
      }
    } catch (refusal) {
      // A shard that could not be read says nothing about the request, which must be tried again.
      if (isReadFailure(refusal) || isRepriseError(refusal, "checkpoint_invalid")) throw refusal;
      verdicts.push({ refusal });
    }
  }
  if (text === "" && compaction !== "always") changes.clear();
  else {
    liveBytes += fileBytes - live.length;
    changes.set(LEDGER_FILE, live = Buffer.concat([live, Buffer.from(text)]));
    changes.set(...NO_DEPLOYMENTS);
  }

  return {
    verdicts,
    changes,
    message: `[skip ci] ${describe(folded ? ["checkpoint", ...kinds] : kinds)}`,
    news: () =>
      withShards(() =>
        last && { ...last, notices: noticesOf({ before: replica.state, after: layer, at }) }
      ),
    async landed(head): Promise<Replica> {
      const next = { ...replica, head, chain, format, live, liveBytes, parts };
      if (folded === undefined) return await withShards(() => (next.state.absorb(layer), next));
      shards.adopt(folded);
      const { root } = folded;
      return { ...next, root, state: layerOn(root, shards.load, layer.changes()) };
    },
  };
}

function describe(kinds: string[]): string {
  return [...Map.groupBy(kinds, (kind) => kind)]
    .map(([kind, { length }]) => length === 1 ? kind : `${length} ${kind}`).join(", ");
}

/** Whether the next Git commit starts the live file afresh: in any case, only if it has lines, or not. */
export type Compaction = "always" | "with_lines" | "never";

const MIN_THRESHOLD_BYTES = 196_608;
const MAX_THRESHOLD_BYTES = 524_288;
const COMMITS_PER_CHECKPOINT = 6;

/**
 * The size at which to compact. Every commit rewrites the live file, which argues for a small one,
 * but a checkpoint costs as much as several commits, so a busy writer lets the file grow further.
 */
export function compactionThreshold(appendedBytes: number): number {
  return Math.min(
    MAX_THRESHOLD_BYTES,
    Math.max(MIN_THRESHOLD_BYTES, COMMITS_PER_CHECKPOINT * appendedBytes),
  );
}

/** Decides about a checkpoint. There is never one directly after another. */
export function compactionOf(
  { head, root, live, liveBytes }: Replica & { live: Uint8Array },
  requested: boolean,
  thresholdBytes: number,
): Compaction {
  const onlyCheckpoint = root !== undefined && live.indexOf(0x0a) + 1 === live.length;
  if (head === undefined || onlyCheckpoint) return "never";
  if (requested) return "always";
  return liveBytes >= thresholdBytes ? "with_lines" : "never";
}
