import { actorName } from "../project/ledger.ts";
import type { Project } from "../project/project.ts";
import type { Clock } from "../protocol/clock.ts";
import type { RepriseError } from "../protocol/errors.ts";
import { timestamp } from "../protocol/time.ts";
import type { Control, Operation, Role, Timestamp } from "../protocol/types/mod.ts";
import type { Command } from "../queue/request.ts";
import type { State } from "../queue/state/layer.ts";
import type { FunctionWorker } from "../run/launchers/function.ts";
import type { Ledger, Outcome } from "../store/ledger.ts";

/** What the methods of a queue share. */
export interface QueueContext {
  project: Project;
  ledger: Ledger;
  clock: Clock;
  /** The workers that are functions. They take precedence over files of the same name. */
  functions: FunctionWorker<unknown, unknown>[];
  /** Set by an owner that refreshes the ledger at its own pace, so that a view need not. */
  refreshedByOwner?: boolean;
  onProgress?(done: number, total: number): void;
  /** How to send a warning through each run that is under way. */
  runWarners: Set<(problem: RepriseError) => void>;
}

/** Whether a command wrote anything. Repeating one is harmless, and writes nothing. */
export interface Change {
  changed: boolean;
}

/** Computes something from the queue as it is now. The caller gets a copy, as plain JSON. */
export async function view<T>(
  { ledger, clock, refreshedByOwner }: QueueContext,
  compute: (state: State, now: Timestamp) => T,
): Promise<T> {
  if (!refreshedByOwner) await ledger.refresh();
  return JSON.parse(
    JSON.stringify(await ledger.read((state) => compute(state, timestamp(clock.now())))),
  );
}

/** Publishes a command as this process, in a role. */
export function send(
  { ledger, clock, project }: QueueContext,
  role: Exclude<Role, "worker">,
  command: Command,
  id: string = clock.nonce(),
): Promise<Outcome> {
  return ledger.request({ id, actor: { role, id: actorName(project) }, ...command });
}

/** Publishes operations that need no planning, all or none. */
export async function apply(
  context: QueueContext,
  role: Exclude<Role, "worker">,
  operations: Operation[],
  id?: string,
): Promise<Change> {
  const { status } = await send(context, role, { kind: "apply", parameters: { operations } }, id);
  return { changed: status !== "unchanged" };
}

/** Publishes one order of an administrator. */
export function control(context: QueueContext, control: Control): Promise<Change> {
  return apply(context, "administrator", [{ type: "Control", control }]);
}

/** Decides a command on a scratch copy of the queue. It throws a refusal, and says if it would write. */
export async function rehearse(
  context: QueueContext,
  role: Exclude<Role, "worker">,
  command: Command,
): Promise<boolean> {
  if (!context.refreshedByOwner) await context.ledger.refresh();
  return context.ledger.rehearse({ id: "rehearsal", actor: { role, id: "rehearsal" }, ...command });
}
