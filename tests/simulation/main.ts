/** `deno task simulate [--seed FIRST] [--count N] [--trace]`, or `--plants`. */
import { parseArgs } from "node:util";
import { simulate } from "./simulate.ts";

const USAGE = "usage: deno task simulate [--seed FIRST] [--count N] [--trace] | --plants";
const DEFAULT_COUNT = 1_000;

function readFlags() {
  try {
    const [text, flag] = [{ type: "string" }, { type: "boolean" }] as const;
    const options = { seed: text, count: text, trace: flag, plants: flag };
    const { values } = parseArgs({ args: Deno.args, options });
    const { seed = "1", count = `${values.seed ? 1 : DEFAULT_COUNT}` } = values;
    if (!/^\d{1,9}$/.test(seed) || !/^[1-9]\d{0,8}$/.test(count)) {
      throw new Error("--seed takes a whole number, and --count a positive one");
    }
    return { ...values, first: Number(seed), count: Number(count) };
  } catch (error) {
    console.error(`${(error as Error).message}\n${USAGE}`);
    Deno.exit(2);
  }
}

const { first, count, trace, plants } = readFlags();
if (plants) Deno.exit(await (await import("./plants.ts")).checkPlants() ? 0 : 1);

const reached = new Map<string, { times: number; seeds: number }>();
let [failures, totalMs] = [0, 0];
for (let seed = first; seed < first + count; seed++) {
  const { violation, counts, simulatedMs } = await simulate(seed, trace ? console.log : undefined);
  totalMs += simulatedMs;
  for (const [name, times] of Object.entries(counts)) {
    const before = reached.get(name) ?? { times: 0, seeds: 0 };
    reached.set(name, { times: before.times + times, seeds: before.seeds + 1 });
  }
  if (violation === undefined) continue;
  failures++;
  console.log(`FAILED seed ${seed}, ${violation.invariant}: ${violation.message}`);
}
if (!trace) {
  console.log(`${"times".padStart(8)} ${"seeds".padStart(6)}  reached`);
  for (const [name, { times, seeds }] of [...reached].sort(([a], [b]) => a < b ? -1 : 1)) {
    console.log(`${`${times}`.padStart(8)} ${`${seeds}`.padStart(6)}  ${name}`);
  }
}
const { user, system } = (await import("node:process")).cpuUsage();
console.log(
  `${count} seeds from ${first}, ${failures} failed; ${
    (totalMs / 3_600_000).toFixed(1)
  } simulated ` +
    `hours in ${((user + system) / 1e6).toFixed(1)} s of CPU`,
);
Deno.exit(failures === 0 ? 0 : 1);
