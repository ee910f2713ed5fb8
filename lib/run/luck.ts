/**
 * Tells bad luck from a verdict. Bad luck is a fault of the machine, the network, the forge or one
 * of Reprise's own child processes. It says nothing about the Work, so it costs no attempt.
 *
 * @module
 */
import { nameSystemError } from "../git/faults.ts";
import type { Cancellation } from "../ports/delivery.ts";
import { type ErrorCode, isRepriseError, RepriseError } from "../protocol/errors.ts";
import { DISPATCH_GRACE_MS } from "../protocol/limits.ts";
import type { CancellationCause } from "../protocol/types/mod.ts";
import { warn } from "./events.ts";
import type { Runtime } from "./runtime.ts";

/** Whether another Claim would pay for an agent's work a second time. */
export type Progress = "not_started" | "ran";

/** The agent's work is at stake, so a destination gets most of the time that the Claim surely has. */
export const PATIENCE_MS = DISPATCH_GRACE_MS * 0.8;
/** A fault that looks lasting still gets a second try. */
const BRIEF_PATIENCE_MS = 2_500;

/** Thrown by a step that knows how its Claim must end. */
export class Cancelled extends Error {
  constructor(readonly why: Cancellation) {
    super(why.detail ?? why.cause);
  }
}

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

/** The errors that end a Claim under a cause of their own. */
const CAUSES: Partial<Record<ErrorCode, CancellationCause>> = {
  branch_checked_out: "branch_checked_out",
  claim_closed: "run_lost",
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
  if (thrown instanceof Cancelled) return thrown.why;
  const error = nameSystemError(thrown);
  if (!isRepriseError(error)) throw error;
  const detail = error.message;
  if (luckOf(error) !== undefined) return badLuck(detail, agent);
  return { cause: CAUSES[error.code] ?? "input_resolution", detail };
}

/** What a step that threw {@link Cancelled} comes to. Any other error is thrown again. */
export function asCancel(error: unknown): { kind: "cancel" } & Cancellation {
  if (error instanceof Cancelled) return { kind: "cancel", ...error.why };
  throw error;
}

/**
 * Runs a step again for as long as its bad luck may pass, and then throws {@link Cancelled}. A full
 * disk is thrown as it is: nothing could be kept, so the workspace stays and recovery goes on from it.
 */
export async function patiently<T>(
  { runtime, signal }: { runtime: Runtime; signal?: AbortSignal },
  agent: Progress,
  step: () => Promise<T>,
): Promise<T> {
  const { clock } = runtime;
  const startMs = clock.elapsed();
  for (let tries = 1;; tries++) {
    try {
      return await step();
    } catch (thrown) {
      const error = nameSystemError(thrown);
      const why = cancellationFor(error, agent);
      // A rate limit says when it ends.
      const { untilMs = 0 } = error as { untilMs?: number };
      const pauseMs = Math.max(retryPauseMs(tries), untilMs - clock.now());
      if (clock.elapsed() + pauseMs > startMs + patienceMs(error)) {
        throw isRepriseError(error, "storage_full") ? error : new Cancelled(why);
      }
      if (tries === 1) warn(runtime, error);
      await clock.sleep(pauseMs, signal);
      if (signal?.aborted) throw new Cancelled({ ...why, cause: "interrupted" });
    }
  }
}

/** How long to wait before a step that has been tried this often is tried again. */
export function retryPauseMs(tries: number): number {
  return Math.min(1_000 * 2 ** (tries - 1), 30_000);
}

function patienceMs(error: unknown): number {
  const luck = luckOf(error);
  if (luck === undefined) return 0;
  const needsPerson = luck === "lasting" || isRepriseError(error, "storage_full");
  return needsPerson ? BRIEF_PATIENCE_MS : PATIENCE_MS;
}

/** The error for a check that gave no verdict. It counts as bad luck. */
export function checkNotRun({ name }: { name: string }, why = "it was stopped"): RepriseError {
  return new RepriseError("machine_fault", `The check ${name} could not be run: ${why}`);
}

export function badLuck(detail: string, agent: Progress): Cancellation {
  return { cause: agent === "ran" ? "late_bad_luck" : "bad_luck", detail };
}
