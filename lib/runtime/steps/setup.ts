import { dirname } from "node:path";
import type { Cancellation } from "../../ports/delivery.ts";
import type { Snapshot } from "../../protocol/types/mod.ts";
import type { SetupProgram } from "../programs.ts";
import type { TreeOwner } from "../setup/cache.ts";
import { pathsOf } from "../workspace.ts";
import { type PreparingStep, type StepContext, type TimeLimit, withinTime } from "./step.ts";

/** Whom `setup` prepares a directory for. */
type Purpose = "agent" | "check" | "resume";

/** Runs the worker's `setup` in the agent's directory, before the agent has had it. */
export const setUp: PreparingStep = async (context) => {
  if (context.launcher.worker.setup === undefined) return;
  return await runSetup(context, pathsOf(context.workspace()).work, "agent");
};

/** No process waits at a gate, so a `setup` that started a server is run again after one. */
export const restartServices: PreparingStep = async (context) => {
  if (context.launcher.worker.setup === undefined || !context.workspace().needsServices) return;
  return await runSetup(context, pathsOf(context.workspace()).work, "resume");
};

/**
 * Runs the worker's `setup` in a directory, on time that is not the agent's, and says why it failed
 * if it did. The tree of a check is the agent's, so setup for one never fills the cache.
 * Nor does one for an agent that resumes, which must really run.
 */
export async function runSetup(
  context: StepContext,
  dir: string,
  purpose: Purpose,
  watch?: SetupProgram["watch"],
): Promise<Cancellation | undefined> {
  const { runtime: { clock, programs }, launcher, snapshot } = context;
  const { setup } = launcher.worker;
  if (setup === undefined) return;
  const owner = ownerOf(snapshot, purpose);
  // A check must not find what the agent left beside its own directory.
  const values = { ...launcher.placeholders?.(context), workspace: dirname(dir) };
  const detail = `setup was still running after ${setup.timeoutMs / 1000} s`;
  const limit: TimeLimit = { ms: setup.timeoutMs, exceeded: { cause: "setup_failed", detail } };
  return await withinTime(clock, context.signal, limit, async (signal) => {
    const failure = await programs.setUp({ ...context, signal }, {
      setup: purpose === "resume" ? { ...setup, cache: undefined } : setup,
      dir,
      owner,
      values,
      watch,
    });
    if (signal.aborted) return signal.reason;
    return failure &&
      { cause: failure.isBadLuck ? "bad_luck" : "setup_failed", detail: failure.detail };
  });
}

function ownerOf({ checkout, claims }: Snapshot, purpose: Purpose): TreeOwner {
  const base = checkout?.base?.name ?? "";
  if (purpose === "check") return { kind: "check", base };
  // With no checkout both are undefined, and an empty directory is nobody's work.
  const isBase = checkout?.commit === checkout?.base?.commit;
  return { kind: isBase ? "base" : "work", base, work: claims[0]!.work_id };
}
