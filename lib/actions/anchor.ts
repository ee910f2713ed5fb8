/**
 * A job starts with no cache and no memory of the ledger. The anchor stands in for both: it marks a
 * commit that a trusted job has verified, and moving it takes a token that an agent's job never has.
 *
 * @module
 */

import { anchorRef, moveAnchor, readAnchor, setBoundary } from "../git/anchor.ts";
import type { Oid, RemoteAuthority } from "../git/port.ts";
import { isRepriseError, RepriseError } from "../protocol/errors.ts";
import { openLedger } from "../project/ledger.ts";
import { authorityOf, type Project } from "../project/project.ts";
import type { Ledger } from "../store/ledger.ts";

/** Moving the anchor costs a push, so a busy queue does it once in this many Git commits. */
export const MAX_ANCHOR_LAG_COMMITS = 32;

/** A ledger that was read from its anchor on. */
export interface Anchored {
  ledger: Ledger;
  /** Moves the anchor to what the ledger has verified, if it was at least this far behind. */
  advance(minLagCommits: number): Promise<void>;
}

/** Opens the ledger of a job, and reads it. A branch that lacks the anchor is refused. */
export async function openAnchored(project: Project): Promise<Anchored> {
  const { branch } = project;
  const remote = (user: string): RemoteAuthority =>
    authorityOf(project, user, "QUEUE") as RemoteAuthority;
  // The anchor is read before the head, since another job may move both at any moment.
  const anchor = await readAnchor(remote("ledger"), branch);
  if (anchor !== undefined) {
    for (const user of ["ledger", "verify"]) await setBoundary(remote(user), anchor);
  }
  let lagCommits = 0;
  const ledger = await openLedger(project, { anchor, onProgress: () => void lagCommits++ });
  try {
    await ledger.refresh();
  } catch (error) {
    await ledger.close();
    throw anchor === undefined ? error : explain(error, branch, anchor);
  }
  return {
    ledger,
    async advance(minLagCommits): Promise<void> {
      const { head } = ledger;
      if (head === undefined || head === anchor || lagCommits < minLagCommits) return;
      await moveAnchor(remote("ledger"), branch, anchor, head);
    },
  };
}

function explain(error: unknown, branch: string, anchor: Oid): unknown {
  const lost = isRepriseError(error, "ledger_deleted", "ledger_rewound", "ledger_forked");
  if (!lost || !error.message.includes(anchor)) return error;
  return new RepriseError(
    error.code,
    error.message.replace("this clone", "an earlier job"),
    `nothing was changed; fetch ${anchorRef(branch)} and point ${branch} at it again, or accept ` +
      "the loss by deleting that ref",
  );
}
