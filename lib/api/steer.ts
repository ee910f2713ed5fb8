/** The ways in which a person changes the course of one Work. @module */

import { branchForgeOf } from "../forge/branch_forge.ts";
import { isRepriseError, RepriseError } from "../protocol/errors.ts";
import { MAX_MESSAGE_CHARS } from "../protocol/limits.ts";
import type { GitOid, PauseTarget, WorkDefinition, WorkState } from "../protocol/types/mod.ts";
import { stageOf, stateOf } from "../queue/lifecycle/phases.ts";
import { successorsOf } from "../queue/lifecycle/lineage.ts";
import { forkElsewhere } from "../queue/operations/replace.ts";
import type { Command } from "../queue/request.ts";
import type { State } from "../queue/state/layer.ts";
import type { WorkRecord } from "../queue/state/records.ts";
import * as tables from "../queue/state/tables.ts";
import {
  assertRetreat,
  type Retreat,
  retreatTo,
  rewindRefused,
  unpinnedAt,
} from "../queue/views/retreat.ts";
import type { MovedBranch } from "../repo/rewind.ts";
import { apply, type Change, control, type QueueContext, rehearse, send, view } from "./context.ts";
import { assertBranches } from "./submit.ts";

export type { MovedBranch };

/** A change to one Work. */
export interface Steered extends Change {
  /** The Work that it was made to: the one that was named, or that one's newest replacement. */
  id: string;
}

/** How to fork Work. */
export interface ForkOptions {
  /** The verified Claim whose result and pin the fork starts from. */
  at: string;
  /** The fork's own id. */
  id: string;
  /** The default is the original's branch, a dash and the fork's id. */
  branch?: string;
  /** A message for the fork's first Claim. */
  note?: string;
}

/** Work that `fork` admitted. Its `id` is that of the original. */
export interface Forked extends Steered {
  fork: string;
  branch?: string;
}

/** Work that `rewind` or `reopen` replaced. */
export interface Restarted {
  /** The Work that was named, or that one's newest replacement until now. */
  id: string;
  replacement: string;
  /** Whether the replacement has taken over a pause. */
  paused: boolean;
  /** The branch, if a rewind moved it back. */
  branch?: MovedBranch;
  /** Work with an edge to it. What has ended stays as it is, and the rest `waits`. */
  successors: { id: string; state: WorkState; waits: boolean }[];
}

/** Leaves a message for the Work's next Claim. */
export async function tell(context: QueueContext, named: string, text: string): Promise<Steered> {
  assertMessage(text, "The message");
  const id = await newest(context, named);
  return { id, ...await apply(context, "producer", [{ type: "Message", work_id: id, text }]) };
}

/** Pauses one Work, or lets it go on. */
export async function setWorkPaused(
  context: QueueContext,
  action: "pause" | "resume",
  named: PauseTarget & { scope: "work" },
): Promise<Steered> {
  const id = await newest(context, named.work_id);
  return { id, ...await control(context, { action, target: { ...named, work_id: id } }) };
}

/** Admits a copy of the Work that starts from one of its verified Claims. */
export async function fork(
  context: QueueContext,
  named: string,
  { at: claim_id, id: fork_id, note, ...options }: ForkOptions,
): Promise<Forked> {
  if (note !== undefined) assertMessage(note, "The note");
  const id = await newest(context, named);
  const { original, contract, unpinned } = await context.ledger.read((state) => {
    const work = tables.workById(state, id);
    const { contract } = tables.workerByName(state, work.worker);
    return {
      original: tables.definitionOf(state, work).work,
      contract: tables.contracts.get(state, contract)!,
      unpinned: unpinnedAt(state, work, claim_id),
    };
  });
  const { worker, pull_request } = original;
  const stem = original.branch ?? (pull_request && `reprise/${pull_request}`);
  const branch = options.branch ??
    (stem ? `${stem}-${fork_id.replace(/[^\p{L}\p{N}_-]+/gu, "-")}` : undefined);
  const op = { type: "Fork", work_id: id, claim_id, fork_id, branch, note } as const;
  const command: Command = { kind: "apply", parameters: { operations: [op] } };
  if (await rehearse(context, "administrator", command)) {
    // The fork starts at a pin, so the original's base need not exist any more.
    const work = { ...original, id: fork_id, branch, base: undefined, land: undefined };
    await assertBranches(context, [work], new Map([[worker, contract]]));
    if (unpinned && branch) await startUnpinned(context, original, branch, unpinned);
  }
  return { id, fork: fork_id, branch, ...await apply(context, "administrator", [op]) };
}

/** With no pin, a fork would start from the base, and miss what the original found on its branch. */
async function startUnpinned(
  context: QueueContext,
  original: WorkDefinition,
  branch: string,
  { next }: { next?: { before?: GitOid } },
): Promise<void> {
  const { pull_request } = original;
  const head = pull_request === undefined
    ? undefined
    : await branchForgeOf(context.project)?.pullRequest(pull_request);
  if (head?.repository !== undefined) throw forkElsewhere(head.repository);
  const source = head?.branch ?? original.branch;
  const from = next ? next.before && { commit: next.before } : source && { branch: source };
  if (from) await (await import("../repo/rewind.ts")).startFork(context, branch, from);
}

/** Replaces Work that has ended with a copy that starts where it ended. */
export function reopen(context: QueueContext, work_id: string, note: string): Promise<Restarted> {
  assertMessage(note, "The note");
  return restart(context, { kind: "restart", parameters: { work_id, from: "end", note } });
}

/**
 * Replaces Work with a copy that starts from an earlier Claim. The branch goes back first, so that a
 * server which refuses that leaves everything as it was. If the process dies between the two steps,
 * the same call finishes the job.
 */
export async function rewind(
  context: QueueContext,
  named: string,
  { to: claim_id, note }: { to: string; note?: string },
): Promise<Restarted> {
  if (note !== undefined) assertMessage(note, "The note");
  const work_id = await newest(context, named);
  const retreat = await context.ledger.read((state) =>
    retreatTo(state, tables.workById(state, work_id), claim_id)
  );
  const parameters = { work_id, from: claim_id, note, retreat };
  const command = { kind: "restart", parameters } as const;
  await rehearse(context, "administrator", command);
  const branch = retreat && await moveBranch(context, retreat, { work_id, claim_id });
  try {
    return { ...await restart(context, command), ...branch && { branch } };
  } catch (error) {
    if (branch === undefined || !isRepriseError(error)) throw error;
    const hint = `"${branch.name}" has been moved back, and its old tip is at ${branch.kept}; ` +
      "run the same command again to finish the rewind";
    throw new RepriseError(error.code, error.message, hint, { cause: error });
  }
}

async function moveBranch(
  context: QueueContext,
  retreat: Retreat,
  rewind: { work_id: string; claim_id: string },
): Promise<MovedBranch | undefined> {
  const { pull_request } = await context.ledger.read((state) =>
    tables.definitionOf(state, tables.workById(state, rewind.work_id)).work
  );
  const refusal = (cause: string): RepriseError => rewindRefused(rewind, cause, retreat.repository);
  const forge = pull_request === undefined ? undefined : branchForgeOf(context.project);
  if (forge !== undefined && !(await forge.pullRequest(pull_request!)).open) {
    throw refusal(`pull request ${pull_request} is no longer open`);
  }
  const { moveBack } = await import("../repo/rewind.ts");
  const moved = await moveBack({ project: context.project, forge }, retreat, {
    assertAllowed: (tip) => assertRetreat(retreat, tip, rewind),
    refusal,
  });
  return moved && JSON.parse(JSON.stringify(moved));
}

async function restart(
  context: QueueContext,
  command: Command & { kind: "restart" },
): Promise<Restarted> {
  const { receipt } = await send(context, "administrator", command);
  return context.ledger.read((state) => {
    const replacement = admittedBy(state, command.parameters.work_id, receipt!.commit_id);
    return {
      id: replacement.replaces!.work_id,
      replacement: replacement.id,
      paused: replacement.paused === true,
      successors: successorsOf(state, replacement).map((work) => (
        { id: work.id, state: stateOf(work), waits: stageOf(work) !== "ended" }
      )),
    };
  });
}

/** The replacement of a Work that one queue commit admitted. Others may have followed since. */
function admittedBy(state: State, id: string, commit_id: string): WorkRecord {
  let work = tables.workById(state, id);
  while (tables.definitionOf(state, work).admitted.commit_id !== commit_id) {
    work = tables.workById(state, work.superseded_by!);
  }
  return work;
}

/** The id of the Work that stands in for the named one now. */
function newest(context: QueueContext, named: string): Promise<string> {
  return view(context, (state) => tables.currentWork(state, named).id);
}

/** The ledger's schema says the same, in words that are not meant for people. */
export function assertMessage(text: string, what: string): void {
  if (text.trim() === "") throw new RepriseError("input_invalid", `${what} is empty`);
  if ([...text.slice(0, 2 * MAX_MESSAGE_CHARS + 1)].length <= MAX_MESSAGE_CHARS) return;
  const message = `${what} is longer than ${MAX_MESSAGE_CHARS} characters`;
  throw new RepriseError("input_too_large", message, "commit the details, and name the file");
}
