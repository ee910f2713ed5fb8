/** Admits Work, from the caller or from a backlog. @module */

import { basename, relative, resolve } from "node:path";
import { OWN_FORMAT, readBacklog } from "../backlog/backlog.ts";
import { forgeSettings } from "../forge/locate.ts";
import { assertStrictJson } from "../protocol/canonical.ts";
import { orNothing, RepriseError } from "../protocol/errors.ts";
import { MAX_RECORD_DEPTH_LEVELS } from "../protocol/limits.ts";
import { definePolicy } from "../protocol/policy.ts";
import { asShape } from "../protocol/shapes.ts";
import { taskOf } from "../protocol/task.ts";
import type { Contract, Edge, WorkDefinition, WorkInput } from "../protocol/types/mod.ts";
import { defineWork, withBranch } from "../protocol/work.ts";
import type { State } from "../queue/state/layer.ts";
import * as tables from "../queue/state/tables.ts";
import { readText } from "../workers/text.ts";
import { type Method, type QueueContext, rehearse, send } from "./context.ts";
import { policy } from "./look.ts";
import { assertBranches, withPlainTargets } from "./targets.ts";
import { localWorker, localWorkerNames, reviewersOf } from "./workers.ts";

export const submit: Method<"submit"> = async (context, input, options) =>
  (await submitAll(context, [input], options))[0]!;

/** Admits Work, all or none, and deploys the workers that it names. */
export const submitAll: Method<"submitAll"> = async (context, inputs, { dryRun = false } = {}) => {
  const { project, ledger } = context;
  let work = inputs.map((input, index) => {
    const name = inputs.length === 1 ? "" : `work[${index}]`;
    assertStrictJson(input, name || "work", MAX_RECORD_DEPTH_LEVELS);
    // The copy drops undefined properties, which the schema of a payload would refuse.
    return defineWork(asShape("work", JSON.parse(JSON.stringify(input)), name));
  });
  assertForge(context, work);
  if (work.some(({ land }) => land?.includes("/"))) work = await withPlainTargets(project, work);
  await ledger.refresh();

  const local = localWorkerNames(context);
  const named = new Set(work.map(({ worker }) => worker));
  const reviewers = reviewersOf(context, local.filter((name) => named.has(name)));
  const names = [...named.union(new Set(reviewers))];
  const deployed = await ledger.read((state) =>
    new Map(names.map((name) => [name, tables.workers.get(state, name)?.contract]))
  );
  // A producer needs no worker file if someone else has deployed the worker.
  const workers = names.filter((name) => local.includes(name) || deployed.get(name) === undefined)
    .map((name) => localWorker(context, name));
  const contracts = new Map(workers.map(({ name, deployment }) => [name, deployment.contract]));
  const contractOf = (state: State, name: string): Contract =>
    contracts.get(name) ?? tables.contracts.get(state, deployed.get(name)!)!;
  work = await ledger.read((state) =>
    work.map((one) => withBranch(one, contractOf(state, one.worker)))
  );
  // A repeat is a no-op, whatever has become of its branch and base since.
  const fresh = await ledger.read((state) =>
    work.filter(({ id }) => tables.positions.get(state, id) === undefined)
  );
  await assertBranches(context, fresh, contracts);

  const evolves = workers.some(({ name, contract }) =>
    (deployed.get(name) ?? contract) !== contract
  );
  const role = evolves && project.url === undefined ? "administrator" : "producer";
  const deployments = workers.map(({ deployment }) => deployment);
  const parameters = { work, deployments, policy: definePolicy(project.config.policy) };
  await (dryRun ? rehearse : send)(context, role, { kind: "submit", parameters });
  // Of Work that is given twice, only the first is created.
  const unseen = new Set(fresh.map(({ id }) => id));
  return work.map((one) => ({ id: one.id, created: unseen.delete(one.id), ...dryRun && one }));
};

function assertForge({ project }: QueueContext, work: WorkDefinition[]): void {
  const needy = work.find(({ pull_request, issue, after }) =>
    (pull_request ?? issue) !== undefined || after.some((edge) => typeof edge !== "string")
  );
  if (needy === undefined || forgeSettings(project) !== undefined) return;
  throw new RepriseError(
    "config_invalid",
    `Work ${JSON.stringify(needy.id)} names an Issue or a pull request, and there is no forge`,
    'set "remote" and, unless that is on github.com, "forge" in .reprise/config.jsonc',
  );
}

/** More would hide the first. */
const MAX_WARNINGS = 10;

export const submitFile: Method<"submitFile"> = async (context, path, options = {}) => {
  const { defaults, dir = context.project.root, dryRun } = options;
  const { project } = context;
  const policies = [await policy(context), definePolicy()];
  const maxEntries = Math.max(...policies.map(({ limits }) => limits.unfinished_work));
  const origin = path === "-" ? "a backlog" : originOf(project.root, resolve(dir, path));
  const text = options.text ?? readText(resolve(dir, path), path);
  const how = { defaults, origin, maxEntries };
  const { format, work, left_out, warnings } = await readBacklog(text, path, how);
  const inputs = format === OWN_FORMAT ? work : await reconciled(context, work, defaults, warnings);
  const more = warnings.splice(MAX_WARNINGS).length;
  return {
    format,
    work: await submitAll(context, inputs, { dryRun }),
    left_out,
    targets: [...new Map(inputs.map(({ land, via }) => [`${land} ${via}`, { land, via }])).values()]
      .filter(({ land }) => land),
    warnings: more === 0 ? warnings : [...warnings, `${more} more like these`],
  };
};

/** A file's path in the repository, which is the same in every clone, or else just its name. */
function originOf(root: string, path: string): string {
  const real = (path: string): string => orNothing(() => Deno.realPathSync(path)) ?? path;
  const within = relative(real(root), real(path));
  return within.startsWith("..") ? basename(path) : within.replaceAll("\\", "/");
}

/**
 * Another tool's file changes as its entries are finished, and Work cannot. So an entry that is in
 * the queue stays as it is there. An export may also be partial, and name entries that it lacks.
 */
async function reconciled(
  { ledger }: QueueContext,
  work: WorkInput[],
  defaults: Partial<WorkInput> | undefined,
  warnings: string[],
): Promise<WorkInput[]> {
  const inFile = new Set(work.map(({ id }) => id));
  const queued = (id: string): Promise<WorkDefinition | undefined> =>
    ledger.read((state) =>
      tables.definitions.get(state, tables.positions.get(state, id) ?? 0)?.work
    );
  const inputs: WorkInput[] = [];
  for (const input of work) {
    const known = await queued(input.id!);
    if (known !== undefined && taskOf(known.payload) !== input.task) {
      warnings.push(`${known.id} is in the queue with another text, which stays as it is`);
    }
    const after: Edge[] = [];
    for (const edge of known ? [] : input.after ?? []) {
      const isTyped = typeof edge !== "string" || defaults?.after?.includes(edge);
      if (isTyped || inFile.has(edge) || await queued(edge)) after.push(edge);
      else warnings.push(`${input.id} will not wait for ${edge}, which neither file nor queue has`);
    }
    inputs.push(known ?? { ...input, after: after.length > 0 ? after : defaults?.after });
  }
  return inputs;
}
