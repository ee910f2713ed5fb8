/**
 * Finds the verdict of one check on one commit. A pass that still holds is reused. Otherwise the check
 * runs in a checkout that the agent never had, after the worker's `setup`, and again if it fails.
 *
 * @module
 */
import { readdirSync, readFileSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { TRY_LATER_STATUS } from "../host/child.ts";
import type { Sink } from "../host/logs.ts";
import { digestOf, sha256 } from "../protocol/canonical.ts";
import { endOf, nextBoundary } from "../protocol/cut.ts";
import { MAX_CHECK_OUTPUT_CHARS } from "../protocol/limits.ts";
import { toDetail } from "../protocol/text.ts";
import type { CheckVerdict, FlakyCheck, GitOid, JsonObject } from "../protocol/types/mod.ts";
import { redacted } from "../safeguards/secrets.ts";
import type { Check } from "../workers/checks.ts";
import { expandCommand } from "../workers/engine.ts";
import type { Worker } from "../workers/worker.ts";
import { type Host, runSetup, withinTime } from "./job.ts";
import { lineOf } from "./line_watch.ts";
import { checkNotRun, patiently, type Progress } from "./luck.ts";

/** How often a check runs on one commit before its failure stands. */
const RUNS = { steady: 2, leastIfFlaky: 3, mostIfFlaky: 6 };
const ACCEPTED_CHANCE = 0.005;
/** A worker's directory with more than this is not worth reading to save a run of a check. */
const MAX_SCRIPT_ENTRIES = 1_000;
const MAX_SCRIPT_BYTES = 16 * 2 ** 20;
/** Enough for the characters of a check's output that are kept, even if they are wide and coloured. */
const HELD_OUTPUT_BYTES = 8 * MAX_CHECK_OUTPUT_CHARS;

/** What a check runs on: a commit, unless the worker has no checkout, and a result. */
export interface Subject {
  commit?: GitOid;
  tree?: GitOid;
  result?: JsonObject;
  /** An agent has just made the commit, so no check has seen its message or its history. */
  isNew?: boolean;
  /** The return is flagged whatever the check says, so a failure by chance would blame nobody. */
  isFlagged?: boolean;
}

/** A verdict, and whether it was `setup` that failed before the check's own command could run. */
export interface Tested {
  verdict: CheckVerdict;
  isSetupBroken?: true;
  /** What the command exited with, if it failed. */
  status?: number;
}

/** The host, with what every run of a check for one candidate shares. */
export interface Trial extends Host {
  /** The passes of earlier Claims that still hold, and the verdicts of this one's earlier rounds. */
  known: CheckVerdict[];
  /** How far the Claim has come, should a check meet bad luck. */
  progress: Progress;
  /** Resolves once the trial has one of the machine's slots for checks, or the signal aborts. */
  takeSlot(): Promise<void>;
}

/** A failure takes several runs to judge, and a line may wait for that, so a trial keeps its slot. */
export function openTrial(host: Host, known: CheckVerdict[]): Trial {
  const { runtime: { inCheckSlot = (run) => run() }, signal, plan } = host;
  const [taken, disposed] = [Promise.withResolvers<void>(), Promise.withResolvers<void>()];
  const wake = (): void => taken.resolve();
  let queued: Promise<void> | undefined;
  signal.addEventListener("abort", wake);
  return {
    ...host,
    known,
    progress: plan.kind === "agent" ? "ran" : "not_started",
    takeSlot(): Promise<void> {
      if (signal.aborted) wake();
      queued ??= inCheckSlot(() => {
        wake();
        return disposed.promise;
      });
      return taken.promise;
    },
    [Symbol.dispose](): void {
      signal.removeEventListener("abort", wake);
      disposed.resolve();
    },
  };
}

/** Runs a check until its verdict can be trusted, unless it has passed on the same before. */
export async function verdictOn(trial: Trial, subject: Subject, check: Check): Promise<Tested> {
  const { runtime, snapshot, plan, known } = trial;
  const landing = plan.started?.claim.landing;
  const { name, definition } = check;
  const { commit, tree } = subject;
  const result = subject.result && digestOf(subject.result);
  const about = { name, definition, commit, tree, result };
  const alike = known.filter((other) => other.definition === definition && other.result === result);
  const earlier = alike.filter((other) => other.commit === commit);
  // Reprise's own merge or squash adds nothing to judge, if the files are those that passed.
  const isSameTree = (other: CheckVerdict): boolean =>
    !subject.isNew && tree !== undefined && other.tree === tree;
  if ([...earlier, ...alike.filter(isSameTree)].some(({ passed }) => passed)) {
    return { verdict: { ...about, passed: true, reused: true } };
  }

  const last = earlier.at(-1);
  let doubted: CheckRun["failure"] = last && { detail: last.detail, output: last.output };
  // An agent that offers the same commit again doubts the failure. A landing has no such reason.
  if (doubted && landing) return { verdict: { ...about, passed: false, ...doubted, reused: true } };
  const flakes = snapshot.checks?.flaky?.find((flaky) => flaky.name === name);
  const isOnlyEvidence = subject.isFlagged && !landing && flakes === undefined;
  const maxRuns = isOnlyEvidence ? 1 : runsToTrust(flakes);
  // The check's time starts only once it has a slot, so that a busy machine fails nothing.
  await trial.takeSlot();
  for (let runs = 1, spentMs = 0;; runs++) {
    const { failure, tookMs, ...how } = await runCheck(trial, subject, check);
    // On a full disk any program fails.
    if (failure && runtime.workspaces.isFull()) throw checkNotRun(check, "the disk is full");
    if (landing && flakes === undefined && (failure || doubted)) {
      lineOf(runtime, landing.branch).noteRun(commit!, failure !== undefined);
    }
    if (failure === undefined) {
      return { verdict: { ...about, passed: true, ...doubted && { flaky: true, ...doubted } } };
    }
    if (!how.isSetupBroken) doubted = failure;
    // The runs share the check's time, so one that hangs is not waited for twice.
    spentMs += tookMs;
    if (runs === maxRuns || spentMs >= check.timeoutMs) {
      return { verdict: { ...about, passed: false, ...failure }, ...how };
    }
  }
}

/** How many failures in a row are needed before chance is an unlikely cause. */
export function runsToTrust(known: Pick<FlakyCheck, "flaky" | "passes"> | undefined): number {
  if (known === undefined) return RUNS.steady;
  const chance = known.flaky / (known.passes + 1);
  const needed = Math.ceil(Math.log(ACCEPTED_CHANCE) / Math.log(chance));
  return Math.min(Math.max(needed, RUNS.leastIfFlaky), RUNS.mostIfFlaky);
}

/** How one run of a check ended, and how much of the check's time it took. */
interface CheckRun extends Omit<Tested, "verdict"> {
  failure?: Pick<CheckVerdict, "detail" | "output">;
  tookMs: number;
}

async function runCheck(
  trial: Trial,
  { commit, result }: Subject,
  check: Check,
): Promise<CheckRun> {
  const { runtime: { clock, programs }, launcher: { worker }, signal } = trial;
  const { name, timeoutMs } = check;
  signal.throwIfAborted();
  const dir = await patiently(trial, trial.progress, () => freshCheckout(trial, commit));
  let [output, startMs] = [outputEnd(trial), clock.elapsed()];
  const failed = (detail: string): CheckRun => ({
    failure: { detail: toDetail(detail), output: output.text() },
    tookMs: clock.elapsed() - startMs,
  });
  const broken = await runSetup(trial, { dir, purpose: "check", watch: output.watch });
  signal.throwIfAborted();
  if (broken?.cause === "setup_failed") {
    return { ...failed(`its setup failed: ${broken.detail}`), isSetupBroken: true };
  }
  if (broken !== undefined) throw checkNotRun(check, broken.detail);

  [output, startMs] = [outputEnd(trial), clock.elapsed()];
  const command = expandCommand(check.command, { worker_dir: worker.dir, workspace: dirname(dir) });
  using limited = withinTime(trial, timeoutMs, { cause: "check_failed" });
  const program = { name, command, dir, result, watch: output.watch };
  const failure = await programs.check(limited, program);
  signal.throwIfAborted();
  const { isBadLuck, status, detail, ending } = failure ?? {};
  const typed = `\`${check.command.join(" ")}\``;
  if (limited.signal.aborted) {
    const late = failed(`${typed} was still running after ${timeoutMs / 1000} s`);
    return { ...late, status, tookMs: timeoutMs };
  }
  if (isBadLuck || status === TRY_LATER_STATUS) throw checkNotRun(check, detail);
  return failure ? { ...failed(`${typed} ${ending}`), status } : { tookMs: 0 };
}

/** A workspace has room for one check's checkout at a time. */
async function freshCheckout(host: Host, commit: GitOid | undefined): Promise<string> {
  const { runtime: { branches, workspaces }, launcher: { worker }, plan } = host;
  const dir = await workspaces.emptyTrial(host.workspace());
  if (commit === undefined) return dir;
  await branches.checkOutForCheck(plan.started!, worker, dir, commit);
  if (worker.localFiles !== undefined) workspaces.supply(worker.localFiles, dir);
  return dir;
}

/** Collects the end of what programs print, on its way to a log. */
function outputEnd({ launcher }: Host): { watch(log: Sink): Sink; text(): string } {
  let held = Buffer.alloc(0);
  return {
    watch: (log) => (chunk) => {
      log(chunk);
      held = Buffer.concat([held, chunk]).subarray(-HELD_OUTPUT_BYTES);
    },
    text(): string {
      const printed = stripVTControlCharacters(held.subarray(nextBoundary(held, 0)).toString());
      const plain = printed.replace(/\r\n?/g, "\n").replace(/[^\P{Cc}\n\t]/gu, "");
      return endOf(redacted(plain.trimEnd(), launcher.secrets), MAX_CHECK_OUTPUT_CHARS);
    },
  };
}

/**
 * The checks as they are defined now. A script can call or read its neighbours, so the whole
 * directory counts. `unique` stands in for one that cannot be read, so that no verdict is reused.
 */
export function withScripts(
  { dir, setup }: Worker,
  checks: Check[],
  unique: () => string,
): Check[] {
  const usesDir = ({ command }: Check): boolean =>
    [...command, ...setup?.command ?? []].some((word) => word.includes("{worker_dir}"));
  if (dir === undefined || !checks.some(usesDir)) return checks;
  const files = digestOfFiles(dir) ?? unique();
  return checks.map((check) =>
    usesDir(check) ? { ...check, definition: digestOf([check.definition, files]) } : check
  );
}

/** It leaves out times and the directory's own path, so that every machine gets the same digest. */
function digestOfFiles(dir: string): string | undefined {
  const names = [""];
  const files: [name: string, isExecutable: boolean, digest: string][] = [];
  let bytes = 0;
  try {
    for (const name of names) {
      const path = join(dir, name);
      const stat = statSync(path);
      if (stat.isDirectory()) {
        names.push(...readdirSync(path).sort().map((child) => `${name}/${child}`));
        if (names.length > MAX_SCRIPT_ENTRIES) return undefined;
      } else if (stat.isFile()) {
        bytes += stat.size;
        if (bytes > MAX_SCRIPT_BYTES) return undefined;
        files.push([name, (stat.mode & 0o100) !== 0, sha256(readFileSync(path))]);
      }
    }
  } catch {
    return undefined;
  }
  return digestOf(files);
}
