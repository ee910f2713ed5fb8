/** What the methods of a queue share, and how they read and write its ledger. @module */

import type { GitReader } from "../git/port.ts";
import { openReader } from "../git/reader.ts";
import { actorName, openLedger } from "../project/ledger.ts";
import { authorityOf, openProject, type Project } from "../project/project.ts";
import { type Clock, systemClock } from "../protocol/clock.ts";
import { messageOf, RepriseError } from "../protocol/errors.ts";
import type { WorkRecord } from "../protocol/stored/records.ts";
import { timestamp } from "../protocol/time.ts";
import type { Control, Operation, Role, Timestamp } from "../protocol/types/mod.ts";
import type { Command } from "../queue/request.ts";
import type { State } from "../queue/state/layer.ts";
import { currentWork } from "../queue/state/tables.ts";
import type { FunctionWorker } from "../run/launchers/function.ts";
import type { NoticeListener } from "../store/announcer.ts";
import type { Ledger, Outcome } from "../store/ledger.ts";
import type { Change } from "./replies.ts";
import type { Queue, QueueOptions } from "./types.ts";

/** An open queue. */
export interface QueueContext extends Pick<QueueOptions, "onProgress"> {
  project: Project;
  ledger: Ledger;
  clock: Clock;
  /** The workers that are functions. They take precedence over files of the same name. */
  functions: FunctionWorker<unknown, unknown>[];
  /** Set by an owner that refreshes the ledger at its own pace, so that a view need not. */
  refreshedByOwner?: boolean;
  /** How to send a warning through each run that is under way. The newest one gets it. */
  runWarners: Set<(problem: RepriseError) => void>;
}

export type MethodName = Exclude<keyof Queue, symbol | "close">;

/** The code of a method of {@link Queue}, which documents it. It takes the context first. */
export type Method<Name extends MethodName> = (
  context: QueueContext,
  ...args: Parameters<Queue[Name]>
) => ReturnType<Queue[Name]>;

/** Finds the repository and its ledger. Nothing is read from the branch yet. */
export async function openContext(options: QueueOptions = {}): Promise<QueueContext> {
  const { dir = ".", workers = [], clock = systemClock, onProgress, onNotice, onWarning } = options;
  const runWarners: QueueContext["runWarners"] = new Set();
  const warn = (problem: RepriseError): void => {
    // Nobody is left to tell of a listener for warnings that fails.
    Promise.try(() => ([...runWarners].at(-1) ?? onWarning)?.(problem)).catch(() => {});
  };
  const project = await openProject(dir, options);
  const ledger = await openLedger(project, { clock, onProgress, onWait: warn });
  const { notify } = project.config;
  if (notify !== undefined) {
    // Most commands write nothing, and never load what it takes to run a program.
    let loading: Promise<NoticeListener> | undefined;
    ledger.notices.listen(async (notice) => {
      loading ??= import("../run/notify.ts").then((it) => it.notifier(project, notify, warn));
      await (await loading)(notice);
    });
  }
  if (onNotice !== undefined) {
    // Nothing waits for the caller's listener, which may itself be waiting for the queue to close.
    ledger.notices.listen((notice) => {
      Promise.try(onNotice, notice).catch((error) =>
        warn(new RepriseError("notify_failed", `onNotice failed: ${messageOf(error)}`))
      );
    });
  }
  return { project, ledger, clock, functions: workers, onProgress, runWarners };
}

/** Opens the repository that holds the queue. With the ledger's cache, it shares the ledger's objects. */
export async function openGit(
  project: Project,
  cache: "ledger" | "move" = "ledger",
): Promise<GitReader & AsyncDisposable> {
  const git = await openReader(authorityOf(project, cache, "QUEUE"));
  return { ...git, [Symbol.asyncDispose]: () => git.close() };
}

/** Computes something from the queue as it is now. The caller gets a copy, as plain JSON. */
export async function view<T>(
  { ledger, clock, refreshedByOwner }: QueueContext,
  compute: (state: State, now: Timestamp) => T,
): Promise<T> {
  if (!refreshedByOwner) await ledger.refresh();
  const value = await ledger.read((state) => compute(state, timestamp(clock.now())));
  return value && JSON.parse(JSON.stringify(value));
}

/** The record of the Work that stands in for the named one now. */
export function newest(context: QueueContext, named: string): Promise<WorkRecord> {
  return view(context, (state) => currentWork(state, named));
}

type Sender = Exclude<Role, "worker">;

/** Publishes a command as this process, in a role. */
export function send(
  { ledger, clock, project }: QueueContext,
  role: Sender,
  command: Command,
  id: string = clock.nonce(),
): Promise<Outcome> {
  return ledger.request({ id, actor: { role, id: actorName(project) }, ...command });
}

/** Publishes operations that need no planning, all or none. */
export async function apply(
  context: QueueContext,
  role: Sender,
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

/** Decides on a scratch copy of the queue. It throws a refusal, and says if it would write. */
export async function rehearse(
  context: QueueContext,
  role: Sender,
  asked: Command | Operation[],
): Promise<boolean> {
  if (!context.refreshedByOwner) await context.ledger.refresh();
  const command: Command = Array.isArray(asked)
    ? { kind: "apply", parameters: { operations: asked } }
    : asked;
  return context.ledger.rehearse({ id: "rehearsal", actor: { role, id: "rehearsal" }, ...command });
}
