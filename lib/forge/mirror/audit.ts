/** Finds the Issues that are wrong, at a cost that depends on unfinished Work alone. @module */

import { work } from "../../queue/state/tables.ts";
import { markedPosition } from "../marker.ts";
import type { Issue, Place } from "../port.ts";
import { type Backing, placeKey } from "./backing.ts";
import type { Seen } from "./memory.ts";
import { HOUR_MS, type Pass } from "./pass.ts";
import { labelOf, OPEN_LABELS, STATE_LABELS } from "./summary.ts";

/** The Issues that carry a label of unfinished Work, by their place's key. */
export async function listUnfinished({ forge }: Pass): Promise<Map<string, Issue>> {
  const { repository } = forge.settings;
  const listed = new Map<string, Issue>();
  for (const label of OPEN_LABELS) {
    for (const issue of await forge.labelled(repository, label)) {
      listed.set(placeKey({ repository, number: issue.number }), issue);
    }
  }
  return listed;
}

/** Replaces what is remembered of each Issue with what the listing proves. */
export function audit(
  { memory, clock }: Pass,
  backings: Backing[],
  listed: Map<string, Issue>,
): void {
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
  const { forge, ledger, queue } = pass;
  const { repository } = forge.settings;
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
