// `deno task stress [SEED]`: the workload under contention and under kill -9. It fails on any loss.
import { contention, kills } from "./scenarios.ts";

const WORK = 1_024;
const seed = Number(Deno.args[0] ?? 1);

console.log("8 processes, 100 ms a request:", await contention(WORK, 8, 100));
for (let [left, round] = [200, 0]; left > 0; round++) {
  const outcome = await kills(WORK, left, seed + round);
  console.log(`kill -9, seed ${seed + round}:`, outcome);
  left -= outcome.killed;
}
