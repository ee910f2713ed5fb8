/** What it takes to land Work that finishes at once and does not conflict. @module */

import assert from "node:assert/strict";
import { landingScene } from "../landing/scene.ts";
import type { Row } from "./branch.ts";

const WORK = 20;

export async function benchLanding(): Promise<Row[]> {
  await using queue = await landingScene();
  const ids = Array.from({ length: WORK }, (_, index) => `job-${index}`);
  // With the target checked out, every Work has returned before the first can land.
  await queue.repo.git("switch", "main");
  for (const id of ids) await queue.add(id, { [`${id}.txt`]: id }, { land: "main" });
  await queue.run();
  const [checks, agents] = [queue.ran().length, queue.seen.length];
  await queue.repo.git("switch", "--detach");

  const start = performance.now();
  await queue.run();
  const ms = performance.now() - start;
  assert.deepEqual((await queue.landings()).sort(), ids.sort());
  return [
    {
      name: "Landing 20 Work: runs of the checks",
      value: queue.ran().length - checks,
      unit: "runs",
      budget: WORK,
    },
    { name: "  runs of an agent", value: queue.seen.length - agents, unit: "runs", budget: 0 },
    { name: "  time for each, with a trivial check", value: ms / WORK, unit: "ms" },
  ];
}
