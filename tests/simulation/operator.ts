/** The person who submits Work, meddles while the faults last, and then helps it all to finish. */
import { isRepriseError } from "../../lib/protocol/errors.ts";
import { definePolicy } from "../../lib/protocol/policy.ts";
import { defineWork } from "../../lib/protocol/work.ts";
import type { State } from "../../lib/queue/state/layer.ts";
import * as tables from "../../lib/queue/state/tables.ts";
import { planSteps, WORKERS } from "./agents.ts";
import { type Cluster, EXCUSABLE } from "./cluster.ts";
import { TARGET } from "./landing.ts";
import { Process } from "./machine.ts";
import type { Random } from "./random.ts";
import { MINUTE_MS, START_MS } from "./world.ts";

/** What an order can meet when the queue has moved on since the operator looked. */
const OVERTAKEN = [
  "work_state",
  "delivery_pending",
  "gate_answered",
  "gate_closed",
  "signal_limit",
] as const;

const apply = (op: object) => ({ kind: "apply", parameters: { operations: [op] } });
const control = (control: object) => apply({ type: "Control", control });
const cancel = (work_id: string) => apply({ type: "WorkCancellation", work_id, cause: "operator" });
const signal = (work_id: string) => apply({ type: "Signal", work_id, name: "go", data: {} });

const deploy = (deployment: object) => apply({ type: "Deployment", ...deployment });
const CODER = WORKERS[0]!.deployment;

function planWork(random: Random) {
  return Array.from({ length: random.between(1, 3) }, (_, index) => {
    const worker = random.pick(["coder", "coder", "function", "batch", "batch"]);
    return defineWork({
      id: `w${index}`,
      worker,
      // A large payload makes the state span several shards.
      payload: { steps: planSteps(random), filler: "x".repeat(random.chance(0.1) ? 15_000 : 0) },
      ...worker === "coder" && { branch: random.pick(["one", "two"]) },
      ...worker === "coder" && random.chance(0.6) && { land: TARGET },
      ...index > 0 && random.chance(0.2) && { after: [`w${index - 1}`] },
      ...random.chance(0.05) &&
        { expires_at: new Date(START_MS + random.span(500, 10 * MINUTE_MS)).toISOString() },
    });
  });
}

/** The orders that the queue is waiting for. Undefined once all its Work is over. */
function needs(state: State, random: Random) {
  const orders: object[] = [];
  let unfinished = false;
  for (
    const { id, phase, superseded_by, activations, budget, worker, contract } of tables.work.values(
      state,
    )
  ) {
    const lost = phase.kind === "failed" ||
      phase.kind === "cancelled" && phase.cause === "attempts_exhausted";
    if (lost && !superseded_by) orders.push({ kind: "retry", parameters: { work_ids: [id] } });
    if (["done", "failed", "cancelled"].includes(phase.kind)) continue;
    unfinished = true;
    const isIdle = !["claimed", "suspended", "delivering"].includes(phase.kind);
    const isCurrent = tables.workerByName(state, worker).contract === contract;
    if (isIdle && !isCurrent) orders.push({ kind: "retry", parameters: { work_ids: [id] } });
    // A timer fires only as part of a grant, so Work can be out of budget and not yet parked.
    if (phase.kind === "parked" || "until" in phase && activations >= budget) {
      orders.push(control({ action: "extend", work_id: id, activations: 8 }));
    }
    if (phase.kind === "waiting" && phase.signal && !phase.until) orders.push(signal(id));
    const dead = tables.definitionOf(state, tables.workById(state, id)).work.after.some((edge) => {
      const { phase } = tables.currentWork(state, edge as string);
      return phase.kind === "cancelled" && phase.cause !== "attempts_exhausted";
    });
    if (dead) orders.push(cancel(id));
  }
  for (const gate_id of tables.openGates.values(state)) {
    if (tables.gateById(state, gate_id).deadline && random.chance(0.9)) continue;
    orders.push(
      apply({ type: "GateAnswer", gate_id, source: "person", option: random.pick(["yes", "no"]) }),
    );
  }
  if (tables.workerByName(state, "coder").contract !== WORKERS[0]!.contract && random.chance(0.3)) {
    return [deploy(CODER)];
  }
  if (!unfinished && orders.length === 0) return undefined;
  if (tables.queueOf(state).paused.grants) {
    orders.push(control({ action: "resume", target: { scope: "grants" } }));
  }
  for (const { worker, paused } of tables.workers.values(state)) {
    if (paused) orders.push(control({ action: "resume", target: { scope: "worker", worker } }));
  }
  return orders;
}

/** Resolves once all Work has been submitted and is over. */
export async function operate(cluster: Cluster): Promise<void> {
  const { world, world: { random }, machines } = cluster;
  const planned = planWork(random);
  const slots = { concurrency: random.between(1, 4), dispatches: random.between(1, 3) };
  const retry = { max_attempts: random.between(1, 3), backoff_ms: random.pick([0, 500, 30_000]) };
  const policy = definePolicy({ retry, pools: { default: slots } });
  const deployments = WORKERS.map(({ deployment }) => deployment);
  let [submitted, whims, over] = [0, random.between(0, 3), false];

  while (!over) {
    const process = new Process(random.pick(machines), "o");
    const ledger = cluster.openLedger(process);
    const actor = { role: "administrator", id: process.name };
    const order = (command) => ledger.request({ id: process.clock.nonce(), actor, ...command });
    const whim = () => {
      const { id, worker } = planned[random.between(0, submitted - 1)]!;
      return random.pick([
        () => order(cancel(id)),
        () => order(signal(id)),
        () => order(control({ action: "pause", target: { scope: "grants" } })),
        () => order(control({ action: "pause", target: { scope: "worker", worker } })),
        () => ledger.compact(),
        () =>
          order(
            deploy({ ...CODER, contract: { ...CODER.contract, permissions: { issues: "read" } } }),
          ),
      ])();
    };
    const turn = async () => {
      if (submitted < planned.length) {
        const work = planned.slice(submitted, random.between(submitted + 1, planned.length));
        await order({ kind: "submit", parameters: { work, deployments, policy } });
        return void (submitted += work.length);
      }
      if (world.stormy && whims > 0 && random.chance(0.25)) return whims--, await whim();
      await ledger.refresh();
      const orders = await ledger.read((state) => needs(state, random));
      const phases = await ledger.read((state) => [...tables.work.values(state)]);
      cluster.standing = () =>
        phases.map(({ id, phase }) => `${id} ${JSON.stringify(phase)}`).join(", ");
      over = orders === undefined && cluster.timetable.isOver;
      await Promise.all(orders?.map(order) ?? []);
    };
    world.spawn(async () => {
      while (!over) {
        await process.clock.sleep(submitted === 0 ? 1 : random.span(100, 2_000));
        await turn().catch((error) => {
          if (process.alive && !isRepriseError(error, ...EXCUSABLE, ...OVERTAKEN)) throw error;
        });
      }
      process.end();
    });
    await process.ended;
  }
}
