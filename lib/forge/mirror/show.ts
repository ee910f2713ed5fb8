/** Makes one Issue show what the ledger says. @module */

import { asStored, marked, summaryMarker } from "../marker.ts";
import type { Comment, Issue, Place } from "../port.ts";
import type { Backing } from "./backing.ts";
import { countCreation, type Pass } from "./pass.ts";
import { labelOf, OPEN_LABELS, STATE_LABELS } from "./summary.ts";

/**
 * Writes only what differs. A label of unfinished Work goes on first and comes off last, so that
 * an audit finds the Issue wherever this was cut short. `listed` saves reading the Issue again.
 */
export async function show(
  pass: Pass,
  backing: Backing,
  place: Place,
  listed?: Issue,
): Promise<void> {
  const { forge } = pass;
  const issue = listed ?? await forge.issue(place);
  const label = labelOf(backing.state);
  const isNew = !issue.labels.includes(label);
  if (isNew && !backing.isEnded) await forge.addLabel(place, label);
  await summarize(pass, backing, place, issue);
  // An Issue that has its last label was closed once. If it is open, a person wants it so.
  if (isNew && backing.closes && issue.state === "open" && issue.kind === "issue") {
    await forge.closeIssue(place, "completed");
  }
  if (isNew && backing.isEnded) await forge.addLabel(place, label);
  const stale = issue.labels.filter((other) => other !== label && STATE_LABELS.includes(other));
  stale.sort((a, b) => Number(OPEN_LABELS.includes(a)) - Number(OPEN_LABELS.includes(b)));
  for (const other of stale) await forge.removeLabel(place, other);
}

async function summarize(
  pass: Pass,
  { summary }: Backing,
  place: Place,
  issue: Issue,
): Promise<void> {
  const { forge } = pass;
  const marker = summaryMarker(pass.queue);
  const body = marked(marker, summary);
  const self = await forge.self();
  const read = async (): Promise<Comment[]> =>
    (await forge.comments(place)).filter((c) => c.author === self && c.body.startsWith(marker));

  let summaries = issue.comments === 0 ? [] : await read();
  if (summaries.length === 0) {
    countCreation(pass);
    await forge.addComment(place, body);
    // Of two mirrors that both add one, the later sees both. Each keeps the oldest.
    summaries = await read();
  }
  const [kept, ...extra] = summaries;
  if (kept !== undefined && asStored(kept.body) !== body) {
    await forge.editComment(place.repository, kept.id, body);
  }
  for (const { id } of extra) await forge.deleteComment(place.repository, id);
}
