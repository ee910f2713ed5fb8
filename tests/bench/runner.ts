// One supervisor of the standard workload, as a process: runner.ts DIR [WORK_TO_SUBMIT].
// With TRACE set it prints each event as it is acknowledged. Its last line has its figures.
import { openQueue, type RunEvent } from "../../mod.ts";
import { tempRepository } from "../support/git.ts";
import { peakMbOf } from "./memory.ts";
import { jobs, worker } from "./workload.ts";

const [dir, count = "0"] = Deno.args;
const print = (value: object) =>
  void Deno.stdout.writeSync(new TextEncoder().encode(`${JSON.stringify(value)}\n`));
const onEvent = Deno.env.get("TRACE")
  ? (event: RunEvent) => print({ ...event, atMs: Date.now() })
  : undefined;

// As with the systems that it is compared with, one job goes through before the clock starts.
if (count !== "0") {
  await using scratch = await tempRepository();
  await using probe = await openQueue({ dir: scratch.dir, workers: [worker] });
  await probe.submitAll(jobs(1));
  await probe.run();
}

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
  secondsWithClose: (performance.now() - start) / 1_000,
  peakMb: await peakMbOf(Deno.pid),
});
