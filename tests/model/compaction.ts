/**
 * A second copy of the state, kept as a checkpoint's shards plus the changes since. Every request
 * is decided on both. It lives in the ghost history, so each place for a checkpoint is searched.
 */
import { formatOf } from "../../lib/queue/state/tables.ts";
import { START } from "../support/core.ts";
import { same } from "./history.ts";
import { must } from "./invariants.ts";
import { call, decideOn } from "./step.ts";
import { GHOST } from "./world.ts";

const MAX_CHECKPOINTS = 2;
const EMPTY = { texts: {}, changes: {}, commits: 0, checkpoints: 0 };

function open(core, h) {
  const disk = h.get("disk") ?? EMPTY;
  const load = ({ shard }) => core.parseShard(disk.texts[shard]);
  const base = disk.root ? core.shardedState(disk.root, load) : core.EMPTY_STATE;
  return { disk, load, layer: new core.Layer(base, Object.entries(disk.changes)) };
}

/** The Git parent is held still, so that only the core's own check can stop a stale checkpoint. */
function foldNow(core, h) {
  const { disk, load, layer } = open(core, h);
  const { root, written, dropped } = core.fold(disk.root, layer.changes(), load);
  const texts = { ...disk.texts };
  for (const { shard } of dropped) delete texts[shard];
  for (const { ref, shard } of written) texts[ref.shard] = core.shardText(shard);
  const chain = { ...core.EMPTY_CHAIN, commits: disk.commits };
  const next = { ...disk, root, texts, changes: {}, checkpoints: disk.checkpoints + 1 };
  return { next, folded: { parent: "0".repeat(40), chain, root, format: formatOf(layer) } };
}

/** Repeats a step on the second copy. */
export function mirror(core, h, { request, at, status, code, line }) {
  const { disk, layer } = open(core, h);
  const { value, error } = decideOn(core, layer, request, at);
  const agree = same([value?.status ?? "refused", error?.code, value?.line], [status, code, line]);
  must("checkpoint_equivalence", agree, "The request ends differently after a checkpoint");
  if (status !== "committed") return;
  const changes = Object.fromEntries(layer.changes());
  h.put("disk", "", { ...disk, changes, commits: disk.commits + 1 });
}

export function probeDisk(core, h) {
  const plain = { first: (from) => h.state.first(from, GHOST) };
  const agree = core.logicalDigest(open(core, h).layer) === core.logicalDigest(plain);
  must("checkpoint_equivalence", agree, "The shards and their suffix hold another state");
}

/** Moves that send no request. Each returns what happened, if anything did. */
export const COMPACTION_MOVES = {
  "prepare a checkpoint"(core, h) {
    const { changes, checkpoints } = h.get("disk") ?? EMPTY;
    if (h.get("prepared") || checkpoints === MAX_CHECKPOINTS || same(changes, {})) return;
    h.put("prepared", "", core.checkpointOf(foldNow(core, h).folded, START));
    return "prepared";
  },
  "publish the checkpoint"(core, h) {
    const prepared = h.get("prepared");
    if (prepared === undefined) return;
    const { next, folded } = foldNow(core, h);
    const { error } = call(() => core.assertCheckpoint(prepared, folded));
    const stale = prepared.operations[0].commits !== next.commits;
    must("checkpoint_equivalence", stale === (error !== undefined), "A stale checkpoint passed");
    h.put("prepared", "", undefined);
    if (!stale) h.put("disk", "", next);
    return stale ? "stale" : "published";
  },
};
