/**
 * Measures what each cold job downloads as the queue's history grows, with its anchor and without.
 *
 *     deno run -A tests/actions/cold_start.ts 500 5000
 *
 * @module
 */
import { openQueue } from "../../mod.ts";
import { tempRepository } from "../support/git.ts";
import { finishing } from "./outcome.ts";
import { actionsScene } from "./scene.ts";

const ANCHOR = "refs/reprise/anchors/work-queue";
const noise = () => crypto.getRandomValues(new Uint8Array(250)).toHex();
const yielder = {
  name: "past",
  result: { schema: { type: "object" } },
  run: ({ activation }) => ({
    outcome: activation < 2 ? "yielded" : "completed",
    result: { noise: noise() },
  }),
};

for (const count of Deno.args.map(Number)) {
  await using scene = await actionsScene();
  const { github, project, queue, runs } = scene;
  await using past = await tempRepository();
  await using local = await openQueue({ dir: past.dir, workers: [yielder] });
  await local.submitAll(
    Array.from({ length: count }, () => ({ worker: "past", payload: noise() })),
  );
  await local.run({ jobs: 16 });
  await local.compact();
  await github.git("fetch", "--quiet", past.dir, "work-queue:work-queue");
  await github.git("gc", "--quiet");
  project.worker("w", "");
  const commits = await github.git("rev-list", "--count", "work-queue");

  const measure = async (job: string, step: () => Promise<unknown>) => {
    const [before, startMs] = [{ ...github.remote.counts }, performance.now()];
    await step();
    const { bytesOut, requests } = github.remote.counts;
    console.log(
      `${count} Work, ${commits} commits, ${job}: ${bytesOut - before.bytesOut} bytes, ` +
        `${requests - before.requests} requests, ${Math.round(performance.now() - startMs)} ms`,
    );
  };
  await measure("no anchor", () => scene.sweep("reconcile"));
  await github.git("rev-parse", "--verify", ANCHOR);
  await queue.submit({ worker: "w", id: "a" });
  await measure("dispatch", () => scene.sweep("dispatch"));
  await measure("activate", () => scene.activate(runs[0]));
  await measure("publish", () => scene.publish(runs[0], finishing("yielded")));
  await measure("reconcile", () => scene.sweep("reconcile"));
}
