/** One seed: faults strike, then they stop, and then all Work must finish. */
// The store loads these on first use, which would take real time in the middle of a run.
import "../../lib/store/advance.ts";
import "../../lib/store/draft.ts";
import { Cluster } from "./cluster.ts";
import { checkEnd } from "./endings.ts";
import type { Machine } from "./machine.ts";
import { operate } from "./operator.ts";
import { MINUTE_MS, SECOND_MS, World } from "./world.ts";

/** How long the queue has to finish once the last fault is over. */
const RECOVERY_MS = 60 * MINUTE_MS;

export async function simulate(seed: number, trace?: (line: string) => void) {
  const world = new World(seed, trace);
  const { random } = world;
  const cluster = new Cluster(world);
  const { machines } = cluster;
  const done = new AbortController();
  let head: string | undefined;

  function calm() {
    if (!world.stormy) return;
    world.stormy = false;
    world.troubledUntil = Math.max(world.troubledUntil, world.now);
    world.log("world", "the faults stop");
    for (const machine of machines) machine.skewMs = 0;
    world.after(
      world.troubledUntil - world.now + RECOVERY_MS,
      () => world.check("progress", false, `the queue is stuck: ${cluster.standing()}`),
    );
  }

  /** Starts a supervisor again whenever it ends, as a person or a service manager would. */
  async function serve(machine: Machine) {
    while (!done.signal.aborted) {
      const stop = new AbortController();
      if (world.strikes("interrupt")) {
        world.after(random.span(20, 20 * SECOND_MS), () => world.stormy && stop.abort());
      }
      const narrow = world.stormy && random.chance(0.2);
      await cluster.supervise(machine, {
        jobs: random.between(1, 3),
        watch: random.chance(0.5) && !narrow,
        ...narrow && random.pick([{ maxActivations: random.between(0, 2) }, { pool: "side" }]),
        ...random.chance(0.15) && { ask },
        signal: AbortSignal.any([stop.signal, done.signal]),
      });
      const quietMs = Math.min(world.now - world.changedAt, 2 * MINUTE_MS);
      await Promise.race([world.sleep(quietMs + random.span(20, 3 * SECOND_MS)), finished]);
    }
  }

  /** A person at the terminal, who may have walked away. */
  function ask(_gate, signal: AbortSignal) {
    return new Promise<string | undefined>((resolve) => {
      if (signal.aborted) resolve(undefined);
      signal.addEventListener("abort", () => resolve(undefined));
      if (random.chance(0.6)) world.after(random.span(50, 5 * SECOND_MS), () => resolve("yes"));
    });
  }

  const finished = new Promise((resolve) => done.signal.addEventListener("abort", resolve));
  await world.run(async () => {
    world.after(random.span(2 * SECOND_MS, 40 * MINUTE_MS), calm);
    const hosts = [...machines, ...random.chance(0.5) ? [random.pick(machines)] : []];
    const services = hosts.map((machine) => world.spawn(() => serve(machine)));
    await operate(cluster);
    calm();
    done.abort();
    await Promise.all(services);
    await world.sleep(Math.max(0, world.troubledUntil - world.now) + SECOND_MS);
    // The first run ends what is live. Only then can each machine know what to remove.
    await cluster.supervise(machines[0]!, {});
    const ledgers = [];
    for (const machine of machines) ledgers.push(await cluster.supervise(machine, {}));
    head = await checkEnd(cluster, ledgers);
  });
  return { violation: world.violation, counts: world.counts, head, simulatedMs: world.now };
}
