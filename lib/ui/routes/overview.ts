/** The routes about the queue as a whole, which read only indexes and the newest Claims. @module */
import { basename } from "node:path";
import type { Oid } from "../../git/port.ts";
import { actorName } from "../../project/ledger.ts";
import { keyWeight } from "../../protocol/policy.ts";
import type * as protocol from "../../protocol/types/mod.ts";
import type { Reason, Timestamp, WorkState } from "../../protocol/types/mod.ts";
import { whyTargetIsRed } from "../../queue/blockers.ts";
import { isReverted } from "../../queue/lifecycle/landing.ts";
import { stateOf } from "../../queue/lifecycle/phases.ts";
import type { State } from "../../queue/state/layer.ts";
import type { ClaimRecord, RedTarget, WorkRecord } from "../../queue/state/records.ts";
import * as tables from "../../queue/state/tables.ts";
import { type GateView, gateView } from "../../queue/views/gates.ts";
import { type Stats, statsOf } from "../../queue/views/stats.ts";
import { namedWork, reasonOf } from "../../queue/views/summary.ts";
import { abandonedDispatches } from "../../run/supervisor/survey.ts";
import type { CommitHeader } from "./history.ts";
import type { Query } from "./http.ts";
import { cardFinder } from "./needs.ts";
import type { Check, Moment, Source } from "./source.ts";

const PAGE_GATES = 50;
const MAX_COUNTED_GATES = 1_000;
const MAX_RUNNING = 50;
const MAX_RESUMING = 8;
const MAX_DONE = 8;
const MAX_SCANNED_CLAIMS = 500;
const MAX_SCANNED_TIMERS = 500;

/** Which queue this is, how fresh the view of it is, and its counts. */
export interface Overview extends Check, Pick<Source, "warnings"> {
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
  /** The Claims that the ledger has as running or being verified, although their run is gone. */
  abandoned: string[];
  /** The targets that fail a check by themselves, each with why Work waits for it. */
  red_targets: (RedTarget & Reason)[];
}

/** What the page polls. */
export async function overviewOf(source: Source, query: Query): Promise<Overview> {
  const { project, ledger: { head } } = source.context;
  const commits = head === undefined ? 0 : await source.history.length();
  return source.read(query, ({ state, now, at }) => ({
    name: basename(project.root),
    branch: project.branch,
    remote: project.url,
    actor: actorName(project),
    read_only: source.readOnly,
    ...source.checked,
    head,
    commits,
    at,
    warnings: source.warnings,
    now,
    stats: statsOf(state, now),
    open_gates: unclosedGates(state, now).open.length,
    red_targets: [...tables.redTargets.values(state)].map((red) => ({
      ...red,
      ...whyTargetIsRed(red),
    })),
    // Whether a process lives can be told only of the present.
    abandoned: at
      ? []
      : abandonedDispatches(state, Date.parse(now)).flatMap(({ claims }) => claims),
  }));
}

type GatesPage = { gates: GateView[]; more: boolean; next?: number };

/** Open gates: those with a deadline, soonest first, then the oldest, then those that timed out. */
export function gatesPage({ state, now, query: { cursor = 0 } }: Moment): GatesPage {
  const { open, timedOut } = unclosedGates(state, now);
  const ids = [...open, ...timedOut];
  const end = cursor + PAGE_GATES;
  const more = ids.length > end;
  const gates = ids.slice(cursor, end).map((id) => gateView(state, id));
  return { gates, more, next: more ? end : undefined };
}

/** Only a run closes a gate whose timeout has passed, but nobody can answer it in the meantime. */
function unclosedGates(state: State, now: Timestamp): { open: string[]; timedOut: string[] } {
  const ids = new Set([
    ...tables.gateDeadlines.values(state).take(MAX_COUNTED_GATES).map(({ id }) => id),
    ...tables.openGates.values(state).take(MAX_COUNTED_GATES),
  ]);
  const { open = [], timedOut = [] } = Object.groupBy(ids, (id) => {
    const { deadline } = tables.gateById(state, id);
    return deadline !== undefined && deadline <= now ? "timedOut" : "open";
  });
  return { open, timedOut };
}

/** A Work, with its newest Claim. */
export interface ActiveWork extends protocol.NamedWork {
  state: WorkState;
  worker: string;
  claim_id: string;
  activation: number;
  /** When the Claim was granted, or for done Work when it was verified. */
  since: Timestamp;
  /** The machine or the workflow run that has the Claim, for a person who must go there. */
  place: string;
  /** The target, if the Claim is a landing. */
  landing?: string;
  /** The branch of Work that has commits to deliver, and where they landed. */
  branch?: string;
  landed?: protocol.Landed;
  reverted?: true;
}

/** What is running, what goes on by itself soonest, and what was done last. */
export interface Activity {
  running: ActiveWork[];
  resuming: { id: string; until: Timestamp; reason?: Reason }[];
  done: ActiveWork[];
}

export function activityOf({ state, now }: Moment): Activity {
  const findCard = cardFinder(state, now);
  const dispatched = tables.liveDispatches.values(state)
    .flatMap((id) => tables.dispatchById(state, id).claims);
  const held = new Set([
    ...dispatched.take(MAX_RUNNING),
    ...tables.pendingClaims.values(state).take(MAX_RUNNING),
  ]);
  const claims = Array.from(held, (id) => tables.claimById(state, id));
  return {
    running: activeWork(state, claims, ["running", "verifying"]),
    resuming: tables.timers.values(state).take(MAX_SCANNED_TIMERS)
      .map(({ at, id: position }) => ({ at, work: tables.workAt(state, position) }))
      .filter(({ work }) => findCard(work) === undefined).take(MAX_RESUMING)
      .map(({ at, work }) => ({ id: work.id, until: at, reason: reasonOf(state, work, now) }))
      .toArray(),
    done: doneWork(state).slice(0, MAX_DONE),
  };
}

/** The Work that the newest Claims have finished, the last first. */
export function doneWork(state: State): ActiveWork[] {
  return activeWork(state, newestClaims(state), ["done"])
    .sort((a, b) => b.since.localeCompare(a.since));
}

function newestClaims(state: State): ClaimRecord[] {
  const { claims } = tables.totalsOf(state);
  const length = Math.min(claims, MAX_SCANNED_CLAIMS);
  return Array.from({ length }, (_, index) => tables.claims.get(state, claims - index)!);
}

function activeWork(state: State, claims: ClaimRecord[], states: WorkState[]): ActiveWork[] {
  return claims.flatMap((claim) => {
    const work = tables.workAt(state, claim.position);
    const isCurrent = work.last_claim === claim.id && work.superseded_by === undefined;
    if (!isCurrent || !states.includes(stateOf(work))) return [];
    const { granted, run } = tables.dispatchById(state, claim.dispatch_id);
    return {
      ...namedWork(state, work),
      state: stateOf(work),
      worker: work.worker,
      claim_id: claim.id,
      activation: claim.activation,
      since: (claim.settlement ?? granted).at,
      place: run.kind === "local" ? run.host : `Actions run ${run.run_id} of ${run.repository}`,
      landing: claim.inputs.landing,
      branch: work.target,
      ...isReverted(state, work) ? { reverted: true } : { landed: work.landed },
    };
  });
}

/** What a member of one of the scheduler's clocks was granted. */
export interface Share {
  weight: number;
  grants: number;
}

/** How the newest grants were shared out, at the two levels at which the scheduler decides. */
export interface Shares {
  mode: protocol.Policy["mode"];
  /** How many grants were counted. */
  grants: number;
  pools: {
    name: string;
    classes: (Share & { priority: number; keys: (Share & { key: string })[] })[];
  }[];
}

export function sharesOf({ state }: Moment): Shares {
  const { policy } = tables.queueOf(state);
  const granted = newestClaims(state).map(({ position }) => tables.workAt(state, position));
  return {
    mode: policy.mode,
    grants: granted.length,
    pools: grouped(granted, "pool").map(([name, inPool]) => ({
      name,
      classes: grouped(inPool, "priority").map(([priority, inClass]) => ({
        priority,
        weight: policy.class_weights[priority - 1]!,
        grants: inClass.length,
        keys: grouped(inClass, "key")
          .map(([key, { length }]) => ({ key, weight: keyWeight(policy, key), grants: length })),
      })),
    })),
  };
}

function grouped<Field extends "pool" | "priority" | "key">(
  all: WorkRecord[],
  field: Field,
): [WorkRecord[Field], WorkRecord[]][] {
  return [...Map.groupBy(all, (work) => work[field])].sort(([a], [b]) => a < b ? -1 : 1);
}
