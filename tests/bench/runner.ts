// One supervisor of the standard workload, as a process: runner.ts DIR [WORK_TO_SUBMIT].
// With TRACE set it prints each event as it is acknowledged. Its last line has its figures.
import process from "node:process";
import { openQueue, type RunEvent } from "../../mod.ts";
import { jobs, worker } from "./workload.ts";

const [dir, count = "0"] = Deno.args;
const print = (value: object) =>
  void Deno.stdout.writeSync(new TextEncoder().encode(`${JSON.stringify(value)}\n`));
const onEvent = Deno.env.get("TRACE")
  ? (event: RunEvent) => print({ ...event, atMs: Date.now() })
  : undefined;

const queue = await openQueue({ dir, workers: [worker] });
const start = performance.now();
await queue.submitAll(jobs(Number(count)));
const { activations } = await queue.run({ jobs: 16, onEvent });
const seconds = (performance.now() - start) / 1_000;
await queue.close();
print({
  type: "figures",
  activations,
  seconds,
  peakMb: process.resourceUsage().maxRSS * 1_024 / 1e6,
});
