/**
 * Keeps backing Issues in step with the ledger. It holds no lock: any number of mirrors may run, and
 * each reads the ledger again after it has written, so the last to write leaves the newest state.
 *
 * @module
 */
import { type Clock, systemClock } from "../../protocol/clock.ts";
import { isRepriseError, messageOf } from "../../protocol/errors.ts";
import { timestamp } from "../../protocol/time.ts";
import * as tables from "../../queue/state/tables.ts";
import type { Files } from "../../store/files.ts";
import { RateLimited } from "../failure.ts";
import type { Forge } from "../port.ts";
import { type Backing, backingsOf, placeKey } from "./backing.ts";
import { audit, closeDuplicates, type Listed, listUnfinished, openIssues, show } from "./issues.ts";
import { assertAllowance, link, type MirrorLedger, type Pass, recall, remember } from "./pass.ts";

const AUDIT_INTERVAL_MS = 900_000;
/** No new round starts after this long, so that a run or a job can end. */
const PASS_BUDGET_MS = 60_000;
/** The ledger is read again after this many Issues, so that what is written is never very old. */
const ROUND_ISSUES = 10;
/** Summaries that are probably right, and are read only to be sure. */
const PASS_DOUBTS = 5;

/** One pass. It never throws: what it could not do is left for the next, with a warning. */
export async function mirror(
  forge: Forge,
  ledger: MirrorLedger,
  files: Files,
  clock: Clock = systemClock,
): Promise<{ warnings: string[] }> {
  const warnings: string[] = [];
  let pass: Pass | undefined;
  try {
    const queue = await ledger.read((state) => tables.queue.get(state));
    if (queue === undefined || queue.moved_to !== undefined) return { warnings };
    const { repository } = forge.settings;
    const memory = recall(files, queue, repository);
    if (clock.now() < memory.pausedUntilMs) return { warnings };
    pass = { forge, ledger, queue: queue.id, repository, memory, clock, warnings };
    await converge(pass);
  } catch (error) {
    if (pass && error instanceof RateLimited) pass.memory.pausedUntilMs = error.untilMs;
    warnings.push(`Backing Issues are behind the queue: ${messageOf(error)}`);
  }
  if (pass) remember(files, pass.memory);
  return { warnings };
}

async function converge(pass: Pass): Promise<void> {
  const { memory, clock } = pass;
  const deadlineMs = clock.elapsed() + PASS_BUDGET_MS;
  let hasChecked = false;
  for (;;) {
    let listed: Listed | undefined;
    let backings = await survey(pass);
    // A queue that has never had a backing Issue costs no request at all.
    if (memory.hasIssues && Math.abs(clock.now() - memory.auditedMs) >= AUDIT_INTERVAL_MS) {
      assertAllowance(pass);
      listed = await listUnfinished(pass);
      await closeDuplicates(pass, listed.values());
      backings = await survey(pass, listed);
      audit(pass, backings, listed);
    }

    const due = Object.groupBy(backings, (backing) => needOf(pass, backing));
    forget(pass, due.nothing ?? []);
    const { showing = [], opening = [], checking = [] } = due;
    const left = showing.length + opening.length;
    if (clock.elapsed() > deadlineMs) {
      if (left > 0) pass.warnings.push(`${left} backing Issues are left for the next pass`);
      return;
    }
    if (left === 0) {
      if (hasChecked || checking.length === 0) return;
      hasChecked = true;
      showing.push(...likeliest(pass, checking));
    }
    await showAll(pass, showing.slice(0, ROUND_ISSUES), listed);
    if (opening.length > 0) await openIssues(pass, opening.slice(0, ROUND_ISSUES));
  }
}

/**
 * Reads the backings that may need something, and keeps them in scope. An audit reads all Work only
 * if it has listed an Issue that the scope does not account for.
 */
function survey({ ledger, memory, repository, clock }: Pass, listed?: Listed): Promise<Backing[]> {
  return ledger.read((state) => {
    const totals = tables.totalsOf(state);
    const latest = Array.from({ length: PASS_DOUBTS }, (_, back) => totals.claims - back)
      .flatMap((number) => tables.claims.get(state, number)?.position ?? []);
    const named = listed ? [...memory.scope.positions, ...latest] : memory.scope.positions;
    const now = timestamp(clock.now());
    const after = (through: number): ReturnType<typeof backingsOf> =>
      backingsOf(state, { positions: named, through }, repository, now, listed);
    const near = after(memory.scope.through);
    const known = new Set(near.backings.map(({ place }) => place && placeKey(place)));
    const isComplete = listed?.keys().every((key) => known.has(key)) ?? true;
    const { backings, hasIssues } = isComplete ? near : after(0);
    memory.scope = { positions: backings.flatMap(positionsOf), through: totals.work };
    memory.hasIssues ||= hasIssues;
    return backings;
  });
}

function positionsOf({ members }: Backing): number[] {
  return members.map(({ position }) => position);
}

function needOf(
  { memory }: Pass,
  { place, members, digest }: Backing,
): "opening" | "showing" | "checking" | "waiting" | "nothing" {
  if (place === undefined) return "opening";
  const seen = memory.issues[placeKey(place)] ?? { digest: "" };
  if (seen.refused === digest) return "waiting";
  if (members.some(({ issue }) => issue === undefined)) return "showing";
  if (seen.digest === undefined) return "checking";
  return seen.digest === digest ? "nothing" : "showing";
}

/** Finished Work that is shown as such is not looked at again until an audit. */
function forget({ memory }: Pass, backings: Backing[]): void {
  const ended = backings.filter(({ isEnded }) => isEnded);
  const positions = new Set(ended.flatMap(positionsOf));
  memory.scope.positions = memory.scope.positions.filter((at) => !positions.has(at));
  for (const { place } of ended) delete memory.issues[placeKey(place!)];
}

/** Recent changes come first, and chance gives the rest a turn on runners that remember nothing. */
function likeliest({ clock }: Pass, backings: Backing[]): Backing[] {
  const rank = ({ changedMs }: Backing): number =>
    Math.abs(clock.now() - changedMs) * clock.random();
  return backings.map((backing) => ({ backing, rank: rank(backing) }))
    .sort((a, b) => a.rank - b.rank).slice(0, PASS_DOUBTS).map(({ backing }) => backing);
}

async function showAll(pass: Pass, backings: Backing[], listed?: Listed): Promise<void> {
  const { memory, warnings } = pass;
  const shown: Backing[] = [];
  try {
    for (const backing of backings) {
      const key = placeKey(backing.place!);
      assertAllowance(pass);
      memory.issues[key] = { digest: "" };
      try {
        await show(pass, backing, listed?.get(key));
        memory.issues[key] = { digest: backing.digest };
        shown.push(backing);
      } catch (error) {
        // One Issue that is locked or deleted must not hold up the others.
        if (!isRepriseError(error, "forge_refused", "forge_missing")) throw error;
        warnings.push(`Cannot update the backing Issue ${key}: ${error.message}`);
        memory.issues[key].refused = backing.digest;
        if (error.code === "forge_missing" && backing.isEnded) shown.push(backing);
      }
    }
  } finally {
    // A link says that the Issue has had a label, so an audit will find it if it is ever wrong.
    await Promise.all(shown.flatMap(({ members, place }) => link(pass, members, place!)));
  }
}
