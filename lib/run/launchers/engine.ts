/** Starts an engine and follows it to its end, whatever protocol it speaks. @module */

import { delimiter } from "node:path";
import type { Refusal } from "../../agents/events.ts";
import { KILLED_BY, type ProgramFailure } from "../../host/child.ts";
import { engineEnvironment } from "../../host/environment.ts";
import { EVENTS_HEAD_BYTES, type OutputLog } from "../../host/logs.ts";
import type { Program, ProgramRun } from "../../host/programs.ts";
import { pathsOf } from "../../host/workspace.ts";
import { foldIntents, reopening } from "../../outputs/staged.ts";
import type { Cancellation } from "../../ports/delivery.ts";
import type { Project } from "../../project/project.ts";
import { isRepriseError } from "../../protocol/errors.ts";
import { timestamp } from "../../protocol/time.ts";
import type { CancellationCause } from "../../protocol/types/mod.ts";
import { costCapArguments, expandCommand } from "../../workers/engine.ts";
import type { FileWorker } from "../../workers/file.ts";
import { writeInputs } from "./engine_files.ts";
import { type EngineAccount, watchEngine } from "./engine_watch.ts";
import { failedRun, type Launch, type RunEnd } from "./port.ts";

/** What a protocol decides of one launch. */
export interface EngineTurn {
  /** It still holds its placeholders. */
  command: string[];
  input?: string;
  /** The variables of a login that is lent to it. */
  lent?: Record<string, string>;
  /** How long the engine may be silent once it has finished or asked. */
  graceMs: number;
  /** Runs the program, if that takes more than to wait for its exit. */
  drive?(of: ProgramRun, program: Program): Promise<ProgramFailure | undefined>;
}

/** Runs a worker's engine once, and reports what it staged and how it ended. */
export async function runEngine(
  project: Project,
  worker: FileWorker,
  launch: Launch,
  turn: EngineTurn,
): Promise<RunEnd> {
  const { runtime, snapshot, continuation } = launch;
  const { engine } = worker;
  const workspace = launch.workspace();
  const values = writeInputs(project, worker, launch);
  if (continuation) runtime.workspaces.appendIntents(workspace, [reopening(snapshot)]);
  const command = expandCommand(turn.command, values);
  // Each Claim of a batch has budgets of its own, which work_queue_read gives.
  const left = snapshot.claims.length === 1 ? launch.meter.left(0) : {};
  const cap = costCapArguments(engine, command, left.cost_usd);
  const { bin } = pathsOf(workspace);
  const { PATH, Path, ...inherited } = engineEnvironment(project.env, engine);
  const env = {
    ...inherited,
    ...turn.lent,
    PATH: [bin, PATH ?? Path].filter(Boolean).join(delimiter),
    REPRISE_BIN_DIR: bin,
    REPRISE_MCP_CONFIG: values.mcp_config,
    REPRISE_WORKER_AGENT_ID: values.worker_agent_id,
    REPRISE_REPORT_FILE: pathsOf(workspace).report,
    ...left.tokens !== undefined && { REPRISE_TOKENS_LEFT: String(left.tokens) },
    ...left.cost_usd !== undefined && { REPRISE_COST_LEFT: String(left.cost_usd) },
  };
  const watch = watchEngine(launch, engine, env);
  using grace = startGrace(launch, turn.graceMs);
  const drive = turn.drive ?? runtime.programs.run;
  const ended = await drive({ ...launch, signal: AbortSignal.any([grace.signal, watch.signal]) }, {
    dir: pathsOf(workspace).work,
    command: [...command, ...cap],
    env,
    input: turn.input,
    watch: (log) => grace.watch(watch.around(log)),
    headBytes: engine.preset || engine.protocol === "acp" ? EVENTS_HEAD_BYTES : undefined,
  });
  const account = watch.end();
  // A program that is told to stop may exit with status 0.
  const failure = ended ?? (watch.signal.aborted ? { detail: "", isBadLuck: false } : undefined);
  try {
    const intents = runtime.workspaces.readIntents(workspace);
    const end = { intents, last_words: account.last_words };
    if (failure === undefined || grace.isOver()) return end;
    const exit = { ...failure, called: intents.length > 0, capped: cap.length > 0 };
    return { ...end, failure: engineFailure(exit, account) };
  } catch (error) {
    if (!isRepriseError(error, "file_unreadable", "input_too_large")) throw error;
    return failedRun({ cause: "missing_finish", detail: error.message });
  }
}

/** How long a finished agent may be silent. It is ended after twice that, whatever it prints. */
export const GRACE_MS = {
  command: 10_000,
  /** A coding agent asks its model once more after the finish, and only then prints its usage. */
  preset: 30_000,
};

const POLL_MS = 1_000;

/** The watch over one run of an engine. Disposing of it ends the watch. */
interface Grace extends Disposable {
  /** Aborts when the launch's own signal does, or when the grace is over. */
  signal: AbortSignal;
  /** Whether the agent was ended only because it lingered. */
  isOver(): boolean;
  /** Notes when the agent prints. */
  watch(log: OutputLog): OutputLog;
}

/** Ends an agent that does not exit once each Claim of its launch has finished or asked. */
function startGrace(launch: Launch, silenceMs: number): Grace {
  const { runtime: { clock, workspaces }, snapshot } = launch;
  const [over, ended] = [new AbortController(), new AbortController()];
  let printedMs = -Infinity;
  let known = { calls: 0, hasEnded: false };

  function hasEnded(): boolean {
    try {
      const intents = workspaces.readIntents(launch.workspace());
      if (intents.length === known.calls) return known.hasEnded;
      const { claims } = foldIntents(snapshot, intents);
      const hasEnded = claims.every(({ outcome, wait }) => outcome || wait?.kind === "gate");
      known = { calls: intents.length, hasEnded };
      return hasEnded;
    } catch {
      // Whoever reads the calls when the agent has ended says what is wrong with them.
      return false;
    }
  }

  async function poll(): Promise<void> {
    let finishedMs: number | undefined;
    while (true) {
      await clock.sleep(POLL_MS, ended.signal);
      if (ended.signal.aborted) return;
      const nowMs = clock.elapsed();
      finishedMs = hasEnded() ? finishedMs ?? nowMs : undefined;
      if (finishedMs === undefined) continue;
      const isSilent = nowMs - Math.max(finishedMs, printedMs) >= silenceMs;
      if (isSilent || nowMs - finishedMs >= 2 * silenceMs) return over.abort();
    }
  }

  poll();
  return {
    signal: AbortSignal.any([launch.signal, over.signal]),
    isOver: () => over.signal.aborted,
    watch: (log) => ({
      close: log.close,
      write(chunk): void {
        printedMs = clock.elapsed();
        log.write(chunk);
      },
    }),
    [Symbol.dispose]: () => ended.abort(),
  };
}

/** The exit status with which any engine says "try later": `EX_TEMPFAIL` of sysexits.h. */
const TRY_LATER_STATUS = 75;

const CAUSES: Record<Refusal["kind"], CancellationCause> = {
  limit: "usage_limit",
  unavailable: "usage_limit",
  bad_key: "bad_key",
  empty_account: "empty_account",
  cap: "budget_spent",
};

/** How an engine's process failed. */
export interface FailedExit {
  detail: string;
  status?: number;
  isBadLuck: boolean;
  /** Whether its agent called any of the queue's tools. */
  called: boolean;
  /** Whether Reprise gave it a cap. One from the worker's own arguments is no budget of the Work. */
  capped: boolean;
}

/** Why a Claim ends after its engine has failed, by the exit status and the program's own events. */
export function engineFailure(exit: FailedExit, account: EngineAccount): Cancellation {
  const { refusal, retry_at, answered } = account;
  if (refusal !== undefined && (refusal.kind !== "cap" || exit.capped)) {
    const { kind, detail, resetsAtMs } = refusal;
    const reset = resetsAtMs === undefined ? retry_at : timestamp(resetsAtMs);
    // The ledger keeps these words for good, and they may quote the address of a proxy with its user.
    const quoted = detail.replace(/:\/\/[^\s/@]+@/g, "://");
    return { cause: CAUSES[kind], detail: quoted || exit.detail, retry_at: reset };
  }
  const { detail } = exit;
  if (exit.status === TRY_LATER_STATUS) return { cause: "usage_limit", detail, retry_at };
  // An engine is often a wrapper, which outlives the program that was killed.
  const isKilled = exit.isBadLuck || (exit.status ?? 0) in KILLED_BY;
  if (isKilled) return { cause: "late_bad_luck", detail };
  return { cause: "engine_failed", detail, ...!exit.called && !answered && { silent: true } };
}
