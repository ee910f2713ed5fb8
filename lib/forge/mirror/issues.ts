/**
 * What the mirror does on the forge: it opens Issues, makes each show what the ledger says, and
 * audits them at a cost that depends on unfinished Work alone. If two mirrors open an Issue for the
 * same Work, the first link in the ledger stands.
 *
 * @module
 */

import type { WorkRecord } from "../../queue/state/records.ts";
import { work, workAt } from "../../queue/state/tables.ts";
import { asStored, issueMarker, marked, markedPosition, summaryMarker } from "../marker.ts";
import type { Comment, Issue, Place } from "../port.ts";
import { codeSpan, inertLine } from "../text.ts";
import { wireTime } from "../wire.ts";
import { type Backing, labelOf, OPEN_LABELS, placeKey, STATE_LABELS } from "./backing.ts";
import { assertAllowance, countCreation, HOUR_MS, link, type Pass, type Seen } from "./pass.ts";

/** Issues by their place's key. */
export type Listed = Map<string, Issue>;

/** Every Issue is born with this label, which is how one that was never linked is found. */
const FIRST_LABEL = labelOf("queued");

/** Gives each backing an Issue, and records it. */
export async function openIssues(pass: Pass, backings: Backing[]): Promise<void> {
  const { forge, queue, repository, memory } = pass;
  const self = await forge.self();
  const since = wireTime(Math.min(...backings.map(({ admittedMs }) => admittedMs)) - HOUR_MS);
  const existing = Map.groupBy(
    (await forge.labelled(repository, FIRST_LABEL, since)).filter(({ author }) => author === self),
    ({ body }) => markedPosition(queue, body),
  );

  function create(first: WorkRecord): Promise<number> {
    assertAllowance(pass);
    countCreation(pass);
    return forge.createIssue(repository, {
      title: forge.title(inertLine(`${first.worker}: ${first.id}`)),
      body: marked(issueMarker(queue, first.position), issueText(first)),
      labels: [FIRST_LABEL],
    });
  }

  const opened = new Map<WorkRecord, number>();
  try {
    for (const first of backings.map(({ members }) => members[0]!)) {
      const [found, twin] = existing.get(first.position)?.toReversed() ?? [];
      if (twin !== undefined) memory.auditedMs = 0;
      opened.set(first, found?.number ?? await create(first));
    }
  } catch (error) {
    // An Issue whose reply was lost may show late, after another has been opened in its place.
    memory.auditedMs = 0;
    throw error;
  } finally {
    await Promise.all(opened.entries().map(([first, number]) => record(pass, first, number)));
  }
}

/** The text of an Issue that the mirror opens. */
function issueText({ id, worker }: WorkRecord): string {
  return `This Issue follows Work ${codeSpan(id)} of the worker ${codeSpan(worker)}. ` +
    "Its label and summary comment are copies from the queue, and editing them changes nothing there.";
}

async function record(pass: Pass, first: WorkRecord, number: number): Promise<void> {
  const { ledger, repository, memory } = pass;
  try {
    await Promise.all(link(pass, [first], { repository, number }));
  } catch (error) {
    // If another mirror linked its own Issue first, an audit closes this one.
    memory.auditedMs = 0;
    if (!await ledger.read((state) => workAt(state, first.position).issue)) throw error;
  }
}

/**
 * Writes only what differs. A label of unfinished Work goes on first and comes off last, so that
 * an audit finds the Issue wherever this was cut short. `listed` saves reading the Issue again.
 */
export async function show(pass: Pass, backing: Backing, listed?: Issue): Promise<void> {
  const { forge } = pass;
  const place = backing.place!;
  const issue = listed ?? await forge.issue(place);
  const label = labelOf(backing.state);
  const isNew = !issue.labels.includes(label);
  if (isNew && !backing.isEnded) await forge.addLabel(place, label);
  await summarize(pass, place, issue, backing.summary);
  // An Issue that has its last label was closed once. If it is open, a person wants it so.
  if (isNew && backing.closes && issue.state === "open" && issue.kind === "issue") {
    await forge.closeIssue(place, "completed");
  }
  if (isNew && backing.isEnded) await forge.addLabel(place, label);
  const stale = issue.labels.filter((other) => other !== label && STATE_LABELS.includes(other));
  stale.sort((a, b) => Number(OPEN_LABELS.includes(a)) - Number(OPEN_LABELS.includes(b)));
  for (const other of stale) await forge.removeLabel(place, other);
}

async function summarize(pass: Pass, place: Place, issue: Issue, summary: string): Promise<void> {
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

/** Lists the Issues that carry a label of unfinished Work. */
export async function listUnfinished({ forge, repository }: Pass): Promise<Listed> {
  const listed: Listed = new Map();
  for (const label of OPEN_LABELS) {
    for (const issue of await forge.labelled(repository, label)) {
      listed.set(placeKey({ repository, number: issue.number }), issue);
    }
  }
  return listed;
}

/** Replaces what is remembered of each Issue with what the listing proves. */
export function audit({ memory, clock }: Pass, backings: Backing[], listed: Listed): void {
  const before = memory.issues;
  memory.issues = {};
  for (const backing of backings) {
    if (backing.place === undefined) continue;
    const key = placeKey(backing.place);
    // A slower mirror may have written an older summary over a recent one.
    const isRecent = clock.now() - backing.changedMs < HOUR_MS;
    const trusted = backing.isEnded ? backing.digest : before[key]?.digest;
    const seen: Seen = isRecent ? {} : { digest: trusted };
    memory.issues[key] = looksRight(backing, listed.get(key)) ? seen : { digest: "" };
  }
  memory.auditedMs = clock.now();
}

function looksRight({ isEnded, state }: Backing, issue: Issue | undefined): boolean {
  if (isEnded || issue === undefined) return isEnded && issue === undefined;
  const labels = issue.labels.filter((label) => STATE_LABELS.includes(label));
  return labels.join() === labelOf(state) && issue.comments > 0;
}

/** Closes the Issues that a lost race or a lost reply left beside the one that the ledger names. */
export async function closeDuplicates(pass: Pass, issues: Iterable<Issue>): Promise<void> {
  const { forge, ledger, queue, repository } = pass;
  const duplicates = await ledger.read((state) =>
    [...issues].filter(({ number, body }) => {
      const linked = work.get(state, markedPosition(queue, body) ?? 0)?.issue;
      return linked !== undefined && linked.number !== number;
    })
  );
  for (const { number, author, state, labels } of duplicates) {
    if (author !== await forge.self()) continue;
    const place: Place = { repository, number };
    if (state === "open") await forge.closeIssue(place, "not_planned");
    for (const label of labels) {
      if (OPEN_LABELS.includes(label)) await forge.removeLabel(place, label);
    }
  }
}
