/** Activation for an agent that runs in another process. @module */

import { join } from "node:path";
import { withScratch } from "../../branches/repository.ts";
import { isRepriseError, RepriseError } from "../../protocol/errors.ts";
import { DEFAULT_RESULT_TOOL } from "../../protocol/names.ts";
import { toDetail } from "../../protocol/text.ts";
import type { Assignment, CheckoutView, Run, Snapshot } from "../../protocol/types/mod.ts";
import { isOpen } from "../../queue/lifecycle/claim.ts";
import type { DispatchRecord } from "../../queue/state/records.ts";
import { claimById, dispatchById, dispatches, numberOf } from "../../queue/state/tables.ts";
import { cancellationFor } from "../../runtime/luck.ts";
import { reportClaim, warn } from "../../runtime/report.ts";
import { activate, assertBranchesFit, listQueueIn } from "../../runtime/stages/activate.ts";
import { release } from "../../runtime/stages/release.ts";
import { loadWorker } from "../../workers/file.ts";
import type { Worker } from "../../workers/worker.ts";
import { ACTIVATION_FILE, type ActivationFile, SNAPSHOT_FILE, writeLines } from "./files.ts";
import { makeEmptyDirectory } from "./files.ts";
import { isDetached, type Runner } from "./open.ts";

/** Enough of a checkout to prove where it starts: one commit, and no file. */
const BARE_CHECKOUT = { depth: 1, sparse: ["!/*"] };

/**
 * Binds the run, and writes the snapshot for the agent and the activation for publication. If the
 * agent cannot start after all, the dispatch is released at once.
 */
export async function activateStage(
  runner: Runner,
  assignment: Assignment,
  out: string,
  expectedWorker: string = assignment.worker,
): Promise<Snapshot> {
  const { project, runtime } = runner;
  const { dispatch_id } = assignment;
  if (assignment.worker !== expectedWorker) {
    const message = `The assignment is for worker ${assignment.worker}, not ${expectedWorker}`;
    throw new RepriseError("assignment_invalid", message);
  }
  const worker = loadWorker(project.root, assignment.worker);
  makeEmptyDirectory(out);
  const run = await runOf(runner, assignment, "started");
  let isHeld = false;
  try {
    const { snapshot } = await activate(runtime, assignment, run, DEFAULT_RESULT_TOOL);
    isHeld = true;
    await complete(runner, snapshot, worker);
    const activation: ActivationFile = { assignment, checkout: snapshot.checkout };
    writeLines(join(out, SNAPSHOT_FILE), [snapshot]);
    writeLines(join(out, ACTIVATION_FILE), [activation]);
    return snapshot;
  } catch (error) {
    // Whoever has not proved to hold the dispatch must not be able to end it.
    if (!isHeld && !isRepriseError(error, "input_resolution")) throw error;
    const { cause, detail } = cancellationFor(error, "not_started");
    const isLost = isRepriseError(error, "claim_closed");
    const why = { cause: isLost ? "run_lost" : cause, detail: toDetail(detail!) };
    const epoch = assignment.resumes?.epoch ?? 0;
    await release(runtime, { dispatch_id, epoch, evidence: "run_ended", ...why });
    for (const { claim_id } of assignment.claims) await reportClaim(runtime, claim_id);
    throw error;
  }
}

/**
 * The run that this process is a part of. Outside a job it is the one that `reprise dispatch` made
 * up, which names no process, so only the dispatch's state keeps a stage from being run twice.
 */
export async function runOf(
  { runtime, job, actions }: Runner,
  { dispatch_id, grant_id }: Assignment,
  expected: DispatchRecord["state"],
): Promise<Run> {
  if (actions && job === undefined) {
    throw new RepriseError("usage", "This stage takes --actions only in a job of GitHub Actions");
  }
  const dispatch = await runtime.ledger.read((state) =>
    dispatches.get(state, numberOf(dispatch_id))
  );
  if (dispatch?.granted.commit_id !== grant_id) {
    const message =
      `The ledger lacks grant ${grant_id}: it was rewound, or the assignment is forged`;
    throw new RepriseError("assignment_invalid", message);
  }
  // A job's dispatch may have been bound by its launcher, or marked as uncertain.
  if (job !== undefined && expected === "started") return job;
  if (dispatch.state !== expected) {
    const message = `Dispatch ${dispatch_id} is ${dispatch.state}, not ${expected}`;
    throw new RepriseError("dispatch_state", message, "each stage runs once, in order");
  }
  if (job !== undefined || isDetached(dispatch.run)) return job ?? dispatch.run;
  throw new RepriseError("claim_authority", `Dispatch ${dispatch_id} belongs to another runner`);
}

/** Whether an agent that stops on this runner may go on as itself on another. */
export function canHandOver({ resumesOnRunners }: Worker, { format = 4 }: Snapshot): boolean {
  return resumesOnRunners === true && format >= 5;
}

async function complete({ runtime }: Runner, snapshot: Snapshot, worker: Worker): Promise<void> {
  if (worker.contract !== snapshot.assignment.contract) {
    throw new RepriseError(
      "contract_changed",
      `The file of worker ${worker.name} here does not have the contract that was granted`,
      `reprise deploy ${worker.name}`,
    );
  }
  if (runtime.clock.now() >= Date.parse(snapshot.deadline)) {
    throw new RepriseError("claim_closed", "The deadline passed before the run started");
  }
  const isWanted = await runtime.ledger.read((state) =>
    snapshot.claims.some(({ claim_id }) => isOpen(claimById(state, claim_id)))
  );
  if (!isWanted) throw new RepriseError("claim_closed", "The Work was cancelled before it started");
  await assertBranchesFit(runtime, snapshot);
  snapshot.result_tool = worker.resultTool;
  await listQueueIn(runtime, snapshot);
  if (!canHandOver(worker, snapshot)) snapshot.must_yield = true;
  if (snapshot.must_yield && worker.resumesOnRunners) {
    const message = `Worker ${worker.name} cannot resume on runners while the queue has format 4`;
    warn(runtime, new RepriseError("upgrade_required", message, "reprise upgrade"));
  }
  const { dispatch_id, resumes } = snapshot.assignment;
  if (resumes !== undefined) {
    // The base may have moved during the wait, and the agent's commits still build on the old start.
    const { handover } = await runtime.ledger.read((state) => dispatchById(state, dispatch_id));
    snapshot.checkout = handover?.checkout as CheckoutView | undefined;
    return;
  }
  if (worker.checkout === false && snapshot.claims[0]!.landing === undefined) return;
  // Publication judges the agent's commits against this start, so the agent cannot be asked for it.
  const { merge: _, unverified: __, ...start } = await withScratch((dir) =>
    runtime.branches.checkout(join(dir, "work"), snapshot.claims[0]!, {
      ...worker,
      checkout: BARE_CHECKOUT,
    })
  );
  snapshot.checkout = { ...start, path: "" };
}
