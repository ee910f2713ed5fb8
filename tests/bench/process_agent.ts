/**
 * A Node agent that commits one line and pushes, against the same program in a shell loop. The loop
 * commits in a work tree that is already there, and pushes nothing. All else counts against Reprise:
 * its own start, the checkouts, the tools, the push, readback, the ledger and cleaning up.
 *
 * @module
 */

import assert from "node:assert/strict";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { stringify } from "yaml";
import { removeTree } from "../../lib/branches/remove_tree.ts";
import { runGit } from "../../lib/git/program.ts";
import { testProject } from "../support/project.ts";
import { history, type Row } from "./branch.ts";
import { install, median, timed } from "./installed.ts";

const AGENT = fileURLToPath(new URL("one_line.mjs", import.meta.url));
const ACTIVATIONS = 10;
const PAIRS = 3;
/** The most that an activation may cost, in turns of the loop, by the number of files. */
const TARGETS = [[20, 3], [20_000, 5]];

/** A packed repository, as after a clone, with the agent as its worker. */
async function projectOf(files: number) {
  const project = await testProject();
  const call = { gitDir: project.gitDir, env: project.env, stdin: history(files) };
  await runGit(["fast-import", "--quiet", "--force"], call);
  await project.git("reset", "--quiet", "--hard");
  const front = {
    engine: { command: ["node", AGENT, String(ACTIVATIONS)] },
    "safe-outputs": { "push-to-pull-request-branch": {} },
  };
  project.write(".reprise/workers/line.md", `---\n${stringify(front)}---\nAdd a line.\n`);
  return project;
}

async function measure(reprise: string, files: number, budget: number): Promise<Row[]> {
  await using project = await projectOf(files);
  const time = (...command: string[]) => timed(command, project.dir, project.env);
  const loop = `for n in $(seq ${ACTIVATIONS}); do node "$0"; done`;
  const pairs: number[][] = [];
  // The first pair fills the caches of Deno and the system, and is not counted.
  for (let pair = 0; pair <= PAIRS; pair++) {
    const branch = `agent/${pair}`;
    const looped = await time("sh", "-ec", loop, AGENT);
    await time(reprise, "submit", "line", "--id", `job-${pair}`, "--branch", branch);
    const ran = await time(reprise, "run");
    assert.equal(await project.git("rev-list", "--count", `main..${branch}`), String(ACTIVATIONS));
    if (pair > 0) pairs.push([looped / ACTIVATIONS, ran / ACTIVATIONS]);
  }
  await removeTree(join(project.dir, "src"));
  const name = `A Node agent that commits and pushes, ${files.toLocaleString("en")} files`;
  const ratio = median(pairs.map(([a, b]) => b / a));
  return [
    { name, value: median(pairs.map(([, b]) => b)), unit: "ms/activation" },
    { name: "  its commit in a shell loop", value: median(pairs.map(([a]) => a)), unit: "ms" },
    { name: "  against the loop", value: ratio, unit: "times", budget },
  ];
}

export async function benchProcessAgent(): Promise<Row[]> {
  await using installed = await install();
  const rows: Row[] = [];
  for (const [files, target] of TARGETS) {
    rows.push(...await measure(installed.reprise, files, target));
  }
  return rows;
}
