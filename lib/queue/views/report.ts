/** What a person who comes back wants to know, as far as the ledger tells it. @module */

import { shortened } from "../../protocol/cut.ts";
import { later } from "../../protocol/time.ts";
import type * as protocol from "../../protocol/types/mod.ts";
import { addSpending, NOTHING_SPENT } from "../../protocol/usage.ts";
import { DAY_MS } from "../lifecycle/budgets.ts";
import { verdictsOf } from "../lifecycle/claim.ts";
import { openGateOf } from "../lifecycle/waits.ts";
import { stageOf } from "../lifecycle/phases.ts";
import type { State } from "../state/layer.ts";
import type { WorkRecord } from "../state/records.ts";
import * as tables from "../state/tables.ts";
import { claimsFrom } from "./claims.ts";
import { needFinder } from "./needs.ts";
import { landedBy } from "./pushes.ts";
import { statsOf } from "./stats.ts";
import { storyOf } from "./story.ts";
import { namedWork } from "./summary.ts";

/** One thing that only a person can lift, and the Work that it holds up. */
export interface Need extends protocol.Reason {
  command?: string;
  /** The answers that a question offers. */
  options?: string[];
  /** The first few of that Work, and how much there is. */
  work: protocol.NamedWork[];
  total_work: number;
}

/** Work that is done. */
export interface FinishedWork extends protocol.NamedWork {
  at: protocol.Timestamp;
  landed?: protocol.Landed;
  /** The branch that has its commits, if they have not landed. */
  branch?: string;
  /** What its landing changed. Absent if it changed nothing, or that cannot be read. */
  size?: { files: number; added: number; deleted: number };
  /** The start of the `summary` or the `notes` in its result. Nothing has verified these words. */
  summary?: string;
  /** The checks that passed on what it delivered. */
  checks: string[];
  /** A person has approved these, or else the Work would not be done. */
  flags: protocol.Flag[];
  spent: protocol.Spending;
}

/** The queue's needs now, and what it has done since a time. */
export interface LedgerReport {
  since: protocol.Timestamp;
  states: Record<protocol.WorkState, number>;
  needs: Need[];
  /** The open pull requests that Work waits for, and what each lacked when a run last read it. */
  pull_requests: (protocol.NamedWork & { url: string; detail?: string })[];
  /** The newest of that Work, oldest first, and how much there is. */
  finished: FinishedWork[];
  total_finished: number;
  /** What the Claims that ended in that time have used. */
  spent: protocol.Spending;
  flaky_checks: protocol.FlakyCheck[];
}

/** What Reprise has put on a target in that time, and when Work was first submitted for it. */
export interface TargetHistory {
  branch: string;
  first_submitted: protocol.Timestamp;
  /** Each commit that a landing made, and the id of its Work. A forge may have put several `onto` it. */
  landings: { commit: string; id: string; onto?: string }[];
}

const MAX_NAMED_WORK = 3;
const MAX_SUMMARY_CHARS = 300;

/** Reports on the queue. Without `since`, on the last day in which a Claim started. */
export function reportOf(
  state: State,
  now: protocol.Timestamp,
  { since = lastActiveDay(state, now), limit }: { since?: protocol.Timestamp; limit: number },
): LedgerReport & { targets: TargetHistory[] } {
  const needsOf = needFinder(state, now);
  const needs = new Map<string, Need>();
  const targets = new Map<string, TargetHistory>();
  const done: { work: WorkRecord; at: protocol.Timestamp }[] = [];
  const pull_requests: LedgerReport["pull_requests"] = [];
  let spent = NOTHING_SPENT;
  for (const work of tables.work.values(state)) {
    for (const { remedy, ...blocker } of needsOf(work)) {
      const options = remedy === "answer" ? openGateOf(state, work.position)!.options : undefined;
      // A paused worker gives all its Work the same words, and is one need.
      const key = `${blocker.message}\n${blocker.command}`;
      const need = needs.get(key) ?? { ...blocker, options, work: [], total_work: 0 };
      if (need.total_work++ < MAX_NAMED_WORK) need.work.push(namedWork(state, work));
      needs.set(key, need);
    }
    const { id, land: branch } = work;
    if (branch !== undefined && !targets.has(branch)) {
      const first_submitted = tables.definitionOf(state, work).admitted.at;
      targets.set(branch, { branch, first_submitted, landings: [] });
    }
    const { merged_at, onto, pull, detail, stuck } = work.proposal ?? {};
    if (pull !== undefined && !stuck && work.landing && stageOf(work) !== "ended") {
      pull_requests.push({ ...namedWork(state, work), url: pull.url, detail });
    }
    if (merged_at !== undefined && merged_at >= since) {
      done.push({ work, at: merged_at });
      targets.get(branch!)!.landings.push({ commit: work.landed!.commit, id, onto });
    }
    // Most Work of an old queue ends here, and its Claims are not read.
    if (work.phase.kind === "done" && (work.phase.at ?? since) < since) continue;
    for (const claim of claimsFrom(state, work.last_claim)) {
      if (((claim.settlement ?? claim.cancellation)?.at ?? since) < since) break;
      if (claim.spent) spent = addSpending(spent, claim.spent);
      const commit = landedBy(claim)?.commit;
      if (commit) targets.get(claim.inputs.landing!)?.landings.push({ commit, id });
      const isReturn = claim.id === work.last_claim && work.phase.kind === "done";
      if (isReturn && !merged_at) done.push({ work, at: claim.settlement!.at });
    }
  }
  const newest = done.sort((a, b) => a.at < b.at ? -1 : +(a.at > b.at))
    .slice(Math.max(0, done.length - limit));
  const { states, flaky_checks } = statsOf(state);
  return {
    since,
    states,
    needs: [...needs.values()],
    pull_requests,
    finished: newest.map(({ work, at }) => finishedOf(state, work, at, now)),
    total_finished: done.length,
    spent,
    flaky_checks,
    targets: [...targets.values()],
  };
}

/** So a Monday's report still tells of Friday night. */
function lastActiveDay(state: State, now: protocol.Timestamp): protocol.Timestamp {
  const [newest] = tables.newestClaims(state);
  return later(newest ? tables.dispatchById(state, newest.dispatch_id).granted.at : now, -DAY_MS);
}

function finishedOf(
  state: State,
  work: WorkRecord,
  at: protocol.Timestamp,
  now: protocol.Timestamp,
): FinishedWork {
  const { result, pin, landed } = storyOf(state, work.id, now, 1);
  const last = tables.claimById(state, work.last_claim ?? work.returned!);
  const returned = last.inputs.landing ? tables.claimById(state, work.returned!) : last;
  const words = [result?.summary, result?.notes].find((value) => typeof value === "string");
  const [paragraph] = words?.trim().split(/\n\s*\n/) ?? [];
  const verdicts = [returned, last].flatMap((claim) => verdictsOf(state, claim));
  return {
    ...namedWork(state, work),
    at,
    landed,
    branch: landed ? undefined : pin?.branch,
    summary: paragraph ? shortened(paragraph, MAX_SUMMARY_CHARS) : undefined,
    checks: [...new Set(verdicts.filter(({ passed }) => passed).map(({ name }) => name))],
    flags: returned.completion?.flags ?? [],
    spent: work.spent ?? NOTHING_SPENT,
  };
}
