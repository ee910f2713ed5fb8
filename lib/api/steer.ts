/** The ways in which a person changes the course of one Work. @module */

import { branchForgeOf } from "../forge/branch_forge.ts";
import { isRepriseError, RepriseError } from "../protocol/errors.ts";
import { MAX_MESSAGE_CHARS } from "../protocol/limits.ts";
import type { WorkRecord } from "../protocol/stored/records.ts";
import type { GitOid, WorkDefinition } from "../protocol/types/mod.ts";
import { successorsOf } from "../queue/lifecycle/lineage.ts";
import { stageOf, stateOf } from "../queue/lifecycle/phases.ts";
import { forkElsewhere } from "../queue/operations/replace.ts";
import type { Command } from "../queue/request.ts";
import type { State } from "../queue/state/layer.ts";
import * as tables from "../queue/state/tables.ts";
import {
  assertRetreat,
  type Retreat,
  retreatTo,
  rewindRefused,
  unpinnedAt,
} from "../queue/views/retreat.ts";
import { moveBack, type MovedBranch, startFork } from "../repo/branches.ts";
import { apply, type Method, newest, type QueueContext, rehearse, send, view } from "./context.ts";
import type { Restarted } from "./replies.ts";
import { assertBranches } from "./targets.ts";

export const answer: Method<"answer"> = async (context, gate_id, option, { note } = {}) => {
  // An id that is not even of the right form deserves the same answer as any unknown one.
  await view(context, (state) => tables.gateById(state, gate_id));
  const op = { type: "GateAnswer", gate_id, source: "person", option, note } as const;
  return apply(context, "producer", [op]);
};

export const signal: Method<"signal"> = async (context, work_id, name, options = {}) => {
  const { data = {}, requestId } = options;
  const op = { type: "Signal", work_id, name, data } as const;
  if (requestId === undefined) return await apply(context, "producer", [op]);
  const id = `signal/${requestId}`;
  const isNew = await view(context, (state) => tables.receipts.get(state, id) === undefined);
  // A repeat is sent too, so that another signal under the same id is refused.
  await apply(context, "producer", [op], id);
  return { changed: isNew };
};

export const tell: Method<"tell"> = async (context, named, text) => {
  assertMessage(text, "The message");
  const { id } = await newest(context, named);
  return { id, ...await apply(context, "producer", [{ type: "Message", work_id: id, text }]) };
};

export const fork: Method<"fork"> = async (context, named, options) => {
  const { at: claim_id, id: fork_id, note } = options;
  if (note !== undefined) assertMessage(note, "The note");
  const { id, original, contract, unpinned } = await view(context, (state) => {
    const work = tables.currentWork(state, named);
    return {
      id: work.id,
      original: tables.definitionOf(state, work).work,
      contract: tables.contracts.get(state, tables.workerByName(state, work.worker).contract)!,
      unpinned: unpinnedAt(state, work, claim_id),
    };
  });
  const { worker, pull_request } = original;
  const stem = original.branch ?? (pull_request && `reprise/${pull_request}`);
  const branch = options.branch ??
    (stem ? `${stem}-${fork_id.replace(/[^\p{L}\p{N}_-]+/gu, "-")}` : undefined);
  const op = { type: "Fork", work_id: id, claim_id, fork_id, branch, note } as const;
  if (await rehearse(context, "administrator", [op])) {
    // The fork starts at a pin, so the original's base need not exist any more.
    const work = { ...original, id: fork_id, branch, base: undefined, land: undefined };
    await assertBranches(context, [work], new Map([[worker, contract]]));
    if (unpinned && branch) await startUnpinned(context, original, branch, unpinned);
  }
  return { id, fork: fork_id, branch, ...await apply(context, "administrator", [op]) };
};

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
  if (from) await startFork(context, branch, from);
}

export const reopen: Method<"reopen"> = (context, work_id, { note }) => {
  assertMessage(note, "The note");
  return restart(context, { kind: "restart", parameters: { work_id, from: "end", note } });
};

/**
 * Replaces Work with a copy that starts from an earlier Claim. The branch goes back first, so that a
 * server which refuses that leaves everything as it was. If the process dies between the two steps,
 * the same call finishes the job.
 */
export const rewind: Method<"rewind"> = async (context, named, { to: claim_id, note }) => {
  if (note !== undefined) assertMessage(note, "The note");
  const { id: work_id } = await newest(context, named);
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
};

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

/** The ledger's schema says the same, in words that are not meant for people. */
export function assertMessage(text: string, what: string): void {
  if (text.trim() === "") throw new RepriseError("input_invalid", `${what} is empty`);
  if ([...text.slice(0, 2 * MAX_MESSAGE_CHARS + 1)].length <= MAX_MESSAGE_CHARS) return;
  const message = `${what} is longer than ${MAX_MESSAGE_CHARS} characters`;
  throw new RepriseError("input_too_large", message, "commit the details, and name the file");
}
