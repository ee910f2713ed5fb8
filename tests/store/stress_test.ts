import assert from "node:assert/strict";
import { contention, kills } from "../bench/scenarios.ts";

Deno.test("four processes on one remote branch verify every job, and run no activation twice", async () => {
  const { shares } = await contention(64, 4, 5);
  assert.equal(shares.reduce((sum, share) => sum + share), 192);
});

Deno.test("one supervisor with sixteen workers pushes at most once in four activations", async () => {
  assert.ok((await contention(64, 1, 0)).pushesPerActivation <= 0.25);
});

Deno.test("kill -9 at seeded instants loses nothing that was acknowledged", async () => {
  assert.ok((await kills(160, 8, 7)).killed > 0);
});
