/** Starts an engine and follows it to its end, whatever protocol it speaks. @module */

import { delimiter } from "node:path";
import type { Refusal } from "../../agents/events.ts";
import { presetOf } from "../../agents/presets.ts";
import { failureOf, KILLED_BY, type ProgramFailure, TRY_LATER_STATUS } from "../../host/child.ts";
import { engineEnvironment } from "../../host/environment.ts";
import { EVENTS_HEAD_BYTES } from "../../host/logs.ts";
import type { Programs } from "../../host/programs.ts";
import { pathsOf } from "../../host/workspace.ts";
import { reopening } from "../../outputs/staged.ts";
import type { Cancellation } from "../../ports/delivery.ts";
import { isRepriseError } from "../../protocol/errors.ts";
import { timestamp } from "../../protocol/time.ts";
import type { CancellationCause } from "../../protocol/types/mod.ts";
import { expandCommand, isCodingAgent } from "../../workers/engine.ts";
import { writeInputs } from "./engine_files.ts";
import { type EngineAccount, watchEngine } from "./engine_watch.ts";
import { type EngineLaunch, failedRun, type RunEnd } from "./port.ts";

/** What a protocol decides of one launch. */
export interface EngineTurn {
  /** In place of the engine's own. It still holds its placeholders. */
  command?: string[];
  input?: string;
  /** The variables of a login that is lent to it. */
  lent?: Record<string, string>;
  /** Runs the program, if that takes more than to wait for its exit. */
  drive?: Programs["run"];
}

/** Runs a worker's engine once, and reports what it staged and how it ended. */
export async function runEngine(launch: EngineLaunch, turn: EngineTurn): Promise<RunEnd> {
  const { runtime: { workspaces, programs }, project, worker: { engine }, snapshot } = launch;
  const workspace = launch.workspace();
  const values = writeInputs(launch);
  if (launch.continuation) workspaces.appendIntents(workspace, [reopening(snapshot)]);
  const command = expandCommand(turn.command ?? engine.command, values);
  // Each Claim of a batch has budgets of its own, which work_queue_read gives.
  const { tokens, cost_usd } = snapshot.claims.length === 1 ? launch.meter.left(0) : {};
  // A preset is handed what is left to spend, unless the worker sets a cap of its own.
  const flag = cost_usd !== undefined && presetOf(engine.preset)?.costCap;
  const cap = flag && !command.some((word) => word.startsWith(flag)) ? [flag, `${cost_usd}`] : [];
  const { work, bin, report } = pathsOf(workspace);
  const { PATH, Path, ...inherited } = engineEnvironment(project.env, engine);
  const env = {
    ...inherited,
    ...turn.lent,
    PATH: [bin, PATH ?? Path].filter(Boolean).join(delimiter),
    REPRISE_BIN_DIR: bin,
    REPRISE_MCP_CONFIG: values.mcp_config,
    REPRISE_WORKER_AGENT_ID: values.worker_agent_id,
    REPRISE_REPORT_FILE: report,
    ...tokens !== undefined && { REPRISE_TOKENS_LEFT: String(tokens) },
    ...cost_usd !== undefined && { REPRISE_COST_LEFT: String(cost_usd) },
  };
  using watch = watchEngine(launch, env);
  const ended = await (turn.drive ?? programs.run)({ ...launch, signal: watch.signal }, {
    dir: work,
    command: [...command, ...cap],
    env,
    input: turn.input,
    watch: watch.around,
    headBytes: isCodingAgent(engine) ? EVENTS_HEAD_BYTES : undefined,
  });
  const account = watch.end();
  // A program that is told to stop may exit with status 0.
  const failure = ended ?? (account.refusal?.goesOn && failureOf(command, "was stopped"));
  try {
    const end = { intents: workspaces.readIntents(workspace), last_words: account.last_words };
    if (failure === undefined || account.lingered) return end;
    // A cap from the worker's own arguments is no budget of the Work.
    if (account.refusal?.kind === "cap" && cap.length === 0) account.refusal = undefined;
    account.answered ||= end.intents.length > 0;
    return { ...end, failure: engineFailure(failure, account) };
  } catch (error) {
    if (!isRepriseError(error, "file_unreadable", "input_too_large")) throw error;
    return failedRun({ cause: "missing_finish", detail: error.message });
  }
}

const CAUSES: Record<Refusal["kind"], CancellationCause> = {
  limit: "usage_limit",
  unavailable: "usage_limit",
  bad_key: "bad_key",
  empty_account: "empty_account",
  cap: "budget_spent",
};

/** Why a Claim ends after its engine has failed, by the exit status and the program's own events. */
export function engineFailure(exit: ProgramFailure, account: EngineAccount): Cancellation {
  const { refusal, retry_at, answered } = account;
  if (refusal !== undefined) {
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
  return { cause: "engine_failed", detail, ...!answered && { silent: true } };
}
