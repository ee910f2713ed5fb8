/** The words and labels of a backing Issue. @module */

import { shortened } from "../../protocol/cut.ts";
import type { WorkState, WorkSummary } from "../../protocol/types/mod.ts";
import type { WorkRecord } from "../../queue/state/records.ts";
import { codeSpan } from "../text.ts";

const MAX_REASON_CHARS = 1000;

/** The label of a state. */
export function labelOf(state: WorkState): string {
  return `work:${state}`;
}

/** An Issue that has one of these is not finished with, so the forge itself is the to-do list. */
export const OPEN_LABELS: string[] =
  (["queued", "blocked", "waiting", "running", "verifying"] as const).map(labelOf);

/** Every label that the mirror manages. It leaves any other alone, even one that starts `work:`. */
export const STATE_LABELS: string[] = [
  ...OPEN_LABELS,
  ...(["done", "failed", "cancelled"] as const).map(labelOf),
];

/** The summary comment. Like a listing, it never holds a payload or a result. */
export function summaryText(work: WorkSummary, { checkout_ref }: WorkRecord): string {
  return [
    `Work ${codeSpan(work.id)} is **${work.state}**.`,
    "",
    ...work.reason
      ? [`- Reason: ${codeSpan(shortened(work.reason.message, MAX_REASON_CHARS))}`]
      : [],
    `- Worker: ${codeSpan(work.worker)}`,
    `- Activations: ${work.activations}`,
    ...checkout_ref
      ? [`- Last verified commit: ${checkout_ref.commit} on ${codeSpan(checkout_ref.branch)}`]
      : [],
  ].join("\n");
}

/** The text of an Issue that the mirror opens. */
export function issueText({ id, worker }: { id: string; worker: string }): string {
  return `This Issue follows Work ${codeSpan(id)} of the worker ${codeSpan(worker)}. ` +
    "Its label and summary comment are copies from the queue, and editing them changes nothing there.";
}
