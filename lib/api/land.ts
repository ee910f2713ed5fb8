import type { Warning } from "../project/sharing.ts";
import { RepriseError } from "../protocol/errors.ts";
import { asShape } from "../protocol/shapes.ts";
import { commandLine } from "../protocol/text.ts";
import type { LandOp, Via } from "../protocol/types/mod.ts";
import { blockers } from "../queue/blockers.ts";
import { pinOf } from "../queue/lifecycle/phases.ts";
import { currentWork, workById } from "../queue/state/tables.ts";
import { headOf, openDestination } from "../repo/destination.ts";
import { holds } from "../repo/land/target.ts";
import { apply, type QueueContext, rehearse, view } from "./context.ts";
import type { Steered } from "./steer.ts";
import { assertCanLand, targetWarnings, withPlainTargets } from "./targets.ts";

/** A landing that has been queued. Nothing `changed` if it was queued, or had happened, already. */
export interface LandingQueued extends Steered {
  /** The target. */
  branch: string;
  /** What would keep it from landing, or would not land with it. */
  warnings: Warning[];
}

/** Where Work is to land. */
export interface LandOptions {
  into: string;
  via?: Via;
}

/** Queues the landing of Work that is done, all or none, in the order given. A run carries it out. */
export async function land(
  context: QueueContext,
  names: string[],
  { into, via }: LandOptions,
): Promise<LandingQueued[]> {
  const { project } = context;
  const work = await view(context, (state) => names.map((name) => currentWork(state, name)));
  for (const { worker } of work) asShape("work", { worker, land: into, ...via && { via } }, "");
  const route = (await withPlainTargets(project, [{ land: into, via }]))[0]!;
  const branch = route.land;
  const operations: LandOp[] = [];
  for (const { id } of work) {
    const op = { type: "Land", work_id: id, branch, via } as const;
    const isNew = await rehearse(context, "producer", {
      kind: "apply",
      parameters: { operations: [op] },
    });
    if (isNew) operations.push(op);
    else await assertStillLanded(context, id);
  }
  const ids = operations.map(({ work_id }) => work_id);
  if (ids.length > 0) await assertCanLand(project, [{ id: ids[0]!, ...route, after: [] }]);
  const { changed } = ids.length > 0
    ? await apply(context, "producer", operations)
    : { changed: false };
  const ofTarget = changed ? await targetWarnings(project, [route]) : [];
  const queued: LandingQueued[] = [];
  for (const { id } of work) {
    const isQueued = changed && ids.includes(id);
    const warnings = isQueued
      ? [...await pauses(context, id), ...ofTarget, ...await leftOut(context, id)]
      : [];
    queued.push({ id, branch, changed: isQueued, warnings });
  }
  return queued;
}

async function pauses(context: QueueContext, id: string): Promise<Warning[]> {
  const found = await view(
    context,
    (state, now) =>
      blockers(state, workById(state, id), now, (remedy) => remedy.startsWith("resume")),
  );
  return found.map(({ message, command }) => (
    { message: `The landing waits: ${message.split("; `")[0]}`, hint: command! }
  ));
}

/** The ledger knows that Work has landed, but not what people have done to the target since. */
async function assertStillLanded(context: QueueContext, id: string): Promise<void> {
  const { phase, landed } = await view(context, (state) => workById(state, id));
  if (phase.kind !== "done" || landed === undefined) return;
  // A producer may have no right to list the repository.
  if (await holds(context.project, landed).catch(() => undefined) !== false) return;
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
  const destination = await openDestination({ project }, undefined, "CHECKOUT");
  // A producer may have no right to list the repository.
  const head = await headOf(destination, branch).catch(() => undefined);
  if (head === undefined || head === commit) return [];
  return [{
    message: `"${branch}" has moved since the Work's last push, and only ${commit} will land`,
    hint: `to land the rest too, have its agent merge it: ${commandLine("tell", id)} TEXT`,
  }];
}
