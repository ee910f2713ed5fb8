/** A message waits for a Work's next Claim, and stays until a delivery that saw it is verified. @module */

import { canonicalBytes } from "../../protocol/canonical.ts";
import type { Context } from "../operations/rule.ts";
import type { ClaimRecord, MessageRecord, WorkRecord } from "../state/records.ts";
import { increment, messages } from "../state/tables.ts";
import { assertFunded } from "./capacity.ts";
import { readyOrParked, saveWork } from "./work.ts";

/** Who wrote a message: a person, or a reviewer's Work through one of its Claims. */
export type Author = Pick<MessageRecord, "by" | "claim_id">;

/** Leaves a message for the Work's next Claim. The default author is the commit's actor. */
export function leaveMessage(
  { state, actor, stamp }: Context,
  work: WorkRecord,
  text: string,
  author: Author = { by: actor.id },
): void {
  const bytes = canonicalBytes(text);
  assertFunded(state, bytes, "The message");
  const number = increment(state, "messages");
  messages.set(state, [number], { text, ...author, at: stamp.at });
  const told = { ...work, messages: [...work.messages ?? [], { number, bytes }] };
  saveWork(state, told.landing && told.phase.kind === "ready" ? readyOrParked(told) : told);
}

/** The Work's messages that came too late for a Claim, if there are any. */
export function unseenMessages(work: WorkRecord, claim: ClaimRecord): WorkRecord["messages"] {
  const unseen = work.messages?.filter(({ number }) => !claim.inputs.messages?.includes(number));
  return unseen?.length ? unseen : undefined;
}
