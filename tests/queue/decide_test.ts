import assert from "node:assert/strict";
import { deployment, Ledger, Queue } from "../support/core.ts";

Deno.test("a caller that changes its objects afterwards does not change the state", () => {
  const queue = new Queue();
  const [payload, result, data, key_weights] = [{ n: 1 }, { n: 1 }, { n: 1 }, { n: 1 }];
  const contract = { outputs: {}, result: { schema: { type: "object" }, max_bytes: 100 } };
  queue.submit([{ id: "a", worker: "w", payload }], [deployment("w", { contract })], {
    key_weights,
  });
  queue.settle(queue.grant()[0].claim_id, "yielded", result);
  queue.apply("producer", { type: "Signal", work_id: "a", name: "go", data });
  for (const object of [payload, result, data, key_weights, contract.result.schema]) object.n = 2;

  const reader = new Ledger();
  for (const { line } of queue.stored) reader.read(line);
  assert.equal(queue.digest(), reader.digest());
});
