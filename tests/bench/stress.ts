// `deno task stress [SEED] [faults]`: the workload under contention and under kill -9, then a fault
// at each call of an activation. It fails on any loss. With `faults`, only the last part runs.
import { SCENES } from "../faults/scenes.ts";
import { sweep } from "../faults/sweep.ts";
import { contention, kills } from "./scenarios.ts";

const WORK = 1_024;
const seed = Number(Deno.args.find((arg) => arg !== "faults") ?? 1);

if (!Deno.args.includes("faults")) {
  console.log("8 processes, 100 ms a request:", await contention(WORK, 8, 100));
  for (let [left, round] = [200, 0]; left > 0; round++) {
    const outcome = await kills(WORK, left, seed + round);
    console.log(`kill -9, seed ${seed + round}:`, outcome);
    left -= outcome.killed;
  }
}
for (const name of Object.keys(SCENES)) {
  const { played, struck, failures } = await sweep(name, undefined, console.log);
  console.log(
    `${name}: ${played} faults, of which ${struck} struck and ${failures.length} did harm`,
  );
  if (failures.length > 0) Deno.exitCode = 1;
}
