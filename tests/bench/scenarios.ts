/** The runs that `deno task bench` and `stress` make at full size, and the tests make small. @module */
import assert from "node:assert/strict";
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { openQueue } from "../../mod.ts";
import { httpRemote } from "../support/http_remote.ts";
import { type TestProject, testProject } from "../support/project.ts";
import { ACTIVATIONS, inspect, jobs, worker } from "./workload.ts";

const RUNNER = fileURLToPath(new URL("runner.ts", import.meta.url));
const open = ({ dir, env }: TestProject) => openQueue({ dir, env, workers: [worker] });

/** Starts a supervisor process, and gathers what it prints. */
export function startRunner({ dir, env }: TestProject, { submit = 0, trace = true } = {}) {
  const args = ["run", "-A", RUNNER, dir, String(submit)];
  const options = {
    args,
    env: { ...env, TRACE: trace ? "1" : "" },
    clearEnv: true,
    stdout: "piped",
  } as const;
  const child = new Deno.Command(Deno.execPath(), options).spawn();
  const events = [];
  const first = Promise.withResolvers<void>();
  const done = (async () => {
    for await (const line of createInterface({ input: Readable.fromWeb(child.stdout) })) {
      events.push(JSON.parse(line));
      first.resolve();
    }
    first.resolve();
    return { events, figures: events.at(-1), status: await child.status };
  })();
  return { child, first: first.promise, done };
}

/** Fails unless every job is right, nothing acknowledged is lost, and no activation ran twice. */
async function audit(project: TestProject, work: number, events) {
  await using queue = await open(project);
  const { correct, verified } = await inspect(queue, work);
  assert.equal(correct, work);
  const claims = (type: string) =>
    events.filter((event) => event.type === type).map((event) => event.claim_id);
  assert.deepEqual(claims("verified").filter((claim) => !verified.has(claim)), []);
  assert.equal(new Set(claims("started")).size, claims("started").length);
  assert.equal((await queue.replay()).stats.states.done, work);
  return queue.stats();
}

/** One process submits and runs the workload on a local repository. */
export async function local(work: number) {
  await using project = await testProject();
  const { figures, status } = await startRunner(project, { submit: work, trace: false }).done;
  assert.ok(status.success);
  await audit(project, work, []);
  const { activations, seconds, secondsWithClose, peakMb } = figures;
  return { perSecond: activations / seconds, withClose: activations / secondsWithClose, peakMb };
}

/** The bytes of pack and index that a fresh clone gets for each activation with a 100-byte result. */
export async function cloneGrowth(work: number) {
  await using project = await testProject({ env: { STATE_BYTES: "100" } });
  const { figures, status } = await startRunner(project, { submit: work, trace: false }).done;
  assert.ok(status.success);
  assert.equal(figures.activations, work * ACTIVATIONS);
  const clone = `${project.outside}/clone.git`;
  await project.git("clone", "--quiet", "--bare", "--no-local", ".", clone);
  const packs = `${clone}/objects/pack`;
  const sizes = [...Deno.readDirSync(packs)].map(({ name }) =>
    Deno.statSync(`${packs}/${name}`).size
  );
  return sizes.reduce((sum, size) => sum + size) / figures.activations;
}

/** Processes, each in its own clone, compete for one branch of a smart-HTTP remote. */
export async function contention(work: number, processes: number, delayMs: number) {
  await using remote = await httpRemote({ token: "secret" });
  await using stack = new AsyncDisposableStack();
  const config = {
    remote: remote.url,
    policy: { pools: { default: { concurrency: 16 * processes } } },
  };
  const clones: TestProject[] = [];
  while (clones.length < processes) {
    clones.push(stack.use(await testProject({ config, env: { REPRISE_QUEUE_TOKEN: "secret" } })));
  }
  await stack.use(await open(clones[0])).submitAll(jobs(work));

  Object.assign(remote.faults, { delayMs });
  const start = Date.now();
  const runs = await Promise.all(clones.map((clone) => startRunner(clone).done));
  const [seconds, pushes] = [(Date.now() - start) / 1_000, remote.counts.pushes];
  remote.faults.delayMs = 0;
  assert.ok(runs.every(({ status }) => status.success), "a process gave up");
  const stats = await audit(clones[0], work, runs.flatMap(({ events }) => events));
  assert.equal(stats.claims, work * ACTIVATIONS);
  const waits = runs.flatMap(({ events }) =>
    events.slice(0, -1).map(({ atMs }, i) => atMs - (events[i - 1]?.atMs ?? start))
  );
  return {
    seconds,
    shares: runs.map(({ figures }) => figures.activations),
    longestWaitSeconds: waits.reduce((a, b) => Math.max(a, b), 0) / 1_000,
    pushesPerActivation: pushes / stats.claims,
  };
}

/** Kills the supervisor again and again, at instants that the seed chooses, and then lets it finish. */
export async function kills(work: number, count: number, seed: number) {
  await using project = await testProject();
  {
    await using queue = await open(project);
    await queue.submitAll(jobs(work));
  }
  const random = () => (seed = Math.imul(seed, 747796405) + 2891336453 >>> 0) / 2 ** 32;
  const events = [];
  let [killed, startupMs] = [0, 0];
  for (let finished = false; !finished;) {
    const start = performance.now();
    const runner = startRunner(project);
    if (killed < count) {
      // A third of the kills fall into start-up and recovery, and the rest into the work itself.
      if (random() < 1 / 3) await sleep(startupMs * (0.5 + random() / 2));
      else {
        await runner.first;
        startupMs = performance.now() - start;
        await sleep(random() ** 2 * 80);
      }
      await Promise.try(() => runner.child.kill("SIGKILL")).catch(() => {});
    }
    const { status, events: printed } = await runner.done;
    events.push(...printed);
    if (status.signal === "SIGKILL") killed++;
    else assert.ok(finished = status.success, "a run failed");
  }
  const stats = await audit(project, work, events);
  await project.git("fsck", "--strict", "--no-dangling");
  return { killed, claimsLost: stats.claims - work * ACTIVATIONS };
}
