/** What is said of a branch as soon as someone names it, and not the next morning. @module */

import { forgeSettings } from "../forge/locate.ts";
import { type Project, tokenOf } from "../project/project.ts";
import type { Warning } from "../project/sharing.ts";
import { RepriseError } from "../protocol/errors.ts";
import { assertNoRivals } from "../protocol/rival_branches.ts";
import type { Contract, WorkDefinition } from "../protocol/types/mod.ts";
import { wantedBranches } from "../queue/views/branches.ts";
import {
  assertBases,
  assertDeliverable,
  assertTargets,
  checkedOutTarget,
  newTarget,
  staleTarget,
} from "../repo/submission.ts";
import { openHome } from "../repo/destination.ts";
import { noForgeFor, targetOnForge } from "../run/pull_requests/target.ts";
import type { QueueContext } from "./context.ts";

/** How a Work is to land. */
type Route = Pick<WorkDefinition, "land" | "via">;

/** A shared queue has one name for each branch, so that `origin/main` and `main` share a line. */
export async function withPlainTargets<Work extends Route>(
  project: Project,
  work: Work[],
): Promise<Work[]> {
  if (project.url === undefined) return work;
  const home = await openHome(project);
  const plain = new Map<string | undefined, string>();
  for (const target of targetsOf(work)) {
    // A producer may have no right to list the repository.
    const there = await home.remoteBranchOf(target).catch(() => undefined);
    if (there !== undefined) plain.set(target, there.branch);
  }
  return work.map((one) => plain.has(one.land) ? { ...one, land: plain.get(one.land) } : one);
}

/** Refuses new Work that could not start from its base, or deliver to its branch. */
export async function assertBranches(
  { project, ledger }: QueueContext,
  work: WorkDefinition[],
  contracts: Map<string, Contract>,
): Promise<void> {
  if (work.some(({ base }) => base !== undefined)) await assertBases(project, work);
  if (work.some(({ land }) => land !== undefined)) await assertCanLand(project, work);
  const unsignable = work.find(({ land, worker }) =>
    land && contracts.get(worker)?.outputs.push_to_pull_request_branch?.sign === "forge"
  );
  if (unsignable !== undefined && forgeSettings(project)?.kind !== "github") {
    throw new RepriseError(
      "config_invalid",
      `Work ${JSON.stringify(unsignable.id)} cannot land: \`sign: forge\` needs a queue on GitHub`,
      `use \`sign: local\` in the worker ${unsignable.worker}`,
    );
  }
  const pushing = work.flatMap(({ id, branch, worker }) => {
    const contract = contracts.get(worker);
    const pushes = contract?.outputs.push_to_pull_request_branch !== undefined;
    return pushes && branch !== undefined ? [{ id, branch, contract }] : [];
  });
  if (pushing.length === 0) return;
  await assertDeliverable(project, pushing);
  await ledger.read((state) => assertNoRivals(pushing, wantedBranches(state)));
}

/** Refuses Work that could never land as it is told to. */
export async function assertCanLand(
  project: Project,
  work: (Route & Pick<WorkDefinition, "id" | "base" | "after">)[],
): Promise<void> {
  await assertTargets(project, work);
  for (const target of targetsOf(work.filter(({ via }) => via))) {
    if (await targetOnForge(project, target) === undefined) throw noForgeFor(target);
  }
  for (const target of targetsOf(work.filter(({ via }) => !via))) {
    if (await protectionOf(project, target) !== "closed") continue;
    throw new RepriseError(
      "push_refused",
      `Cannot land on "${target}": it is protected, and REPRISE_PUBLISH_TOKEN may not push to it`,
      "use --via pull-request, or let its account push there",
    );
  }
}

/** Warns of each target that is new, is checked out, is behind its remote, or may refuse a push. */
export async function targetWarnings(project: Project, routes: Route[]): Promise<Warning[]> {
  const warnings: (Warning | undefined)[] = [];
  if (routes.some(({ via }) => via) && project.url === undefined && !tokenOf(project, "PUBLISH")) {
    const hint = "set REPRISE_PUBLISH_TOKEN for `reprise run`";
    warnings.push({ message: "A pull request cannot be opened without a token", hint });
  }
  for (const target of targetsOf(routes.filter(({ via }) => !via))) {
    for (const warn of [newTarget, checkedOutTarget, staleTarget]) {
      warnings.push(await warn(project, target));
    }
    if (await protectionOf(project, target) !== "protected") continue;
    warnings.push({
      message: `"${target}" is protected, so its forge may refuse a landing`,
      hint: "use --via pull-request, unless Reprise may push there",
    });
  }
  return warnings.filter((warning) => warning !== undefined);
}

function targetsOf(routes: Route[]): Set<string> {
  return new Set(routes.flatMap(({ land }) => land ?? []));
}

/** A forge that does not answer is no reason to refuse Work. */
async function protectionOf(project: Project, target: string): Promise<string | undefined> {
  const found = await targetOnForge(project, target).catch(() => undefined);
  const protection = await found?.forge.protection(found.base).catch(() => undefined);
  // What the forge allows a stranger says nothing of whoever will push.
  return protection === "closed" && !tokenOf(project, "PUBLISH") ? "protected" : protection;
}
