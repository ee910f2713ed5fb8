/** What a pull request says to people, and what its forge says to an agent. @module */

import { marked, proposalMarker } from "../../forge/marker.ts";
import type { ForgeCheck, Remark } from "../../forge/port.ts";
import { codeSpan, inertLine, inertMarkdown } from "../../forge/text.ts";
import { endOf, shortened } from "../../protocol/cut.ts";
import { titleOf } from "../../protocol/task.ts";
import { toDetail } from "../../protocol/text.ts";
import type { PullReading } from "../../protocol/types/mod.ts";
import type { ProposalView } from "../../queue/views/proposals.ts";
import { BASE_REF } from "../../repo/checkout/offers.ts";

const MAX_SECTION_CHARS = 20_000;
/** A message holds 8,000 characters. Comments that do not fit wait for the next one. */
const MAX_DEFECT_CHARS = 4_500;
const MAX_FEEDBACK_CHARS = 7_900;
const MAX_REMARK_CHARS = 3_000;
const MAX_REMARKS = 64;
const MAX_CHECKS = 6;

export function titleFor({ task, work_id }: ProposalView): string {
  return inertLine(titleOf(task ?? "")) || inertLine(work_id);
}

/** Describes one return. What trusted code found comes first, where no other text can hide it. */
export function describe(view: ProposalView): string {
  const { queue_id, work_id, returned, pin, task, summary, checks, flags } = view;
  const section = (title: string, text = ""): string =>
    text.trim() && `### ${title}\n\n${inertMarkdown(shortened(text, MAX_SECTION_CHARS))}`;
  const flagged = flags.map(({ kind, detail }) => `- ${codeSpan(kind)}: ${codeSpan(detail)}`);
  const checked = checks.map(({ name, passed }) =>
    `- ${codeSpan(name)} ${passed ? "passed" : "failed"}`
  );
  const parts = [
    `Reprise proposes ${pin} for the Work ${codeSpan(work_id)}.`,
    section("Flags", flagged.join("\n")),
    section("Checks", checked.join("\n") || "Reprise ran none on this commit."),
    section("Task", task),
    section("The agent's summary", summary),
  ];
  return marked(proposalMarker(queue_id, returned), parts.filter(Boolean).join("\n\n"));
}

/** Something wrong with a pull request that its agent can mend. */
export interface Defect {
  detail: string;
  text?: string;
}

/** In the agent's checkout, a merge of the base treats earlier landings as a landing would. */
export function partialMerge({ target }: ProposalView): Defect {
  return {
    detail: `merging with ${target} would leave out part of the change, since an earlier landing ` +
      "of this Work was reverted or squashed",
    text: `Run \`git merge --no-ff ${BASE_REF}\`, which keeps all of it. Then push and complete.`,
  };
}

/** Failed checks, with an equal share of the room for each and for the end of each log. */
export function failedChecks(checks: ForgeCheck[], jobs: { name: string; log: string }[]): Defect {
  const shown = checks.slice(0, MAX_CHECKS);
  const share = Math.floor(MAX_DEFECT_CHARS / (shown.length + 2 * jobs.length)) - 100;
  return {
    detail: `the forge's checks failed: ${checks.map(({ name }) => name).join(", ")}`,
    text: [
      ...shown.map(({ name, said }) => `Check ${name}: ${shortened(said, share)}`),
      ...jobs.map(({ name, log }) => `The end of the log of ${name}:\n${endOf(log, 2 * share)}`),
    ].join("\n\n"),
  };
}

/** The reading that hands a defect and new comments to the agent. Undefined if there are neither. */
export function feedback(defect: Defect | undefined, remarks: Remark[]): PullReading | undefined {
  if (defect === undefined && remarks.length === 0) return undefined;
  const detail = toDetail(defect?.detail ?? "a reviewer has commented");
  const parts = defect
    ? [shortened(`${detail}\n\n${defect.text ?? ""}`.trim(), MAX_DEFECT_CHARS)]
    : [];
  const comments: string[] = [];
  for (const { id, author, path, line, body } of remarks.slice(0, MAX_REMARKS)) {
    const place = path ? ` on ${path}${line ? `:${line}` : ""}` : "";
    const part = shortened(`A comment by ${author}${place}:\n${body}`, MAX_REMARK_CHARS);
    if ([...parts, part].join("\n\n").length > MAX_FEEDBACK_CHARS) break;
    parts.push(part);
    comments.push(id);
  }
  return { state: "feedback", detail, text: parts.join("\n\n").toWellFormed(), comments };
}
