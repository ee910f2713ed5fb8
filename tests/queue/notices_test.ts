import assert from "node:assert/strict";
import { Layer } from "../../lib/queue/state/layer.ts";
import { claimById } from "../../lib/queue/state/tables.ts";
import { noticesOf } from "../../lib/queue/views/notices.ts";
import { deployment, Queue, START } from "../support/core.ts";

/** What one Claim brings about by ending with a cause. */
function noticesOfEnding(ending: object) {
  const queue = new Queue();
  queue.submit([{ worker: "w", id: "a" }], [deployment("w")]);
  const [{ claim_id }] = queue.grant();
  const { dispatch_id } = claimById(queue.state, claim_id);
  const before = queue.state;
  queue.state = new Layer(before);
  queue.apply(
    "reconciler",
    { type: "ClaimCancellation", claim_id, ...ending },
    { type: "Release", dispatch_id, evidence: "run_ended" },
  );
  return noticesOf({ before, after: queue.state, at: START }).map(({ type, next }) => [type, next]);
}

Deno.test("a usage limit is a hold, and a pause if it needs a person; a retried attempt is neither", () => {
  const resume = "reprise resume --worker w";
  const limit = (retry_at: string) => noticesOfEnding({ cause: "usage_limit", retry_at });
  assert.deepEqual(limit("2027-01-01T05:00:00.000Z"), [["held", resume]]);
  assert.deepEqual(limit("2027-01-04T00:00:00.000Z"), [["paused", resume]]);
  assert.deepEqual(noticesOfEnding({ cause: "bad_key" }), [["paused", resume]]);
  assert.deepEqual(noticesOfEnding({ cause: "missing_finish" }), []);
});
