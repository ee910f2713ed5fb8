/** A backlog of jobs on a real package, left to unreliable agents and a supervisor that is killed. @module */

import assert from "node:assert/strict";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { fileURLToPath } from "node:url";
import { openQueue } from "../../mod.ts";
import { Random } from "../simulation/random.ts";
import { git } from "../support/git.ts";
import { type TestProject, testProject } from "../support/project.ts";

const RUNNER = fileURLToPath(new URL("backlog_runner.ts", import.meta.url));
const PACKAGE = "semver@7.6.3";

export const FAULTS = [
  "breaks the build",
  "is done early",
  "forgets to push",
  "crashes",
  "meets its limit",
  "hangs",
];

/** The package still compares versions, exports every added function, and has that of the result. */
const CHECK = `
const assert = require("node:assert");
const fs = require("node:fs");
const semver = require("./index.js");
assert(semver.gt("1.2.3", "1.2.0") && semver.satisfies("1.2.3", "^1.0.0"));
const added = fs.readdirSync("functions").flatMap((file) => file.match(/^job\\d+/) ?? []);
const result = process.env.REPRISE_RESULT_FILE;
if (result) added.push(JSON.parse(fs.readFileSync(result, "utf8")).name);
for (const name of added) assert.equal(semver[name]("7.7.7"), 7, name);
`;

async function run(cwd: string, program: string, ...args: string[]): Promise<string> {
  const { success, stdout, stderr } = await new Deno.Command(program, { args, cwd }).output();
  assert(success, new TextDecoder().decode(stderr));
  return new TextDecoder().decode(stdout).trim();
}

/** Runs a supervisor to its end, or kills it at a step of a landing. Says whether it was killed. */
async function supervise({ dir, env }: TestProject, args: string[], counts, random?: Random) {
  const options = {
    args: ["run", "-A", RUNNER, dir, ...args],
    env,
    clearEnv: true,
    stdout: "piped",
  } as const;
  const child = new Deno.Command(Deno.execPath(), options).spawn();
  let timer;
  const kill = () => Promise.try(() => child.kill("SIGKILL")).catch(() => {});
  for await (const line of createInterface({ input: Readable.fromWeb(child.stdout) })) {
    counts[line] = (counts[line] ?? 0) + 1;
    // A landing's verdicts are recorded just before its push.
    if ((line === "landing" || line === "checked") && random?.chance(0.3)) {
      timer ??= setTimeout(kill, random.between(0, 100));
    }
  }
  clearTimeout(timer);
  const { success, signal } = await child.status;
  assert.ok(success || signal === "SIGKILL", "a run failed");
  return !success;
}

/** Fails unless each job lands exactly once, and each commit of the target passes in a fresh clone. */
export async function backlog(jobs: number, kills: number, seed: number, faults = FAULTS) {
  await using project = await testProject({
    config: { policy: { retry: { backoff_ms: 0, max_attempts: 20 } } },
    files: { "check.cjs": CHECK },
  });
  const tarball = await run(project.outside, "npm", "pack", "--silent", PACKAGE);
  await run(project.dir, "tar", "-xzf", join(project.outside, tarball), "--strip-components=1");
  await project.git("add", "--all");
  await project.git("commit", "--message", PACKAGE);
  await project.git("switch", "--detach");
  const start = await project.git("rev-parse", "main");
  const work = Array.from({ length: jobs }, (_, index) => ({
    worker: "coder",
    id: `job${index}`,
    land: "main",
    payload: { name: `job${index}`, part: ["major", "minor", "patch"][index % 3] },
  }));
  project.write(".git/backlog.json", JSON.stringify(work));

  const [random, counts] = [new Random(seed), { killed: 0 }];
  const args = [String(seed), ...faults];
  while (await supervise(project, args, counts, counts.killed < kills ? random : undefined)) {
    counts.killed++;
  }

  await using queue = await openQueue({ dir: project.dir, env: project.env });
  for (const { id } of work) {
    const { state, reason, claims } = await queue.show(id, { changes: false });
    const course = claims.map(({ claim_id, cause = "delivered" }) => `${claim_id} ${cause}`);
    assert.equal(state, "done", `${id}, after ${course.join(", ")}: ${reason?.message}`);
  }
  await queue.replay();
  const clone = join(project.outside, "clone");
  await git(project.outside, "clone", "--no-local", "--branch", "main", project.dir, clone);
  const format = "--format=%H %(trailers:key=Reprise-Work,valueonly,separator=%x20)";
  const landings = (await git(clone, "log", "--first-parent", format, `${start}..main`)).split("\n")
    .map((line) => line.split(" "));
  assert.deepEqual(landings.map(([, id]) => id).sort(), work.map(({ id }) => id).sort());
  for (const [commit, id] of landings) {
    assert.deepEqual((await queue.show(id, { changes: false })).landed, { branch: "main", commit });
    await git(clone, "switch", "--detach", commit);
    await run(clone, Deno.execPath(), "run", "--allow-all", "--no-config", "--quiet", "check.cjs");
  }
  const added = await git(clone, "ls-tree", "--name-only", "main", "functions/");
  assert.equal(added.match(/job\d+/g).length, jobs);
  return counts;
}
