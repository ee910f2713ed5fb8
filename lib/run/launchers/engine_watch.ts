/** Follows one launch of an engine, for its steps, its usage and the way that it ends. @module */

import { globSync } from "node:fs";
import { join } from "node:path";
import { readAcp } from "../../agents/acp_events.ts";
import { parseEvent, type Reading, type Refusal, type Step } from "../../agents/events.ts";
import { presetOf } from "../../agents/presets.ts";
import { stepsOf } from "../../agents/steps.ts";
import { remove } from "../../git/remove.ts";
import { lineSplitter, readPage, type Sink } from "../../host/logs.ts";
import { directoryOf } from "../../host/sandbox/login.ts";
import { pathsOf, type Workspace } from "../../host/workspace.ts";
import { addUp, type Staging } from "../../outputs/staged.ts";
import { sameJson } from "../../protocol/canonical.ts";
import { orNothing } from "../../protocol/errors.ts";
import type { Timestamp, Usage } from "../../protocol/types/mod.ts";
import { addUsage, largerUsage, usageSince } from "../../protocol/usage.ts";
import { redacted } from "../../safeguards/secrets.ts";
import { type Engine, isCodingAgent } from "../../workers/engine.ts";
import type { EngineReport } from "../../workers/report.ts";
import { isPlainFile, readReportFile, readSession, saveSession } from "./engine_files.ts";
import type { EngineLaunch } from "./port.ts";

/** What a launch has told, once it has ended. */
export interface EngineAccount {
  /** The program's last word on its model, unless the model answered after that. */
  refusal?: Refusal;
  retry_at?: Timestamp;
  /** Whether the agent said or called anything. */
  answered?: boolean;
  /** The model's last message, or the last line of a program that can only print and exit. */
  last_words?: string;
  /** Whether it was ended because it did not exit once each Claim had finished or asked. */
  lingered?: boolean;
}

/** The watch over one launch. Disposing of it stops its timer. */
interface EngineWatch extends Disposable {
  /** Sees the engine's output on its way to the log. */
  around(log: Sink): Sink;
  /** Aborts with the launch's own, when the engine lingers, and at a refusal that it does not stop for. */
  signal: AbortSignal;
  end(): EngineAccount;
}

const POLL_MS = 1_000;
/** A program saves its usage after each reply, so the last is near the end of its file. */
const SAVED_USAGE_BYTES = 2 ** 17;

/** How long a finished engine may be silent. It is ended after twice that, whatever it prints. */
function graceMsOf(engine: Engine): number {
  // A script may go on working after it has asked its question.
  if (engine.protocol === "exit") return Infinity;
  // A coding agent asks its model once more after the finish, and only then prints its usage.
  return isCodingAgent(engine) ? 30_000 : 10_000;
}

/** Starts to watch a launch. Only the events of the engine's own preset or protocol are judged. */
export function watchEngine(launch: EngineLaunch, env: Record<string, string>): EngineWatch {
  const { runtime, snapshot, meter, worker: { engine } } = launch;
  const { clock, workspaces } = runtime;
  const workspace = launch.workspace();
  const preset = presetOf(engine.preset);
  const read = engine.protocol === "acp" ? readAcp : preset?.read;
  const account: EngineAccount = {};
  const counter = usageCounter(launch, env);
  const [stop, ended] = [new AbortController(), new AbortController()];
  let printedMs = -Infinity;
  let hasSession = false;
  let staged: Staging | undefined;

  function note(step: Step | undefined): void {
    account.last_words = step?.text.trim() || account.last_words;
  }

  function take(reading: Reading): void {
    const { steps = [], session, refusal } = reading;
    if (session !== undefined && !hasSession) saveSession(workspace, session);
    hasSession ||= session !== undefined;
    const hasAnswered = steps.some(({ kind }) => kind === "said" || kind === "call");
    account.answered ||= hasAnswered;
    note(steps.findLast(({ kind }) => kind === "said"));
    if (!account.refusal?.goesOn && (refusal || hasAnswered)) account.refusal = refusal;
    if (refusal?.goesOn) stop.abort();
    counter.take(reading);
  }

  const lines = lineSplitter((all) => {
    for (const line of read === undefined ? [] : all) {
      const event = parseEvent(line);
      take(event ? read!(event, clock.now()) ?? {} : { refusal: preset?.readPlain?.(line) });
    }
    const printed = engine.protocol === "exit" && all.findLast((line) => line.trim() !== "");
    if (printed) note(stepsOf(printed).at(-1));
    if (runtime.onActivity === undefined) return;
    const shown = redacted(all.join("\n"), launch.launcher.secrets);
    shown.split("\n").flatMap(stepsOf).forEach((step) => meter.tell(0, { step }));
  });

  function hasFinished(): boolean {
    staged = addUp(snapshot, workspaces.readIntents(workspace), staged);
    return staged.claims.every(({ outcome, wait }) => outcome || wait?.kind === "gate");
  }

  async function poll(graceMs: number): Promise<void> {
    let finishedMs: number | undefined;
    while (true) {
      await clock.sleep(POLL_MS, ended.signal);
      if (ended.signal.aborted) return;
      // Whoever reads the files when the engine has ended says what is wrong with them.
      orNothing(counter.readFiles);
      const nowMs = clock.elapsed();
      finishedMs = orNothing(hasFinished) ? finishedMs ?? nowMs : undefined;
      if (finishedMs === undefined) continue;
      const isSilent = nowMs - Math.max(finishedMs, printedMs) >= graceMs;
      account.lingered = isSilent || nowMs - finishedMs >= 2 * graceMs;
      if (account.lingered) return stop.abort();
    }
  }

  poll(graceMsOf(engine));
  return {
    signal: AbortSignal.any([launch.signal, stop.signal]),
    around: (log) => (chunk) => {
      printedMs = clock.elapsed();
      log(chunk);
      lines.write(chunk);
    },
    end(): EngineAccount {
      lines.close();
      const { retry_at, problems } = counter.readFiles();
      for (const problem of problems) {
        const message = `Claim ${snapshot.claims[0]!.claim_id}: REPRISE_REPORT_FILE: ${problem}`;
        runtime.emit({ type: "warning", code: "input_invalid", message });
      }
      return { ...account, retry_at };
    },
    [Symbol.dispose]: () => ended.abort(),
  };
}

/** Gives the meter what a launch uses, as its events and its files tell of it. */
function usageCounter(
  launch: EngineLaunch,
  env: Record<string, string>,
): { take(reading: Reading): void; readFiles(): EngineReport } {
  const { runtime: { workspaces }, snapshot: { epoch, worker_agent_id }, meter, worker } = launch;
  const workspace = launch.workspace();
  const preset = presetOf(worker.engine.preset);
  /** A preset reports its whole conversation, of which earlier launches have counted this much. */
  const earlier = workspace.used?.conversation ?? {};
  const replies = new Map<string, Usage>();
  let total: Usage = {};
  let counted: Usage = {};
  let savedPath: string | undefined;
  remove(pathsOf(workspace).report);

  function count(newTotal: Usage = {}, reported: Usage = {}): void {
    total = largerUsage(total, newTotal);
    // A program that is killed prints no total, and then its replies are all there is to go by.
    const own = largerUsage(usageSince(total, earlier), addUsage(...replies.values()));
    const usage = largerUsage(counted, largerUsage(own, reported));
    if (sameJson(usage, counted)) return;
    meter.add(usageSince(usage, counted));
    counted = usage;
    // A later launch finds the count in the workspace, and recovery finds it in the saved record.
    const run = addUsage(...meter.read()!.claims);
    workspace.used = { epoch, conversation: addUsage(earlier, own), launch: counted, run };
    const record = workspaces.find(workspace.dispatch_id);
    if (record !== undefined) workspaces.save({ ...record, used: workspace.used });
  }

  function savedUsage(): Usage | undefined {
    const saved = preset?.savedUsage;
    if (saved === undefined) return undefined;
    // In a sandbox the workspace is the program's home.
    const homes = [join(workspace.dir, preset!.home.dir), directoryOf(preset!, env)];
    const glob = saved.glob(readSession(workspace, worker_agent_id));
    for (const cwd of saved.in === "home" ? homes : [workspace.dir]) {
      savedPath ??= orNothing(() => globSync(glob, { cwd }))?.map((name) => join(cwd, name))[0];
    }
    if (savedPath === undefined || !isPlainFile(savedPath)) return undefined;
    return saved.read(readPage(savedPath, -SAVED_USAGE_BYTES, false)!.bytes.toString());
  }

  return {
    take({ reply, total }): void {
      if (reply !== undefined) replies.set(reply.id, reply.usage);
      if (reply !== undefined || total !== undefined) count(total);
    },
    readFiles(): EngineReport {
      const report = readReportFile(workspace);
      // Usage that cannot be read is unknown, and must not fail a run.
      count(orNothing(savedUsage), report.usage);
      return report;
    },
  };
}

/** What the run in a dead supervisor's workspace had used, as far as that is known. */
export function usageLeftIn(workspace: Workspace, epoch: number): Usage {
  const { run = {}, launch = {} } = workspace.used?.epoch === epoch ? workspace.used : {};
  return addUsage(run, usageSince(readReportFile(workspace).usage, launch));
}
