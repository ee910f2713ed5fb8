/** The workers that are defined on this machine, and their deployment. @module */

import { statSync } from "node:fs";
import { join } from "node:path";
import { RepriseError } from "../protocol/errors.ts";
import { queueOf, workers } from "../queue/state/tables.ts";
import { functionLauncher } from "../run/launchers/function.ts";
import type { Launcher } from "../run/launchers/port.ts";
import { processLauncher } from "../run/launchers/process.ts";
import { gitProblem } from "../run/launchers/readiness.ts";
import { loadWorker, workerNames, WORKERS_DIR } from "../workers/file.ts";
import type { Worker } from "../workers/worker.ts";
import { apply, type Method, type QueueContext, view } from "./context.ts";
import type { Deployed } from "./replies.ts";

/** The names of the workers that are defined here, as functions or as files. */
export function localWorkerNames({ project, functions }: QueueContext): string[] {
  const names = functions.map(({ name }) => name);
  const repeated = names.find((name, index) => names.indexOf(name) !== index);
  if (repeated !== undefined) {
    throw new RepriseError("worker_invalid", `Two workers are named ${JSON.stringify(repeated)}`);
  }
  return [...new Set([...names, ...workerNames(project.root)])];
}

/** A worker that is defined here. */
export function localWorker({ project, functions }: QueueContext, name: string): Worker {
  const definition = functions.find((worker) => worker.name === name);
  return definition ? functionLauncher(definition).worker : loadWorker(project.root, name);
}

/** The workers that these local ones name under `review`. One that is defined here must be a reviewer. */
export function reviewersOf(context: QueueContext, names: string[]): string[] {
  return names.flatMap((name) => {
    const { review } = localWorker(context, name).deployment;
    if (review === undefined || !localWorkerNames(context).includes(review)) return review ?? [];
    if (localWorker(context, review).deployment.contract.max_send_backs) return review;
    throw new RepriseError(
      "worker_invalid",
      `Worker ${name} is reviewed by ${review}, which could never send a change back`,
      `add \`max-send-backs: 2\` to ${review}`,
    );
  });
}

/** Returns the launchers of every local worker, and reads the files again when one has changed. */
export function launcherSource(context: QueueContext): () => Launcher[] {
  const { project, functions } = context;
  const own = functions.map(functionLauncher)
    .map((launcher) => launcher.worker.checkout ? { ...launcher, problem: gitProblem } : launcher);
  let last: { signature: string; launchers: Launcher[] } | undefined;
  return () => {
    const names = localWorkerNames(context).slice(own.length);
    const signature = JSON.stringify(names.map((name) => {
      const stat = statSync(join(project.root, WORKERS_DIR, `${name}.md`), {
        throwIfNoEntry: false,
      });
      return [name, stat?.mtimeMs, stat?.size];
    }));
    if (last?.signature !== signature) {
      const files = names.map((name) => processLauncher(project, loadWorker(project.root, name)));
      last = { signature, launchers: [...own, ...files] };
    }
    return last.launchers;
  };
}

/** Makes the local definitions of workers the deployed ones, even where the contract differs. */
export const deploy: Method<"deploy"> = async (context, names) => {
  const local = (names ?? localWorkerNames(context)).map((name) => localWorker(context, name));
  const deployed = await view(context, (state) => {
    queueOf(state);
    return local.map(({ name, contract, deployment: { revision } }): Deployed => {
      const before = workers.get(state, name);
      const about = { name, revision, contract };
      if (before === undefined) return { ...about, change: "new" };
      if (before.contract !== contract) return { ...about, change: "contract" };
      return { ...about, change: before.revision === revision ? "none" : "revision" };
    });
  });
  const operations = local.map(({ deployment }) => ({
    type: "Deployment" as const,
    ...deployment,
  }));
  await apply(context, "administrator", operations);
  return deployed;
};
