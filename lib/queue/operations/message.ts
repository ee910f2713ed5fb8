/**
 * Messages and signals. Each waits for a Work's next Claim, and stays until a delivery that saw it
 * is verified.
 *
 * @module
 */
import { assertStrictJson, canonicalBytes } from "../../protocol/canonical.ts";
import { RepriseError } from "../../protocol/errors.ts";
import {
  MAX_BUFFERED_SIGNALS,
  MAX_SIGNAL_BYTES,
  MAX_WAITING_MESSAGES,
} from "../../protocol/limits.ts";
import { commandLine } from "../../protocol/text.ts";
import { assertFunded } from "../lifecycle/budgets.ts";
import { awaitedBy, isProposed, nameOf } from "../lifecycle/phases.ts";
import { readyOrParked, saveWork } from "../lifecycle/work.ts";
import type { ClaimRecord, MessageRecord, WorkRecord } from "../state/records.ts";
import * as tables from "../state/tables.ts";
import { type Context, type Rule, unfinishedWork } from "./rule.ts";

/** Leaves a message for the next Claim of unfinished Work. It ends no wait. */
export const applyMessage: Rule<"Message"> = (context, { work_id, text }) => {
  const hint = `\`${commandLine("reopen", work_id)}\` with --note sends it back with a message`;
  const work = unfinishedWork(context.state, work_id, "tell", hint);
  const waiting = work.messages?.length ?? 0;
  if (waiting >= MAX_WAITING_MESSAGES) {
    const cause = `${nameOf(work)} already has ${waiting} unread messages`;
    throw new RepriseError("message_limit", cause, "`reprise run` lets it read them");
  }
  leaveMessage(context, work, text);
};

/** Who wrote a message: a person, a reviewer's Work through one of its Claims, or a forge. */
type Author = Pick<MessageRecord, "by" | "claim_id" | "pull_request">;

/** Leaves a message for the Work's next Claim. The default author is the commit's actor. */
export function leaveMessage(
  { state, actor, stamp }: Context,
  work: WorkRecord,
  text: string,
  author: Author = { by: actor.id },
): void {
  const bytes = canonicalBytes(text);
  assertFunded(state, bytes, "The message");
  const number = tables.increment(state, "messages");
  tables.messages.set(state, [number], { text, ...author, at: stamp.at });
  const told = { ...work, messages: [...work.messages ?? [], { number, bytes }] };
  const goesBack = work.landing && work.phase.kind === "ready" || awaitedBy(work) !== undefined ||
    isProposed(work);
  saveWork(state, goesBack ? readyOrParked(told) : told);
}

/** The Work's messages that came too late for a Claim, if there are any. */
export function unseenMessages(work: WorkRecord, claim: ClaimRecord): WorkRecord["messages"] {
  const unseen = work.messages?.filter(({ number }) => !claim.inputs.messages?.includes(number));
  return unseen?.length ? unseen : undefined;
}

/** Buffers a signal, and wakes the Work if that is what it waits for. */
export const applySignal: Rule<"Signal"> = ({ state }, { work_id, name, data }) => {
  const before = unfinishedWork(state, work_id, "signal");
  assertStrictJson(data, "data");
  const bytes = canonicalBytes(data);
  if (bytes > MAX_SIGNAL_BYTES) {
    const message = `The signal's data is ${bytes} bytes, and the limit is ${MAX_SIGNAL_BYTES}`;
    throw new RepriseError("signal_limit", message);
  }
  const buffered = before.signals ?? [];
  // The signal that the Work waits for always has room, or others could shut it out for ever.
  const wakes = before.phase.kind === "waiting" && before.phase.signal === name;
  if (!wakes && buffered.length >= MAX_BUFFERED_SIGNALS) {
    const message = `${nameOf(before)} already has ${buffered.length} unread signals`;
    throw new RepriseError("signal_limit", message);
  }
  assertFunded(state, bytes, "The signal");
  const number = tables.increment(state, "signals");
  tables.signals.set(state, [number], { name, data });
  const work = { ...before, signals: [...buffered, { number, name, bytes }] };
  saveWork(state, wakes ? readyOrParked(work) : work);
};
