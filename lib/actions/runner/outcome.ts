/** What the stages after the agent's start from: the ledger, and the directory that it left. @module */

import { join } from "node:path";
import { headOf, openDestination } from "../../branches/destination.ts";
import { exists } from "../../git/files.ts";
import { readIntents } from "../../outputs/intents_file.ts";
import { isRepriseError, RepriseError } from "../../protocol/errors.ts";
import { DEFAULT_RESULT_TOOL } from "../../protocol/names.ts";
import type { JsonObject, Snapshot } from "../../protocol/types/mod.ts";
import { lostMachine } from "../../runtime/luck.ts";
import { failedRun, type RunEnd } from "../../runtime/run_end.ts";
import { activate, type Activation, listQueueIn } from "../../runtime/stages/activate.ts";
import { loadWorker } from "../../workers/file.ts";
import { canHandOver, runOf } from "./activate.ts";
import { type ActivationFile, COMMITS_DIR, INTENTS_FILE, readReport } from "./files.ts";
import { REPORT_FILE } from "./files.ts";
import type { Runner } from "./open.ts";
import { admittedFailures } from "./verdicts.ts";

/** Makes the snapshot again from the ledger. The commits in `dir` stand in for the checkout. */
export async function reactivate(
  runner: Runner,
  { assignment, checkout }: ActivationFile,
  dir: string,
): Promise<Activation> {
  const { runtime } = runner;
  const run = await runOf(runner, assignment, "bound");
  const activation = await activate(runtime, assignment, run, DEFAULT_RESULT_TOOL);
  const { snapshot } = activation;
  const { checkout_ref, replaces, landing } = snapshot.claims[0]!;
  const pin = landing ? undefined : checkout_ref ?? replaces?.checkout_ref;
  if (pin !== undefined && checkout !== undefined && checkout.commit !== pin.commit) {
    const message = `The activation does not start from the pinned commit ${pin.commit}`;
    throw new RepriseError("assignment_invalid", message);
  }
  snapshot.checkout = checkout && { ...checkout, path: join(dir, COMMITS_DIR) };
  await listQueueIn(runtime, snapshot);
  return activation;
}

/**
 * How the agent's stage says that its run ended, less whatever a lie could gain from. Given
 * `agentResult`, a directory with nothing usable is a failed run, and otherwise an error.
 */
export async function readOutcome(
  runner: Runner,
  snapshot: Snapshot,
  dir: string,
  agentResult: string | undefined,
): Promise<RunEnd> {
  if (snapshot.claims[0]!.landing) return { intents: [] };
  const report = await readReport(dir);
  const isForeign = report !== undefined && report.worker_agent_id !== snapshot.worker_agent_id;
  const isStale = (report?.epoch ?? snapshot.epoch) !== snapshot.epoch;
  const isEmpty = ![INTENTS_FILE, REPORT_FILE].some((name) => exists(join(dir, name)));
  if (isForeign || isStale || isEmpty) {
    const other = isForeign ? "another dispatch" : "an earlier run of this worker";
    const fault = isEmpty ? `has no ${INTENTS_FILE}` : `is the outcome of ${other}`;
    if (agentResult === undefined) {
      const hint = "name what `reprise agent` wrote, or give up with --agent-result failure";
      throw new RepriseError("input_invalid", `${dir} ${fault}`, hint);
    }
    // Whatever an agent's program does, its stage writes a report. So the job itself has failed.
    const detail = "the agent's job left no outcome";
    if (agentResult === "cancelled") return failedRun({ cause: "interrupted", detail });
    return failedRun(
      isEmpty ? lostMachine(snapshot, detail) : { cause: "engine_failed", detail },
    );
  }
  let intents: unknown[];
  try {
    intents = readIntents(join(dir, INTENTS_FILE));
  } catch (error) {
    if (!isRepriseError(error, "file_unreadable", "input_too_large")) throw error;
    return failedRun({ cause: "missing_finish", detail: error.message });
  }
  const end: RunEnd = { ...report, intents, checked: report && admittedFailures(report) };
  if (agentResult === "cancelled") return { ...end, failure: { cause: "interrupted" } };
  // A replacement costs no attempt, and only a worker that was resumed can need one.
  if (end.failure?.cause === "replaced" && snapshot.epoch === 0) {
    end.failure.cause = "engine_failed";
  }
  const { worker } = snapshot.assignment;
  if (report?.handed_over && canHandOver(loadWorker(runner.project.root, worker), snapshot)) {
    end.resumable = true;
    end.handover = handoverOf(snapshot);
  }
  // Only the agent's own job says that no agent was paid for.
  if (end.failure?.cause === "bad_luck") end.failure.cause = "late_bad_luck";
  const isFalse = end.failure?.cause === "branch_moved" && !await hasMoved(runner, snapshot);
  return isFalse ? { ...end, failure: undefined } : end;
}

/** The next activation takes the start of the checkout from the ledger, and not from the agent. */
function handoverOf({ checkout }: Snapshot): JsonObject {
  return JSON.parse(JSON.stringify({ checkout: checkout && { ...checkout, path: "" } }));
}

async function hasMoved({ project, runtime }: Runner, { checkout }: Snapshot): Promise<boolean> {
  if (checkout?.branch === undefined) return false;
  const context = { project, forge: runtime.forge?.branches };
  const destination = await openDestination(context, checkout.repository, "CHECKOUT");
  return await headOf(destination, checkout.branch) !== checkout.tip;
}
