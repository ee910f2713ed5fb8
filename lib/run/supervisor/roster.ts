/** The workers of a supervisor: it deploys them, and knows what keeps each from starting here. @module */

import { isRepriseError, RepriseError } from "../../protocol/errors.ts";
import type { Digest } from "../../protocol/types/mod.ts";
import type { Line } from "../../queue/scheduler/pick.ts";
import type { Stop } from "../../queue/scheduler/stops.ts";
import { workers } from "../../queue/state/tables.ts";
import type { Worker } from "../../workers/worker.ts";
import type { Launcher } from "../launchers/port.ts";
import { type Runtime, write } from "../runtime.ts";
import type { Supervision } from "./tasks.ts";

/** A worker whose program would not start is tried again after this long. */
const DRY_RUN_INTERVAL_MS = 60_000;

/** A worker, and why its agents or its landings cannot start. A landing needs no program or key. */
type Enlisted = { launcher: Launcher } & Record<Line, RepriseError | undefined>;

export class Roster {
  /** What they were read as. Undefined until the first {@link enlist}. */
  launchers: Launcher[] | undefined;
  #workers = new Map<string | undefined, Enlisted>();
  /** What came of the dry run of each revision of a worker. */
  readonly #dryRuns = new Map<string, RepriseError | "passed">();

  /** Deploys and examines the workers, unless they are as before and all were ready. */
  async enlist(runtime: Runtime, launchers: Launcher[]): Promise<void> {
    if (launchers === this.launchers && !this.#workers.values().some(({ agent }) => agent)) return;
    const enlisted = await Promise.all(launchers.map(async (launcher): Promise<Enlisted> => {
      const refusal = await deploy(runtime, launcher.worker);
      const agent = refusal ?? await launcher.problem();
      return { launcher, agent, landing: refusal ?? await launcher.problem("landing") };
    }));
    this.#workers = new Map(enlisted.map((one) => [one.launcher.worker.name, one]));
    this.launchers = launchers;
  }

  /** The workers whose agents, or whose landings, can start here. */
  ready(line: Line): Launcher[] {
    return [...this.#workers.values()].flatMap((one) => one[line] ? [] : [one.launcher]);
  }

  /** The contracts of those that may be granted. An agent's program must have passed its dry run too. */
  contracts(line: Line): Record<string, Digest> {
    const proven = this.ready(line).filter((one) => line === "landing" || !this.#needsDryRun(one));
    return Object.fromEntries(proven.map(({ worker }) => [worker.name, worker.contract]));
  }

  /** Gives the worker that a grant has stopped at its dry run, if that is due. True means that the stop is over. */
  async dryRun({ tasks, signal }: Supervision, { worker, landing }: Stop): Promise<boolean> {
    const { launcher, agent } = this.#workers.get(worker) ?? {};
    if (landing || agent || launcher === undefined || !this.#needsDryRun(launcher)) return false;
    const { revision } = launcher.worker.deployment;
    if (!tasks.isDue(revision, DRY_RUN_INTERVAL_MS)) return false;
    const problem = await launcher.dryRun!(signal);
    this.#dryRuns.set(revision, problem ?? "passed");
    return problem === undefined;
  }

  /** Why this supervisor could not launch the Work at which its pools stopped. */
  problems(stops: Stop[]): RepriseError[] {
    return stops.filter(({ worker }) => worker !== undefined).map((stop) => {
      const enlisted = this.#workers.get(stop.worker);
      const tried = enlisted && this.#dryRuns.get(enlisted.launcher.worker.deployment.revision);
      if (tried instanceof RepriseError && !stop.landing) return tried;
      // A worker that is here and still cannot run was deployed anew since it was enlisted.
      const code = enlisted ? "contract_changed" : "worker_unknown";
      return enlisted?.[stop.landing ? "landing" : "agent"] ??
        new RepriseError(code, `In pool ${stop.pool}, ${stop.message}`);
    });
  }

  #needsDryRun({ dryRun, worker }: Launcher): boolean {
    return dryRun !== undefined && this.#dryRuns.get(worker.deployment.revision) !== "passed";
  }
}

/** Deploys a worker that has changed. On a shared queue, a new contract is left to a person. */
export async function deploy(
  runtime: Runtime,
  { name, deployment }: Worker,
): Promise<RepriseError | undefined> {
  const deployed = await runtime.ledger.read((state) => workers.get(state, name));
  if (deployed?.revision === deployment.revision && deployed.preset === deployment.preset) return;
  const role = runtime.shared ? "dispatcher" : "administrator";
  try {
    await write(runtime, role, { type: "Deployment", ...deployment });
  } catch (error) {
    if (isRepriseError(error, "contract_changed")) return error;
    throw error;
  }
}
