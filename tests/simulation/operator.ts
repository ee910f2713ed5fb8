/** The person who submits Work, meddles while the faults last, and then helps it all to finish. */
import { isRepriseError } from "../../lib/protocol/errors.ts";
import { definePolicy } from "../../lib/protocol/policy.ts";
import { timestamp } from "../../lib/protocol/time.ts";
import { defineWork } from "../../lib/protocol/work.ts";
import { blockers } from "../../lib/queue/blockers.ts";
import { openGateOf } from "../../lib/queue/lifecycle/waits.ts";
import { revertInput } from "../../lib/queue/operations/land.ts";
import type { State } from "../../lib/queue/state/layer.ts";
import * as tables from "../../lib/queue/state/tables.ts";
import { planSteps, WORKERS } from "./agents.ts";
import { type Cluster, EXCUSABLE } from "./cluster.ts";
import { RELAY, TOKENS_PER_RUN } from "./engines.ts";
import { TARGET } from "./landing.ts";
import { Process } from "./machine.ts";
import type { Random } from "./random.ts";
import { orderFor } from "./remedies.ts";
import { MINUTE_MS, START_MS } from "./world.ts";

/** What an order can meet when the queue has moved on since the operator looked. */
const OVERTAKEN = [
  "work_state",
  "claim_closed",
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

/** Work that returns at about the same time, so that its landings form a line. */
function planLine(random: Random) {
  const steps = [{ stops: 0, wait: "", comments: 0, push: true, submit: false }];
  return Array.from({ length: random.between(3, 5) }, (_, index) =>
    defineWork({
      id: `w${index}`,
      worker: "coder",
      payload: { steps },
      branch: `own${index}`,
      land: TARGET,
    }));
}

function planWork(random: Random) {
  return Array.from({ length: random.between(1, 3) }, (_, index) => {
    const worker = random.pick(["coder", "coder", RELAY, RELAY, "function", "batch", "batch"]);
    const pushes = worker === "coder" || worker === RELAY;
    return defineWork({
      id: `w${index}`,
      worker,
      // A large payload makes the state span several shards.
      payload: { steps: planSteps(random), filler: "x".repeat(random.chance(0.1) ? 15_000 : 0) },
      ...pushes && { branch: random.pick(["one", "two"]) },
      ...pushes && random.chance(0.6) && { land: TARGET },
      ...worker === RELAY && random.chance(0.5) && { max_tokens: 2.5 * TOKENS_PER_RUN },
      ...random.chance(0.15) && { max_activations: 1 },
      ...index > 0 && random.chance(0.2) && { after: [`w${index - 1}`] },
      ...random.chance(0.05) &&
        { expires_at: new Date(START_MS + random.span(500, 10 * MINUTE_MS)).toISOString() },
    });
  });
}

/** What a person does about the blockers of one Work. What would pass by itself is mostly left to. */
function remedies(state: State, work, now: string, { world, world: { random } }: Cluster) {
  return blockers(state, work, now).flatMap((blocker) => {
    world.count(`blocker: ${blocker.code}`);
    const { remedy, command } = blocker;
    if (remedy === "mend_edge") {
      const isDead = tables.definitionOf(state, work).work.after.some((edge) => {
        const { phase } = tables.currentWork(state, edge as string);
        return phase.kind === "cancelled" && phase.cause !== "attempts_exhausted";
      });
      return isDead ? [cancel(work.id)] : [];
    }
    const passes = remedy === "answer"
      ? openGateOf(state, work.position)!.deadline
      : work.phase.until && remedy === "signal" || blocker.code === "worker_held";
    if (command === undefined || passes && random.chance(0.9)) return [];
    return orderFor(blocker, work) ?? [];
  });
}

/** The orders that the queue is waiting for. Undefined once all its Work is over. */
function needs(state: State, now: string, cluster: Cluster) {
  const orders: object[] = [];
  let unfinished = false;
  for (const work of tables.work.values(state)) {
    const { id, phase, superseded_by } = work;
    const lost = phase.kind === "failed" ||
      phase.kind === "cancelled" && phase.cause === "attempts_exhausted";
    if (lost && !superseded_by) orders.push({ kind: "retry", parameters: { work_ids: [id] } });
    unfinished ||= !["done", "failed", "cancelled"].includes(phase.kind);
    orders.push(...remedies(state, work, now, cluster));
  }
  const isChanged = tables.workerByName(state, "coder").contract !== WORKERS[0]!.contract;
  if (isChanged && cluster.world.random.chance(0.3)) return [deploy(CODER)];
  return unfinished || orders.length > 0 ? orders : undefined;
}

/** Ends an agent's open Claim as its engine would, had its model refused. */
function refusal(state: State, cause: string) {
  const { last_claim: claim_id } =
    tables.work.values(state).find(({ phase, landing }) => phase.kind === "claimed" && !landing) ??
      {};
  return claim_id && apply({ type: "ClaimCancellation", claim_id, cause });
}

/** Makes the commit and the branch that undo the newest landing, which may be that of a revert. */
function reverting(state: State, { observer: { outside } }: Cluster) {
  const work = [...tables.work.values(state)].findLast(({ phase, landed, revert, last_claim }) => {
    if (phase.kind !== "done" || !landed || revert) return false;
    const [push] = tables.claimById(state, last_claim!).completion!.inventory;
    return push?.commit === landed.commit && push.commit !== push.expected;
  });
  if (work === undefined) return undefined;
  const branch = defineWork(revertInput(state, work)!).branch!;
  if (!outside.tips.has(branch)) outside.tips.set(branch, outside.commit(work.landed!.commit));
  const commit = outside.tips.get(branch);
  return apply({ type: "Revert", work_id: work.id, commit, tree: commit });
}

/** Resolves once all Work has been submitted and is over. */
export async function operate(cluster: Cluster): Promise<void> {
  const { world, world: { random }, machines } = cluster;
  const isLine = random.chance(0.15);
  const planned = (isLine ? planLine : planWork)(random);
  const least = isLine ? 3 : 1;
  const slots = { concurrency: random.between(least, 4), dispatches: random.between(least, 3) };
  const retry = { max_attempts: random.between(1, 3), backoff_ms: random.pick([0, 500, 30_000]) };
  const policy = definePolicy({ retry, pools: { default: slots } });
  const deployments = WORKERS.map(({ deployment }) => deployment);
  let [submitted, whims, over] = [0, random.between(0, 4), false];
  let regrets = random.pick([0, 0, 1, 2]);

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
        () => order(control({ action: "pause", target: { scope: "work", work_id: id } })),
        () => order(apply({ type: "Message", work_id: id, text: "Mind the gap" })),
        async () => {
          await ledger.refresh();
          const cause = random.pick(["usage_limit", "bad_key"]);
          const command = await ledger.read((state) => refusal(state, cause));
          if (command) await order({ ...command, actor: { ...actor, role: "reconciler" } });
        },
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
      const hasFiredAll = cluster.timetable.isOver;
      await ledger.refresh();
      const undo = regrets > 0 && await ledger.read((state) => reverting(state, cluster));
      if (undo) return regrets--, await Promise.all([order(undo), order(undo)]);
      const orders = await ledger.read((state) =>
        needs(state, timestamp(process.clock.now()), cluster)
      );
      const phases = await ledger.read((state) => [...tables.work.values(state)]);
      cluster.standing = () =>
        phases.map(({ id, phase }) => `${id} ${JSON.stringify(phase)}`).join(", ");
      over = orders === undefined && hasFiredAll;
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
