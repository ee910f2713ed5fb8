/** What a request costs is counted in the keys that it touches, never in time. */
import assert from "node:assert/strict";
import { Layer } from "../../lib/queue/state/layer.ts";
import { workById } from "../../lib/queue/state/tables.ts";
import { deployment, Queue } from "../support/core.ts";

/** Puts an empty layer over the queue's state, and counts from then on what passes through. */
function meter(queue) {
  const base = queue.state;
  let reads = 0;
  queue.state = new Layer({
    get: (key) => (reads++, base.get(key)),
    first: (from, to) => (reads++, base.first(from, to)),
  });
  return (action) => {
    reads = 0;
    action();
    return { reads, writes: [...queue.state.changes()].length };
  };
}

// `-- --long` runs the 60,000 that take a long-lived job to the limits of other systems.
const YIELDS = Deno.args.includes("--long") ? 60_000 : 3_000;

Deno.test(`yield ${YIELDS} of one Work touches no more keys than the tenth`, () => {
  const queue = new Queue();
  const contract = { outputs: {}, result: { schema: { type: "object" }, max_bytes: 100 } };
  const worker = deployment("w", { contract, max_activations: 100_000 });
  queue.submit([{ id: "a", worker: "w" }], [worker]);
  const costs = [];
  for (let n = 1; n <= YIELDS; n++) {
    const activate = () => queue.settle(queue.grant()[0].claim_id, "yielded", { n });
    if (n % 500 === 0) queue.fold(), queue.stored.length = 0;
    if (n === 10 || n === YIELDS) costs.push(meter(queue)(activate));
    else activate();
    if (n === 10) queue.state = replayed(queue);
  }
  assert.deepEqual(costs[1], costs[0]);
  assert.equal(workById(queue.state, "a").resume_ref.result.claim_id, `c${YIELDS}`);
  queue.apply("producer", { type: "WorkCancellation", work_id: "a", cause: "operator" });
  assert.equal(workById(queue.state, "a").phase.kind, "cancelled");
});

/** The same state in a single layer, which is what a fold takes. */
function replayed(queue) {
  const reader = new Queue();
  for (const { line } of queue.stored) reader.read(line);
  return reader.state;
}

function backlog(count, keyOf) {
  const queue = new Queue();
  const work = Array.from(
    { length: count },
    (_, n) => ({ id: `w${n}`, worker: "w", key: keyOf(n) }),
  );
  queue.submit(work, [deployment("w")]);
  queue.fold();
  return queue;
}

for (const [name, keyOf] of [["one key", () => "k"], ["a key each", (n) => `k${n}`]]) {
  Deno.test(`the first pick reads as many keys among 4,000 Work as among 40, with ${name}`, () => {
    const [small, large] = [40, 4_000].map((count) => {
      const queue = backlog(count, keyOf);
      const before = queue.shelf.loads;
      const { reads } = meter(queue)(() => queue.grant({ max_claims: 1 }));
      const levels = queue.shelf.load(queue.shelf.root).height + 1;
      assert.ok(queue.shelf.loads - before <= 2 * reads * levels);
      return reads;
    });
    assert.equal(large, small);
  });

  Deno.test(`a pick does not read again the Work granted since the checkpoint, with ${name}`, () => {
    const queue = backlog(400, keyOf);
    const measure = meter(queue);
    const activate = () => queue.settle(queue.grant({ max_claims: 1 })[0].claim_id, "completed");
    const reads = Array.from({ length: 300 }, () => measure(activate).reads);
    assert.ok(reads[299] <= reads[19], `${reads[19]} reads became ${reads[299]}`);
  });
}
