/** `reprise check`: validates the config and the worker files, and needs no ledger. @module */

import { forgeSettings } from "../forge/locate.ts";
import { openProject, type Project } from "../project/project.ts";
import { isRepriseError, RepriseError } from "../protocol/errors.ts";
import type { Config, WorkDefinition } from "../protocol/types/mod.ts";
import { defineWork } from "../protocol/work.ts";
import { assertDeliverable } from "../repo/submission.ts";
import { workerProblems } from "../run/launchers/readiness.ts";
import { notifyProblem } from "../run/notify.ts";
import { schedulesOf } from "../schedules/schedule.ts";
import { type FileWorker, loadWorker, workerNames } from "../workers/file.ts";
import type { Deployed } from "./replies.ts";
import { assertCanLand } from "./targets.ts";

type Warn = (problem: { code?: string; message: string; hint?: string }) => void;

/** Returns the workers. Throws an `AggregateError` with the fault of each file that is invalid. */
export async function checkFiles(dir: string, warn: Warn): Promise<Omit<Deployed, "change">[]> {
  const project = await openProject(dir);
  forgeSettings(project);
  const workers: FileWorker[] = [];
  const errors: RepriseError[] = [];
  for (const name of workerNames(project.root)) {
    try {
      workers.push(loadWorker(project.root, name));
    } catch (error) {
      if (!isRepriseError(error)) throw error;
      errors.push(error);
    }
  }
  // The file is valid even so: its agent may be meant for another machine.
  for (const worker of workers) {
    const [problem] = await workerProblems(project, worker);
    if (problem) warn({ code: problem.code, message: problem.message });
  }
  if (errors.length > 0) throw new AggregateError(errors);
  const missing = notifyProblem(project);
  if (missing) warn(missing);
  await checkConfiguredWork(project, workers, warn);
  return workers.map(({ name, contract, deployment }) => (
    { name, revision: deployment.revision, contract }
  ));
}

/** The config submits the Work of schedules and labels by itself, and nobody would see it refused. */
async function checkConfiguredWork(
  project: Project,
  workers: FileWorker[],
  warn: Warn,
): Promise<void> {
  for (const [source, work] of samplesOf(project.config)) {
    const contract = workers.find(({ name }) => name === work.worker)?.deployment.contract;
    if (contract === undefined) {
      // The worker may be a function, or have its file on another machine.
      const message = `${source} names worker ${work.worker}, which has no file here`;
      warn({ code: "worker_unknown", message });
      continue;
    }
    try {
      await assertDeliverable(project, [{ branch: work.branch, contract }]);
      if (work.land !== undefined) await assertCanLand(project, [work]);
    } catch (error) {
      if (!isRepriseError(error)) throw error;
      throw new RepriseError(error.code, `${source}: ${error.message}`, error.hint);
    }
  }
}

function* samplesOf(config: Config): Generator<[source: string, work: WorkDefinition]> {
  for (const { name, workAt } of schedulesOf(config)) {
    yield [`Schedule ${name}`, workAt(new Date().toISOString())];
  }
  for (const [label, trigger] of Object.entries(config.triggers?.labels ?? {})) {
    yield [`Label ${label}`, defineWork(trigger)];
  }
}
