/** Opens the Issues that the policy asks for. The ledger decides a race: the first link stands. @module */

import { workAt } from "../../queue/state/tables.ts";
import { issueMarker, marked, markedPosition } from "../marker.ts";
import { inertLine } from "../text.ts";
import { wireTime } from "../wire.ts";
import type { Backing } from "./backing.ts";
import { assertAllowance, countCreation, HOUR_MS, link, type Pass } from "./pass.ts";
import { issueText, labelOf } from "./summary.ts";

type Member = Backing["members"][number];

/** Every Issue is born with this label, which is how one that was never linked is found. */
const FIRST_LABEL = labelOf("queued");

/** Gives each backing an Issue, and records it. */
export async function openIssues(pass: Pass, backings: Backing[]): Promise<void> {
  const { forge, queue, memory } = pass;
  const { repository } = forge.settings;
  const self = await forge.self();
  const since = wireTime(Math.min(...backings.map(({ admittedMs }) => admittedMs)) - HOUR_MS);
  const existing = Map.groupBy(
    (await forge.labelled(repository, FIRST_LABEL, since)).filter(({ author }) => author === self),
    ({ body }) => markedPosition(queue, body),
  );

  function create(first: Member): Promise<number> {
    assertAllowance(pass);
    countCreation(pass);
    return forge.createIssue(repository, {
      title: forge.title(inertLine(`${first.worker}: ${first.id}`)),
      body: marked(issueMarker(queue, first.position), issueText(first)),
      labels: [FIRST_LABEL],
    });
  }

  const opened = new Map<Member, number>();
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

async function record(pass: Pass, first: Member, number: number): Promise<void> {
  const { repository } = pass.forge.settings;
  try {
    await Promise.all(link(pass, [first], { repository, number }));
  } catch (error) {
    // If another mirror linked its own Issue first, an audit closes this one.
    pass.memory.auditedMs = 0;
    if (await pass.ledger.read((state) => workAt(state, first.position).issue) === undefined) {
      throw error;
    }
  }
}
