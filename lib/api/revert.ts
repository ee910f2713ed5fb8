import type { Warning } from "../project/sharing.ts";
import { RepriseError } from "../protocol/errors.ts";
import { titleOf } from "../protocol/task.ts";
import { defineWork } from "../protocol/work.ts";
import { revertOf } from "../queue/lifecycle/landing.ts";
import { successorsOf } from "../queue/lifecycle/lineage.ts";
import { revertInput } from "../queue/operations/land.ts";
import type { State } from "../queue/state/layer.ts";
import type { WorkRecord } from "../queue/state/records.ts";
import { workById } from "../queue/state/tables.ts";
import { commitRevert, type Reverting } from "../repo/land/revert.ts";
import { holds } from "../repo/land/target.ts";
import { apply, type Change, type QueueContext, rehearse, view } from "./context.ts";
import { targetWarnings } from "./targets.ts";

/** A revert that has been queued. Nothing `changed` if it was queued, or had landed, already. */
export interface RevertQueued extends Change {
  id: string;
  /** The Work that undoes the landing, and the target that it lands on. */
  revert: string;
  branch: string;
  /** The Work that waited for the reverted one, directly or not. It stays as it is. */
  built_on: string[];
  warnings: Warning[];
}

/** Queues a landing that undoes a Work's own. The next run carries it out. */
export async function revert(context: QueueContext, id: string): Promise<RevertQueued> {
  const reverting = await view(context, (state) => revertingOf(state, workById(state, id)) ?? null);
  const { changed } = reverting ? await admit(context, id, reverting) : { changed: false };
  const { work, ...told } = await view(context, (state) => {
    const original = workById(state, id);
    const work = revertOf(state, original)!;
    return { work, revert: work.id, branch: work.land!, built_on: builtOn(state, original) };
  });
  return {
    id,
    changed,
    ...told,
    warnings: changed ? await targetWarnings(context.project, [work]) : [],
  };
}

async function admit(context: QueueContext, id: string, reverting: Reverting): Promise<Change> {
  const { landed } = reverting;
  // What the queue would refuse must leave no branch behind.
  const op = { type: "Revert", work_id: id, commit: landed.commit, tree: landed.commit } as const;
  await rehearse(context, "administrator", { kind: "apply", parameters: { operations: [op] } });
  if (await holds(context.project, landed) === false) {
    const message = `Cannot revert Work ${JSON.stringify(id)}: ` +
      `"${landed.branch}" no longer has its landing, ${landed.commit}`;
    throw new RepriseError("work_state", message);
  }
  return apply(context, "administrator", [{
    ...op,
    ...await commitRevert(context.project, reverting),
  }]);
}

function revertingOf(state: State, original: WorkRecord): Reverting | undefined {
  const input = revertInput(state, original);
  if (input === undefined) return undefined;
  return {
    landed: original.landed!,
    onto: original.proposal?.onto,
    branch: defineWork(input).branch!,
    subject: titleOf(input.task!),
  };
}

function builtOn(state: State, original: WorkRecord): string[] {
  const found = new Map([[original.id, original]]);
  for (const work of found.values()) {
    for (const next of successorsOf(state, work)) if (!next.reviews) found.set(next.id, next);
  }
  return [...found.keys()].slice(1);
}
