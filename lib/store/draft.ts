/** Prepares the next Git commit of a ledger, with no change to what is known of it. @module */
import { Buffer } from "node:buffer";
import type { Oid } from "../git/port.ts";
import { canonical, utf8Bytes } from "../protocol/canonical.ts";
import { isRepriseError } from "../protocol/errors.ts";
import { MAX_BLOB_BYTES, MAX_LINE_BYTES } from "../protocol/limits.ts";
import { LEDGER_FILE, partPath } from "../protocol/names.ts";
import type { Timestamp } from "../protocol/types/mod.ts";
import { checkpointOf } from "../queue/chain.ts";
import { contentOf, decide, type Decision } from "../queue/decide.ts";
import type { StoredCommit } from "../queue/line.ts";
import type { Request } from "../queue/request.ts";
import { Layer } from "../queue/state/layer.ts";
import { shardPath } from "../queue/state/shards.ts";
import { noticesOf } from "../queue/views/notices.ts";
import { foldOf, spentFiles } from "./advance.ts";
import type { News } from "./announcer.ts";
import { firstLine, isReadFailure, readLive } from "./live_file.ts";
import { type Replica, restartedAt, type Sources, withLines } from "./replica.ts";

/** What became of a request that was not refused. */
export type Outcome = Pick<Decision, "status" | "receipt" | "stops">;

/** A request on its way to the branch. */
export interface Pending {
  request: Request;
  /** Fixed at the first try, so that every later one is the same request. */
  content?: string;
}

/** Most services build no commit that says "[skip ci]". Vercel goes only by its file on the branch. */
const NO_DEPLOYMENTS = Buffer.from('{"git":{"deploymentEnabled":false}}\n');

/** The next Git commit: as many requests as are ready, after a checkpoint if one is due. */
export interface Draft {
  /** What becomes of the first requests, in order. The rest did not fit and wait for the next commit. */
  verdicts: (Outcome | { refusal: unknown })[];
  /** Empty when there is nothing to write. */
  changes: Map<string, Uint8Array | null>;
  message: string;
  /** What it would bring about, unless it decides no request. Ask before it has landed. */
  news(): Promise<News | undefined>;
  /** The replica once the draft is on the branch. */
  landed(oid: Oid): Promise<Replica>;
}

/**
 * Decides requests on top of a replica, which stays as it is until the draft has landed. A checkpoint
 * comes first if the live file has reached a size. `"now"` asks for one even if no line follows it.
 */
export async function draft(
  { git, shards }: Sources,
  replica: Replica,
  batch: Pending[],
  at: Timestamp,
  compactAt: number | "now",
): Promise<Draft> {
  const withShards = <T>(step: () => T): Promise<T> => shards.withShards(() => replica, step);
  const { head: parent, root, format, liveBytes } = replica;
  const before = replica.live ??= await readLive(git, parent!);
  const changes: Draft["changes"] = new Map();
  const hasLines = before.length > (root === undefined ? 0 : firstLine(before).length);
  const compacts = hasLines && (compactAt === "now" || liveBytes >= compactAt);
  const folded = compacts ? await foldOf(shards, replica) : undefined;
  let start = replica;
  if (folded !== undefined) {
    const history = { parent: parent!, chain: replica.chain, root: folded.root, format };
    const checkpoint = checkpointOf(history, at);
    start = restartedAt(checkpoint, Buffer.from(`${canonical(checkpoint)}\n`), shards.load);
    for (const path of spentFiles(replica, folded)) changes.set(path, null);
    // The copies are Git's, since the cache frees its own.
    for (const { ref, shard } of folded.written) {
      changes.set(shardPath(ref), Buffer.copyBytesFrom(shard.file));
    }
  }

  const layer = new Layer(replica.state);
  const verdicts: Draft["verdicts"] = [];
  const lines: StoredCommit[] = [];
  let { chain } = start;
  let fileBytes = start.live!.length;
  for (const pending of batch) {
    if (fileBytes + MAX_LINE_BYTES >= MAX_BLOB_BYTES) break;
    try {
      const content = pending.content ??= contentOf(pending.request);
      const decision = await withShards(() => decide(layer, chain, pending.request, at, content));
      verdicts.push({ status: decision.status, receipt: decision.receipt, stops: decision.stops });
      if (decision.status !== "committed") continue;
      lines.push(decision);
      chain = decision.chain;
      fileBytes += utf8Bytes(decision.line) + 1;
      for (const [digest, part] of decision.parts) changes.set(partPath(digest), Buffer.from(part));
    } catch (refusal) {
      // A shard that could not be read says nothing about the request, which must be tried again.
      if (isReadFailure(refusal) || isRepriseError(refusal, "checkpoint_invalid")) throw refusal;
      verdicts.push({ refusal });
    }
  }
  const text = lines.map(({ line }) => `${line}\n`).join("");
  const live = Buffer.concat([start.live!, Buffer.from(text)]);
  const last = lines.at(-1)?.commit;
  if (last === undefined && !(compacts && compactAt === "now")) changes.clear();
  else changes.set(LEDGER_FILE, live).set("vercel.json", NO_DEPLOYMENTS);

  return {
    verdicts,
    changes,
    message: messageOf(compacts, lines),
    news: () =>
      withShards(() =>
        last && { last, notices: noticesOf({ before: replica.state, after: layer, at }) }
      ),
    async landed(head): Promise<Replica> {
      const next = withLines({ ...start, head, chain }, lines, live);
      if (folded !== undefined) shards.adopt(folded);
      await shards.withShards(() => next, () => next.state.absorb(layer));
      return next;
    },
  };
}

function messageOf(compacts: boolean, lines: StoredCommit[]): string {
  const kinds = lines.flatMap(({ commit: { request, operations } }) =>
    request.kind === "apply" ? operations.map(({ type }) => type) : request.kind
  );
  const counts = [...Map.groupBy(compacts ? ["checkpoint", ...kinds] : kinds, (kind) => kind)]
    .map(([kind, { length }]) => length === 1 ? kind : `${length} ${kind}`);
  return `[skip ci] ${counts.join(", ")}`;
}
