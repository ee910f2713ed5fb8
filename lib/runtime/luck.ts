/**
 * Tells bad luck from a verdict. Bad luck is a fault of the machine, the network, the forge or one
 * of Reprise's own child processes. It says nothing about the Work, so it costs no attempt.
 *
 * @module
 */
import { nameSystemError } from "../git/faults.ts";
import type { Cancellation } from "../ports/delivery.ts";
import { type ErrorCode, isRepriseError } from "../protocol/errors.ts";
import type { Snapshot } from "../protocol/types/mod.ts";
import type { Launch } from "./launchers/port.ts";
import type { RunEnd } from "./run_end.ts";
import type { Runtime } from "./runtime.ts";

/** Whether another Claim would pay for an agent's work a second time. */
export type Progress = "not_started" | "ran";

const ROOM_MAY_EXPLAIN = ["setup_failed", "engine_failed", "missing_finish", "check_failed"];
const TOOLS_MAY_EXPLAIN = ["engine_failed", "missing_finish", "timeout"];

/** The failures that are bad luck. One that is `lasting` stays until a person mends something. */
const BAD_LUCK: Partial<Record<ErrorCode, "passing" | "lasting">> = {
  machine_fault: "passing",
  storage_full: "passing",
  remote_unreachable: "passing",
  publication_timeout: "passing",
  forge_unreachable: "passing",
  forge_rate_limited: "passing",
  forge_uncertain: "passing",
  git_failed: "lasting",
  git_missing: "lasting",
  remote_refused: "lasting",
  forge_refused: "lasting",
};

/** What kind of bad luck an error is, or was caused by. Undefined means a verdict, or a bug. */
export function luckOf(thrown: unknown): "passing" | "lasting" | undefined {
  const error = nameSystemError(thrown);
  if (!isRepriseError(error)) return undefined;
  const own = BAD_LUCK[error.code];
  return own === "passing" ? own : luckOf(error.cause) ?? own;
}

/**
 * Why a Claim ends after a step has thrown. What is neither bad luck nor a named verdict is
 * thrown again.
 */
export function cancellationFor(thrown: unknown, agent: Progress): Cancellation {
  const error = nameSystemError(thrown);
  if (!isRepriseError(error)) throw error;
  const detail = error.message;
  if (luckOf(error) === undefined) {
    return { cause: error.code === "branch_checked_out" ? error.code : "input_resolution", detail };
  }
  return badLuck(detail, agent);
}

/** On a full disk a program fails, and an agent cannot even record its finish, whatever they do. */
export function unlessDiskIsFull({ workspaces }: Runtime, end: RunEnd, agent: Progress): RunEnd {
  const { cause = "missing_finish", detail = "the agent did not finish" } = end.failure ?? {};
  if (!ROOM_MAY_EXPLAIN.includes(cause) || !workspaces.isFull()) return end;
  return { ...end, failure: badLuck(`the disk of the workspaces is full, and ${detail}`, agent) };
}

/** An agent whose server has died cannot finish. It gives up, crashes or waits for a reply. */
export function unlessToolsWereLost(launch: Launch, end: RunEnd): RunEnd {
  const { cause = "missing_finish", detail = "the agent did not finish" } = end.failure ?? {};
  const mayExplain = TOOLS_MAY_EXPLAIN.includes(cause) && (launch.snapshot.format ?? 4) >= 5;
  if (!mayExplain || !launch.launcher.hasLostTools?.(launch)) return end;
  return { ...end, failure: badLuck(`Reprise's MCP server died, and ${detail}`, "ran") };
}

/** The end of a run whose machine failed or went away. Format 4 has always blamed the engine. */
export function lostMachine({ format = 4 }: Snapshot, detail: string): Cancellation {
  return format >= 5 ? badLuck(detail, "ran") : { cause: "engine_failed", detail };
}

function badLuck(detail: string, agent: Progress): Cancellation {
  return { cause: agent === "ran" ? "late_bad_luck" : "bad_luck", detail };
}
