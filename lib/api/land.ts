/** The methods that let Work land, or undo its landing. A run carries each out. @module */

import type { Project } from "../project/project.ts";
import type { Warning } from "../project/sharing.ts";
import { RepriseError } from "../protocol/errors.ts";
import { asShape } from "../protocol/shapes.ts";
import type { WorkRecord } from "../protocol/stored/records.ts";
import { titleOf } from "../protocol/task.ts";
import { commandLine } from "../protocol/text.ts";
import type { LandOp, Operation } from "../protocol/types/mod.ts";
import { defineWork } from "../protocol/work.ts";
import { blockers } from "../queue/blockers.ts";
import { revertOf } from "../queue/lifecycle/landing.ts";
import { successorsOf } from "../queue/lifecycle/lineage.ts";
import { pinOf } from "../queue/lifecycle/phases.ts";
import { notAwaitingApproval, revertInput } from "../queue/operations/land.ts";
import type { State } from "../queue/state/layer.ts";
import { currentWork, workById } from "../queue/state/tables.ts";
import { returnStanding } from "../queue/views/approval.ts";
import { openHome } from "../repo/destination.ts";
import { commitRevert } from "../repo/branches.ts";
import { holds } from "../repo/land/proposal.ts";
import { apply, type Method, type QueueContext, rehearse, view } from "./context.ts";
import { assertCanLand, targetWarnings, withPlainTargets } from "./targets.ts";

export const approve: Method<"approve"> = async (context, ids, { claim } = {}) => {
  const approved = await view(context, (state) =>
    [ids].flat().map((named) => {
      const work = currentWork(state, named);
      const { returned, flags } = returnStanding(state, work);
      if (returned === undefined) throw notAwaitingApproval(state, work);
      const commit = pinOf(work)?.commit;
      const landing = commit && { commit, branch: work.land };
      return { id: work.id, claim_id: claim ?? returned, flags, ...landing };
    }));
  const operations = approved.map(({ id, claim_id }): Operation => (
    { type: "Approve", work_id: id, claim_id }
  ));
  return { ...await apply(context, "producer", operations), approved };
};

export const land: Method<"land"> = async (context, id, options) =>
  (await landAll(context, [id], options))[0]!;

export const landAll: Method<"landAll"> = async (context, names, { into, via }) => {
  const { project } = context;
  const work = await view(context, (state) => names.map((name) => currentWork(state, name)));
  for (const { worker } of work) asShape("work", { worker, land: into, ...via && { via } }, "");
  const route = (await withPlainTargets(project, [{ land: into, via }]))[0]!;
  const branch = route.land;
  const operations: LandOp[] = [];
  for (const one of work) {
    const op = { type: "Land", work_id: one.id, branch, via } as const;
    if (await rehearse(context, "producer", [op])) operations.push(op);
    else await assertStillLanded(project, one);
  }
  const ids = operations.map(({ work_id }) => work_id);
  if (ids.length > 0) await assertCanLand(project, [{ id: ids[0]!, ...route, after: [] }]);
  const isQueued = ids.length > 0 && (await apply(context, "producer", operations)).changed;
  const ofTarget = isQueued ? await targetWarnings(project, [route]) : [];
  return Array.fromAsync(work, async ({ id }) => {
    const changed = isQueued && ids.includes(id);
    const warnings = changed
      ? [await pauses(context, id), ofTarget, await leftOut(context, id)]
      : [];
    return { id, branch, changed, warnings: warnings.flat() };
  });
};

function pauses(context: QueueContext, id: string): Promise<Warning[]> {
  return view(context, (state, now) => {
    const found = blockers(state, workById(state, id), now, (how) => how.startsWith("resume"));
    return found.map(({ message, command }) => (
      { message: `The landing waits: ${message.split("; `")[0]}`, hint: command! }
    ));
  });
}

/** The ledger knows that Work has landed, but not what people have done to the target since. */
async function assertStillLanded(
  project: Project,
  { id, phase, landed }: WorkRecord,
): Promise<void> {
  if (phase.kind !== "done" || landed === undefined) return;
  // A producer may have no right to list the repository.
  if (await holds(project, landed).catch(() => undefined) !== false) return;
  throw new RepriseError(
    "work_state",
    `Work ${JSON.stringify(id)} landed as ${landed.commit}, ` +
      `but "${landed.branch}" no longer has that commit`,
    `to land it again: ${commandLine("reopen", id)} --note TEXT`,
  );
}

/** A reviewer who pushed a fix to the Work's branch would take it for landed. */
async function leftOut(context: QueueContext, id: string): Promise<Warning[]> {
  const { project } = context;
  const { branch, commit } = await view(context, (state) => pinOf(workById(state, id))!);
  const destination = await openHome(project);
  // A producer may have no right to list the repository.
  const head = await destination.headOf(branch).catch(() => undefined);
  if (head === undefined || head === commit) return [];
  return [{
    message: `"${branch}" has moved since the Work's last push, and only ${commit} will land`,
    hint: `to land the rest too, have its agent merge it: ${commandLine("tell", id)} TEXT`,
  }];
}

export const revert: Method<"revert"> = async (context, id) => {
  const changed = await admitRevert(context, id);
  const { work, built_on } = await view(context, (state) => {
    const original = workById(state, id);
    return { work: revertOf(state, original)!, built_on: builtOn(state, original) };
  });
  const warnings = changed ? await targetWarnings(context.project, [work]) : [];
  return { id, changed, revert: work.id, branch: work.land!, built_on, warnings };
};

/** False means that the Work has its revert already. */
async function admitRevert(context: QueueContext, id: string): Promise<boolean> {
  const { project } = context;
  const { original, input } = await view(context, (state) => {
    const original = workById(state, id);
    return { original, input: revertInput(state, original) };
  });
  if (input === undefined) return false;
  const landed = original.landed!;
  // What the queue would refuse must leave no branch behind.
  const op = { type: "Revert", work_id: id, commit: landed.commit, tree: landed.commit } as const;
  await rehearse(context, "administrator", [op]);
  if (await holds(project, landed) === false) {
    const message = `Cannot revert Work ${JSON.stringify(id)}: ` +
      `"${landed.branch}" no longer has its landing, ${landed.commit}`;
    throw new RepriseError("work_state", message);
  }
  const made = await commitRevert(project, {
    landed,
    onto: original.proposal?.onto,
    branch: defineWork(input).branch!,
    subject: titleOf(input.task!),
  });
  return (await apply(context, "administrator", [{ ...op, ...made }])).changed;
}

function builtOn(state: State, original: WorkRecord): string[] {
  const found = new Map([[original.id, original]]);
  for (const work of found.values()) {
    for (const next of successorsOf(state, work)) if (!next.reviews) found.set(next.id, next);
  }
  return [...found.keys()].slice(1);
}
