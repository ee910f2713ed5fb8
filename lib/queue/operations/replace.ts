/**
 * How Work is copied: by a retry, a rewind, a reopening, a reviewer who sends it back, or a fork.
 *
 * @module
 */
import { sameJson } from "../../protocol/canonical.ts";
import { RepriseError } from "../../protocol/errors.ts";
import { commandLine } from "../../protocol/text.ts";
import type { ClaimId, ForkOp, Replaces, SendBack, SupersedeOp } from "../../protocol/types/mod.ts";
import {
  isReplaceable,
  lastVerifiedState,
  recallLandings,
  replacementId,
  stateAfter,
  waitAgain,
} from "../lifecycle/lineage.ts";
import {
  awaitedBy,
  hasCome,
  nameOf,
  proposalLeftBy,
  quote,
  returnOf,
  stageOf,
} from "../lifecycle/phases.ts";
import { waitsForTarget } from "../lifecycle/waits.ts";
import { saveWork } from "../lifecycle/work.ts";
import type { State } from "../state/layer.ts";
import type { ClaimRecord, WorkRecord } from "../state/records.ts";
import * as tables from "../state/tables.ts";
import { retreatTo } from "../views/retreat.ts";
import { leaveMessage } from "./message.ts";
import {
  assertNotDelivering,
  type Context,
  ensure,
  type Planner,
  type Rule,
  wrongState,
} from "./rule.ts";
import { admit, cancelWork, dropReview } from "./work.ts";

/**
 * Supersedes Work under the next free id of the form `id~2`. Work that is named, and only waits to
 * try again, needs no replacement, and goes on at once.
 */
export const planRetry: Planner<"retry"> = ({ state, emit }, { work_ids }) => {
  const ids = work_ids ??
    tables.work.values(state).filter((old) => isReplaceable(state, old)).map((old) => old.id)
      .toArray();
  for (const work_id of new Set(ids)) {
    const named = tables.workById(state, work_id);
    if (waitsToTryAgain(state, named) && !isReplaceable(state, named)) {
      emit({ type: "Control", control: { action: "extend", work_id, activations: 0 } });
    } else emit({ type: "Supersede", work_id, replacement_id: replacementId(state, work_id) });
  }
};

/** Whether only a backoff, bad luck that lasted, or a red target stops the Work. */
function waitsToTryAgain(state: State, work: WorkRecord): boolean {
  const { phase } = work;
  return phase.kind === "backoff" || phase.kind === "parked" && phase.cause === "bad_luck" ||
    phase.kind === "blocked" && waitsForTarget(state, work);
}

/** Rewinds or reopens the Work that stands in for an id. */
export const planRestart: Planner<"restart"> = (
  { state, emit },
  { work_id, from, note, retreat },
) => {
  const work = tables.currentWork(state, work_id);
  const { id } = work;
  if (from !== "end" && !sameJson(retreat, retreatTo(state, work, from))) {
    const message = `${nameOf(work)} has pushed again meanwhile`;
    throw new RepriseError("work_state", message, "run the command again");
  }
  emit({ type: "Supersede", work_id: id, replacement_id: replacementId(state, id), from, note });
};

/** A retry, a reopening or a rewind. They differ in what they accept, and in where they start. */
export const applySupersede: Rule<"Supersede"> = (
  context,
  { work_id, replacement_id, from, note },
) => {
  const old = tables.workById(context.state, work_id);
  const replacement = replace(context, old, replacement_id, startOf(context, old, from));
  if (note !== undefined) leaveMessage(context, replacement, note);
};

/** Where the replacement starts, if the Work's state allows one. */
function startOf(context: Context, old: WorkRecord, from: SupersedeOp["from"]): Replaces {
  const { state } = context;
  const action = from === undefined ? "retry" : from === "end" ? "reopen" : "rewind";
  if (old.superseded_by !== undefined) throw wrongState(action, old);
  if (from === undefined) {
    if (isReplaceable(state, old) || endedByExpiry(context, old)) return lastVerifiedState(old);
    const hint =
      "only Work that failed, expired, ran out of attempts or no longer matches its worker is retried";
    throw wrongState(action, old, hint);
  }
  if (from === "end") {
    if (stageOf(old) === "ended" || awaitedBy(old)) return startAtEnd(state, old);
    const hint = `it has not ended; \`${commandLine("tell", old.id)}\` leaves it a message`;
    throw wrongState(action, old, hint);
  }
  assertNotDelivering(action, old);
  const start = stateAfter(state, old, from);
  return { ...start, kind: "rewind", claim_id: from };
}

/** Where reopened Work starts: at its return, or else at its last verified yield. */
function startAtEnd(state: State, old: WorkRecord): Replaces {
  const isDone = old.phase.kind === "done";
  const start = isDone ? stateAfter(state, old, returnOf(old)!) : lastVerifiedState(old);
  return { ...start, kind: "reopen" };
}

/**
 * Admits a copy of the Work in its place, with its pause and all that it has not read, and returns
 * that. A reviewer's Claim is named if it sent the Work back.
 */
function replace(
  context: Context,
  old: WorkRecord,
  id: string,
  replaces: Replaces,
  reviewer?: ClaimId,
): WorkRecord {
  const { state, format } = context;
  ensure(tables.positions.get(state, id) === undefined, "The replacement's id is taken");
  const hasEnded = stageOf(old) === "ended";
  // The old Work goes first, so that a full queue has room for its replacement.
  if (!hasEnded) cancelWork(context, old, { cause: "superseded" });
  else dropReview(context, old);
  const definition = {
    ...tables.definitionOf(state, old).work,
    id,
    ...old.land && { land: old.land, via: old.via },
  };
  if (dropsExpiry(context, old)) delete definition.expires_at;
  const { pool, priority, messages } = old;
  // Older formats drop the signals, and the pause of Work that has ended.
  const signals = format >= 6 ? old.signals : undefined;
  const paused = format >= 6 || !hasEnded ? old.paused : undefined;
  const awaited = signals && awaitedAt(state, replaces, signals);
  const inherited = { pool, priority, replaces, messages, signals, awaited, paused };
  const { parent_terms, reviews, has_submitted } = old;
  const origin = { parent_terms, reviews, has_submitted, proposal: proposalLeftBy(old) };
  const replacement = admit(context, definition, { ...inherited, ...origin }, reviewer);
  saveWork(state, { ...tables.workById(state, old.id), superseded_by: id, messages: undefined });
  if (old.phase.kind === "done") waitAgain(state, replacement);
  else {
    for (const position of tables.dependents.values(state, old.position)) {
      tables.dependents.set(state, [old.position, position], undefined);
      tables.dependents.set(state, [replacement.position, position], position);
    }
  }
  recallLandings(state, replacement);
  return tables.workById(state, id);
}

/** The signal that the Claim at a replacement's start waited for, if it has come and is unread. */
function awaitedAt(
  state: State,
  { resume_ref }: Replaces,
  signals: { name: string }[],
): string | undefined {
  const wait = resume_ref &&
    tables.claimById(state, resume_ref.yield_result.claim_id).completion!.wait;
  return signals.find(({ name }) => wait?.kind === "signal" && wait.name === name)?.name;
}

/** Format 4 hands a passed expiry on, so there the replacement could never run. */
function dropsExpiry({ format, stamp }: Context, old: WorkRecord): boolean {
  return format >= 5 && hasCome(old.expires_at, stamp.at);
}

function endedByExpiry(context: Context, old: WorkRecord): boolean {
  const { phase } = old;
  return phase.kind === "cancelled" && phase.cause === "expired" && dropsExpiry(context, old);
}

/**
 * Reopens a predecessor with a reviewer's note, as part of the reviewer's Completion. The reviewer
 * is a successor like any other, and so waits for the new return.
 */
export function sendBack(context: Context, claim: ClaimRecord, { work_id, note }: SendBack): void {
  const { state } = context;
  const reviewed = claim.inputs.result_refs.find((ref) => ref.work_id === work_id);
  ensure(reviewed !== undefined, "Only a predecessor can be sent back");
  const reviewer = tables.workAt(state, claim.position);
  const send_backs = (reviewer.send_backs ?? 0) + 1;
  const allowed = tables.contractOf(state, reviewer).max_send_backs ?? 0;
  if (send_backs > allowed) {
    const message = `The worker may send a predecessor back at most ${allowed} times`;
    throw new RepriseError("output_contract", message);
  }
  saveWork(state, { ...reviewer, send_backs });

  const author = { by: reviewer.id, claim_id: claim.id };
  const predecessor = tables.currentWork(state, work_id);
  if (stageOf(predecessor) === "ended" && returnOf(predecessor) === reviewed.claim_id) {
    const id = replacementId(state, predecessor.id);
    const start = startAtEnd(state, predecessor);
    leaveMessage(context, replace(context, predecessor, id, start, claim.id), note, author);
  } else if (stageOf(predecessor) !== "ended") {
    // Someone else has sent it back first, so the note joins theirs.
    leaveMessage(context, predecessor, note, author);
  }
  // Otherwise the note is about a return that is out of date, and the reviewer gets the next one.
}

/** Admits a copy of a Work that starts from one of its verified Claims, on a branch of its own. */
export const applyFork: Rule<"Fork"> = (context, op) => {
  const { state, stamp } = context;
  const { work_id, claim_id, fork_id, branch, note } = op;
  const original = tables.workById(state, work_id);
  const replaces: Replaces = { ...stateAfter(state, original, claim_id), kind: "fork", claim_id };
  if (tables.positions.get(state, fork_id) !== undefined) return assertRepeat(state, op);
  assertApart(op, original.target, replaces);

  // A pull request and an Issue belong to the original. Which of the two lands is a person's choice.
  const definition = { ...tables.definitionOf(state, original).work, id: fork_id, branch };
  for (const own of ["pull_request", "issue", "land", "via", "reverts"] as const) {
    delete definition[own];
  }
  if (hasCome(original.expires_at, stamp.at)) delete definition.expires_at;
  const { pool, priority, parent_terms } = original;
  const copy = admit(context, definition, { pool, priority, replaces, parent_terms });
  if (note !== undefined) leaveMessage(context, copy, note);
};

function assertRepeat(state: State, { fork_id, claim_id, branch }: ForkOp): "unchanged" {
  const { replaces, target } = tables.workById(state, fork_id);
  if (replaces?.kind === "fork" && replaces.claim_id === claim_id && target === branch) {
    return "unchanged";
  }
  const message = `Work ${quote(fork_id)} exists, and is not this fork`;
  throw new RepriseError("work_conflict", message, "give the fork another id");
}

/** The refusal to fork Work on a pull request that comes from another repository. */
export function forkElsewhere(repository: string): RepriseError {
  const message = `The Claim's commits are in ${repository}, where a fork cannot deliver`;
  return new RepriseError("input_invalid", message, "use `reprise rewind`");
}

/** The fork must not be able to change what the original delivers to. */
function assertApart({ branch }: ForkOp, target: string | undefined, from: Replaces): void {
  const pin = from.checkout_ref;
  if (pin?.repository !== undefined) throw forkElsewhere(pin.repository);
  const taken = [target, pin?.branch].map((name) => name?.toLowerCase());
  if (branch === undefined || !taken.includes(branch.toLowerCase())) return;
  const message = `A fork needs a branch of its own, and "${branch}" is the original's`;
  throw new RepriseError("input_invalid", message, "name another branch, or none");
}
