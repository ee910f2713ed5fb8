/** A run that has only the ledger left to write gives up its slot along with its finish. */
import assert from "node:assert/strict";
import { scenario } from "./scenario.ts";

const functions = (step = {}) => [1, 2, 3].map(() => ["function", step] as [string, object]);
const EARLY = "ledger: Release before settlement";

Deno.test("jobs that run side by side are released before they are verified", () =>
  scenario(async (s) => {
    await s.submit(...functions());
    await s.run({ jobs: 3 });
    assert.deepEqual([s.count(EARLY), s.count("ledger: Result")], [3, 3]);
  }));

Deno.test("a lone job, or one with an outside effect, keeps its slot until it is verified", async () => {
  for (const [jobs, step] of [[1, {}], [3, { comments: 1 }]] as const) {
    await scenario(async (s) => {
      await s.submit(...functions(step));
      await s.run({ jobs });
      assert.deepEqual([s.count(EARLY), s.count("ledger: Result")], [0, 3]);
    });
  }
});

for (const [stallMs, taken] of [[10_000, 0], [100_000, 3]]) {
  Deno.test(`a rival waits for released deliveries, and after ${stallMs} ms has taken ${taken}`, () =>
    scenario(async (s) => {
      await s.submit(...functions());
      const slow = s.run({ jobs: 3 }, ({ destinations }) => {
        const { ledger } = destinations;
        destinations.ledger = () => s.world.sleep(stallMs).then(ledger);
      });
      await s.world.sleep(1_000);
      await s.run({}, undefined, 1);
      assert.equal(s.count("ledger: Result"), 3);
      await slow;
      assert.equal(s.count("recovery: delivery verified by another process"), taken);
    }));
}
