/**
 * The record of what a worker has shown that it received. Sending proves nothing, as a reply can be
 * lost: content counts once a later call in the same epoch follows it.
 *
 * @module
 */
import { digestOf } from "../protocol/canonical.ts";
import type * as protocol from "../protocol/types/mod.ts";
import type { ClaimView, DeliveryRecord, Snapshot } from "../protocol/types/mod.ts";
import { assertSchema } from "../protocol/validate.ts";
import { closed, DIGEST } from "./schema.ts";

/** The parts of a read that are not sent twice. */
export const SECTIONS = ["payload", "result_refs", "resume", "replaces"] as const;

/** What has arrived, and what the latest call sent. */
export interface Delivery {
  delivered: DeliveryRecord;
  sent?: DeliveryRecord;
}

/** The digest of each section of a Claim. Answers only grow, so the last stands for them all. */
export function sectionDigests(claim: ClaimView): DeliveryRecord {
  const digests = lastAnswer(claim);
  for (const name of SECTIONS) if (claim[name] !== undefined) digests[name] = digestOf(claim[name]);
  return digests;
}

function lastAnswer(claim: ClaimView | undefined): DeliveryRecord {
  const answer = claim?.answers.at(-1);
  return answer === undefined ? {} : { answers: digestOf(answer) };
}

/** The record after one more call, which shows that the prompt and the previous reply arrived. */
export function afterCall(snapshot: Snapshot, before: Delivery, sent?: DeliveryRecord): Delivery {
  // A revision digests its prompt. A continuation's prompt also carries the new answers.
  const prompt = snapshot.assignment.revision;
  const answers = snapshot.epoch > 0 ? lastAnswer(snapshot.claims[0]) : undefined;
  return { delivered: { ...before.delivered, ...before.sent, ...answers, prompt }, sent };
}

/** Whether one more call could add to the record. If not, it need not be kept. */
export function isNews(snapshot: Snapshot, before: Delivery, sent?: DeliveryRecord): boolean {
  return [afterCall(snapshot, before).delivered, sent ?? {}].flatMap(Object.entries)
    .some(([name, digest]) => before.delivered[name] !== digest);
}

/** What a stored read may say that it sent. */
const SENT: object = closed(
  Object.fromEntries([...SECTIONS, "answers"].map((name) => [name, DIGEST])),
);

/** The sections that a stored read says it sent. */
export function sentBy({ observed }: protocol.Intent): DeliveryRecord | undefined {
  if (observed?.sent === undefined) return undefined;
  assertSchema(SENT, observed.sent, "observed.sent", "intent_invalid");
  return observed.sent as DeliveryRecord;
}

export function holdsPrompt(snapshot: Snapshot, revision: protocol.Digest): boolean {
  return snapshot.delivered.prompt === revision;
}

/** The sections of a Claim that the worker does not hold as they now are. */
export function changedSections(snapshot: Snapshot, claim: ClaimView): string[] {
  const digests = sectionDigests(claim);
  return SECTIONS.filter((name) => digests[name] !== snapshot.delivered[name]);
}

/** The answers that the worker does not hold. The one that ended the wait is always among them. */
export function newAnswers(snapshot: Snapshot, { answers }: ClaimView): protocol.AnswerView[] {
  const held = answers.findLastIndex((answer) => digestOf(answer) === snapshot.delivered.answers);
  return answers.slice(Math.min(held + 1, answers.length - 1));
}
