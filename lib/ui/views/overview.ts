import { basename } from "node:path";
import type { Oid } from "../../git/port.ts";
import type { Timestamp } from "../../protocol/types/mod.ts";
import { type Stats, statsOf } from "../../queue/views/stats.ts";
import { actorName } from "../../project/ledger.ts";
import type { CommitHeader } from "../history/log.ts";
import type { Check, Source } from "../source.ts";
import { unclosedGates } from "./gates.ts";

/** Which queue this is, how fresh the view of it is, and its counts. */
export interface Overview extends Check {
  /** The name of the repository's directory. */
  name: string;
  branch: string;
  remote?: string;
  /** Whom the ledger names for what is done here. */
  actor: string;
  read_only: boolean;
  /** The time by the server's clock, or that of `at`. */
  now: Timestamp;
  /** The newest verified Git commit. Absent while there is no queue. */
  head?: Oid;
  /** How many queue commits lead up to it. */
  commits: number;
  /** The queue commit that the counts are from, unless they are the present ones. */
  at?: CommitHeader;
  stats: Stats;
  /** The gates that can still be answered. */
  open_gates: number;
}

/** What the page polls. */
export async function overviewOf(source: Source, at: string | undefined): Promise<Overview> {
  const check = await source.check();
  const { project, ledger: { head } } = source.context;
  const moment = await source.moment(at);
  return {
    name: basename(project.root),
    branch: project.branch,
    remote: project.url,
    actor: actorName(project),
    read_only: source.readOnly,
    ...check,
    head,
    commits: head === undefined ? 0 : (await source.history()).commits,
    at: moment.commit,
    ...await moment.read((state, now) => ({
      now,
      stats: statsOf(state, now),
      open_gates: unclosedGates(state, now).open.length,
    })),
  };
}
