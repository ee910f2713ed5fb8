import { asShape } from "../protocol/shapes.ts";
import { assertFormat } from "../queue/state/format.ts";
import { currentWork } from "../queue/state/tables.ts";
import { apply, type QueueContext, rehearse, view } from "./context.ts";
import type { Steered } from "./steer.ts";

/** A landing that has been queued. Nothing `changed` if it was queued, or had happened, already. */
export interface LandingQueued extends Steered {
  /** The target. */
  branch: string;
}

/** Queues the landing of Work that is done. The next run carries it out. */
export async function land(
  context: QueueContext,
  named: string,
  branch: string,
): Promise<LandingQueued> {
  const { id, worker } = await view(context, (state) => {
    assertFormat(state, 5, "A landing");
    return currentWork(state, named);
  });
  asShape("work", { worker, land: branch }, "");
  const operations = [{ type: "Land", work_id: id, branch } as const];
  if (await rehearse(context, "producer", { kind: "apply", parameters: { operations } })) {
    const { assertTargets } = await import("../branches/landing/target.ts");
    await assertTargets(context.project, [{ id, land: branch, after: [] }]);
  }
  return { id, branch, ...await apply(context, "producer", operations) };
}

/** The targets that someone has checked out. That can be seen only on this machine. */
export async function checkedOutAmong(
  { project }: QueueContext,
  targets: Iterable<string>,
): Promise<string[]> {
  const { isInUse, openDestination } = await import("../branches/destination.ts");
  const destination = await openDestination({ project }, undefined, "CHECKOUT");
  const found: string[] = [];
  for (const branch of targets) if (await isInUse(destination, branch)) found.push(branch);
  return found;
}
