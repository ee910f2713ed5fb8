/** What must hold when a supervisor exits, and when a whole run is over. */
import { blockers } from "../../lib/queue/blockers.ts";
import { logicalDigest } from "../../lib/queue/chain.ts";
import * as tables from "../../lib/queue/state/tables.ts";
import { audit } from "../../lib/store/audit.ts";
import type { Ledger } from "../../lib/store/ledger.ts";
import { memoryFiles } from "../support/memory.ts";
import { BRANCH, type Cluster } from "./cluster.ts";
import { Process } from "./machine.ts";

/** A run that ends by itself has seen to everything in the last state that it read. */
export async function checkExit(
  cluster: Cluster,
  process: Process,
  ledger: Ledger,
  options,
  report,
) {
  const { world, observer } = cluster;
  const owes = (what: string, debt: unknown) =>
    world.check("owes_nothing", !debt, `${process.name} exits with ${what}`);
  const own = [...observer.dispatches.values()].filter(({ owner }) => owner === process.name);
  owes("an agent running", own.some(({ agent }) => agent?.alive));
  owes("a launch unreleased", own.some(({ live, launched, epoch }) => live && launched.has(epoch)));
  if (report.interrupted || options.maxActivations !== undefined) return;
  owes("--watch", options.watch);
  await ledger.read((state) => {
    if (tables.queue.get(state) === undefined) return;
    owes("a dispatch live", tables.liveDispatches.first(state));
    owes("a delivery pending", tables.pendingClaims.first(state));
    const now = new Date(process.clock.now()).toISOString();
    const isFree = (work) =>
      (options.pool ?? work.pool) === work.pool && blockers(state, work, now).length === 0;
    for (const work of tables.work.values(state)) {
      owes(`${work.id} ready`, work.phase.kind === "ready" && isFree(work));
      if (work.phase.kind !== "suspended" || !isFree(work)) continue;
      const { dispatch_id } = tables.claimById(state, work.last_claim!);
      const isCurrent = tables.workerByName(state, work.worker).contract === work.contract;
      owes(
        `${dispatch_id} answered`,
        isCurrent && process.machine.disk.workspaces.has(dispatch_id),
      );
    }
  });
}

/** Nothing is left behind, and every replica agrees with a replay from genesis. Returns the head. */
export async function checkEnd(cluster: Cluster, ledgers: Ledger[]): Promise<string> {
  const { world, observer, machines, repository } = cluster;
  const left = (what: string, thing: unknown) => world.check("nothing_left", !thing, what);
  for (const [id, { live }] of observer.dispatches) left(`${id} holds a slot`, live);
  for (const [id, { end }] of observer.claims) left(`${id} has not ended`, end === undefined);
  for (const { host, disk, processes } of machines) {
    left(`${host} has the workspace of ${[...disk.workspaces.keys()]}`, disk.workspaces.size);
    left(`an agent runs on ${host}`, processes.values().some(({ name }) => name.includes(".a")));
  }

  const { clock } = new Process(machines[0]!, "r");
  const cold = {
    git: repository,
    branch: BRANCH,
    clock,
    cache: memoryFiles(),
    memory: memoryFiles(),
  };
  const { digest, head } = await audit(cold);
  for (const ledger of ledgers) {
    const agrees = await ledger.read(logicalDigest) === digest;
    world.check("replicas_agree", agrees, "a replica differs from the replay from genesis");
  }
  const pools = await ledgers[0]!.read((state) => [...tables.pools.values(state)]);
  for (const { name, logical, native, landing } of pools) {
    left(`pool ${name} has a slot in use`, logical || native || landing);
  }
  return head;
}
